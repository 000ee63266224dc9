// Lists of alerts, and the words that every page uses for one.

import {
  Badge,
  Card,
  day,
  decimal,
  Empty,
  Field,
  groupName,
  Heading,
  html,
  Loaded,
  limitName,
  METRICS,
  More,
  path,
  plural,
  RATES,
  Table,
  useLoad,
  usePaged,
  useQuery,
} from "../frame/index.js";
import { whereName } from "./filters.js";
import { blindnessOf, MonitorBadges } from "./health.js";

/** @import { Column, Content, Json } from "../frame/types.js" */

export const EVERY = 5000;

/**
 * @param {string} [model]
 * @returns {import("../frame/index.js").Load<Json[]>} All of them, however many.
 */
export const useFiring = (model) =>
  useLoad(async (api) => (await api.list("alerts", { model, state: "firing" })).items, [model], {
    every: EVERY,
  });

/** @param {Json} rule A monitor, or an alert. */
export const ruleName = ({ metric, threshold, by }) =>
  `${METRICS[metric].title} ${limitName(metric, threshold)}, by ${by.join(" × ")}`;

/** @param {Json} rule Says which rows it tests, unless that is all of them. */
export const scopeName = ({ where, version, role }) =>
  [
    where.length && `only where ${whereName(where)}`,
    version && `version ${version}`,
    role === "shadow" && "in shadow",
  ]
    .filter(Boolean)
    .join(", ");

/** @param {Json} alert Only a gap that ended is resolved. Changing or deleting a monitor mends nothing. */
export const stateOf = ({ state, ending }) =>
  state === "resolved" && ending && ending !== "recovered" ? "closed" : state;

/** @param {Json} alert */
export const failedDeliveries = ({ deliveries }) =>
  deliveries.filter((/** @type {Json} */ one) => one.status !== "delivered" && one.last_error);

/** @param {Json} alert The ratio or the gap that its rule tests, from when the gap began. */
export function sizeOf({ metric, ratio, gap }) {
  const { ratio: isRatio, rate, format } = METRICS[metric];
  if (isRatio) return ratio == null ? null : ["Ratio", decimal(ratio)];
  if (gap == null) return null;
  // A standardized limit is in other units than this gap.
  return rate.startsWith("mean") ? ["Gap in means", RATES[rate].format(gap)] : ["Gap", format(gap)];
}

/** @param {Json} alert */
function found(alert) {
  /** @type {Json[]} */
  const rates = alert.rates;
  if (!rates.length) return alert.summary;
  const { title, format } = RATES[METRICS[alert.metric].rate];
  const each = rates.map((one) => `${format(one.rate)} for ${groupName(one.group)}`);
  return html`<strong>${sizeOf(alert)?.join(" ")}</strong><p>${title} ${each.join(" and ")}</p>`;
}

/** @param {Json} alert */
function state(alert) {
  const remarks = [
    alert.kind === "fault" && "The monitor cannot work",
    alert.resolved_at && `on ${day(alert.resolved_at)}`,
    alert.past && "Found in earlier rows",
    alert.acknowledged ? "Acknowledged" : alert.state === "firing" && "Not acknowledged",
    failedDeliveries(alert).length > 0 && "A message was not delivered",
  ];
  return html`<${Badge} status=${stateOf(alert)} />${remarks.map((text) => text && html`<small>${text}</small>`)}`;
}

/** @param {{label: string, alerts: Json[]}} props */
export function AlertTable({ label, alerts }) {
  /** @param {Json} alert */
  const subject = (alert) => html`
    <a href=${path`#/alerts/${alert.id}`}>${alert.model}: ${alert.monitor_name ?? METRICS[alert.metric].title}</a>
    <small>${[ruleName(alert), scopeName(alert)].filter(Boolean).join(", ")}</small>`;
  /** @type {Column<Json>[]} */
  const columns = [
    ["Alert", subject],
    ["State", state],
    [
      "Began",
      (alert) =>
        html`<span class="estimate">${day(alert.kind === "fault" ? alert.fired_at : alert.began_at)}</span>`,
    ],
    ["What was found", found, "words"],
  ];
  return html`<${Table} label=${label} columns=${columns} rows=${alerts} />`;
}

/** @param {{model?: string, children?: Content}} props `children` stand in where there is none. */
export function FiringAlerts({ model, children }) {
  /** @param {Json[]} alerts */
  const content = (alerts) =>
    alerts.length
      ? html`<${Card} title="${plural(alerts.length, "alert is", "alerts are")} firing"><${AlertTable} label="Firing alerts" alerts=${alerts} /><//>`
      : children;
  return html`<${Loaded} state=${useFiring(model)}>${content}<//>`;
}

/** @param {{model?: string}} props */
export function EndedAlerts({ model }) {
  const all = usePaged("alerts", { model }, { every: EVERY });
  /** @param {{items: Json[], more: boolean}} page */
  function ended({ items, more }) {
    const alerts = items.filter((alert) => alert.state !== "firing");
    if (!alerts.length && !more) return null;
    return html`
      <${Card} title="Alerts that have ended" about="Resolved means that the gap ended. Closed means only that the monitor was changed or deleted, or that another alert took over.">
        <${AlertTable} label="Ended alerts" alerts=${alerts} /><${More} state=${all} />
      <//>`;
  }
  return html`<${Loaded} state=${all}>${ended}<//>`;
}

/** @param {{model?: string}} props No alert says little where a monitor cannot see. */
function BlindMonitors({ model }) {
  const state = useLoad((api) => api.list("monitors", { model }), [model], { every: EVERY });
  /** @type {Column<Json>[]} */
  const columns = [
    [
      "Monitor",
      (one) =>
        html`<a href=${path`#/models/${one.model}/monitors`}>${one.model}: ${one.name ?? ruleName(one)}</a>`,
    ],
    ["State", (one) => html`<${MonitorBadges} monitor=${one} />`],
    ["Why", (one) => one.fault ?? one.summary, "words"],
  ];
  /** @param {{items: Json[]}} page */
  function content({ items }) {
    const blind = items.filter(blindnessOf);
    if (!blind.length) return null;
    return html`
      <${Card} title="${plural(blind.length, "monitor")} could miss a gap">
        <${Table} label="Monitors that could miss a gap" columns=${columns} rows=${blind} />
      <//>`;
  }
  return html`<${Loaded} state=${state}>${content}<//>`;
}

export function AlertsPage() {
  const { values, bind } = useQuery({ model: "" });
  const models = useLoad((api) => api.list("models")).data?.items ?? [];
  return html`
    <${Heading} title="Alerts" about="A monitor raises one only when chance cannot explain a gap, or when it cannot do its work.">
      <${Field} label="Model" options=${[["", "All models"], ...models.map(({ name }) => name)]} ...${bind("model")} />
    <//>
    <${FiringAlerts} model=${values.model}>
      <${Empty} title="No alert is firing">Only a monitor raises alerts. Each model has its own, on its Monitors tab.<//>
    <//>
    <${BlindMonitors} model=${values.model} />
    <${EndedAlerts} model=${values.model} />`;
}
