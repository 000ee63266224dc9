// Taking people's records out of a log.

import { useState } from "preact/hooks";
import {
  Action,
  ApiError,
  Card,
  Empty,
  Field,
  FieldError,
  Form,
  html,
  Loaded,
  linesOf,
  listed,
  moment,
  path,
  plural,
  Radios,
  Table,
  useForm,
  useLoad,
  usePlaced,
  useQuery,
  Verdict,
  Warnings,
} from "../frame/index.js";
import { AdminHeading } from "./heading.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json } from "../frame/types.js" */

const SCOPES = [
  ["all", "The whole record", "It leaves the log, and every report."],
  [
    "groups",
    "Only its groups",
    "The decision stays, and counts as of an unknown group. Its other inputs stay too.",
  ],
];

/** @param {{result: Json}} props */
function Erased({ result: { model, erased, unknown_ids: unknown, datasets, warnings } }) {
  /** @type {(api: Api) => Promise<Json[]>} */
  async function remaining(api) {
    const unlessGone = (/** @type {unknown} */ error) =>
      error instanceof ApiError && error.status === 404 ? [] : Promise.reject(error);
    const reading = datasets.map((/** @type {string} */ id) =>
      api.get(path`datasets/${id}`).catch(unlessGone),
    );
    return (await Promise.all(reading)).flat();
  }
  const state = useLoad(remaining, [datasets]);
  const namesTables = (/** @type {string} */ text) =>
    datasets.length > 0 && text.includes(datasets[0]);
  usePlaced(warnings.filter(namesTables));
  const held = state.data?.length ?? datasets.length;
  /** @param {Json} table */
  function remove({ id, name }) {
    const question = {
      title: `Delete ${name}?`,
      body: "All its rows go. Versions that were trained on it stay, and it can be made again from the log.",
      action: "Delete",
    };
    return html`
      <${Action} class="danger" aria-label="Delete ${name}" confirm=${question}
        onClick=${(/** @type {Api} */ api) => api.delete(path`datasets/${id}`)}>Delete<//>`;
  }
  /** @type {Column<Json>[]} */
  const columns = [
    ["Table", ({ id, name }) => html`<a href=${path`#/data/${id}`}>${name}</a>`],
    ["Made", (table) => moment(table.created_at)],
    ["Action", remove],
  ];
  const title = erased
    ? `${plural(erased, "record")} erased from the log of ${model}`
    : "Nothing was erased";
  return html`
    <${Verdict} tone=${held || unknown.length ? "unsure" : "info"} title=${title}>
      ${
        unknown.length > 0 &&
        html`
        <p>${plural(unknown.length, "id is", "ids are")} not in this log: ${listed(unknown)}. Check the spelling and the model in the form above.</p>`
      }
      ${held > 0 && html`<p>${plural(held, "table that was made from the log still holds", "tables that were made from the log still hold")} such a record.</p>`}
      <p>Uploaded tables, backups, exports and messages that were already sent are not reached.</p>
    <//>
    ${
      held > 0 &&
      html`
      <${Card} title="Tables to delete">
        <${Loaded} state=${state}>${(/** @type {Json[]} */ rows) => html`<${Table} label="Tables to delete" columns=${columns} rows=${rows} />`}<//>
      <//>`
    }
    <${Warnings} items=${warnings.filter((/** @type {string} */ text) => !namesTables(text))} />`;
}

/** @param {{models: string[]}} props */
function Erasure({ models }) {
  const {
    values: { model },
    bind,
  } = useQuery({ model: "" });
  // Ids stay out of the URL, since a browser's history would keep them.
  const form = useForm("erasure", { prediction_ids: "", scope: "all" });
  const [result, setResult] = useState(/** @type {Json | null} */ (null));
  const { scope } = form.values;
  const ids = [...new Set(linesOf(form.values.prediction_ids))];
  function question() {
    if (!ids.length) throw new FieldError("prediction_ids", "Fill this in");
    const what = `${scope === "groups" ? "the groups of " : ""}${plural(ids.length, "record")}`;
    return {
      title: `Erase ${what} from ${model}?`,
      body: `${listed(ids)}. This cannot be undone.`,
      action: "Erase",
    };
  }
  /** @param {Api} api */
  async function erase(api) {
    setResult(null);
    const answer = await api.post(path`models/${model}/erasures`, { prediction_ids: ids, scope });
    setResult({ ...answer, model });
    form.reset();
    // What was not found stays, to be corrected.
    if (answer.unknown_ids.length)
      form.set({ prediction_ids: answer.unknown_ids.join("\n"), scope });
  }
  return html`
    <${Card} title="Erase people's records" about="The record of changes keeps who erased how many, and when, but not the ids.">
      <${Form} submit="Erase" danger onSubmit=${erase} confirm=${question}>
        <div class="fields wide"><${Field} label="Model" required options=${models} ...${bind("model")} /></div>
        <${Field} label="Ids of the decisions" type="textarea" hint="One a line. A column from a spreadsheet can be pasted."
          ...${form.bind("prediction_ids")} />
        <${Radios} label="What to erase" options=${SCOPES} ...${form.bind("scope")} />
      <//>
    <//>
    <div class="loaded" aria-live="polite">${result && html`<${Erased} result=${result} />`}</div>`;
}

export function ErasurePage() {
  const state = useLoad(async (api) => (await api.list("models")).items.map(({ name }) => name));
  /** @param {string[]} models */
  const page = (models) =>
    models.length
      ? html`<${Erasure} models=${models} />`
      : html`<${Empty} title="Nothing to erase">No model exists, so no decision is logged.<//>`;
  return html`<${AdminHeading} current="Erasure" /><${Loaded} state=${state}>${page}<//>`;
}
