// A log's group and segment values, and mending those that are slips or junk.

import {
  Action,
  bandName,
  Card,
  Check,
  Checks,
  can,
  count,
  Field,
  FieldError,
  Form,
  html,
  Loaded,
  listed,
  Note,
  path,
  plural,
  Radios,
  Table,
  useForm,
  useLoad,
  useQuery,
} from "../frame/index.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json, Model } from "../frame/types.js" */

/** @typedef {{value: string, rows: number}} Value */
/** @typedef {{column: string, kind: string, overflow_rows: number, values: Value[]}} Listing */
/** @typedef {{model: Model, listing: Listing}} Props */

const REMEDIES = [
  ["merge", "Merge them into one value", "For spellings of the same thing."],
  ["drop", "Make them unknown", "For junk. Their decisions stay in the log."],
];

/** @param {Props} props */
function Overflow({ model, listing }) {
  const question = {
    title: "Count from 0 again?",
    body: "The warning ends for all this model's columns, though those records stay unknown. Do it once the cause is mended.",
    action: "Reset the count",
  };
  const clear = (/** @type {Api} */ api) => api.delete(path`models/${model.name}/values/overflow`);
  return html`
    <${Note} tone="unsure">
      <div class="row spread">
        <p>
          ${listing.column} had too many different values, so it was logged as unknown in
          ${" "}${plural(listing.overflow_rows, "record")}. Merging or dropping values makes room.
        </p>
        ${can("admin") && html`<${Action} confirm=${question} onClick=${clear}>Reset the count<//>`}
      </div>
    <//>`;
}

/** @param {Props} props */
function Mending({ model, listing: { column, values } }) {
  const initial = {
    values: /** @type {string[]} */ ([]),
    others: false,
    remedy: "merge",
    into: "",
  };
  const form = useForm(`values:${model.name}:${column}`, initial);
  const { values: ticked, others, remedy } = form.values;
  const into = form.values.into.trim();
  const isChosen = (/** @type {Value} */ { value }) =>
    ticked.includes(value) !== others && !(remedy === "merge" && value === into);
  const chosen = values.filter(isChosen);
  function question() {
    if (!ticked.length || !chosen.length)
      throw new FieldError("values", "Tick the values to change, or those to keep");
    const rows = plural(
      chosen.reduce((sum, one) => sum + one.rows, 0),
      "decision",
    );
    const some = plural(chosen.length, "value");
    return {
      title: remedy === "merge" ? `Merge ${some} into “${into}”?` : `Make ${some} unknown?`,
      body: `This changes ${column} in ${rows}: ${listed(chosen.map(({ value }) => `“${value}”`))}. Reports change with it, and it cannot be undone.`,
      action: remedy === "merge" ? "Merge" : "Make unknown",
    };
  }
  /** @param {Api} api */
  async function mend(api) {
    // By name, so that a value which arrives meanwhile is not changed unseen.
    const choice = { column, values: chosen.map(({ value }) => value) };
    const { rows } = await (remedy === "merge"
      ? api.post(path`models/${model.name}/values/merge`, { ...choice, into })
      : api.post(path`models/${model.name}/values/drop`, choice));
    form.reset();
    return `${plural(rows, "decision")} changed. Later records are logged as they are sent.`;
  }
  const options = values.map(({ value, rows }) => [value, `${bandName(value)} (${count(rows)})`]);
  return html`
    <${Form} form=${form} submit="Change values" onSubmit=${mend} confirm=${question}>
      <${Checks} label="Values of ${column}, with their numbers of decisions" options=${options} ...${form.bind("values")} />
      <${Check} label="Keep the ticked values, and change all the others" ...${form.bind("others")} />
      <${Radios} label="What to do with them" options=${REMEDIES} ...${form.bind("remedy")} />
      ${
        remedy === "merge" &&
        html`
        <div class="fields wide">
          <${Field} label="Merge into" required list="known-values" hint="One of these values, or a new one" ...${form.bind("into")} />
          <datalist id="known-values">${values.map(({ value }) => html`<option value=${value}></option>`)}</datalist>
        </div>`
      }
    <//>`;
}

/** @param {{model: Model}} props */
export function Values({ model }) {
  const state = useLoad((api) => api.get(path`models/${model.name}/values`));
  const query = useQuery({ column: "" });
  /** @type {Column<Value>[]} */
  const cells = [
    ["Value", ({ value }) => bandName(value)],
    ["Decisions", ({ rows }) => count(rows), "number"],
  ];
  /** @param {Json & {columns: Listing[]}} answer */
  function view({ columns }) {
    const listing = columns.find(({ column }) => column === query.values.column) ?? columns[0];
    if (!columns.some(({ values }) => values.length))
      return html`<p class="soft">No such value is logged.</p>`;
    const options = columns.map(({ column, values }) => [
      column,
      `${column} (${plural(values.length, "value")})`,
    ]);
    return html`
      ${columns.filter((one) => one.overflow_rows).map((one) => html`<${Overflow} key=${one.column} model=${model} listing=${one} />`)}
      <div class="fields wide"><${Field} label="Column" options=${options} ...${query.bind("column")} value=${listing.column} /></div>
      ${
        can("admin")
          ? html`<${Mending} key=${listing.column} model=${model} listing=${listing} />`
          : html`<${Table} label="Values of ${listing.column}" columns=${cells} rows=${listing.values} />`
      }`;
  }
  return html`
    <${Card} title="Group and segment values" about="A misspelt value counts as a group of its own, and can hide a gap or invent one.">
      <${Loaded} state=${state}>${view}<//>
    <//>`;
}
