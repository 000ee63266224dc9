// What a model predicts.

import {
  Check,
  count,
  Field,
  FieldError,
  html,
  listed,
  Note,
  path,
  plural,
  Radios,
  useQuery,
  withQuery,
} from "../frame/index.js";
import { isNumeric, looksNumeric, namesOf } from "./fields.js";

/** @import { Json } from "../frame/types.js" */
/** @import { DataColumn, Dataset, Draft } from "./fields.js" */

const TASKS = [
  ["classification", "A decision", "One of two outcomes, such as approve or decline"],
  ["regression", "A number", "Such as a price, a rate or a count of claims"],
];
const MOST_STRAYS = 10;

/** A form's initial values. `skip` is null until it is chosen. */
export const LABEL = {
  task: "classification",
  label: "",
  positive: "",
  skip: /** @type {boolean | null} */ (null),
  lowerIsBetter: "",
  exposure: "",
};

/** @type {(settings: Json) => typeof LABEL} */
export const labelValues = ({
  label,
  positive_label,
  skip_unlabeled,
  lower_is_better,
  exposure,
}) => ({
  task: positive_label == null ? "regression" : "classification",
  label,
  positive: String(positive_label ?? ""),
  skip: skip_unlabeled || null,
  lowerIsBetter: positive_label == null ? String(Boolean(lower_is_better)) : "",
  exposure: exposure ?? "",
});

/** @param {Json} values */
export const isRegression = ({ task }) => task === "regression";

/** @param {Json} values */
export const labelColumns = (values) =>
  [values.label, isRegression(values) && values.exposure].filter(Boolean);

/**
 * The values that keep a column from being the label; null if it is nothing like one.
 * @type {(column: DataColumn, values: Json) => Json[] | null}
 */
function straysOf(column, values) {
  const { type, distinct, commonest } = column;
  if (type === "date" || distinct === 0 || distinct === 1) return null;
  if (!isRegression(values))
    return distinct && distinct <= 2 + MOST_STRAYS ? commonest.slice(2) : null;
  const words = commonest.filter(({ value }) => !looksNumeric(value));
  return isNumeric(column) ? [] : words.length < commonest.length / 2 ? words : null;
}

/** @type {(dataset: Dataset, values: Json) => Json} */
export function labelOf(dataset, values) {
  const column = dataset.columns.find(({ name }) => name === values.label);
  if (!column) throw new FieldError("label", `This table has no column ${values.label}`);
  const common = { label: column.name, skip_unlabeled: values.skip ?? column.missing > 0 };
  if (isRegression(values)) {
    return {
      ...common,
      lower_is_better: values.lowerIsBetter === "true",
      exposure: values.exposure || null,
    };
  }
  if (column.distinct !== 2)
    throw new FieldError("label", "A decision needs a column with exactly two values");
  const positive = column.commonest.find(({ value }) => String(value) === values.positive);
  return { ...common, positive_label: positive?.value ?? values.positive };
}

/** @param {{dataset: Dataset, column: DataColumn, strays: Json[], regression: boolean}} props */
function Strays({ dataset, column, strays, regression }) {
  const { model, like } = useQuery({ model: "", like: "" }).values;
  const missing = strays.map(({ value }) => String(value));
  const href = withQuery(path`#/data/${dataset.id}`, { open: "again", missing, model, like });
  const found = listed(strays.map(({ value, rows }) => `“${value}” (${plural(rows, "row")})`));
  return html`
    <${Note} tone="unsure">
      ${column.name} must hold ${regression ? "only numbers" : "exactly two values"}, but it also has ${found}.
      ${" "}If that means that the outcome is not known yet, <a href=${href}>read the file again with it as missing</a>,
      and those rows can be left out.
    <//>`;
}

/** @param {{form: Draft, dataset: Dataset, fixedTask?: boolean}} props */
export function LabelFields({ form, dataset, fixedTask }) {
  const { values, bind, set } = form;
  const regression = isRegression(values);
  const fitting = dataset.columns.flatMap((column) => {
    const strays = straysOf(column, values);
    return strays ? [{ column, strays }] : [];
  });
  const options = fitting
    .toSorted((a, b) => a.strays.length - b.strays.length)
    .map(({ column: { name, distinct }, strays }) => [
      name,
      strays.length ? `${name} (${regression ? "not all numbers" : `${distinct} values`})` : name,
    ]);
  const { column, strays = [] } = fitting.find((one) => one.column.name === values.label) ?? {};
  const outcomes = (column?.commonest ?? [])
    .slice(0, 2)
    .map(({ value, rows }) => [String(value), `${value} (${count(rows)} rows)`]);
  const without = (/** @type {string} */ name) =>
    values.groups.filter((/** @type {string} */ one) => one !== name);
  const exposures = namesOf(dataset.columns.filter(isNumeric)).filter(
    (name) => name !== values.label,
  );
  const hint = regression
    ? "Only columns of numbers are listed."
    : "Only columns with few values are listed.";
  return html`
    ${!fixedTask && html`<${Radios} label="It predicts" options=${TASKS} ...${bind("task")} onChange=${(/** @type {string} */ task) => set({ task, label: "", positive: "" })} />`}
    <div class="fields wide">
      <${Field} label="Column to predict" required options=${options} hint=${hint} ...${bind("label")}
        onChange=${(/** @type {string} */ label) => set({ label, positive: "", groups: without(label) })} />
      ${
        regression
          ? html`
          <${Field} label="Better for the person" required path="lower_is_better" ...${bind("lowerIsBetter")}
            options=${[["true", "A lower number, as with a price"], ["false", "A higher number, as with a salary"]]} />
          <${Field} label="Exposure" options=${[["", "None"], ...exposures]} ...${bind("exposure")}
            hint="Such as years insured, if the column to predict is a total over them." />`
          : html`
          <${Field} label="Favourable value" required path="positive_label" options=${outcomes} ...${bind("positive")}
            hint="The outcome that people want. Its rate is compared between groups." />`
      }
    </div>
    ${column && strays.length > 0 && html`<${Strays} dataset=${dataset} column=${column} strays=${strays} regression=${regression} />`}
    ${
      column?.missing > 0 &&
      html`
      <${Check} label="Leave out the ${plural(column?.missing, "row")} without a value in ${values.label}" path="skip_unlabeled"
        ...${bind("skip")} value=${values.skip ?? true} />`
    }`;
}
