// @ts-nocheck
// Every model at a glance.

import { call, listAll, path, unlessForbidden } from "../../old/api.js";
import { METRICS, decimal, mainMetric, plural, sensitiveNames } from "../../old/format.js";
import { useLoad } from "../../old/state.js";
import { Badge, Card, Empty, Heading, Loaded, html } from "../../old/ui.js";
import { FiringAlerts } from "./alerts.js";

export function whereServed({ kind, deployment }) {
  if (kind === "external") return "Served elsewhere";
  return deployment.live ? `Version ${deployment.live} is live` : "Not deployed";
}

function Standing({ model, report }) {
  if (!report) return html`<p class="soft">Its fairness needs a key with the audit scope.</p>`;
  if (!report.rows) return html`<p class="soft">No decision is logged yet.</p>`;
  const name = mainMetric(model);
  const { value, verdict, summary, reason } = report.metrics[name];
  return html`
    <div class="row spread">
      <p><span class="big">${decimal(value)}</span> <span class="soft">${METRICS[name].title}</span></p>
      <${Badge} status=${verdict} />
    </div>
    <p class="small">${summary ?? reason}</p>
    <p class="soft small">Over all ${plural(report.rows, "logged decision")}</p>`;
}

function Tile({ model }) {
  const report = useLoad(() => call("fairness", { query: { model: model.name } }).catch(unlessForbidden));
  const title = html`<a href=${path`#/models/${model.name}`}>${model.name}</a>`;
  return html`
    <${Card} title=${title} about="${whereServed(model)} · groups by ${sensitiveNames(model).join(", ")}">
      <${Loaded} state=${report}>${(data) => html`<${Standing} model=${model} report=${data} />`}<//>
    <//>`;
}

export function ModelsPage() {
  const models = useLoad(() => listAll("models"));
  return html`
    <${Heading} title="Models" about="How each one treats its groups, from the decisions that it has logged.">
      <a class="button primary" href="#/data">Train a model</a>
    <//>
    <${FiringAlerts} />
    <${Loaded} state=${models}>${(items) =>
      items.length
        ? html`<div class="tiles">${items.map((model) => html`<${Tile} key=${model.name} model=${model} />`)}</div>`
        : html`
          <${Empty} title="No models yet" action="Upload a table" href="#/data">
            Start from a table of past cases, with their outcome and the groups to be fair to.
          <//>`}
    <//>`;
}
