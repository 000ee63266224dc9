// One model's housekeeping.

import {
  Action,
  Card,
  can,
  day,
  Facts,
  html,
  listed,
  navigate,
  path,
  plural,
  withQuery,
} from "../frame/index.js";
import { Additions } from "./additions.js";
import { Values } from "./values.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

/** @param {string | Json} entry Of a model's `sensitive`. */
function grouping(entry) {
  if (typeof entry === "string") return entry;
  if (entry.probabilities)
    return `${entry.name}, as the probabilities of ${listed(Object.keys(entry.probabilities))}`;
  const merges = Object.entries(entry.merge ?? {}).map(
    ([name, parts]) => `${name} joins ${listed(parts.map(String))}`,
  );
  return [entry.column, entry.bins?.length && `cut at ${listed(entry.bins.map(String))}`, ...merges]
    .filter(Boolean)
    .join(", ");
}

/** @param {{model: Model}} props */
function Definition({ model }) {
  const all = (/** @type {unknown[]} */ names) =>
    names.length ? listed(names.map(String), 20) : null;
  const items = [
    ["Added", day(model.created_at)],
    ["Selecting decision", all([model.positive_label ?? []].flat())],
    ["Other decisions", all(model.negative_labels)],
    ["Groups", model.sensitive.map((entry) => html`<p>${grouping(entry)}</p>`)],
    ["Segments", all(model.segments)],
    ["Read as unknown", all(model.unknown_values)],
    ["Exposure", model.exposure],
    ["Logged inputs", all(model.features)],
  ];
  const changes = html`<a href=${withQuery("#/changes", { subject: model.name })}>Who changed what</a>`;
  return html`
    <${Card} title="How its log is read" aside=${can("read") && changes}>
      <${Facts} items=${items} />
      ${model.kind === "external" && can("train") && html`<${Additions} model=${model} />`}
    <//>`;
}

/** @param {{model: Model}} props */
function Removal({ model: { name, versions, deployment } }) {
  const parts = [
    versions.length && plural(versions.length, "version"),
    "every logged decision",
    "its monitors and their alerts",
  ];
  const question = {
    title: `Delete ${name}?`,
    body: html`
      ${deployment.live && html`<p><strong>It is in service: whatever asks it for predictions will be refused.</strong></p>`}
      <p>This removes ${listed(parts.flatMap((part) => part || []))}, and cancels its jobs. Tables stay. It cannot be undone.</p>`,
    action: "Delete the model",
    typed: name,
  };
  /** @param {Api} api */
  async function remove(api) {
    await api.delete(path`models/${name}`);
    navigate("#/", { replace: true });
  }
  return html`
    <div class="halves">
      <${Card} title="Erase people's records" about="Remove single decisions from the log, or only their groups.">
        <div class="row"><a class="button" href=${withQuery("#/admin/erasure", { model: name })}>Erase records</a></div>
      <//>
      <${Card} title="Delete this model" about="Export its log and its versions first, if they must be kept.">
        <div class="row"><${Action} class="danger" confirm=${question} onClick=${remove}>Delete<//></div>
      <//>
    </div>`;
}

/** @param {{model: Model}} props */
export const ManageTab = ({ model }) => html`
  <${Definition} model=${model} />
  ${can("read") && html`<${Values} model=${model} />`}
  ${can("admin") && html`<${Removal} model=${model} />`}`;
