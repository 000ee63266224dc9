// Who gains and who loses, against another model on the same rows.

import {
  amount,
  BarChart,
  Card,
  count,
  decimal,
  Facts,
  FEW_ROWS,
  groupName,
  html,
  IntervalChart,
  percent,
  plural,
  signed,
  Table,
} from "../frame/index.js";
import { baselineName, changeFormat } from "./measures.js";

/** @import { Column, Json } from "../frame/types.js" */

const MOST_DRIVERS = 8;

/** @param {{card: Json}} props */
export function Changes({ card: { version, changes } }) {
  if (!changes) return null;
  const {
    baseline,
    groups,
    drivers,
    segments,
    least_change: least,
    lower_is_better: isPrice,
  } = changes;
  const isNumber = least != null;
  const format = isNumber ? amount : percent;
  const change = (/** @type {number} */ value) => signed(value, changeFormat(format));
  const [gained, lost] = isPrice
    ? ["Pay less", "Pay more"]
    : isNumber
      ? ["Score higher", "Score lower"]
      : ["Newly selected", "No longer selected"];
  /** @type {Column<Json>[]} */
  const both = [
    ["Before", (one) => format(one.before), "number"],
    ["After", (one) => format(one.after), "number"],
  ];
  /** @type {Column<Json>[]} */
  const byGroup = [
    ...both,
    [gained, (one) => count(one.gained), "number"],
    [lost, (one) => count(one.lost), "number"],
  ];
  /** @type {Column<Json>[]} */
  const bySegment = [
    ["Where", (one) => html`${one.where}<small>${plural(one.rows, "row")}</small>`],
    ...both,
  ];
  const rows = groups.map((/** @type {Json} */ one) => ({
    ...one,
    name: groupName(one.group),
    about: plural(one.rows, "row") + (one.rows < FEW_ROWS ? " · too few to rely on" : ""),
    figure: one.difference,
    muted: one.rows < FEW_ROWS,
  }));
  const bars = drivers
    .slice(0, MOST_DRIVERS)
    .map((/** @type {Json} */ one) => ({ name: one.input, value: one.share }));
  const facts = [
    [
      isNumber ? "Scores that move" : "Decisions that change",
      html`${percent(changes.changed_decisions)}${isNumber && html`<small>By more than ${amount(least)}</small>`}`,
    ],
    [
      "Reliance on proxies",
      html`${decimal(changes.group_reliance)}<small>From 0 to 1: how closely the change follows what the inputs reveal of the groups</small>`,
    ],
  ];
  const rate = isNumber ? "mean score" : "selection rate";
  return html`
    <${Card} title=${isPrice ? "Who pays more, and who less" : "Who gains and who loses"}
      about="Version ${version} against ${baselineName(baseline)}, on the same rows, with 95% intervals.">
      <div class="crowded"><${IntervalChart} label="Changes by group" heading="Group" title="Change in ${rate}" rows=${rows} format=${change} columns=${byGroup} /></div>
      <div class="roomy"><${Facts} large items=${facts} /></div>
      <div class="halves apart">
        ${
          bars.length > 0 &&
          html`
          <div><h3>The inputs behind the change</h3>
            <${BarChart} label="Drivers" heading="Input" title="Share" bars=${bars} format=${percent} /></div>`
        }
        ${
          segments.length > 0 &&
          html`
          <div><h3>Where the ${rate} moves most</h3><${Table} label="Segments" columns=${bySegment} rows=${segments} /></div>`
        }
      </div>
    <//>`;
}
