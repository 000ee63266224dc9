// Adding decisions, outcomes and groups to a log from a file.

import { useState } from "preact/hooks";
import { FILE_KINDS, READING, ReadingOptions, readingQuery } from "../build/reading.js";
import {
  Card,
  Check,
  Code,
  can,
  count,
  Facts,
  Field,
  Fold,
  Form,
  Heading,
  html,
  listed,
  path,
  plural,
  Radios,
  saveFile,
  useForm,
  useQuery,
  Verdict,
  Warnings,
} from "../frame/index.js";
import { labelsOf } from "./decisions.js";
import { knownColumns } from "./filters.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

const KINDS = [
  ["decisions", "Decisions", "New rows for the log. A row whose id is already there counts once."],
  ["outcomes", "Outcomes or groups", "For decisions that are already logged, found by their ids."],
];

/** @type {(model: Model, kind: string) => string[]} The columns that such a file may have. */
function columnsOf(model, kind) {
  const decided = labelsOf(model).length ? ["decision"] : [];
  const fields =
    kind === "decisions"
      ? ["prediction_id", "timestamp", ...decided, "score", "outcome"]
      : ["prediction_id", "outcome"];
  const estimated = /** @type {Json[]} */ (model.sensitive).flatMap(
    ({ probabilities = {}, area }) => [...Object.values(probabilities), area],
  );
  const others = kind === "decisions" ? [...model.segments, ...model.features] : [];
  const all = [
    ...fields.map((field) => model.columns[field] ?? field),
    ...knownColumns(model),
    ...estimated,
    model.exposure,
    ...others,
  ];
  return [...new Set(all.filter(Boolean))];
}

/** @param {{result: Json}} props */
function Result({ result }) {
  const {
    file,
    name,
    logged,
    repeated,
    erased,
    updated,
    changed,
    unknown,
    unknown_ids: ids,
    warnings,
  } = result;
  const isLog = logged !== undefined;
  const facts = isLog
    ? [
        ["Added", count(logged)],
        ["Already there", count(repeated)],
        erased > 0 && ["Left out, as erased", count(erased)],
      ]
    : [
        ["Changed", count(changed)],
        ["Already so", count(updated - changed)],
        ["Not in the log", count(unknown)],
      ];
  const title = isLog
    ? `${plural(logged, "decision")} added`
    : `${plural(changed, "decision")} updated`;
  const saveIds = () =>
    saveFile(new Blob([ids.join("\n")], { type: "text/plain" }), "unknown-ids.txt");
  return html`
    <${Verdict} tone=${unknown || erased || warnings.length ? "unsure" : "info"} title="${title} from ${file}">
      <${Facts} items=${facts} />
      ${unknown > 0 && html`<p>No decision has the id ${listed(ids, 8)}, so ${plural(unknown, "row was", "rows were")} left out.</p>`}
      <p class="row onward">
        ${can("read") && html`<a href=${path`#/models/${name}/fairness`}>See the report</a>`}
        ${unknown > 8 && html`<button type="button" onClick=${saveIds}>Save ${ids.length < unknown ? `the first ${count(ids.length)}` : "these"} ids</button>`}
      </p>
    <//>
    <${Warnings} items=${warnings} />`;
}

/** @param {{model?: Model}} props Without a model, its name is asked for. */
function Upload({ model }) {
  const takesDecisions = model?.kind !== "trained";
  const query = useQuery({ kind: "decisions", model: "" });
  const kind = takesDecisions ? query.values.kind : "outcomes";
  const name = model?.name ?? query.values.model.trim();
  const form = useForm(`upload:${model?.name}`, {
    ...READING,
    file: /** @type {File | null} */ (null),
    clears: false,
  });
  const [result, setResult] = useState(/** @type {Json | null} */ (null));
  const { file, clears } = form.values;
  /** @param {Api} api */
  async function send(api) {
    if (!file) return;
    setResult(null);
    const options = readingQuery(form.values);
    const answer = await (kind === "decisions"
      ? api.post(path`models/${name}/log`, file, { query: options })
      : api.post(path`models/${name}/outcomes`, file, {
          query: { ...options, blanks: clears ? "clear" : null },
        }));
    setResult({ ...answer, name, file: file.name });
    // Rows without ids would be logged again by a second click.
    form.set({ file: null });
  }
  const question = () =>
    kind === "outcomes" && clears
      ? {
          title: "Clear values where cells are empty?",
          body: "The outcomes and groups that the log holds for those cells are lost.",
          action: "Upload and clear",
        }
      : null;
  const hint = `${FILE_KINDS}${model ? ` These columns are read: ${listed(columnsOf(model, kind), 24)}.` : ""}`;
  return html`
    <${Card} title=${takesDecisions ? "Upload a file" : "Upload outcomes or groups"}
      about="If a row cannot be read, nothing is stored, and the message names the row.">
      <${Form} submit="Upload" onSubmit=${send} confirm=${question}>
        ${!model && html`<div class="fields wide"><${Field} label="Model" required ...${query.bind("model")} /></div>`}
        ${takesDecisions && html`<${Radios} label="The file holds" options=${KINDS} ...${query.bind("kind")} />`}
        <${Field} label="File" type="file" required hint=${hint} ...${form.bind("file")} />
        ${kind === "outcomes" && html`<${Check} label="An empty cell clears the value in the log" ...${form.bind("clears")} />`}
        <${Fold} name="reading" title="How to read the file"><${ReadingOptions} form=${form} /><//>
      <//>
    <//>
    <div class="loaded" aria-live="polite">${result && html`<${Result} result=${result} />`}</div>`;
}

/** @param {{model: Model}} props */
export function UploadTab({ model }) {
  const isExternal = model.kind === "external";
  /** @param {string} route */
  const command = (route) =>
    `curl ${new URL(path`models/${model.name}/${route}`, document.baseURI)} \\\n  -H "Authorization: Bearer $FAGTB_KEY" -F file=@${route}.csv`;
  return html`
    ${can("predict") && html`<${Upload} model=${model} />`}
    <${Card} title="Send them from your system" about="With a key that may predict. The same routes take JSON records.">
      ${isExternal && html`<${Code} label="Command for decisions" text=${command("log")} />`}
      <${Code} label="Command for outcomes" text=${command("outcomes")} />
      ${isExternal && can("train") && html`<p class="small">To log another segment or input, first <a href=${path`#/models/${model.name}/manage`}>add it to the model</a>.</p>`}
    <//>`;
}

/** For a key that may add to a log, but not look at models. */
export const UploadPage = () => html`
  <${Heading} title="Add to a log" about="Decisions of a model that is served elsewhere, or outcomes for any model." />
  <${Upload} />`;
