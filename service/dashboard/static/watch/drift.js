// Shifts in scores, inputs and the mix of groups. Shifts of groups can cancel in the total.

import {
  Badge,
  Card,
  count,
  Estimate,
  Fold,
  groupName,
  html,
  listed,
  percent,
  plural,
  Table,
  Verdict,
} from "../frame/index.js";

/** @import { Column, Json } from "../frame/types.js" */

const MOST_INPUTS = 8;

/** @param {Json} drift */
const baselineOf = ({ baseline, version }) =>
  baseline === "training"
    ? `the rows that version ${version} was judged on in training`
    : "the earlier decisions";

/** @type {(drift: Json, input: string, ...verdicts: string[]) => Json[]} The groups for which an input stands so. */
const groupsWhere = ({ groups }, input, ...verdicts) =>
  groups.flatMap((/** @type {Json} */ { group, inputs }) =>
    inputs
      .filter((/** @type {Json} */ one) => one.input === input && verdicts.includes(one.verdict))
      .map((/** @type {Json} */ one) => ({ ...one, group })),
  );

/** @type {(drift: Json, ...verdicts: string[]) => string[]} Names all that has one of these verdicts. */
function having(drift, ...verdicts) {
  const has = (/** @type {Json} */ shift) => verdicts.includes(shift.verdict);
  /** @type {Json[][]} */
  const [groups, inputs] = [drift.groups, drift.inputs];
  const scores = groups.filter((one) => has(one.scores)).map((one) => groupName(one.group));
  const named = inputs.flatMap((one) => {
    const some = groupsWhere(drift, one.input, ...verdicts).map(({ group }) => groupName(group));
    if (some.length && some.length < groups.length)
      return [`${one.input} (for ${listed(some, 3)})`];
    return some.length || has(one) ? [one.input] : [];
  });
  return [
    has(drift.scores) && "The scores of all rows together.",
    scores.length > 0 && `The scores of ${listed(scores)}.`,
    has(drift.group_mix) && "The mix of groups.",
    named.length > 0 && `${named.length > 1 ? "The inputs" : "The input"} ${listed(named)}.`,
  ].filter((text) => text !== false);
}

/** @param {{drift: Json, others: boolean}} props With `others`, the filters let in other versions too. */
export function DriftVerdict({ drift, others }) {
  const [shifted, unsure] = [having(drift, "shifted"), having(drift, "inconclusive", "undefined")];
  const list = (/** @type {string[]} */ texts) =>
    html`<ul>${texts.map((text) => html`<li>${text}</li>`)}</ul>`;
  const leftOut =
    others && drift.baseline === "training" ? " Other versions' decisions are left out." : "";
  const sides = `${plural(drift.rows, "decision")} compared with ${baselineOf(drift)} (${count(drift.training_rows)}).${leftOut}`;
  if (shifted.length) {
    return html`<${Verdict} status="shifted"><p>${sides} These have shifted beyond chance:</p>${list(shifted)}<//>`;
  }
  if (unsure.length) {
    return html`
      <${Verdict} status="inconclusive" title="No clear shift">
        <p>${sides} These cannot be shown to be stable:</p>${list(unsure)}
      <//>`;
  }
  return html`
    <${Verdict} status="stable">
      <p>${sides} Nothing that is logged has shifted beyond its limit, overall or in a group. That does not say whether the model is fair.</p>
    <//>`;
}

/** @param {{drift: Json}} props */
export function Drift({ drift }) {
  /** @type {Json[][]} */
  const [groups, inputs] = [drift.groups, drift.inputs];
  /** @type {Column<Json>} */
  const distance = ["Distance", (shift) => html`<${Estimate} of=${shift} />`, "number"];
  const scoreRows = [
    ...groups.map((one) => ({
      ...one.scores,
      name: html`${groupName(one.group)}<small>${percent(one.training_share)} of rows before, ${percent(one.share)} now</small>`,
      id: groupName(one.group),
    })),
    { ...drift.scores, name: "All rows together", id: "" },
  ];
  const cancels = groups.some((one) => one.scores.verdict === "shifted");
  /** @type {(shift: Json, hides: boolean) => unknown} A total is not stable above a group that has shifted. */
  const badge = ({ verdict }, hides) =>
    hides && verdict !== "shifted"
      ? html`<${Badge} tone="bad">Shifted in a group<//>`
      : html`<${Badge} status=${verdict} />`;
  const scoreColumns = [
    ["Group", (/** @type {Json} */ shift) => shift.name],
    ["Status", (/** @type {Json} */ shift) => badge(shift, cancels && !shift.id)],
    distance,
    ["Finding", (/** @type {Json} */ shift) => shift.summary, "words"],
  ];
  const moved = (/** @type {Json} */ shift) => groupsWhere(drift, shift.input, "shifted");
  /** @param {Json} shift */
  const finding = (shift) => html`
    <p>${shift.summary}</p>
    ${moved(shift)
      .filter((one) => !shift.summary.includes(one.summary))
      .map((one) => html`<p><strong>${groupName(one.group)}:</strong> ${one.summary}</p>`)}`;
  const inputColumns = [
    ["Input", (/** @type {Json} */ shift) => shift.input],
    ["Status", (/** @type {Json} */ shift) => badge(shift, moved(shift).length > 0)],
    distance,
    ["Finding", finding, "words"],
  ];
  const shown = Math.max(
    MOST_INPUTS,
    inputs.findLastIndex((one) => one.verdict === "shifted" || moved(one).length) + 1,
  );
  return html`
    <${Card} title="Scores and groups" about="The distance between two distributions runs from 0, for the same, to 1, for no overlap.">
      <${Table} label="Drift of scores" columns=${scoreColumns} rows=${scoreRows} />
      <p class="small"><strong>The mix of groups.</strong> ${drift.group_mix.summary}</p>
    <//>
    ${
      inputs.length > 0 &&
      html`
      <${Card} title="Inputs" about="The clearest shift first, whether overall or in one group.">
        <${Table} label="Drift of inputs" columns=${inputColumns} rows=${inputs.slice(0, shown)} />
        ${
          inputs.length > shown &&
          html`
          <${Fold} name="inputs" title=${plural(inputs.length - shown, "more input")}>
            <${Table} label="Drift of the other inputs" columns=${inputColumns} rows=${inputs.slice(shown)} />
          <//>`
        }
      <//>`
    }`;
}
