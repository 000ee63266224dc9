// Versions that were judged on the same rows, side by side.

import {
  Badge,
  Card,
  Estimate,
  Field,
  goalName,
  goalStatus,
  html,
  LineChart,
  listed,
  path,
  plural,
  pointOf,
  Table,
  useQuery,
} from "../frame/index.js";
import { MakeLive, Role } from "./deploying.js";
import { namesOf, VersionLink } from "./fields.js";
import {
  FAIRNESS,
  fairnessNames,
  figureOf,
  goalFigures,
  kindOf,
  MEASURES,
  predictsNumbers,
  withSmallGroups,
} from "./measures.js";

/** @import { Column, Content, Json, Model } from "../frame/types.js" */

/**
 * @param {object} props
 * @param {Model} props.model
 * @param {Json[]} props.cards
 * @param {string} props.title
 * @param {string} props.about
 * @param {Content} [props.aside]
 * @param {string} [props.id] Sets it apart from others on the page.
 */
export function Alternatives({ model, cards, title, about, aside, id = "" }) {
  const known = (/** @type {string} */ name) =>
    cards.some((card) => figureOf(card.evaluation, name)?.value != null);
  const [fair, good] = [fairnessNames(model), Object.keys(MEASURES).filter(known)];
  const { values, bind } = useQuery({
    [`fairness${id}`]: goalFigures(cards.findLast(({ goal }) => goal) ?? cards[0])[0],
    [`performance${id}`]: predictsNumbers(model) ? "deviance_explained" : "accuracy",
  });
  const x = fair.find((name) => name === values[`fairness${id}`]) ?? fair[0];
  const y = good.find((name) => name === values[`performance${id}`]) ?? good[0] ?? "accuracy";
  const inputs = [...new Set(cards.flatMap((card) => namesOf(card.input_schema)))];
  /** @param {Json} card */
  function made(card) {
    const without = inputs.filter((name) => !namesOf(card.input_schema).includes(name));
    const remarks = [
      (card.origin || card.algorithm.endsWith("linear")) && kindOf(card),
      without.length && `Without ${listed(without, 4)}`,
    ];
    return html`${goalName(card)}${remarks.map((text) => (text ? html`<small>${text}</small>` : null))}`;
  }
  /** @param {Json} card */
  function standing(card) {
    const others = card.warnings.filter(
      (/** @type {string} */ text) => text !== card.evaluation.goal_summary,
    );
    const unchecked = card.evaluation.unchecked_groups?.length;
    return html`
      <${Badge} status=${goalStatus(card)} />
      ${unchecked > 0 && html`<small>${plural(unchecked, "group")} too small to judge</small>`}
      ${others.length > 0 && html`<small><a href=${path`#/models/${model.name}/versions/${card.version}`}>${plural(others.length, "warning")}</a></small>`}`;
  }
  /** @type {(name: string, measure: Json) => Column<Json>} */
  const column = (name, { title: header, format }) => [
    header,
    ({ evaluation }) => {
      const whole = withSmallGroups(evaluation, name);
      return html`
        <${Estimate} of=${figureOf(evaluation, name)} format=${format} />
        ${whole && html`<small>${format(whole.value)} with small groups</small>`}`;
    },
    "number",
  ];
  // A status never stands without the figures that it rests on.
  const shown = new Set([x, ...cards.filter(({ goal }) => goal).flatMap(goalFigures)]);
  /** @type {Column<Json>[]} */
  const columns = [
    ["Version", ({ version }) => html`<${VersionLink} model=${model.name} version=${version} />`],
    ["Made for", made],
    ...fair.filter((name) => shown.has(name)).map((name) => column(name, FAIRNESS[name])),
    column(y, MEASURES[y]),
    ["Its goal", standing],
    [
      "In service",
      ({ version }) =>
        html`<div class="row"><${Role} model=${model} version=${version} /><${MakeLive} model=${model} version=${version} /></div>`,
    ],
  ];
  /** @param {Json} card */
  function point({ version, evaluation }) {
    const { value, low, high } = figureOf(evaluation, x) ?? {};
    return value == null
      ? []
      : [
          {
            ...pointOf(value, figureOf(evaluation, y)),
            left: low,
            right: high,
            tag: `Version ${version}${evaluation.goal_status === "trivial" ? " (trivial)" : ""}`,
          },
        ];
  }
  const series = [true, false]
    .map((has) => ({
      name: has ? "With a goal" : "Without a goal",
      points: cards.filter(({ goal }) => Boolean(goal) === has).flatMap(point),
    }))
    .filter(({ points }) => points.length);
  const label = id ? `Versions ${listed(cards.map(({ version }) => String(version)))}` : "Versions";
  // Cards of earlier releases have only the figures over every group.
  const hasOlder = cards.some(({ evaluation }) => !evaluation.goal_figures);
  return html`
    <${Card} title=${title} about=${about} aside=${aside}>
      <${Table} label=${label} columns=${columns} rows=${cards} rowKey=${(/** @type {Json} */ card) => card.version} />
      ${hasOlder && html`<p class="soft small">For versions from an earlier release, fairness covers even groups that are too small to judge.</p>`}
      ${
        cards.length > 1 &&
        html`
        <div class="fields wide">
          <${Field} label="Fairness" hint="Fairer is to the ${FAIRNESS[x].ratio ? "right" : "left"}." options=${fair.map((name) => [name, FAIRNESS[name].title])} ...${bind(`fairness${id}`)} value=${x} />
          <${Field} label="Performance" hint=${MEASURES[y].about} options=${good.map((name) => [name, MEASURES[name].title])} ...${bind(`performance${id}`)} value=${y} />
        </div>
        <${LineChart} label="${label}: performance against fairness" joined=${false} table=${false} series=${series} x=${FAIRNESS[x]} y=${MEASURES[y]} />`
      }
    <//>`;
}
