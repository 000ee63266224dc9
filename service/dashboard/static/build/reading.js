// How a file is read.

import { Field, html, linesOf } from "../frame/index.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json } from "../frame/types.js" */
/** @import { Draft } from "./fields.js" */

const DETECT = ["", "Detect"];
/** @type {Record<string, string>} */
const DELIMITERS = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space" };
const FORMATS = [
  ["csv", "CSV or TSV"],
  ["xlsx", "Excel"],
  ["xls", "Excel 97–2003"],
  ["parquet", "Parquet"],
  ["json", "JSON or JSON Lines"],
];
const DECIMALS = [
  ["point", "Point: 1,234.5"],
  ["comma", "Comma: 1.234,5"],
];
const DATE_ORDERS = [
  ["dmy", "Day first"],
  ["mdy", "Month first"],
  ["ymd", "Year first"],
];

export const FILE_KINDS = "CSV, TSV, Excel, Parquet, JSON or JSON Lines, gzipped or not.";

/** A form's initial values. */
export const READING = {
  format: "",
  sheet: "",
  delimiter: "",
  encoding: "",
  decimal: "",
  date_order: "",
  latest_year: "",
  header_row: "",
  skip_rows: "",
  skip_footer: "",
  missing: "",
  text_columns: "",
};

/** @param {string} mark */
export const delimiterName = (mark) => DELIMITERS[mark] ?? mark;

/** @param {Json} values */
export const readingQuery = (values) => ({
  ...Object.fromEntries(Object.keys(READING).map((name) => [name, values[name]])),
  missing: linesOf(values.missing),
  text_columns: linesOf(values.text_columns),
});

/**
 * The service keeps a table's values and not its file, so reading it again needs the file.
 * @type {Map<string, File>} By its SHA-256, until the page is reloaded.
 */
export const uploaded = new Map();

/** @type {(api: Api, file: File, values: Json) => Promise<Json>} */
export async function uploadTable(api, file, values) {
  const query = { ...readingQuery(values), name: file.name };
  const dataset = await api.post("datasets", file, { query });
  uploaded.set(dataset.sha256, file);
  sessionStorage.setItem(`read:${dataset.id}`, JSON.stringify(readingOf(values)));
  return dataset;
}

/** @param {Json} values */
const readingOf = (values) =>
  Object.fromEntries(Object.keys(READING).map((name) => [name, values[name]]));

/**
 * The options that a table was read with: those typed in this tab, or else those that it records.
 * @param {Json} dataset
 * @returns {typeof READING}
 */
export function optionsOf({ id, read_as: read }) {
  const recorded = {
    sheet: read.sheet ?? "",
    delimiter: delimiterName(read.delimiter ?? ""),
    encoding: read.format === "csv" ? read.encoding : "",
    header_row: read.header_row ?? "",
    latest_year: read.latest_year ?? "",
    skip_rows: read.skip_rows ?? "",
    skip_footer: read.skip_footer ?? "",
    missing: (read.missing ?? []).join("\n"),
  };
  return {
    ...READING,
    ...(JSON.parse(sessionStorage.getItem(`read:${id}`) ?? "null") ?? recorded),
  };
}

/** @param {{form: Draft}} props */
export const ReadingOptions = ({ form: { bind } }) => html`
  <div class="fields">
    <${Field} label="Format" options=${[DETECT, ...FORMATS]} ...${bind("format")} />
    <${Field} label="Sheet" hint="Its name, or its number" ...${bind("sheet")} />
    <${Field} label="Between cells" options=${[DETECT, ...Object.values(DELIMITERS)]} ...${bind("delimiter")} />
    <${Field} label="Text encoding" hint="Such as cp1250" ...${bind("encoding")} />
    <${Field} label="Decimal mark" options=${[DETECT, ...DECIMALS]} ...${bind("decimal")} />
    <${Field} label="Order of dates" options=${[DETECT, ...DATE_ORDERS]} ...${bind("date_order")} />
    <${Field} label="Latest year" type="number" min="1000" max="9999" hint="That two digits can mean" ...${bind("latest_year")} />
    <${Field} label="Row of column names" type="number" min="0" hint="0 if there is none" ...${bind("header_row")} />
    <${Field} label="Lines to skip at the start" type="number" min="0" ...${bind("skip_rows")} />
    <${Field} label="Lines to skip at the end" type="number" min="0" ...${bind("skip_footer")} />
  </div>
  <div class="halves">
    <${Field} label="Read as missing" type="textarea" rows="2" hint="One spelling a line. It holds in every column." ...${bind("missing")} />
    <${Field} label="Columns to keep as text" type="textarea" rows="2" hint="One name a line: postcodes, for example." ...${bind("text_columns")} />
  </div>`;
