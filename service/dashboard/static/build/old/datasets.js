// @ts-nocheck
// Uploading a table, and the tables already here.

import { call, listAll, path } from "../../old/api.js";
import { count, moment } from "../../old/format.js";
import { useForm, useLoad } from "../../old/state.js";
import { Action, Card, Field, Form, Heading, Loaded, Table, html } from "../../old/ui.js";

const DETECT = ["", "Detect"];
const LISTS = ["missing", "text_columns"];

function Upload() {
  const [{ file, ...options }, bind] = useForm({
    sheet: "", delimiter: "", decimal: "", date_order: "", encoding: "", header_row: "", missing: "", text_columns: "",
    skip_rows: "", skip_footer: "", latest_year: "",
  });
  async function upload() {
    const lists = LISTS.map((name) => [name, options[name].split(",").map((part) => part.trim())]);
    const query = { ...options, ...Object.fromEntries(lists), name: file.name };
    const dataset = await call("datasets", { method: "POST", query, body: file });
    location.hash = path`#/data/${dataset.id}`;
  }
  return html`
    <${Card} title="Upload a table" about="One row a case, with its outcome and its groups.">
      <${Form} submit="Upload" onSubmit=${upload}>
        <${Field} label="File" type="file" required hint="CSV, TSV, xlsx, xls, Parquet, JSON or JSON Lines, gzipped or not." ...${bind("file")} />
        <details>
          <summary>Reading options, if the upload asks for one</summary>
          <div class="fields wide">
            <${Field} label="sheet" hint="A name, or a number from 1" ...${bind("sheet")} />
            <${Field} label="delimiter" options=${[DETECT, "comma", "semicolon", "tab", "pipe", "space"]} ...${bind("delimiter")} />
            <${Field} label="decimal" options=${[DETECT, ["point", "point: 1,234.5"], ["comma", "comma: 1.234,5"]]} ...${bind("decimal")} />
            <${Field} label="date_order" options=${[DETECT, ["dmy", "dmy: day first"], ["mdy", "mdy: month first"], ["ymd", "ymd: year first"]]} ...${bind("date_order")} />
            <${Field} label="encoding" hint="Such as cp1250" ...${bind("encoding")} />
            <${Field} label="header_row" type="number" min="0" hint="0 if there is none" ...${bind("header_row")} />
            <${Field} label="skip_rows" type="number" min="0" hint="Lines to leave out at the start" ...${bind("skip_rows")} />
            <${Field} label="skip_footer" type="number" min="0" hint="Lines to leave out at the end" ...${bind("skip_footer")} />
            <${Field} label="latest_year" type="number" hint="The last year that two digits can mean" ...${bind("latest_year")} />
            <${Field} label="missing" hint="More spellings, with commas between" ...${bind("missing")} />
            <${Field} label="text_columns" hint="Names, with commas between" ...${bind("text_columns")} />
          </div>
        </details>
      <//>
    <//>`;
}

export function DatasetsPage() {
  const datasets = useLoad(() => listAll("datasets"));
  const remove = (dataset) => call(path`datasets/${dataset.id}`, { method: "DELETE" }).then(datasets.reload);
  const columns = [
    ["Name", (dataset) => html`<a href=${path`#/data/${dataset.id}`}>${dataset.name ?? dataset.id}</a>`],
    ["Rows", (dataset) => count(dataset.rows)],
    ["Columns", (dataset) => count(dataset.column_count)],
    ["Uploaded", (dataset) => moment(dataset.created_at)],
    ["Actions", (dataset) => html`<${Action} confirm="Delete this table? Models trained on it stay." onClick=${() => remove(dataset)}>Delete<//>`],
  ];
  return html`
    <${Heading} title="Data" about="Upload a table, or choose one to train on." />
    <${Upload} />
    <${Loaded} state=${datasets}>${(items) =>
      items.length > 0 && html`<${Card} title="Tables"><${Table} label="Tables" columns=${columns} rows=${items} /><//>`}
    <//>`;
}
