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
  /** @type {(Column<string> | null)[]} */
  const columns = [
    ["Figure", (name) => html`${ALL[name].title}<small>${ALL[name].about}</small>`],
    [
      "This version",
      (name) => html`<${Estimate} of=${figureOf(evaluation, name)} format=${ALL[name].format} />`,
      "number",
    ],
    cost && [
      typeof changes?.baseline === "number" ? `Version ${changes.baseline}` : "Without a goal",
      (name) => ALL[name].format(cost.plain[name]),
      "number",
    ],
    cost && ["Change", change, "number"],
  ];
  const fair = goalFigures(card).filter((name) => cost?.plain[name] != null);
  const about = `On ${count(evaluation.rows)} rows that it has not seen${cost ? `, beside ${other}` : ""}, with 95% intervals.`;
  const small =
    fair.length > 0 && !predictsNumbers(evaluation) && evaluation.unchecked_groups?.length > 0;
  return html`
    <${Card} title=${cost && card.goal && changes?.baseline === "plain" ? "Performance, and what fairness cost" : "Performance"}
      about="${about}${small ? " Fairness here covers even the groups that are too small for the verdict." : ""}">
      <${Table} label="Performance" columns=${columns} rows=${[...fair, ...names]} />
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
