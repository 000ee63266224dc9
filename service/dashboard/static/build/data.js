// Tables: uploading one, and what one holds.

import {
  Action,
  Card,
  can,
  count,
  Facts,
  Field,
  Fold,
  Form,
  Heading,
  html,
  Loaded,
  linesOf,
  listed,
  More,
  moment,
  navigate,
  path,
  percent,
  plural,
  Table,
  useForm,
  useLoad,
  usePaged,
  useQuery,
  Warnings,
  withQuery,
} from "../frame/index.js";
import { datasetName } from "./fields.js";
import {
  delimiterName,
  FILE_KINDS,
  optionsOf,
  READING,
  ReadingOptions,
  uploaded,
  uploadTable,
} from "./reading.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json } from "../frame/types.js" */
/** @import { DataColumn, Dataset } from "./fields.js" */

/** @type {Record<string, string>} */
const TYPES = {
  integer: "Whole numbers",
  number: "Numbers",
  boolean: "True or false",
  text: "Text",
  date: "Dates",
};
const SHOWN_VALUES = 4;

function Upload() {
  const form = useForm("upload", { ...READING, file: /** @type {any} */ (null) });
  /** @param {Api} api */
  async function upload(api) {
    const { id } = await uploadTable(api, form.values.file, form.values);
    form.reset();
    navigate(path`#/data/${id}`);
  }
  return html`
    <${Card} title="Upload a table" about="One row a case, with its outcome and its groups.">
      <${Form} form=${form} submit="Upload" onSubmit=${upload}>
        <${Field} label="File" type="file" required hint=${FILE_KINDS} ...${form.bind("file")} />
        <details><summary>Reading options</summary><div class="stack"><${ReadingOptions} form=${form} /></div></details>
      <//>
    <//>`;
}

/** @param {{dataset: Json, leave?: boolean}} props */
function Delete({ dataset, leave }) {
  const question = {
    title: `Delete ${datasetName(dataset)}?`,
    body: `Its ${plural(dataset.rows, "row")} will be removed for good. Models that were trained on it stay.`,
    action: "Delete the table",
  };
  /** @param {Api} api */
  async function remove(api) {
    await api.delete(path`datasets/${dataset.id}`);
    if (leave) navigate("#/data", { replace: true });
  }
  return html`<${Action} class="danger" aria-label="Delete ${datasetName(dataset)}" confirm=${question} onClick=${remove}>Delete<//>`;
}

export function DataPage() {
  const state = usePaged("datasets");
  /** @type {Column<Json>[]} */
  const columns = [
    ["Table", (one) => html`<a href=${path`#/data/${one.id}`}>${datasetName(one)}</a>`],
    ["Rows", (one) => count(one.rows), "number"],
    ["Columns", (one) => count(one.column_count), "number"],
    ["Added", (one) => moment(one.created_at)],
    [
      "Actions",
      (one) => html`
      <div class="row">
        <a class="button" aria-label="Train on ${datasetName(one)}" href=${withQuery("#/train", { dataset: one.id })}>Train</a>
        <${Delete} dataset=${one} />
      </div>`,
    ],
  ];
  const list = (/** @type {Json} */ { items }) =>
    items.length > 0 &&
    html`<${Card} title="Tables"><${Table} label="Tables" columns=${columns} rows=${items} /><${More} state=${state} /><//>`;
  return html`
    <${Heading} title="Data" about="The tables that models are trained on, are judged on, or score.">
      <a class="button" href="#/import">Import a model</a>
    <//>
    <${Upload} />
    <${Loaded} state=${state}>${list}<//>`;
}

/** @param {{dataset: Dataset}} props The training form links here with a value to read as missing. */
function ReadAgain({ dataset }) {
  const { missing, ...training } = useQuery({
    missing: /** @type {string[]} */ ([]),
    model: "",
    like: "",
  }).values;
  const before = optionsOf(dataset);
  const form = useForm(`read:${dataset.id}:${missing}`, {
    ...before,
    missing: [...linesOf(before.missing), ...missing].join("\n"),
    file: /** @type {any} */ (uploaded.get(dataset.sha256) ?? null),
  });
  /** @param {Api} api */
  async function read(api) {
    const { id } = await uploadTable(api, form.values.file, form.values);
    form.reset();
    navigate(
      missing.length ? withQuery("#/train", { dataset: id, ...training }) : path`#/data/${id}`,
    );
  }
  return html`
    <${Form} form=${form} submit="Read again" onSubmit=${read}>
      <${Field} label="File" type="file" required ...${form.bind("file")}
        hint="Only its values were stored, so the file is sent again. That makes a new table, and this one stays." />
      <${ReadingOptions} form=${form} />
    <//>`;
}

/** @param {{dataset: Dataset}} props */
function Reading({ dataset }) {
  const { read_as: read } = dataset;
  const items = [
    ["Format", [read.format, read.compression].filter(Boolean).join(", ") || null],
    ["Sheet", read.sheet && html`${read.sheet}<small>of ${listed(read.sheets ?? [])}</small>`],
    ["Between cells", read.delimiter && delimiterName(read.delimiter)],
    ["Text encoding", read.encoding],
    ["Column names", read.header_row === 0 ? "None" : read.header_row && `Row ${read.header_row}`],
    ["Skipped at the start", read.skip_rows && plural(read.skip_rows, "line")],
    ["Skipped at the end", read.skip_footer && plural(read.skip_footer, "line")],
    ["Read as missing", read.missing && listed(read.missing)],
    ["Fingerprint", html`<code title=${dataset.sha256}>${dataset.sha256.slice(0, 12)}</code>`],
  ];
  return html`
    <${Card} title="How it was read">
      <${Facts} items=${items} />
      <${Fold} name="again" title="Read it again with other options"><${ReadAgain} dataset=${dataset} /><//>
    <//>`;
}

/** @param {{dataset: Dataset}} props */
function Profile({ dataset: { columns, rows, preview } }) {
  /** @param {DataColumn} column */
  function values({ name, commonest, distinct }) {
    const shown = commonest.length
      ? commonest.map(
          (one) =>
            html`${String(one.value)} <span class="soft">(${percent(one.rows / rows)})</span>`,
        )
      : preview.flatMap((/** @type {Json} */ row) => (row[name] == null ? [] : String(row[name])));
    const more = (distinct ?? rows) > SHOWN_VALUES;
    return html`<ul class="inline">${shown.slice(0, SHOWN_VALUES).map((/** @type {unknown} */ one) => html`<li>${one}</li>`)}${more && html`<li>…</li>`}</ul>`;
  }
  /** @type {Column<DataColumn>[]} */
  const profile = [
    ["Column", (one) => one.name],
    ["Holds", (one) => html`<span class="unbroken">${TYPES[one.type]}</span>`],
    [
      "Missing",
      (one) =>
        one.missing
          ? html`${count(one.missing)}<small>${percent(one.missing / rows)}</small>`
          : "none",
      "number",
    ],
    ["Different values", (one) => (one.distinct == null ? "many" : count(one.distinct)), "number"],
    ["Usual values", values, "words"],
  ];
  /** @type {Column<number>[]} */
  const cells = columns.map(({ name }) => [name, (at) => String(preview[at][name] ?? "–")]);
  return html`
    <${Card} title="Columns">
      <${Table} label="Columns" columns=${profile} rows=${columns} />
      <${Fold} name="rows" title="The first rows">
        <${Table} label="The first rows" columns=${[["Row", (/** @type {number} */ at) => at + 1], ...cells]} rows=${[...preview.keys()]} />
      <//>
    <//>`;
}

/** @param {{id: string}} props */
export function DatasetPage({ id }) {
  const state = useLoad((api) => api.get(path`datasets/${id}`), [id]);
  const about = (/** @type {Json} */ one) =>
    `${plural(one.rows, "row")} and ${plural(one.column_count, "column")}, added ${moment(one.created_at)}`;
  const to = (/** @type {string} */ page) => withQuery(page, { dataset: id });
  const { data } = state;
  return html`
    <${Heading} title=${data ? datasetName(data) : "Table"} about=${data && about(data)}>
      ${
        data &&
        html`
        <a class="button primary" href=${to("#/train")}>Train a model</a>
        <a class="button" href=${to("#/score")}>Score it</a>
        ${can("audit") && html`<a class="button" href=${to("#/audit")}>Audit its decisions</a>`}
        <${Delete} dataset=${data} leave />`
      }
    <//>
    <${Loaded} state=${state}>${(/** @type {Dataset} */ dataset) => html`
      <${Warnings} items=${dataset.warnings} /><${Reading} dataset=${dataset} /><${Profile} dataset=${dataset} />`}
    <//>`;
}
