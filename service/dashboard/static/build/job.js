// One job: its progress, and then what came of it.

import {
  Action,
  Badge,
  Card,
  count,
  Facts,
  Field,
  goalName,
  Heading,
  html,
  Loaded,
  listed,
  moment,
  Note,
  navigate,
  path,
  plural,
  Table,
  useLoad,
  usePlaced,
  useQuery,
  Verdict,
  Warnings,
  withQuery,
} from "../frame/index.js";
import { Alternatives } from "./alternatives.js";
import { CardVerdict, OtherWarnings } from "./card.js";
import { Changes } from "./changes.js";
import { described, MakeLive } from "./deploying.js";
import { datasetName, versionChoices } from "./fields.js";
import { failureOf, Progress, titleOf } from "./jobs.js";
import { unlessAbsent } from "./new-version.js";
import { Performance } from "./performance.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json, Model } from "../frame/types.js" */

// True when the job ended; the page says how things stand now.
const HELD_BACK = /^version \d+ is not live, because /;

/** @param {{job: Json}} props */
function Unfinished({ job }) {
  const question = {
    title: "Cancel this job?",
    body: "Its work so far is lost, and it adds nothing.",
    action: "Cancel the job",
  };
  const cancel = html`<${Action} confirm=${question} onClick=${(/** @type {Api} */ api) => api.post(path`jobs/${job.id}/cancel`)}>Cancel<//>`;
  const task = job.request.algorithm === "fagtb_regressor" ? "regression" : undefined;
  const metric = job.request.params?.constraint === "equal_opportunity" ? "fnr" : undefined;
  const nameOf = (/** @type {Json} */ { goal, without }) =>
    `${goalName({ goal: goal && { metric, ...goal }, task })}${without.length ? `, without ${listed(without)}` : ""}`;
  /** @type {Column<Json>[]} */
  const columns = [
    ["Candidate", nameOf],
    ["Progress", (one) => html`<${Progress} value=${one.progress} label=${nameOf(one)} />`],
  ];
  return html`
    <${Card} title=${job.status === "queued" ? "Waiting for its turn" : `${Math.round(100 * job.progress)}% done`} about="You may leave this page; the job goes on." aside=${cancel}>
      <${Progress} value=${job.progress} label="The whole job" />
      ${job.waiting_for_worker && html`<${Note} tone="unsure">No worker is running. If this lasts, ask whoever runs the service to start one with <code>fagtb worker</code>.<//>`}
      ${job.workers_lost > 0 && html`<${Note} tone="unsure">A worker stopped during this job, so a part of it began again.<//>`}
      ${job.candidates.length > 0 && html`<${Table} label="Candidates" columns=${columns} rows=${job.candidates} rowKey=${nameOf} />`}
    <//>
    <${Warnings} items=${job.warnings} />`;
}

/** @param {Json} job The form that it came from, which still holds what was typed in this tab. */
function formOf({ id, kind, model, dataset, request }) {
  if (kind === "comparison") return path`#/models/${model}/versions`;
  if (request.from_version)
    return `${path`#/models/${model}/versions/${request.from_version}`}?open=new-cut-off`;
  const page = { training: "#/train", import: "#/import" }[String(kind)] ?? "#/score";
  return sessionStorage.getItem(`form:${id}`) ?? withQuery(page, { dataset, model });
}

/** @param {{job: Json}} props */
function Stopped({ job }) {
  const unfolded = job.error?.includes(" in spec") ? "&open=file" : "";
  return html`
    <${Verdict} status=${job.status}>
      ${job.error && html`<p>${failureOf(job)}</p>`}
      <p>Nothing was added. <a href=${formOf(job) + unfolded}>Go back to the form</a></p>
    <//>
    <${Warnings} items=${job.warnings} />`;
}

/** @param {{job: Json}} props */
function Scored({ job }) {
  const { rows, format, bytes } = job.result;
  const save = html`<${Action} class="primary" onClick=${(/** @type {Api} */ api) => api.download(path`jobs/${job.id}/result`)}>Download the scores<//>`;
  const items = [
    ["Version", job.version],
    ["Reasons", job.request.explain ? "Included" : "Not included"],
    ["File", `${format === "csv" ? "CSV" : "Parquet"}, ${count(Math.ceil(bytes / 1000))} kB`],
  ];
  return html`
    <${Card} title="${plural(rows, "row")} scored" about="These scores are not in the model's log." aside=${save}><${Facts} items=${items} /><//>
    <${Warnings} items=${job.warnings} />`;
}

/** @param {{job: Json}} props */
const SaveRecord = ({ job }) => html`
  <${Action} onClick=${(/** @type {Api} */ api) => api.download(path`jobs/${job.id}/result`, {}, `${job.model}-alternatives.html`)}>Download the record of alternatives<//>`;

/** @typedef {{job: Json, model: Model, cards: Json[]}} Finished */

/** @param {Finished} props */
function Liveness({ job, model, cards }) {
  const { version, deployed, request } = job;
  const { live, canary, shadow } = model.deployment;
  const isHeld =
    !deployed && request.deploy !== false && ["missed", "trivial"].includes(job.goal_status);
  const standing = [live, canary?.version, shadow].includes(version)
    ? `${described(model.deployment)}.`
    : `Version ${version} ${isHeld ? "was held back, and is" : deployed ? "went live, but is now" : "is"} not in service. ${live ? `${described(model.deployment)}.` : ""}`;
  return html`
    <p><strong>${standing}</strong></p>
    <div class="row">
      <a class="button primary" href=${path`#/models/${model.name}/versions/${version}`}>Read its card</a>
      ${cards.length === 1 && html`<${MakeLive} model=${model} version=${version} />`}
      <a class="button" href=${formOf(job)}>Change the settings</a>
    </div>`;
}

/** @param {Finished} props */
function Added({ job, model, cards: all }) {
  const cards = all.filter((card) => card.job === job.id);
  const own = cards.find(({ version }) => version === job.version);
  usePlaced(job.warnings.filter((/** @type {string} */ text) => own && HELD_BACK.test(text)));
  if (!own) return html`<${Deleted} job=${job} />`;
  return html`
    <${CardVerdict} card=${own}><${Liveness} job=${job} model=${model} cards=${cards} /><//>
    <${OtherWarnings} items=${job.warnings.filter((/** @type {string} */ text) => !HELD_BACK.test(text))} evaluation=${own.evaluation} />
    ${
      cards.length > 1
        ? html`<${Alternatives} model=${model} cards=${cards} title="The alternatives" aside=${html`<${SaveRecord} job=${job} />`}
          about="Each is a version, judged on the same ${plural(own.evaluation.rows, "row")}, with 95% intervals." />`
        : html`<${Performance} card=${own} />`
    }
    <${Changes} card=${own} />`;
}

/** @param {Finished} props */
function Compared({ job, model, cards: all }) {
  /** @type {Json[]} */
  const cards = job.comparison.map((/** @type {Json} */ entry) => {
    const card = all.find(({ version }) => version === entry.version);
    // What its card warns of, such as reading the group, holds on these rows too.
    const lasting = card?.warnings.filter(
      (/** @type {string} */ text) => text !== card.evaluation.goal_summary,
    );
    return { ...card, ...entry, warnings: [...new Set([...entry.warnings, ...(lasting ?? [])])] };
  });
  const changed = cards.filter(({ changes }) => changes);
  const { values, bind } = useQuery({ version: String(changed.at(-1)?.version) });
  const shown = cards.find(({ version }) => String(version) === values.version);
  const warnings = job.comparison.flatMap((/** @type {Json} */ { version, warnings: own }) =>
    own.map((/** @type {string} */ text) => `Version ${version}: ${text}`),
  );
  if (cards.some((card) => !card.model || card.created_at > job.created_at))
    return html`<${Deleted} job=${job} />`;
  return html`
    <${Warnings} items=${[...job.warnings, ...warnings]} />
    <${Alternatives} model=${model} cards=${cards} title="On the same ${plural(cards[0].evaluation.rows, "row")}" aside=${html`<${SaveRecord} job=${job} />`}
      about="Outcome ${cards[0].label}, groups by ${listed(cards[0].evaluation.by)}, with 95% intervals. A version that was trained on these rows looks better than it is." />
    ${
      changed.length > 0 &&
      html`
      <div class="fields wide"><${Field} label="Look closer at" options=${versionChoices(changed.map(({ version }) => version))} ...${bind("version")} /></div>`
    }
    ${shown && html`<${Changes} card=${shown} /><${Performance} card=${shown} />`}`;
}

/** @param {{job: Json}} props */
const Deleted = ({ job }) => html`
  <${Note} tone="unsure">The model has been deleted since, with its versions. ${job.goal_summary}<//>
  ${job.comparison.length > 0 && html`<div class="row"><${SaveRecord} job=${job} /></div>`}`;

/** @param {{job: Json}} props */
function OfVersions({ job }) {
  const model = useLoad((api) => api.get(path`models/${job.model}`).catch(unlessAbsent), [], {
    every: 15_000,
  });
  const cards = useLoad(
    (api) => api.list(path`models/${job.model}/versions`).catch(unlessAbsent),
    [],
    { costly: true },
  );
  const view = (/** @type {Json | null} */ list) =>
    model.data && list
      ? html`<${job.kind === "comparison" ? Compared : Added} job=${job} model=${model.data} cards=${list.items} />`
      : html`<${Deleted} job=${job} />`;
  return html`<${Loaded} state=${model}>${() => html`<${Loaded} state=${cards}>${view}<//>`}<//>`;
}

/** @param {{job: Json}} props */
function Delete({ job }) {
  const lost = job.result
    ? "Its file of scores is removed too."
    : job.comparison.length || job.candidates.length
      ? "Its record of alternatives is removed too. Versions stay."
      : "Versions stay.";
  const question = {
    title: "Delete this job?",
    body: `${lost} This cannot be undone.`,
    action: "Delete the job",
  };
  /** @param {Api} api */
  async function remove(api) {
    await api.delete(path`jobs/${job.id}`);
    navigate("#/jobs", { replace: true });
  }
  return html`<${Action} class="danger" confirm=${question} onClick=${remove}>Delete<//>`;
}

/** @param {{id: string}} props */
export function JobPage({ id }) {
  const state = useLoad((api) => api.get(path`jobs/${id}`), [id], {
    every: (job) => !job.finished_at && 700,
  });
  const tables = useLoad((api) => api.list("datasets"), [], { costly: true });
  const { data } = state;
  const table = tables.data?.items.find((one) => one.id === data?.dataset);
  const about =
    data &&
    html`Started ${moment(data.created_at)}${table && html`, on <a href=${path`#/data/${table.id}`}>${datasetName(table)}</a>`}`;
  /** @param {Json} job */
  function view(job) {
    const ended = job.status !== "succeeded" ? Stopped : job.result ? Scored : OfVersions;
    return html`<${job.finished_at ? ended : Unfinished} job=${job} />`;
  }
  return html`
    <${Heading} title=${data ? titleOf(data) : "Job"} about=${about}>
      <span role="status">${data && html`<${Badge} status=${data.status} />`}</span>
      ${data?.finished_at && html`<${Delete} job=${data} />`}
    <//>
    <${Loaded} state=${state}>${view}<//>`;
}
