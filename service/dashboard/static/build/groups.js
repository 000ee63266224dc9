// Choosing a table's groups: by columns, with bands and merging, or by probabilities.

import { useRef } from "preact/hooks";
import {
  BarChart,
  Check,
  Checks,
  count,
  Failure,
  Field,
  FieldError,
  Fold,
  groupName,
  html,
  Loaded,
  listed,
  Note,
  path,
  percent,
  plural,
  Table,
  useLoad,
} from "../frame/index.js";
import { bindEntry, entryOf, isNumeric, looksNumeric, namesOf, numbersOf } from "./fields.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Content, Json } from "../frame/types.js" */
/** @import { DataColumn, Dataset, Draft } from "./fields.js" */

const MANY_GROUPS = 12;
const MOST_SHOWN = 24;
// A fifth of the rows is held out, and a group needs some thirty of those to be judged.
const FEW_ROWS = 150;
const TYPING_MS = 300;

/** A form's initial values. */
export const GROUPS = {
  groups: /** @type {string[]} */ ([]),
  bands: /** @type {Record<string, string>} */ ({}),
  /** For each column, the group that each of its values counts as. */
  merges: /** @type {Record<string, Record<string, string>>} */ ({}),
  unknown: /** @type {string[]} */ ([]),
  estimated: false,
  attribute: "race",
  probabilities: /** @type {string[]} */ ([]),
  groupNames: /** @type {Record<string, string>} */ ({}),
  area: "",
};

/** @type {(settings: Json) => typeof GROUPS} The form's values for a version's or a model's groups. */
export function groupValues({ sensitive, unknown_values = [] }) {
  const values = structuredClone({ ...GROUPS, unknown: unknown_values.map(String) });
  for (const entry of sensitive) {
    if (entry.probabilities) {
      const pairs = Object.entries(entry.probabilities).map(([name, column]) => [column, name]);
      const probabilities = pairs.map(([column]) => column);
      const { name: attribute, area } = entry;
      Object.assign(values, {
        estimated: true,
        attribute,
        area: area ?? "",
        probabilities,
        groupNames: Object.fromEntries(pairs),
      });
      continue;
    }
    const column = entry.column ?? entry;
    const merged = Object.entries(entry.merge ?? {}).flatMap(([name, parts]) =>
      parts.map((/** @type {string} */ part) => [part, name]),
    );
    values.groups.push(column);
    values.bands[column] = (entry.bins ?? []).join(", ");
    values.merges[column] = Object.fromEntries(merged);
  }
  return values;
}

/** @param {Json} values */
export const groupColumns = ({ groups, estimated, probabilities }) => [
  ...groups,
  ...(estimated ? probabilities : []),
];

/** @type {(values: Json, column: string) => string | Json} */
function entryFor({ bands, merges }, column) {
  const bins = numbersOf(entryOf(bands, column) ?? "");
  if (bins.some((edge, at) => !Number.isFinite(edge) || edge <= bins[at - 1])) {
    throw new FieldError(
      `bands.${column}`,
      `The bands of ${column} need rising numbers, such as 25, 60`,
    );
  }
  if (bins.length) return { column, bins };
  const merge = new Map();
  for (const [value, typed] of Object.entries(entryOf(merges, column) ?? {})) {
    const name = typed.trim();
    if (name) merge.set(name, [...(merge.get(name) ?? []), value]);
  }
  return merge.size ? { column, merge: Object.fromEntries(merge) } : column;
}

/** @param {Json} values */
function estimatedEntry({ attribute, probabilities, groupNames, area }) {
  if (probabilities.length < 2)
    throw new FieldError("probabilities", "Tick a column for each group, two at least");
  const pairs = probabilities.map((/** @type {string} */ column) => [
    entryOf(groupNames, column)?.trim() || column,
    column,
  ]);
  const named = Object.fromEntries(pairs);
  if (Object.keys(named).length < pairs.length)
    throw new FieldError("probabilities", "Give each group a name of its own");
  return { name: attribute.trim(), probabilities: named, area: area || null };
}

/** @param {Json} values */
export function groupsOf(values) {
  const sensitive = values.groups.map((/** @type {string} */ column) => entryFor(values, column));
  if (values.estimated) sensitive.unshift(estimatedEntry(values));
  if (!sensitive.length) throw new FieldError("groups", "Tick at least one column");
  return { sensitive, unknown_values: values.unknown };
}

/** @type {(api: Api, dataset: Dataset, grouping: Json) => Promise<{groups: Json[], unknown_group: number}>} */
const countGroups = (api, dataset, grouping) =>
  api.post(path`datasets/${dataset.id}/groups`, grouping);

/** @param {DataColumn} column A few cells such as "not given" make a column of numbers text. */
const takesBands = (column) =>
  (column.distinct ?? Infinity) > MANY_GROUPS &&
  (isNumeric(column) ||
    column.commonest.filter(({ value }) => looksNumeric(value)).length >
      column.commonest.length / 2);

/** @param {{form: Draft, dataset: Dataset, column: DataColumn}} props */
function Refinement({ form, dataset, column }) {
  const { name, commonest, distinct } = column;
  const { merges, unknown, bands } = form.values;
  const isBanded = takesBands(column) || Boolean(entryOf(bands, name));
  const isListed =
    distinct == null || distinct === commonest.length || (isBanded && isNumeric(column));
  const { data, error } = useLoad(
    async (api) => {
      if (isListed) return commonest;
      const { groups } = await countGroups(api, dataset, { sensitive: [name] });
      return groups.map(({ group, rows }) => ({ value: group[name], rows }));
    },
    [dataset.id, name],
    { costly: true },
  );
  const values = (data ?? commonest).map(({ value, rows }) => ({ value: String(value), rows }));
  /** @type {(value: string, label: string) => Content} */
  const isUnknown = (value, label) => html`
    <${Check} label=${label} name="unknown.${name}.${value}" value=${unknown.includes(value)}
      onChange=${(/** @type {boolean} */ on) => form.set({ unknown: on ? [...unknown, value] : unknown.filter((/** @type {string} */ one) => one !== value) })} />`;
  if (isBanded) {
    const words = values.filter(({ value }) => !looksNumeric(value));
    return html`
      <div class="fields wide">
        <${Field} label="Bands of ${name}" ...${bindEntry(form, "bands", name)}
          hint="Where each starts: 25, 60 makes under 25, 25 to under 60, and 60 and over." />
      </div>
      ${words.slice(0, MOST_SHOWN).map(({ value, rows }) => isUnknown(value, `“${value}” means that ${name} is not known (${plural(rows, "row")})`))}
      <${Failure} error=${error} />`;
  }
  const own = {
    ...form,
    values: { [name]: entryOf(merges, name) ?? {} },
    set: (/** @type {Json} */ changed) => form.set({ merges: { ...merges, ...changed } }),
  };
  /** @type {Column<{value: string, rows: number}>[]} */
  const columns = [
    ["Value", ({ value, rows }) => html`${value}<small>${plural(rows, "row")}</small>`],
    [
      "Counts as",
      ({ value }) =>
        html`<${Field} label="${value} counts as" placeholder=${value} ...${bindEntry(own, name, value)} />`,
    ],
    ["Group not known", ({ value }) => isUnknown(value, `${value} means not known`)],
  ];
  return html`
    <${Fold} name="values of ${name}" title="Merge values of ${name}, or mark some as not known">
      <p class="soft small">Values that count as the same name become one group. Rows whose group is not known count towards accuracy only.</p>
      <div class="cells compact"><${Table} label="Values of ${name}" columns=${columns} rows=${values} /></div>
      <${Failure} error=${error} />
    <//>`;
}

/** @param {{form: Draft, columns: DataColumn[]}} props */
function Probabilities({ form, columns }) {
  const { probabilities, groups } = form.values;
  const free = columns.filter(({ name }) => !groups.includes(name));
  const areas = namesOf(free).filter((name) => !probabilities.includes(name));
  return html`
    <${Checks} label="Columns of probabilities" hint="One for each group, adding up to 1 in each row. They are never inputs."
      options=${namesOf(free.filter(isNumeric))} ...${form.bind("probabilities")} />
    <div class="fields wide">
      <${Field} label="What they estimate" required hint="Reports use this name." ...${form.bind("attribute")} />
      <${Field} label="Area" options=${[["", "None"], ...areas]} ...${form.bind("area")}
        hint="If they rest on where people live, groups are compared within each area." />
      ${probabilities.map(
        (/** @type {string} */ column) => html`
        <${Field} key=${column} label="Group of ${column}" placeholder=${column} ...${bindEntry(form, "groupNames", column)} />`,
      )}
    </div>`;
}

/** @param {{dataset: Dataset, grouping: Json, estimated: boolean}} props */
function Sizes({ dataset, grouping, estimated }) {
  const latest = useRef(grouping);
  latest.current = grouping;
  const state = useLoad(
    async (api) => {
      await new Promise((resolve) => setTimeout(resolve, TYPING_MS));
      return JSON.stringify(latest.current) === JSON.stringify(grouping)
        ? countGroups(api, dataset, grouping)
        : undefined;
    },
    [dataset.id, grouping],
    { costly: true },
  );
  /** @param {{groups: Json[], unknown_group: number}} sizes */
  function view({ groups, unknown_group: unknown }) {
    const small = groups.filter(({ rows }) => rows < FEW_ROWS).map(({ group }) => groupName(group));
    const bars = groups
      .slice(0, MOST_SHOWN)
      .map(({ group, rows }) => ({ name: groupName(group), value: rows, muted: rows < FEW_ROWS }));
    const remarks = [
      groups.length < 2 && "Fairness needs at least two groups.",
      small.length > 0 &&
        `With under ${FEW_ROWS} rows, little can be shown of ${listed(small, 4)}. Merging values or using bands makes larger groups.`,
    ].filter(Boolean);
    return html`
      <h3>${plural(groups.length, "group")}${groups.length > MOST_SHOWN && `, of which these are the largest`}</h3>
      ${remarks.length > 0 && html`<${Note} tone="unsure">${remarks.join(" ")}<//>`}
      <${BarChart} label="Group sizes" heading="Group" title=${estimated ? "Expected rows" : "Rows"} bars=${bars} format=${count} />
      ${unknown > 0 && html`<p class="soft small">No group is known for ${plural(unknown, "row")} (${percent(unknown / dataset.rows)}).</p>`}`;
  }
  return html`<${Loaded} state=${state}>${view}<//>`;
}

/** @param {{form: Draft, dataset: Dataset, taken?: string[]}} props `taken` have other parts to play. */
export function GroupFields({ form, dataset, taken = [] }) {
  const { groups, estimated } = form.values;
  const columns = dataset.columns.filter(({ name }) => !taken.includes(name));
  const offered = columns.filter(
    (one) => one.type !== "date" && one.distinct !== 1 && (one.distinct != null || isNumeric(one)),
  );
  let sizes = null;
  try {
    sizes = html`<${Sizes} dataset=${dataset} grouping=${groupsOf(form.values)} estimated=${estimated} />`;
  } catch (error) {
    if (!(error instanceof FieldError)) throw error;
  }
  return html`
    <${Checks} label="Columns that define the groups" path="sensitive" options=${[...new Set([...namesOf(offered), ...groups])]}
      hint="With several, each combination is a group." ...${form.bind("groups")} />
    ${columns
      .filter(({ name }) => groups.includes(name))
      .map(
        (column) => html`
      <${Refinement} key=${column.name} form=${form} dataset=${dataset} column=${column} />`,
      )}
    <${Check} label="Groups are known only as probabilities, such as from surname and address" ...${form.bind("estimated")} />
    ${estimated && html`<${Probabilities} form=${form} columns=${columns} />`}
    ${sizes}`;
}
