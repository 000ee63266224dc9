// Finding, listing and exporting single decisions.

import {
  Action,
  amount,
  Card,
  Field,
  FieldError,
  Form,
  groupName,
  html,
  Loaded,
  More,
  moment,
  navigate,
  path,
  Table,
  useForm,
  usePaged,
} from "../frame/index.js";
import { unlessAbsent } from "./declare.js";
import { NoDecisions } from "./fairness.js";
import { Backwards, Filters, knownColumns, runsBackwards, useFilters } from "./filters.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json, Model } from "../frame/types.js" */

const FORMATS = [
  ["csv", "CSV"],
  ["parquet", "Parquet"],
  ["jsonl", "JSON Lines"],
];

/** @type {(model: Model) => string[]} */
export const labelsOf = ({ positive_label, negative_labels }) =>
  positive_label == null ? [] : [positive_label, ...negative_labels].map(String);

/** @param {unknown} value A label or an input as it was logged. Preact would drop `false`. */
export const shown = (value) => (value == null ? "–" : String(value));

/** @param {{model: Model}} props */
function Find({ model }) {
  const form = useForm(`find:${model.name}`, { id: "" });
  const id = form.values.id.trim();
  /** @param {Api} api */
  async function find(api) {
    if (!id) throw new FieldError("id", "Fill this in");
    const found = await api.get(path`models/${model.name}/predictions/${id}`).catch(unlessAbsent);
    if (!found) throw new FieldError("id", "This log has no decision with that id");
    navigate(path`#/models/${model.name}/log/${id}`);
  }
  return html`
    <div class="find screen-only">
      <${Form} submit="Find" onSubmit=${find}><${Field} label="Id of a decision" autocomplete="off" ...${form.bind("id")} /><//>
    </div>`;
}

/** @param {{model: Model}} props */
export function DecisionsTab({ model }) {
  const filters = useFilters(model, { decision: "", outcome: "", order: "newest" });
  const { values, bind, rows } = filters;
  const labeled = { known: true, unknown: false }[values.outcome];
  const outcome = values.outcome.startsWith("is:") ? values.outcome.slice(3) : "";
  const query = { ...rows, decision: values.decision, outcome, labeled, order: values.order };
  const state = usePaged(path`models/${model.name}/predictions`, query, { size: 25 });
  const labels = labelsOf(model);
  /** @param {Json} row */
  const groups = (row) =>
    Object.values(row.groups).some((value) => value !== null)
      ? groupName(row.groups)
      : html`<span class="soft">Unknown</span>`;

  /** @param {{items: Json[]}} page */
  function content({ items }) {
    if (!items.length) return html`<${NoDecisions} model=${model} filtered=${filters.changed} />`;
    /** @type {(Column<Json> | false)[]} */
    const columns = [
      [
        "Id",
        ({ prediction_id: id }) =>
          html`<a href=${path`#/models/${model.name}/log/${id}`}>${id}</a>`,
      ],
      ["Made", (row) => moment(row.timestamp)],
      knownColumns(model).length > 0 && ["Groups", groups],
      labels.length > 0 && ["Decision", (row) => shown(row.decision)],
      items.some((row) => row.score != null) && ["Score", (row) => amount(row.score), "number"],
      ["Outcome", (row) => shown(row.outcome)],
      model.kind === "trained" && ["Version", (row) => row.version, "number"],
    ];
    const exports = FORMATS.map(
      ([format, name]) =>
        html`<${Action} onClick=${(/** @type {Api} */ api) => api.download(path`models/${model.name}/predictions`, { ...query, format })}>Export ${name}<//>`,
    );
    return html`
      <${Card} title="Logged decisions" about="An export holds every row that fits the filters." aside=${exports}>
        <${Table} label="Decisions" columns=${columns} rows=${items} rowKey=${(/** @type {Json} */ row) => row.prediction_id} />
        <${More} state=${state} />
      <//>`;
  }
  const outcomes = [
    ["", "Any"],
    ["known", "Known"],
    ["unknown", "Not known yet"],
    ...labels.map((one) => [`is:${one}`, one]),
  ];
  return html`
    <${Find} model=${model} />
    <${Filters} model=${model} filters=${filters} single>
      ${labels.length > 0 && html`<${Field} label="Decision" options=${[["", "Any"], ...labels]} ...${bind("decision")} />`}
      <${Field} label="Outcome" options=${outcomes} ...${bind("outcome")} />
      <${Field} label="Order" options=${[["newest", "Newest first"], ["oldest", "Oldest first"]]} ...${bind("order")} />
    <//>
    ${runsBackwards(rows) ? html`<${Backwards} />` : html`<${Loaded} state=${state}>${content}<//>`}`;
}
