// A report's figure, and each group's rate, period by period.

import {
  Badge,
  Card,
  count,
  Estimate,
  Field,
  Fold,
  groupName,
  html,
  LineChart,
  limitName,
  METRICS,
  Note,
  pointOf,
  RATES,
  sentence,
  Table,
} from "../frame/index.js";
import { periodName } from "./standing.js";

/** @import { Binding, Column, Content, Group, Json, Report } from "../frame/types.js" */

const FEW_IN_A_PERIOD = 10;
const INTERVALS = [
  ["", "Automatic"],
  ["hour", "Hour"],
  ["day", "Day"],
  ["week", "Week"],
  ["month", "Month"],
];

/** @param {{report: Report, metric: string, alerts: Json[]}} props */
function Charts({ report, metric, alerts }) {
  const { title, about, rate, format } = METRICS[metric];
  const { interval } = report;
  /** @type {Report[]} */
  const periods = report.series;
  /** @type {(figureOf: (period: Report) => any) => Json[]} */
  const line = (figureOf) =>
    periods.map((period) => pointOf(Date.parse(period.start), figureOf(period)));
  /** @param {Group} one */
  const lineOf = ({ group }) => ({
    name: groupName(group),
    points: line(
      ({ groups }) => groups.find((other) => groupName(other.group) === groupName(group))?.[rate],
    ),
  });
  const compared = report.groups.filter((group) => !group.excluded).sort((a, b) => b.rows - a.rows);
  const { threshold } = report.metrics[metric];
  const began = alerts.filter(
    (alert) => alert.began_at && alert.metric === metric && String(alert.by) === String(report.by),
  );
  const marks = began
    .slice(0, 1)
    .map((alert) => ({ value: Date.parse(alert.began_at), name: "Gap began" }));
  const x = { title: sentence(interval).slice(0, -1), time: interval };
  /** @type {Column<Report>[]} */
  const columns = [
    [x.title, (period) => periodName(interval, period.start).replace("the week of ", "")],
    ["Rows", (period) => count(period.rows), "number"],
    [
      title,
      (period) => html`<${Estimate} of=${period.metrics[metric]} format=${format} />`,
      "number",
    ],
    ["Against its limit", (period) => html`<${Badge} status=${period.metrics[metric].verdict} />`],
  ];
  const isThin = compared.some(
    (one) => (one.denominators?.[rate] ?? one.rows) < FEW_IN_A_PERIOD * periods.length,
  );
  return html`
    ${isThin && html`<${Note} tone="plain">Some groups have under ${FEW_IN_A_PERIOD} rows in a usual ${interval}, so the lines swing by chance. Go by the intervals, or choose fewer groups.<//>`}
    <div class=${compared.length > 4 ? "stack" : "halves"}>
      <div class="stack">
        <div><h3>${title}</h3><p class="soft small">${about}.</p></div>
        <${LineChart} label="${title} by ${interval}" table=${false} x=${x} y=${{ title, format, min: 0 }} marks=${marks}
          series=${[{ name: title, points: line((period) => period.metrics[metric]) }]}
          limit=${threshold != null ? { value: threshold, name: `Limit: ${limitName(metric, threshold)}`, floor: METRICS[metric].ratio } : null} />
        <${Fold} name="periods" title="Each ${interval} as a table">
          <${Table} label="Periods" columns=${columns} rows=${periods} rowKey=${(/** @type {Report} */ one) => one.start} />
        <//>
      </div>
      <div class="stack">
        <div><h3>${RATES[rate].title}</h3><p class="soft small">Of each group that is compared.</p></div>
        <${LineChart} label="${RATES[rate].title} by ${interval}" series=${compared.map(lineOf)} x=${x} y=${RATES[rate]} marks=${marks} />
      </div>
    </div>`;
}

/** @param {{report: Report, metric: string, alerts: Json[], interval: Binding, isExternal: boolean, children: Content}} props */
export function OverTime({ interval, isExternal, children, ...shown }) {
  const { series = [], interval: each } = shown.report;
  const about =
    series.length === 1
      ? `All these decisions fall in one ${each}: ${periodName(each, series[0].start)}.${isExternal ? " One that is logged without a time is dated when it arrives." : ""}`
      : each && `By ${each}, in UTC, with 95% intervals.`;
  return html`
    <${Card} title="Over time" about=${about} aside=${html`<${Field} label="Period" options=${INTERVALS} ...${interval} />`}>
      ${children}${series.length > 1 && html`<${Charts} ...${shown} />`}
    <//>`;
}
