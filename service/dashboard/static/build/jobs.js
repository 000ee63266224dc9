// The list of jobs.

import {
  ApiError,
  Badge,
  Card,
  Empty,
  explain,
  Field,
  goalStatus,
  Heading,
  html,
  Loaded,
  More,
  moment,
  path,
  plural,
  Table,
  useLoad,
  usePaged,
  useQuery,
} from "../frame/index.js";
import { namesOf } from "./fields.js";
import { UNSAID } from "./import.js";

/** @import { Column, Json } from "../frame/types.js" */

/** @type {Record<string, string>} */
const KINDS = {
  training: "Training",
  scoring: "Scoring with",
  comparison: "Comparing versions of",
  import: "Importing into",
};
const STATUSES = [
  ["", "Any"],
  ["queued", "Queued"],
  ["running", "Running"],
  ["succeeded", "Finished"],
  ["failed", "Failed"],
  ["canceled", "Cancelled"],
];

/** @param {Json} job */
export const titleOf = ({ kind, model, request }) =>
  `${request.from_version ? "A new cut-off for" : KINDS[kind]} ${model}`;

/** @param {Json} job Why it failed, in the words of the form. */
export function failureOf({ error }) {
  const controls = Object.entries(UNSAID).map(([name, label]) => ({ name, label, paths: [name] }));
  const { fields, rest } = explain(new ApiError(422, { detail: error }), controls);
  return [
    ...Object.entries(fields).map(([name, text]) => `${Object(UNSAID)[name]}: ${text}`),
    rest,
  ].join(" ");
}

/** @param {{value: number, label: string}} props */
export const Progress = ({ value, label }) =>
  html`<progress value=${value} aria-label=${label}></progress>`;

/** @param {Json} job */
function outcome(job) {
  const { finished_at, error, result, comparison, version, candidates, warnings, status } = job;
  if (!finished_at) return html`<${Progress} value=${job.progress} label=${titleOf(job)} />`;
  if (status !== "succeeded") return error ? failureOf(job) : "Nothing was added.";
  const made = result
    ? `${plural(result.rows, "row")} scored by version ${version}`
    : comparison.length
      ? `${plural(comparison.length, "version")} compared`
      : `Version ${version}${candidates.length ? `, and ${plural(candidates.length - 1, "alternative")}` : ""}`;
  return html`${made}${warnings.length > 0 && html`<small>${plural(warnings.length, "warning")}</small>`}`;
}

/** @param {Json} job Never green, since a job holds too little of the card to rule out reservations. */
function standing(job) {
  const status = job.goal_status ? goalStatus({ evaluation: job }) : job.status;
  return html`<${Badge} status=${status} tone=${status === "confirmed" ? "info" : undefined} />`;
}

/** @type {Column<Json>[]} */
const COLUMNS = [
  ["Job", (job) => html`<a href=${path`#/jobs/${job.id}`}>${titleOf(job)}</a>`],
  ["Status", standing],
  ["Result", outcome, "words"],
  ["Started", (job) => html`<span class="unbroken">${moment(job.created_at)}</span>`],
];

export function JobsPage() {
  const { values, bind, changed } = useQuery({ model: "", status: "" });
  const state = usePaged("jobs", values, {
    every: ({ items }) => (items.some((job) => !job.finished_at) ? 1500 : 15_000),
  });
  const models = useLoad((api) => api.list("models"));
  const list = (/** @type {Json} */ { items }) =>
    items.length
      ? html`<${Card}><${Table} label="Jobs" columns=${COLUMNS} rows=${items} /><${More} state=${state} /><//>`
      : html`<${Empty} title=${changed ? "No job matches" : "There are no jobs yet"} action=${!changed && "Train a model"} href="#/train">Training, importing, comparing and scoring are listed here.<//>`;
  return html`
    <${Heading} title="Jobs" about="Work that runs in the background, newest first.">
      <a class="button primary" href="#/train">Train</a><a class="button" href="#/import">Import</a><a class="button" href="#/score">Score a table</a>
    <//>
    <div class="fields wide">
      <${Field} label="Model" options=${[["", "Any"], ...namesOf(models.data?.items ?? [])]} ...${bind("model")} />
      <${Field} label="Status" options=${STATUSES} ...${bind("status")} />
    </div>
    <${Loaded} state=${state}>${list}<//>`;
}
