// A model's standing rules.

import { useState } from "preact/hooks";
import {
  Action,
  Card,
  Code,
  can,
  count,
  Empty,
  Estimate,
  Facts,
  Fold,
  html,
  Loaded,
  listed,
  METRICS,
  moment,
  Note,
  path,
  sentence,
  useLoad,
  Warnings,
} from "../frame/index.js";
import { EndedAlerts, EVERY, FiringAlerts, ruleName, scopeName } from "./alerts.js";
import { MonitorBadges } from "./health.js";
import { MonitorForm } from "./monitor-form.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

/** @param {{model: Model, monitor: Json, onSaved: (saved: Json) => void}} props */
function Monitor({ model, monitor, onSaved }) {
  const { id, name, metric, overall, summary, fault, webhook } = monitor;
  const title = name ?? ruleName(monitor);
  const receivers = [
    ...monitor.channels,
    ...(webhook ? [`a webhook at ${URL.parse(webhook)?.host}`] : []),
  ];
  const facts = [
    [
      `${METRICS[metric].title}, over all rows`,
      overall && html`<${Estimate} of=${overall} format=${METRICS[metric].format} />`,
    ],
    ["Rows tested", count(monitor.rows)],
    ["Last checked", monitor.checked_at && moment(monitor.checked_at)],
    ["Waiting for outcomes since", monitor.waiting_since && moment(monitor.waiting_since)],
    ["Tells", receivers.length ? listed(receivers) : "Nobody"],
  ];
  const closes =
    monitor.state === "firing" ? "Its alert is closed, though the gap may remain. " : "";
  const deleting = {
    title: `Delete “${title}”?`,
    body: `${closes}Its past alerts are kept.`,
    action: "Delete",
  };
  const restarting = {
    title: `Restart “${title}”?`,
    body: `${closes}It forgets its evidence, and ${monitor.start === "now" ? "tests only later decisions" : "reads the log again"}. Do this after correcting the log.`,
    action: "Restart",
  };
  const actions = html`
    <${Action} aria-label="Restart ${title}" confirm=${restarting}
      onClick=${(/** @type {Api} */ api) => api.patch(path`monitors/${id}`, { restart: true })}>Restart<//>
    <${Action} class="danger" aria-label="Delete ${title}" confirm=${deleting}
      onClick=${(/** @type {Api} */ api) => api.delete(path`monitors/${id}`)}>Delete<//>`;
  return html`
    <${Card} title=${html`${title} <${MonitorBadges} monitor=${monitor} />`} aside=${can("audit") && actions}
      about=${sentence([name && ruleName(monitor), scopeName(monitor)].filter(Boolean).join(", "))}>
      <p>${summary}</p>
      ${fault && !summary.includes(fault) && html`<${Note} tone="unsure">${sentence(fault)}<//>`}
      <${Facts} items=${facts} />
      <${Warnings} items=${monitor.warnings} />
      ${
        can("audit") &&
        html`
        <${Fold} name=${id} title=${html`Edit<span class="unseen"> ${title}</span>`}>
          <${MonitorForm} model=${model} monitor=${monitor} onSaved=${onSaved} />
        <//>`
      }
    <//>`;
}

/** @param {{model: Model}} props */
export function MonitorsTab({ model }) {
  const state = useLoad((api) => api.list("monitors", { model: model.name }), [model.name], {
    every: EVERY,
  });
  // Kept for each monitor, so that saving another does not take away one that is still to be copied.
  const [secrets, setSecrets] = useState(/** @type {Record<string, string>} */ ({}));
  /** @param {Json} saved */
  const onSaved = ({ id, webhook_secret }) =>
    webhook_secret && setSecrets({ ...secrets, [id]: webhook_secret });
  /** @param {Json} monitor */
  const card = (monitor) => html`
    <div class="stack" key=${monitor.id}>
      <${Monitor} model=${model} monitor=${monitor} onSaved=${onSaved} />
      ${
        secrets[monitor.id] &&
        html`
        <${Note}>
          <p role="status">Its webhooks are signed with this secret. Copy it now: it is not shown again.</p>
          <${Code} label="Webhook secret" text=${secrets[monitor.id]} />
        <//>`
      }
    </div>`;
  /** @param {{items: Json[]}} page */
  const content = ({ items }) => html`
    <${FiringAlerts} model=${model.name} />
    ${!items.length && html`<${Empty} title="Nothing watches this model">A monitor tests each new decision against a rule, and raises an alert when chance cannot explain a gap.<//>`}
    ${items.map(card)}
    ${
      can("audit") &&
      html`
      <div class="screen-only">
        <${Card} title="Add a monitor"><${MonitorForm} model=${model} others=${items} onSaved=${onSaved} /><//>
      </div>`
    }
    <${EndedAlerts} model=${model.name} />`;
  return html`<${Loaded} state=${state}>${content}<//>`;
}
