// One alert: what was found, what to do next, and who knows of it.

import {
  Action,
  actorName,
  Badge,
  Card,
  can,
  count,
  Facts,
  Field,
  Form,
  groupName,
  Heading,
  html,
  Loaded,
  listed,
  METRICS,
  moment,
  path,
  plural,
  RATES,
  sentence,
  Table,
  useForm,
  useLoad,
  Verdict,
  withQuery,
} from "../frame/index.js";
import { EVERY, failedDeliveries, ruleName, scopeName, sizeOf, stateOf } from "./alerts.js";
import { unlessAbsent } from "./declare.js";
import { MonitorBadges } from "./health.js";
import { mayRetrain } from "./retrain.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json, Model } from "../frame/types.js" */

/** @param {{alert: Json}} props */
function Finding({ alert }) {
  const { title, format } = RATES[METRICS[alert.metric].rate];
  /** @type {Json[][]} */
  const [rates, causes, breaches] = [alert.rates, alert.causes, alert.breaches];
  const figures = [
    ...rates.map((one) => [
      groupName(one.group),
      html`${format(one.rate)}<small>${count(one.rows)} rows</small>`,
    ]),
    sizeOf(alert),
  ];
  const times = [
    ["Most likely began", alert.began_at && moment(alert.began_at)],
    ["Beyond doubt by", alert.detected_at && moment(alert.detected_at)],
    ["Alert raised", moment(alert.fired_at)],
  ];
  const pairs = breaches.map(
    ({ lower, higher }) => `${groupName(lower)} against ${groupName(higher)}`,
  );
  return html`
    <div class="halves">
      <${Card} title="The gap" about=${rates.length > 0 && `${title}, from when the gap began up to the alarm.`}>
        <${Facts} large items=${figures} /><${Facts} items=${times} />
        ${pairs.length > 1 && html`<p class="small">In breach: ${listed(pairs, 20)}.</p>`}
      <//>
      <${Card} title="Likely causes">
        ${causes.length ? html`<ol>${causes.map((cause) => html`<li>${cause.summary}</li>`)}</ol>` : html`<p class="soft">${sentence(alert.causes_reason ?? "None is known")}</p>`}
      <//>
    </div>`;
}

/** @param {{alert: Json, model: Model, monitor: Json | null}} props */
function NextSteps({ alert, model, monitor }) {
  const { by, where, version, metric, threshold, began_at: since, baseline_since: from } = alert;
  const rows = { by, where, version, since, role: alert.role === "shadow" ? "shadow" : "" };
  /** @type {(name: string, query?: Json) => string} */
  const tab = (name, query) => withQuery(path`#/models/${model.name}/${name}`, query);
  const isBreach = alert.kind === "breach";
  const needsMending = isBreach && stateOf(alert) !== "resolved";
  const steps = [
    isBreach && [
      tab("fairness", { ...rows, metric, limit: threshold }),
      "See the report",
      "Every group, since the gap began.",
    ],
    isBreach && [
      tab("causes", { ...rows, ...(from && since && { against: "window", from, to: since }) }),
      "Look into the causes",
      "Which inputs carry the gap, and which have shifted.",
    ],
    needsMending &&
      model.versions.length > 1 &&
      can("train") && [
        tab("rollout"),
        "Change the live version",
        "Go back to an earlier one, or try another in shadow.",
      ],
    needsMending &&
      mayRetrain(model) && [
        tab("retrain", { since }),
        "Retrain",
        "On the decisions logged since the gap began.",
      ],
    monitor
      ? [tab("monitors"), "See the monitor", html`Now: <${MonitorBadges} monitor=${monitor} />`]
      : [tab("monitors"), "See the monitors", "The one that raised this alert has been deleted."],
  ];
  return html`
    <${Card} title="What to do next">
      <ul class="ways">
        ${steps.map((step) => Array.isArray(step) && html`<li><a href=${step[0]}>${step[1]}</a><small>${step[2]}</small></li>`)}
      </ul>
    <//>`;
}

/** @param {{alert: Json}} props */
function Acknowledgement({ alert }) {
  const { id, acknowledged, acknowledged_by: by, acknowledged_at: at } = alert;
  const form = useForm(`alert:${id}`, { note: alert.note ?? "" });
  const { note } = form.values;
  /** @param {Api} api */
  async function save(api) {
    await api.patch(path`alerts/${id}`, { acknowledged: true, note: note.trim() || null });
    form.reset();
    return "Saved.";
  }
  const withdraw = html`
    <${Action} onClick=${(/** @type {Api} */ api) => api.patch(path`alerts/${id}`, { acknowledged: false })}>Withdraw<//>`;
  const about = acknowledged
    ? `${actorName(by)}, on ${moment(at)}.`
    : "Acknowledging tells others that someone is on it. It does not end the alert.";
  return html`
    <${Card} title=${acknowledged ? "Acknowledged" : "Not acknowledged"} about=${about}>
      ${
        can("audit")
          ? html`
          <${Form} submit=${acknowledged ? "Save the note" : "Acknowledge"} onSubmit=${save} buttons=${acknowledged && withdraw}>
            <${Field} label="Note" type="textarea" rows="3" maxlength="2000" ...${form.bind("note")} />
          <//>`
          : alert.note && html`<p>${alert.note}</p>`
      }
    <//>`;
}

/** @param {{alert: Json}} props */
function Deliveries({ alert: { deliveries, past } }) {
  /** @param {Json} delivery */
  function result({ status, attempts, last_error, next_attempt_at }) {
    if (status === "delivered") return html`<${Badge} tone="info">Delivered<//>`;
    const [tone, text] =
      status === "failed"
        ? ["bad", "Failed"]
        : last_error
          ? ["unsure", "Trying again"]
          : ["plain", "Waiting"];
    return html`
      <${Badge} tone=${tone}>${text}<//>
      ${last_error && html`<small>${sentence(last_error)} ${plural(attempts, "attempt")}${next_attempt_at ? `; the next at ${moment(next_attempt_at)}` : ""}.</small>`}`;
  }
  /** @type {Column<Json>[]} */
  const columns = [
    ["To", (one) => one.channel ?? "The webhook"],
    ["Message", (one) => (one.event === "alert.firing" ? "It fired" : "It ended")],
    ["Result", result],
  ];
  const why = past
    ? "it lies in decisions from before the monitor began"
    : "the monitor had no channel and no webhook";
  return html`
    <${Card} title="Who was told">
      ${deliveries.length ? html`<${Table} label="Messages" columns=${columns} rows=${deliveries} />` : html`<p class="soft">Nobody, since ${why}.</p>`}
    <//>`;
}

/** @param {{id: string}} props */
export function AlertPage({ id }) {
  /** @param {Api} api */
  async function load(api) {
    const alert = await api.get(path`alerts/${id}`);
    const [model, monitor] = await Promise.all([
      api.get(path`models/${alert.model}`),
      api.get(path`monitors/${alert.monitor}`).catch(unlessAbsent),
    ]);
    return { alert, model, monitor };
  }
  const state = useLoad(load, [id], { every: EVERY });
  /** @param {{alert: Json, model: Model, monitor: Json | null}} data */
  function content({ alert, model, monitor }) {
    const status = stateOf(alert);
    const isBreach = alert.kind === "breach";
    const title = !isBreach && status === "firing" ? "The monitor cannot work" : undefined;
    return html`
      <${Verdict} status=${status} title=${title}>
        ${alert.resolved_at && html`<p><strong>${alert.resolution} (${moment(alert.resolved_at)})${status === "closed" && isBreach ? " The gap may still be there." : ""}</strong></p>`}
        <p>${alert.resolved_at && "When it was raised: "}${alert.summary}</p>
        ${failedDeliveries(alert).length > 0 && html`<p>A message about it has not been delivered.</p>`}
      <//>
      ${isBreach && html`<${Finding} alert=${alert} />`}
      <${NextSteps} alert=${alert} model=${model} monitor=${monitor} />
      <div class="halves"><${Acknowledgement} alert=${alert} /><${Deliveries} alert=${alert} /></div>`;
  }
  const alert = state.data?.alert;
  const about =
    alert && [alert.monitor_name, ruleName(alert), scopeName(alert)].filter(Boolean).join(" · ");
  return html`
    <${Heading} title=${alert ? `Alert on ${alert.model}` : "Alert"} about=${about} />
    <${Loaded} state=${state}>${content}<//>`;
}
