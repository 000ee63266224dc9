// Which rows of a log a view is about. The choice is in the URL, and follows from tab to tab.

import {
  bandName,
  Card,
  count,
  day,
  Field,
  html,
  listed,
  moment,
  Note,
  path,
  sensitiveNames,
  useLoad,
  useQuery,
} from "../frame/index.js";

/** @import { Binding, Content, Json, Model, Values } from "../frame/types.js" */

const DAY = 86_400_000;
const USUAL = {
  by: /** @type {string[]} */ ([]),
  where: /** @type {string[]} */ ([]),
  since: "",
  last: "",
  version: "",
  role: "",
};
export const FILTERS = Object.keys(USUAL);

/** @param {string} text A day, or a time as links from alerts have it. */
const isTime = (text) => text.includes("T");

/**
 * People name the last day that counts, and the service the first moment that does not.
 * @param {string} since
 * @param {string} last
 */
export function windowOf(since, last) {
  const next = new Date(Date.parse(last) + DAY);
  const isDay = !isTime(last) && next.getUTCFullYear() < 10_000;
  const until = isDay ? next.toISOString().slice(0, 10) : last;
  return { since, until };
}

/** @param {{since: string, until: string}} window */
export const runsBackwards = ({ since, until }) => Boolean(since && until) && since >= until;

export const Backwards = () =>
  html`<${Note} tone="bad"><span role="alert">The first day is after the last day.</span><//>`;

/**
 * @template {Record<string, string | string[] | boolean>} T
 * @param {Model} model
 * @param {T} more The view's own state.
 */
export function useFilters(model, more) {
  const filters = useQuery({ ...USUAL, ...more });
  const { by, where, since, last, version, role } = /** @type {typeof USUAL} */ (filters.values);
  const rows = { where, version, ...windowOf(since, last) };
  return { ...filters, rows, query: { model: model.name, by, role, ...rows } };
}

/** @param {Model} model The name of the groups that it knows only as probabilities, if any. */
export const estimatedName = ({ sensitive }) =>
  /** @type {Json[]} */ (sensitive).find((entry) => entry.probabilities)?.name;

/** @param {Model} model */
export const knownColumns = (model) =>
  sensitiveNames(model).filter((name) => name !== estimatedName(model));

/** @type {(model: Model, by: string[]) => boolean} */
export const isEstimated = (model, by) =>
  by.length ? by.includes(estimatedName(model)) : !knownColumns(model).length;

/** @param {{model: Model} & Binding} props Its value lists columns; none means all known ones. */
export function Grouping({ model, value, onChange, name }) {
  const [names, known] = [sensitiveNames(model), knownColumns(model)];
  if (names.length < 2) return null;
  const choices = [
    [],
    ...names.filter((one) => known.length > 1 || one !== known[0]).map((one) => [one]),
  ];
  const chosen = String(value) === String(known) ? [] : value;
  if (!choices.some((one) => String(one) === String(chosen))) choices.push(chosen);
  const options = choices.map((one) => [
    JSON.stringify(one),
    (one.length ? one : known).join(" × "),
  ]);
  return html`
    <${Field} label="Groups" name=${name} options=${options} value=${JSON.stringify(chosen)}
      onChange=${(/** @type {string} */ text) => onChange(JSON.parse(text))} />`;
}

/** @type {(where: string[], column: string) => string[]} */
export const valuesIn = (where, column) =>
  where.flatMap((entry) =>
    entry.startsWith(`${column}:`) ? [entry.slice(column.length + 1)] : [],
  );

/**
 * A list for each column, of the values that the log holds. Its value lists `column:value`.
 * @param {{model: Model, columns: string[]} & Binding} props
 */
export function Where({ model, columns, value, onChange }) {
  const { data } = useLoad((api) => api.get(path`models/${model.name}/values`), [model.name]);
  /** @type {string[]} */
  const entries = value;
  return columns.map((column) => {
    const own = entries.filter((entry) => entry.startsWith(`${column}:`));
    const chosen = valuesIn(entries, column).join(" or ");
    /** @type {Json[]} */
    const held =
      data?.columns.find((/** @type {Json} */ one) => one.column === column)?.values ?? [];
    const options = held
      .toSorted((a, b) => a.value.localeCompare(b.value, "en", { numeric: true }))
      .map((one) => [one.value, `${bandName(one.value)} (${count(one.rows)})`]);
    const choose = (/** @type {string} */ one) =>
      onChange([
        ...entries.filter((entry) => !own.includes(entry)),
        ...(one ? [`${column}:${one}`] : []),
      ]);
    return html`
      <${Field} key=${column} label=${column} name="where:${column}" value=${chosen} onChange=${choose}
        options=${[["", "All"], ...options]} />`;
  });
}

/** @param {string[]} where Such as "state is WA and sex is F or X". */
export function whereName(where) {
  const columns = new Set(where.map((entry) => entry.split(":")[0]));
  const parts = [...columns].map(
    (column) => `${column} is ${valuesIn(where, column).map(bandName).join(" or ")}`,
  );
  return listed(parts, 20);
}

/** @param {string} time A day, or a time within one. */
export const timeName = (time) => (/T(?!00:00:00)/.test(time) ? moment(time) : day(time));

/** @param {Json} values Of the filters. Says which decisions they let through, unless that is all. */
export const rowsName = ({ where, since, last, version }) =>
  [
    version && `of version ${version}`,
    since && `from ${timeName(since)}`,
    last && `up to ${timeName(last)}`,
    where.length && `where ${whereName(where)}`,
  ]
    .filter(Boolean)
    .join(" ");

/** @param {{label: string} & Binding} props */
export function Day({ label, value, onChange, name }) {
  if (!isTime(value)) {
    return html`<${Field} type="date" max="9999-01-01" ...${{ label, name, value, onChange }} />`;
  }
  return html`
    <div class="double">
      <${Field} label=${label} name=${name} type="datetime-local" step="1" hint="UTC" value=${value.slice(0, 19)}
        onChange=${(/** @type {string} */ time) => onChange(time && `${time.padEnd(19, ":00")}Z`)} />
    </div>`;
}

/** @param {{model: Model, state: Values<any>, shadows?: boolean}} props */
export function Source({ model, state: { values, set }, shadows = true }) {
  if (model.versions.length < 2 && !values.version && !values.role) return null;
  /** @type {(role: string, all: string, one: string) => string[][]} */
  const of = (role, all, one) => [
    [`${role}:`, all],
    ...model.versions.map((version) => [`${role}:${version}`, `Version ${version}${one}`]),
  ];
  const options = [
    ...of("", "All versions", ""),
    ...(shadows ? of("shadow", "All shadows", " in shadow") : []),
  ];
  const choose = (/** @type {string} */ text) => {
    const [role, version] = text.split(":");
    set({ role, version });
  };
  const role = shadows && values.role === "shadow" ? "shadow" : "";
  return html`
    <${Field} label="Decided by" name="version" options=${options} value="${role}:${values.version}" onChange=${choose} />`;
}

/**
 * @param {object} props
 * @param {Model} props.model
 * @param {Values<any>} props.filters
 * @param {boolean} [props.single] For a list of single rows, which has no grouping and no shadow.
 * @param {Content} [props.children] More fields.
 * @param {Content} [props.below]
 */
export function Filters({ model, filters, single = false, children, below }) {
  const { values, bind, set, reset, changed } = filters;
  const known = knownColumns(model);
  /** @type {string[][]} */
  const [by, where] = [values.by, values.where];
  // Choosing one value of the column that forms the groups would leave nothing to compare.
  const isOffered = (/** @type {string} */ column) =>
    single || (by.length > 0 && !by.includes(column)) || valuesIn(where, column).length > 0;
  // A reference group belongs to its grouping.
  const regroup = (/** @type {string[]} */ columns) =>
    set({ by: columns, ...("reference" in values && { reference: "" }) });
  return html`
    <${Card}>
      <div class=${model.task === "regression" ? "fields wide" : "fields"} role="group" aria-label="Filters">
        ${!single && html`<${Grouping} model=${model} ...${bind("by")} onChange=${regroup} />`}
        <${Day} label="First day" ...${bind("since")} />
        <${Day} label=${isTime(values.last) ? "Up to" : "Last day"} ...${bind("last")} />
        <${Source} model=${model} state=${filters} shadows=${!single} />
        <${Where} model=${model} columns=${[...model.segments, ...known.filter(isOffered)]} ...${bind("where")} />
        ${children}
      </div>
      ${
        (below || changed) &&
        html`<div class="filters-foot">${below}${changed && html`<button type="button" onClick=${reset}>Reset</button>`}</div>`
      }
    <//>`;
}
