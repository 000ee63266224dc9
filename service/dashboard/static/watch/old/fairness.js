// @ts-nocheck
// The log's fairness: now, over time, and as an audit.

import { call, download } from "../../old/api.js";
import { LineChart, MOST_SERIES, pointOf } from "../../old/charts.js";
import { METRICS, METRIC_CHOICES, RATES, count, groupName, mainMetric, sentence } from "../../old/format.js";
import { Disparities, Groups } from "../../old/report.js";
import { useLoad } from "../../old/state.js";
import { Action, Badge, Card, Estimate, Field, Loaded, Table, Verdict, Warnings, html } from "../../old/ui.js";
import { FiringAlerts } from "./alerts.js";
import { Filters, NoDecisions, useFilters } from "./filters.js";

const HOUR = 3_600_000;
const HOURS = { hour: 1, day: 24, week: 168, month: 730 };

// The shortest period that keeps the chart readable, judged from the months that have rows.
async function fittingInterval(query) {
  const { series: months = [] } = await call("fairness", { query: { ...query, interval: "month" } });
  if (!months.length) return "day";
  const days = (Date.parse(months.at(-1).end) - Date.parse(months[0].start)) / (24 * HOUR);
  return days <= 125 ? "day" : days <= 800 ? "week" : "month";
}

function timeAxis({ series, interval }) {
  const step = HOURS[interval] * HOUR;
  const starts = series.map((period) => Date.parse(period.start));
  const parts = { hour: { weekday: "short", hour: "2-digit", minute: "2-digit" }, month: { month: "short", year: "numeric" } };
  const format = (time) => new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...(parts[interval] ?? { day: "numeric", month: "short" }) });
  const ticks = starts.filter((_, at) => at % Math.ceil(starts.length / 6) === 0).map((value) => ({ value }));
  return { min: starts[0] - step / 2, max: starts.at(-1) + step / 2, format, afterBuildTicks: (scale) => (scale.ticks = ticks) };
}

function OverTime({ report, metric }) {
  const { title, about, rate } = METRICS[metric];
  const x = timeAxis(report);
  const startOf = (period) => Date.parse(period.start);
  const largest = report.groups.toSorted((a, b) => b.rows - a.rows).slice(0, MOST_SERIES);
  const names = report.groups.filter((group) => largest.includes(group)).map((group) => groupName(group.group));
  const rateOf = (period, name) => period.groups.find((group) => groupName(group.group) === name)?.[rate] ?? { value: null, reason: "no rows" };
  const byGroup = names.map((name) => ({ name, points: report.series.map((period) => pointOf(startOf(period), rateOf(period, name))) }));
  const overall = [{ name: title, points: report.series.map((period) => pointOf(startOf(period), period.metrics[metric])) }];
  const { threshold } = report.metrics[metric];
  const columns = [
    ["From", (period) => period.start.slice(0, 16).replace("T", " ")],
    ["Rows", (period) => count(period.rows)],
    [title, (period) => html`<${Estimate} of=${period.metrics[metric]} />`],
    ["Verdict", (period) => html`<${Badge} status=${period.metrics[metric].verdict} />`],
    ...names.map((name) => [name, (period) => html`<${Estimate} of=${rateOf(period, name)} format=${RATES[rate].format} />`]),
  ];
  const which = names.length < report.groups.length ? `The ${names.length} largest groups` : "Each group";
  return html`
    <div class="halves">
      <${Card} title="${title} by ${report.interval}" about="${about}, with its 95% interval.">
        <${LineChart} label="${title} over time; the figures are in the table below" series=${overall} x=${x} y=${{ format: (value) => value.toFixed(2) }}
          limit=${threshold != null && { name: `threshold ${threshold}`, value: threshold }} />
      <//>
      <${Card} title="${RATES[rate].title} by ${report.interval}" about="${which}, with 95% intervals.">
        <${LineChart} label="${RATES[rate].title} of each group over time; the figures are in the table below" series=${byGroup} x=${x} y=${{ format: RATES[rate].format }} />
      <//>
    </div>
    <details><summary>The charts as a table</summary><${Card}><${Table} label="Figures by period" columns=${columns} rows=${report.series} /><//></details>`;
}

function Audit({ query }) {
  const save = (format) => () => download("fairness/audit", { ...query, format }, `${query.model}-audit.${format}`);
  const buttons = html`<${Action} class="primary" onClick=${save("html")}>Download audit report<//><${Action} onClick=${save("csv")}>Download CSV<//>`;
  return html`<${Card} title="Audit" about="One self-contained file for these filters: each attribute, their intersections, and the method." aside=${buttons} />`;
}

export function FairnessTab({ model }) {
  const { form, bind, query } = useFilters(model, { metric: mainMetric(model), interval: "" });
  const load = async () => call("fairness", { query: { ...query, interval: form.interval || (await fittingInterval(query)) } });
  const state = useLoad(load, [query, form.interval], () => 30_000);
  function content(report) {
    if (!report.rows) return html`<${NoDecisions} model=${model} />`;
    const latest = report.series.length > 1 && report.series.at(-1);
    const verdictOf = (rows, when) => {
      const { verdict, summary, reason } = rows.metrics[form.metric];
      return html`<${Verdict} status=${verdict}>${when} ${count(rows.rows)} rows. ${summary ?? sentence(reason)}<//>`;
    };
    return html`
      <div class="halves">${verdictOf(report, "Over all")}${latest && verdictOf(latest, `In the latest ${report.interval},`)}</div>
      <${Warnings} items=${report.warnings} />
      ${report.metrics[form.metric].value != null && html`<${OverTime} report=${report} metric=${form.metric} />`}
      <${Groups} report=${report} /><${Disparities} report=${report} /><${Audit} query=${query} />`;
  }
  return html`
    <${FiringAlerts} model=${model.name} />
    <${Filters} model=${model} bind=${bind}>
      <${Field} label="Figure" options=${METRIC_CHOICES} ...${bind("metric")} />
      <${Field} label="Period" options=${[["", "Automatic"], ...Object.keys(HOURS)]} ...${bind("interval")} />
    <//>
    <${Loaded} state=${state}>${content}<//>`;
}
