// How well a version predicts, and from what.

import {
  BarChart,
  Card,
  count,
  decimal,
  Estimate,
  Fold,
  groupName,
  html,
  LineChart,
  percent,
  signed,
  Table,
} from "../frame/index.js";
import {
  baselineName,
  changeFormat,
  FAIRNESS,
  figureOf,
  goalFigures,
  MEASURES,
  predictsNumbers,
  withSmallGroups,
} from "./measures.js";

/** @import { Column, Json } from "../frame/types.js" */

const MOST_BARS = 12;
const ALL = { ...FAIRNESS, ...MEASURES };

/** @param {{card: Json}} props */
function ByGroup({ card: { evaluation } }) {
  /** @type {Json[]} */
  const groups = evaluation.groups.filter((/** @type {Json} */ one) => one.performance);
  const names = Object.keys(MEASURES).filter((name) =>
    groups.some((one) => one.performance[name]?.value != null),
  );
  /** @type {(name: string) => Column<Json>} */
  const column = (name) => [
    MEASURES[name].title,
    (one) => html`<${Estimate} of=${one.performance[name]} format=${MEASURES[name].format} />`,
    "number",
  ];
  /** @type {Column<Json>[]} */
  const columns = [
    ["Group", (one) => groupName(one.group)],
    ["Rows", (one) => count(one.rows), "number"],
    ...names.map(column),
  ];
  return (
    groups.length > 0 &&
    html`
    <${Fold} name="by-group" title="Performance in each group"><${Table} label="Performance in each group" columns=${columns} rows=${groups} /><//>`
  );
}

/** @param {{card: Json}} props Or a version in a comparison, which has the same three fields. */
export function Performance({ card }) {
  const { evaluation, fairness_cost: cost, changes } = card;
  const names = Object.keys(MEASURES).filter((name) => figureOf(evaluation, name)?.value != null);
  const other = baselineName(changes?.baseline);
  /** @param {string} name */
  function change(name) {
    const format = (/** @type {number} */ value) => signed(value, changeFormat(ALL[name].format));
    return html`<${Estimate} of=${cost.paired?.[name] ?? { value: cost.difference[name] }} format=${format} />`;
  }
  // The baseline's fairness was measured over every group, so it goes beside the same figure.
  const rows = [...goalFigures(card), ...names].flatMap((name) => {
    const own = { name, ...ALL[name], figure: figureOf(evaluation, name), isCompared: true };
    const whole = !predictsNumbers(card) && withSmallGroups(evaluation, name);
    if (!whole) return own;
    const about = "Including those with too few rows to judge";
    return [
      { ...own, isCompared: false },
      { ...own, title: `${own.title}, with small groups`, about, figure: whole },
    ];
  });
  /** @type {(Column<Json> | null)[]} */
  const columns = [
    ["Figure", ({ title, about }) => html`${title}<small>${about}</small>`],
    [
      `Version ${card.version}`,
      (one) => html`<${Estimate} of=${one.figure} format=${one.format} />`,
      "number",
    ],
    cost && [
      typeof changes?.baseline === "number" ? `Version ${changes.baseline}` : "Without a goal",
      (one) => (one.isCompared ? one.format(cost.plain[one.name]) : "–"),
      "number",
    ],
    cost && ["Change", (one) => (one.isCompared ? change(one.name) : "–"), "number"],
  ];
  const about = `On ${count(evaluation.rows)} rows${cost ? `, beside ${other}` : ""}, with 95% intervals.${card.training_rows ? "" : " If it was trained on them, these figures are too good."}`;
  return html`
    <${Card} title=${cost && card.goal && changes?.baseline === "plain" ? "Performance, and what fairness cost" : "Performance"} about=${about}>
      <${Table} label="Performance" columns=${columns} rows=${rows} />
      <${ByGroup} card=${card} />
    <//>`;
}

/** @param {{card: Json}} props */
export function Inputs({ card }) {
  const isNumber = predictsNumbers(card);
  /** @type {(entries: Json[], key: string) => Json[]} */
  const barsOf = (entries, key) =>
    entries.slice(0, MOST_BARS).map((one) => ({
      name: one.column,
      value: one[key],
      about: one.level && one.level !== "none" && `${one.level}, for ${one.sensitive}`,
    }));
  const cut = (/** @type {Json[]} */ entries) =>
    entries.length > MOST_BARS ? ` The first ${MOST_BARS} of ${entries.length}.` : "";
  return html`
    <div class="halves">
      <${Card} title="What it relies on" about="The ${isNumber ? "deviance explained" : "accuracy"} that is lost when an input is shuffled.${cut(card.importance)}">
        <${BarChart} label="Importance" heading="Input" title="Lost" bars=${barsOf(card.importance, "importance")} format=${isNumber ? decimal : changeFormat(percent)} />
      <//>
      <${Card} title="Proxies" about="How much each input reveals of the groups by itself, from 0 to 1.${cut(card.proxies)}">
        <${BarChart} label="Proxies" heading="Input" title="Strength" bars=${barsOf(card.proxies, "strength")} max=${1} />
      <//>
    </div>`;
}

/** @param {{card: Json}} props */
export function History({ card }) {
  const { history } = card;
  if (!history?.round?.length) return null;
  const names = [
    predictsNumbers(card) ? "deviance_explained" : "accuracy",
    ...goalFigures(card),
  ].filter((name) => history[name]);
  const series = names.map((name) => ({
    name: ALL[name].title,
    points: history.round.map((/** @type {number} */ x, /** @type {number} */ at) => ({
      x,
      y: history[name][at],
    })),
  }));
  return html`
    <${Fold} name="rounds" title="Training, round by round">
      <${LineChart} label="Training" series=${series} x=${{ title: "Round" }} y=${{ title: "During training", format: decimal }} />
    <//>`;
}
