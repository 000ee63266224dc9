// Every model at a glance, and the ways in.

import {
  Badge,
  Card,
  can,
  Estimate,
  goalStatus,
  Heading,
  html,
  Loaded,
  listed,
  METRICS,
  mainMetric,
  path,
  plural,
  sensitiveNames,
  standingOf,
  useLoad,
  Warnings,
  whereServed,
} from "../frame/index.js";
import { AlertTable, useFiring } from "./alerts.js";
import { mayAudit } from "./declare.js";
import { estimatedName, isEstimated } from "./filters.js";
import { monitorReservations } from "./health.js";
import { readStanding } from "./standing.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

const MOST_ALERTS = 8;

/** @type {(api: Api, model: Model) => Promise<Json>} From its log or, until it has one, its training. */
async function readTile(api, model) {
  const { name, versions, deployment } = model;
  if (can("read")) {
    const [monitors, own] = await Promise.all([
      api.list("monitors", { model: name }),
      readStanding(api, model, { model: name }),
    ]);
    const by = !isEstimated(model, []) && estimatedName(model);
    const other = by && (await readStanding(api, model, { model: name, by: [by] }));
    const isWorse = other?.status || other?.report?.metrics[mainMetric(model)].verdict === "breach";
    if (own.report.rows) return { ...(isWorse ? other : own), monitors: monitors.items };
  }
  const version = deployment.live ?? versions.at(-1);
  return { version: version && (await api.get(path`models/${name}/versions/${version}`)) };
}

/** @param {{model: Model, firing: Json[]}} props */
function Tile({ model, firing }) {
  const state = useLoad((api) => readTile(api, model), [model], { every: 60_000 });
  const metric = mainMetric(model);
  const alerted =
    firing.length > 0 &&
    html`<${Badge} status="firing">${plural(firing.length, "alert")} firing<//>`;
  /** @param {Json} tile */
  function content({ report, status: worse, reservations: more, monitors, version }) {
    if (!report) {
      const why = can("read")
        ? "No decision is logged yet."
        : "Your key does not open its log's reports.";
      return html`
        <div>${alerted || html`<${Badge} status=${version ? goalStatus(version) : "no_data"} />`}</div>
        <p class="small">${version && !alerted && `That is version ${version.version}, on held-out rows. `}${why}</p>`;
    }
    const { status, summary, reservations } = standingOf(report, metric, [
      ...monitorReservations(monitors),
      ...more,
    ]);
    const { title, format } = METRICS[metric];
    return html`
      <div class="row spread">
        <p class="headline"><span class="soft small">${title}</span><${Estimate} of=${report.metrics[metric]} format=${format} /></p>
        ${alerted || html`<${Badge} status=${worse ?? status} />`}
      </div>
      <p class="small">${summary} ${reservations.join(" ")}</p>
      <${Warnings} items=${state.warnings} folded />
      <p class="soft small foot">${plural(report.rows, "decision")} · ${monitors.length ? plural(monitors.length, "monitor") : "no monitor"}</p>`;
  }
  const title = html`<a href=${path`#/models/${model.name}`}>${model.name}</a>`;
  return html`
    <${Card} title=${title} about="${whereServed(model)} · groups by ${listed(sensitiveNames(model))}">
      <${Loaded} state=${state}>${content}<//>
    <//>`;
}

function WaysIn() {
  const ways = [
    mayAudit() && [
      "#/audit",
      "Audit a file of decisions",
      "See how past decisions, scores or prices treated each group.",
    ],
    ["#/data", "Train a fair model", "From a table of past cases, with their outcomes and groups."],
    [
      "#/import",
      "Import a model",
      "Bring the one that you use, and look for a fairer alternative.",
    ],
    [
      "#/declare",
      "Watch a model served elsewhere",
      "Log its decisions here, and be told when a gap opens.",
    ],
  ];
  return html`
    <nav aria-label="Ways to start" class="screen-only">
      <ul class="ways">
        ${ways.map((way) => way && html`<li><a href=${way[0]}>${way[1]}</a><small>${way[2]}</small></li>`)}
      </ul>
    </nav>`;
}

/** @param {{models: Model[], firing: Json[]}} props */
function Overview({ models, firing }) {
  const of = (/** @type {Model} */ model) => firing.filter((alert) => alert.model === model.name);
  const ordered = models.toSorted((a, b) => Math.sign(of(b).length) - Math.sign(of(a).length));
  const all = html`<a href="#/alerts">${firing.length > MOST_ALERTS ? `See all ${firing.length}` : "All alerts"}</a>`;
  return html`
    ${
      firing.length > 0 &&
      html`
      <${Card} title="${plural(firing.length, "alert is", "alerts are")} firing" aside=${all}>
        <${AlertTable} label="Firing alerts" alerts=${firing.slice(0, MOST_ALERTS)} />
      <//>`
    }
    <div class="tiles models">
      ${ordered.map((model) => html`<${Tile} key=${model.name} model=${model} firing=${of(model)} />`)}
    </div>`;
}

/** @param {{models: Model[]}} props */
function Watched({ models }) {
  const content = (/** @type {Json[]} */ firing) =>
    html`<${Overview} models=${models} firing=${firing} />`;
  return html`<${Loaded} state=${useFiring()}>${content}<//>`;
}

export function HomePage() {
  const state = useLoad((api) => api.list("models"), [], { every: 30_000 });
  const isNew = state.data?.items.length === 0;
  const about = !isNew
    ? "How each one treats its groups, over all the decisions that it has logged."
    : can("train")
      ? "There is none yet. Start with what you have."
      : "There is none yet. Someone whose key may train can add the first.";
  /** @param {{items: Model[]}} page */
  const content = ({ items }) =>
    html`<${can("read") ? Watched : Overview} models=${items} firing=${[]} />`;
  return html`
    <${Heading} title="Models" about=${about} />
    ${can("train") && html`<${WaysIn} />`}
    <${Loaded} state=${state}>${content}<//>`;
}
