// @ts-nocheck
// A model's standing rules.

import { useState } from "preact/hooks";
import { call, listAll, path } from "../../old/api.js";
import { METRICS, METRIC_CHOICES, count, mainMetric, moment } from "../../old/format.js";
import { useForm, useLoad } from "../../old/state.js";
import { Action, Card, Field, Form, Loaded, Verdict, Warnings, html } from "../../old/ui.js";
import { AlertList, REFRESH } from "./alerts.js";
import { groupings } from "./filters.js";

const usualThreshold = (metric) => (METRICS[metric].ratio ? "0.8" : "0.1");

// Adds a monitor, or changes `monitor`.
function MonitorForm({ model, monitor, onSaved }) {
  const metric = monitor?.metric ?? mainMetric(model);
  const initial = {
    metric,
    threshold: String(monitor?.threshold ?? usualThreshold(metric)),
    by: groupings(model).length > 1 && monitor?.by.length === 1 ? monitor.by[0] : "",
    name: monitor?.name ?? "",
    webhook: monitor?.webhook ?? "",
  };
  const [form, bind, change] = useForm(initial);
  async function save() {
    const all = { ...form, threshold: Number(form.threshold), by: form.by ? [form.by] : [], name: form.name || null, webhook: form.webhook || null };
    // Only what changed is sent, since a change to the rule restarts its test.
    const changed = Object.fromEntries(Object.entries(all).filter(([name]) => form[name] !== initial[name]));
    const request = monitor ? [path`monitors/${monitor.id}`, { method: "PATCH", json: changed }] : ["monitors", { method: "POST", json: { model: model.name, ...all } }];
    onSaved(await call(...request));
    return "Saved.";
  }
  return html`
    <${Form} submit=${monitor ? "Save changes" : "Add monitor"} onSubmit=${save}>
      <div class="fields">
        <${Field} label="Figure" options=${METRIC_CHOICES} value=${form.metric} onChange=${(one) => change({ metric: one, threshold: usualThreshold(one) })} />
        <${Field} label=${METRICS[form.metric].ratio ? "Alert below" : "Alert above"} type="number" required min="0" step="any" ...${bind("threshold")} />
        <${Field} label="Groups" options=${groupings(model)} ...${bind("by")} />
        <${Field} label="Name (optional)" ...${bind("name")} />
        <${Field} label="Webhook (optional)" type="url" ...${bind("webhook")} />
      </div>
    <//>`;
}

function Monitor({ model, monitor, onSaved }) {
  const { title, ratio } = METRICS[monitor.metric];
  const rule = `${title} ${ratio ? "at least" : "at most"} ${monitor.threshold}`;
  const scope = [monitor.by.length && `by ${monitor.by.join(" × ")}`, ...monitor.where, monitor.version && `version ${monitor.version}`];
  const checked = monitor.checked_at ? `checked ${moment(monitor.checked_at)}` : "waiting for a worker";
  const about = [monitor.name && rule, ...scope, `${count(monitor.rows)} rows tested`, checked].filter(Boolean).join(" · ");
  const remove = () => call(path`monitors/${monitor.id}`, { method: "DELETE" }).then(onSaved);
  return html`
    <${Card} title=${monitor.name ?? rule} about=${about}
      aside=${html`<${Action} confirm="Delete this monitor? Its alerts are kept." onClick=${remove}>Delete<//>`}>
      <${Verdict} status=${monitor.fault && monitor.state === "ok" ? "inconclusive" : monitor.state}>${monitor.summary}<//>
      <${Warnings} items=${monitor.warnings} />
      <details><summary>Change</summary><${MonitorForm} key=${rule + monitor.by + monitor.name + monitor.webhook} ...${{ model, monitor, onSaved }} /></details>
    <//>`;
}

export function MonitorsTab({ model }) {
  const monitors = useLoad(() => listAll("monitors", { model: model.name }), [], REFRESH);
  const [secret, setSecret] = useState();
  const onSaved = (saved) => (setSecret(saved?.webhook_secret), monitors.reload());
  return html`
    <${Loaded} state=${monitors}>${(items) => items.map((monitor) => html`<${Monitor} key=${monitor.id} ...${{ model, monitor, onSaved }} />`)}<//>
    ${secret && html`<p class="note info" role="status">Webhooks are signed with <code>${secret}</code>. Copy it now: it is not shown again.</p>`}
    <${Card} title="Add a monitor" about="It reads the log from its first row, and fires only when chance cannot explain the gap.">
      <${MonitorForm} model=${model} onSaved=${onSaved} />
    <//>
    <${AlertList} model=${model.name} />`;
}
