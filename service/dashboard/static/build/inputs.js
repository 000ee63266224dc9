// Which columns a model learns from, and how.

import {
  Check,
  Checks,
  Failure,
  Field,
  FieldError,
  Fold,
  html,
  listed,
  Note,
  path,
  plural,
  Table,
  useLoad,
} from "../frame/index.js";
import { bindEntry, entryOf, isNumeric, namesOf } from "./fields.js";
import { isLinear } from "./goals.js";
import { groupColumns } from "./groups.js";
import { labelColumns } from "./label.js";

/** @import { Column, Json } from "../frame/types.js" */
/** @import { DataColumn, Dataset, Draft } from "./fields.js" */

const DIRECTIONS = [
  ["", "Either way"],
  ["1", "Only raises the score"],
  ["-1", "Only lowers the score"],
];

/** A form's initial values. */
export const INPUTS = {
  exclude: /** @type {string[]} */ ([]),
  categorical: /** @type {Record<string, boolean>} */ ({}),
  directions: /** @type {Record<string, string>} */ ({}),
  codes: /** @type {Record<string, string>} */ ({}),
  texts: /** @type {Record<string, string>} */ ({}),
  segments: /** @type {string[]} */ ([]),
  weight: "",
};

/** @type {(entries: Json | null, change: (value: any) => any) => Json} */
const mapped = (entries, change) =>
  Object.fromEntries(Object.entries(entries ?? {}).map(([name, value]) => [name, change(value)]));

/** @type {(card: Json, dataset: Dataset) => typeof INPUTS} Whatever the version did not take stays out. */
export function inputValues({ settings, input_schema }, dataset) {
  const taken = namesOf(input_schema).map((name) => name.toLowerCase());
  return {
    exclude: namesOf(dataset.columns).filter((name) => !taken.includes(name.toLowerCase())),
    categorical: Object.fromEntries(
      settings.categorical.map((/** @type {string} */ name) => [name, true]),
    ),
    directions: mapped(settings.params.monotone_constraints, (way) => String(way || "")),
    codes: mapped(settings.reason_codes, ({ code }) => code),
    texts: mapped(settings.reason_codes, ({ text }) => text ?? ""),
    segments: settings.segments,
    weight: settings.sample_weight ?? "",
  };
}

/** @type {(dataset: Dataset, values: Json) => DataColumn[]} Those that play no other part. */
export function freeColumns(dataset, values) {
  const taken = [...labelColumns(values), ...groupColumns(values), values.weight];
  return dataset.columns.filter(({ name }) => !taken.includes(name));
}

/** @type {(dataset: Dataset, values: Json) => DataColumn[]} */
export const inputColumns = (dataset, values) =>
  freeColumns(dataset, values).filter(({ name }) => !values.exclude.includes(name));

/** @type {(column: DataColumn, values: Json) => boolean} */
const hasOrder = (column, values) =>
  column.type !== "text" && !entryOf(values.categorical, column.name) && !isLinear(values);

/** @type {(dataset: Dataset, values: Json) => Json | null} */
export function monotoneOf(dataset, values) {
  const ways = inputColumns(dataset, values)
    .filter((column) => hasOrder(column, values) && entryOf(values.directions, column.name))
    .map(({ name }) => [name, Number(values.directions[name])]);
  return ways.length ? Object.fromEntries(ways) : null;
}

/** @type {(names: string[], values: Json) => Json} */
export function reasonCodesOf(names, { codes, texts }) {
  const entries = names.flatMap((name) => {
    const [code, text] = [codes, texts].map((all) => entryOf(all, name)?.trim() || null);
    if (text && !code)
      throw new FieldError(
        `codes.${name}`,
        `The reason for ${name} has a text, so it needs a code`,
      );
    return code ? [[name, { code, text }]] : [];
  });
  return Object.fromEntries(entries);
}

/** @type {(dataset: Dataset, values: Json) => string[]} Records may have segments that the table lacks. */
export function segmentsOf(dataset, values) {
  const [all, free] = [namesOf(dataset.columns), namesOf(freeColumns(dataset, values))];
  return values.segments.filter(
    (/** @type {string} */ name) => free.includes(name) || !all.includes(name),
  );
}

/** @type {(dataset: Dataset, values: Json) => Json} */
export function inputsOf(dataset, values) {
  const inputs = namesOf(inputColumns(dataset, values));
  if (!inputs.length) throw new FieldError("inputs", "Tick at least one input");
  return {
    exclude: namesOf(freeColumns(dataset, values)).filter((name) => !inputs.includes(name)),
    categorical: inputs.filter((name) => entryOf(values.categorical, name)),
    reason_codes: reasonCodesOf(inputs, values),
    segments: segmentsOf(dataset, values),
    sample_weight: values.weight || null,
  };
}

/** @param {{dataset: Dataset, groups: string[], inputs: string[]}} props */
function Proxies({ dataset, groups, inputs }) {
  const { data, error } = useLoad(
    (api) => api.get(path`datasets/${dataset.id}/proxies`, { sensitive: groups }),
    [dataset.id, groups],
    { costly: true },
  );
  /** @type {Json[]} */
  const proxies = data?.proxies ?? [];
  const likely = proxies.filter(
    ({ column, level }) => inputs.includes(column) && ["moderate", "strong"].includes(level),
  );
  const names = likely.map(
    ({ column, level, sensitive }) => `${column} (${level}, for ${sensitive})`,
  );
  return html`
    <${Failure} error=${error} />
    ${
      likely.length > 0 &&
      html`
      <${Note}>
        <strong>Likely proxies:</strong> ${listed(names, 12)}. Leave out any that only restates the group.
        Leaving out the others rarely makes a model fair; training steers to the goal with them in.
      <//>`
    }`;
}

/** @param {{form: Draft, names: string[]}} props */
export function ReasonCodes({ form, names }) {
  /** @type {Column<string>[]} */
  const columns = [
    ["Input", (name) => name],
    [
      "Code",
      (name) =>
        html`<${Field} label="Code for ${name}" maxlength="64" ...${bindEntry(form, "codes", name)} />`,
    ],
    [
      "What the person is told",
      (name) =>
        html`<${Field} label="Text for ${name}" maxlength="1000" ...${bindEntry(form, "texts", name)} />`,
    ],
  ];
  const coded = names.filter((name) => entryOf(form.values.codes, name)).length;
  return html`
    <${Fold} name="reasons" title="Reason codes${coded ? ` (${coded} set)` : ""}">
      <p class="soft small">For when an input counts against someone. Inputs that share a code are one reason.</p>
      <div class="cells"><${Table} label="Reason codes" columns=${columns} rows=${names} /></div>
    <//>`;
}

/** @param {{form: Draft, dataset: Dataset}} props */
export function Segments({ form, dataset }) {
  const { values, bind } = form;
  const others = freeColumns(dataset, { ...values, weight: "" });
  const chosen = [
    values.segments.length && plural(values.segments.length, "segment"),
    values.weight && `weighted by ${values.weight}`,
  ].filter(Boolean);
  return html`
    <${Fold} name="segments" title="Segments and weights${chosen.length ? ` (${chosen.join(", ")})` : ""}">
      <${Checks} label="Segments" hint="Logged with each prediction, so that reports can be filtered by them."
        options=${[...new Set([...namesOf(others.filter(({ distinct }) => distinct != null)), ...values.segments])]} ...${bind("segments")} />
      <div class="fields wide">
        <${Field} label="Weight of each row" path="sample_weight" options=${[["", "All equal"], ...namesOf(others.filter(isNumeric))]} ...${bind("weight")} />
      </div>
    <//>`;
}

/** @param {{form: Draft, dataset: Dataset}} props */
export function InputFields({ form, dataset }) {
  const { values, set } = form;
  const [free, inputs] = [namesOf(freeColumns(dataset, values)), inputColumns(dataset, values)];
  // A left-out column stays so while it plays another part.
  const choose = (/** @type {string[]} */ names) =>
    set({
      exclude: [
        ...values.exclude.filter((/** @type {string} */ name) => !free.includes(name)),
        ...free.filter((name) => !names.includes(name)),
      ],
    });
  /** @type {Column<DataColumn>[]} */
  const columns = [
    ["Input", ({ name }) => name],
    [
      "Its numbers are codes",
      (one) =>
        isNumeric(one) &&
        html`<${Check} label="${one.name} holds codes" ...${bindEntry(form, "categorical", one.name)} />`,
    ],
    [
      "A higher value",
      (one) =>
        hasOrder(one, values) &&
        html`<${Field} label="A higher ${one.name}" options=${DIRECTIONS} ...${bindEntry(form, "directions", one.name)} />`,
    ],
  ];
  const ruled = inputs.filter(
    ({ name }) => entryOf(values.directions, name) || entryOf(values.categorical, name),
  ).length;
  return html`
    <${Checks} label="Inputs" name="inputs" path=${["exclude", "features"]} options=${free} value=${namesOf(inputs)} onChange=${choose}
      hint="Untick ids, and whatever is not known yet when the decision is made." />
    <div class="row small">
      <button type="button" onClick=${() => choose(free)}>Tick all</button>
      <button type="button" onClick=${() => choose([])}>Untick all</button>
    </div>
    ${values.groups.length > 0 && html`<${Proxies} dataset=${dataset} groups=${values.groups} inputs=${namesOf(inputs)} />`}
    <${Fold} name="directions" title="Directions (monotone constraints) and codes${ruled ? ` (${ruled} set)` : ""}">
      <div class="cells compact"><${Table} label="Directions" columns=${columns} rows=${inputs.filter(({ type }) => type !== "text")} /></div>
    <//>
    <${ReasonCodes} form=${form} names=${namesOf(inputs)} />
    <${Segments} form=${form} dataset=${dataset} />`;
}
