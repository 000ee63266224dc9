// @ts-nocheck
// A fairness report's tables, for the log and for a version's evaluation alike.

import { METRICS, RATES, count, groupName, sentence } from "./format.js";
import { Badge, Card, Estimate, Table, html } from "./ui.js";

export function Disparities({ report }) {
  const columns = [
    ["Figure", (name) => html`<span class="estimate">${METRICS[name].title}</span>`],
    ["Value", (name) => html`<${Estimate} of=${report.metrics[name]} />`],
    ["Verdict", (name) => html`<${Badge} status=${report.metrics[name].verdict} />`],
    ["In words", (name) => html`<p class="small words">${report.metrics[name].summary ?? sentence(report.metrics[name].reason)}</p>`],
  ];
  return html`
    <${Card} title="Disparities" about="A verdict is given only when the 95% intervals are clear of the threshold.">
      <${Table} label="Disparities" columns=${columns} rows=${Object.keys(METRICS)} />
    <//>`;
}

export function Groups({ report }) {
  const known = Object.entries(RATES).filter(([name]) => report.groups.some((group) => group[name].value != null));
  const columns = [
    [report.by.join(" · "), (group) => groupName(group.group) + (group.excluded ? " (not compared)" : "")],
    ["Rows", (group) => count(group.rows)],
    ["With outcome", (group) => count(group.labeled)],
    ...known.map(([name, { title, format }]) => [title, (group) => html`<${Estimate} of=${group[name]} format=${format} />`]),
  ];
  const about = `${count(report.rows)} rows, of which ${count(report.unknown_group)} have no known group.`;
  return html`<${Card} title="Groups" about=${about}><${Table} label="Groups" columns=${columns} rows=${report.groups} /><//>`;
}
