// Controls and conversions that several forms share.

import { day, Field, html, path, plural, Warnings } from "../frame/index.js";

/** @import { Binding, Json, Values } from "../frame/types.js" */
/** @typedef {Values<any>} Draft */
/** @typedef {Json & {name: string, type: string, commonest: Json[]}} DataColumn */
/** @typedef {Json & {id: string, rows: number, columns: DataColumn[]}} Dataset */

/** @param {DataColumn} column */
export const isNumeric = ({ type }) => type === "integer" || type === "number";

/** @param {unknown} value */
export const looksNumeric = (value) =>
  String(value).trim() !== "" && Number.isFinite(Number(value));

/** @param {{name: string}[]} named */
export const namesOf = (named) => named.map(({ name }) => name);

/** @type {(text: string | number, scale?: number) => number | null} */
export const numberOf = (text, scale = 1) =>
  text === "" ? null : Number((Number(text) / scale).toPrecision(15));

/** @type {(value: unknown, scale?: number) => string} */
export const textOf = (value, scale = 1) =>
  typeof value === "number" ? String(Number((value * scale).toPrecision(15))) : "";

/** @param {string} text */
export const numbersOf = (text) => (text.match(/[^\s,;]+/g) ?? []).map(Number);

/** @type {(entries: Json, key: string) => any} Users' names include "constructor". */
export const entryOf = (entries, key) => (Object.hasOwn(entries, key) ? entries[key] : undefined);

/** @type {(form: Draft, name: string, key: string) => Binding} One entry of a value that is an object. */
export const bindEntry = ({ values, set }, name, key) => ({
  name: `${name}.${key}`,
  value: entryOf(values[name], key) ?? "",
  onChange: (value) => set({ [name]: { ...values[name], [key]: value } }),
});

/** @param {Json} props As for a Field. */
export const NumberField = (props) => html`<${Field} type="number" step="any" ...${props} />`;

/** @param {Json} dataset */
export const datasetName = ({ name, id }) => name ?? `Table ${id.slice(-6)}`;

/** @param {Json & {datasets: Json[], none?: string}} props `none` names the choice of no table. */
export function DatasetField({ datasets, none, ...props }) {
  const options = datasets.map((one) => [
    one.id,
    `${datasetName(one)} · ${plural(one.rows, "row")} · ${day(one.created_at)}`,
  ]);
  return html`<${Field} required=${!none} options=${none ? [["", none], ...options] : options} ...${props} />`;
}

/** @param {Json} props */
export const ModelNameField = (props) => html`
  <${Field} label="Model name" required maxlength="100" autocomplete="off" pattern="[A-Za-z0-9][A-Za-z0-9._\\-]*"
    rule="Use letters, digits, dots and dashes, without spaces: such as loan-model-2024." ...${props} />`;

/** @param {{model: string, version: number}} props */
export const VersionLink = ({ model, version }) =>
  html`<a class="unbroken" href=${path`#/models/${model}/versions/${version}`}>Version ${version}</a>`;

/** @param {{card: Json}} props For a page that is not about the version itself. */
export const CardWarnings = ({ card }) =>
  card.warnings.length > 0 &&
  html`<div><p class="soft small">On the card of version ${card.version}:</p><${Warnings} items=${card.warnings} folded /></div>`;

/** @type {(numbers: (number | string)[]) => [string, string][]} */
export const versionChoices = (numbers) =>
  numbers.map((number) => [String(number), `Version ${number}`]);
