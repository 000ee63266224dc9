// @ts-nocheck
// What monitors have raised.

import { call, path, unlessForbidden } from "../../old/api.js";
import { METRICS, moment } from "../../old/format.js";
import { useLoad } from "../../old/state.js";
import { Badge, Card, Empty, Heading, Loaded, Table, Verdict, html } from "../../old/ui.js";

export const REFRESH = () => 3000;

const monitorsLink = (alert) => html`<a href=${path`#/models/${alert.model}/monitors`}>${alert.model}</a>`;

export function FiringAlerts({ model }) {
  const load = () => call("alerts", { query: { model, state: "firing", limit: 5 } }).catch(unlessForbidden);
  const { data } = useLoad(load, [model], (page) => page && REFRESH());
  return data?.items.map((alert) => html`
    <${Verdict} status="firing">${monitorsLink(alert)}, since ${moment(alert.began_at ?? alert.fired_at)}: ${alert.summary}<//>`);
}

const delivered = ({ event, status, last_error, channel }) => `${channel ?? "Webhook"} ${event}: ${status}${last_error ? ` (${last_error})` : ""}`;

const COLUMNS = [
  ["Model", (alert) => html`<span class="estimate">${monitorsLink(alert)}<small>${alert.monitor_name ?? METRICS[alert.metric].title}</small></span>`],
  ["State", (alert) => html`<${Badge} status=${alert.state} />`],
  ["Fired", (alert) => html`<span class="estimate">${moment(alert.fired_at)}${alert.resolved_at && html`<small>ended ${moment(alert.resolved_at)}</small>`}</span>`],
  ["What was found", (alert) => html`
    <p class="small words">${alert.summary} ${alert.resolution}</p>
    ${alert.deliveries.map((delivery) => html`<p class="soft small">${delivered(delivery)}</p>`)}`],
];

export function AlertList({ model }) {
  const alerts = useLoad(() => call("alerts", { query: { model } }), [model], REFRESH);
  return html`
    <${Loaded} state=${alerts}>${({ items, next_cursor }) =>
      items.length
        ? html`
          <${Card} title="Alert history" about=${next_cursor ? "The newest 100." : "Newest first."}>
            <${Table} label="Alert history" columns=${COLUMNS} rows=${items} />
          <//>`
        : html`<${Empty} title="No alerts">An alert appears here when a monitor fires. Monitors are added on a model's Monitors tab.<//>`}
    <//>`;
}

export const AlertsPage = () => html`
  <${Heading} title="Alerts" about="An alert is raised only when chance cannot explain a gap, and ends when the gap does." />
  <${AlertList} />`;
