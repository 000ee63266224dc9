// @ts-nocheck
// Watching jobs.

import { call, download, path } from "../../old/api.js";
import { goalName, moment, plural, sentence } from "../../old/format.js";
import { useLoad } from "../../old/state.js";
import { Action, Badge, Card, Empty, Heading, Loaded, Table, Verdict, Warnings, html } from "../../old/ui.js";
import { Candidates } from "./versions.js";

const titleOf = (job) => `${{ scoring: "Scoring with", comparison: "Comparing" }[job.kind] ?? "Training"} ${job.model}`;
const Progress = ({ value, label }) => html`<progress value=${value} aria-label=${label}></progress>`;

function Unfinished({ job, reload }) {
  const cancel = () => call(path`jobs/${job.id}/cancel`, { method: "POST" }).then(reload);
  const columns = [["Candidate", goalName], ["Progress", (one) => html`<${Progress} value=${one.progress} label=${goalName(one)} />`]];
  return html`
    <${Card} title="${Math.round(100 * job.progress)}% done" about="You may leave this page; the job goes on."
      aside=${html`<${Action} confirm="Cancel this job?" onClick=${cancel}>Cancel<//>`}>
      <${Progress} value=${job.progress} label="The whole job" />
      ${job.waiting_for_worker && html`<p class="note unsure">No worker is running. If this lasts, start one with <code>fagtb worker</code>.</p>`}
      ${job.candidates.length > 0 && html`<${Table} label="Candidates" columns=${columns} rows=${job.candidates} />`}
    <//>`;
}

function Finished({ job }) {
  if (job.status !== "succeeded") {
    return html`
      <${Verdict} status=${job.status}>
        ${sentence(job.error ?? "Nothing was added")} <a href=${path`#/data/${job.dataset}`}>Go back to the table</a> to start again.
      <//>`;
  }
  if (job.result) {
    const save = () => download(path`jobs/${job.id}/result`, {}, `scores.${job.result.format}`);
    return html`<${Card} title="${plural(job.result.rows, "row")} scored" aside=${html`<${Action} class="primary" onClick=${save}>Download<//>`} />`;
  }
  return html`
    <${Verdict} status="succeeded">
      Version ${job.version} ${job.deployed ? "went live" : "is ready, and is not live until you deploy it"}.
      ${" "}<a href=${path`#/models/${job.model}`}>Open ${job.model}</a>
    <//>
    <${Candidates} name=${job.model} job=${job.id} />`;
}

export function JobPage({ id }) {
  const state = useLoad(() => call(path`jobs/${id}`), [id], (job) => !job.finished_at && 700);
  return html`
    <${Loaded} state=${state}>${(job) => html`
      <${Heading} title=${titleOf(job)} about="Submitted ${moment(job.created_at)}">
        <span role="status"><${Badge} status=${job.status} /></span>
      <//>
      ${job.finished_at ? html`<${Finished} job=${job} />` : html`<${Unfinished} job=${job} reload=${state.reload} />`}
      <${Warnings} items=${job.warnings} />`}
    <//>`;
}

const COLUMNS = [
  ["Job", (job) => html`<a href=${path`#/jobs/${job.id}`}>${titleOf(job)}</a>`],
  ["Status", (job) => html`<${Badge} status=${job.status} />`],
  ["Result", (job) => (job.finished_at ? job.error ?? (job.version ? `version ${job.version}` : "–") : html`<${Progress} value=${job.progress} label=${titleOf(job)} />`)],
  ["Submitted", (job) => moment(job.created_at)],
];

export function JobsPage() {
  const jobs = useLoad(() => call("jobs"), [], ({ items }) => items.some((job) => !job.finished_at) && 1500);
  return html`
    <${Heading} title="Jobs" about="The newest 100." />
    <${Loaded} state=${jobs}>${({ items }) =>
      items.length
        ? html`<${Card}><${Table} label="Jobs" columns=${COLUMNS} rows=${items} /><//>`
        : html`<${Empty} title="No jobs yet" action="Choose a table" href="#/data">Training starts from a table.<//>`}
    <//>`;
}
