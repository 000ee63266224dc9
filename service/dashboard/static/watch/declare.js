// Declaring a model that is served elsewhere, by the names of its columns.

import { ModelNameField, numbersOf } from "../build/fields.js";
import {
  ApiError,
  Card,
  Check,
  can,
  Field,
  FieldError,
  Fold,
  Form,
  Heading,
  html,
  linesOf,
  Note,
  navigate,
  path,
  Radios,
  useForm,
} from "../frame/index.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json } from "../frame/types.js" */

export const KINDS = [
  ["decisions", "Decisions", "Such as approved or refused, with or without a score."],
  ["scores", "Scores only", "Such as a credit score from 300 to 850."],
  ["amounts", "Prices or other amounts", "A regression, whose outcomes are numbers."],
];
/** The log's fields, and what they are called on screen. */
export const LOG_FIELDS = {
  decision: "Decision",
  score: "Score",
  outcome: "Outcome",
  timestamp: "Time of the decision",
  prediction_id: "Id",
};

export const mayAudit = () => can("train") && can("predict") && can("read");

/** @type {(kind: string) => string[]} */
export const fieldsOf = (kind) =>
  Object.keys(LOG_FIELDS).filter((field) =>
    field === "decision" ? kind === "decisions" : field !== "outcome" || kind !== "scores",
  );

/** @param {Json} values */
export const taskOf = ({ kind, lower_is_better, exposure }) =>
  kind === "amounts"
    ? { task: "regression", lower_is_better, exposure: exposure.trim() || null }
    : {};

/** @param {unknown} error Gives null for what does not exist, and passes any other on. */
export const unlessAbsent = (error) =>
  error instanceof ApiError && error.status === 404 ? null : Promise.reject(error);

/**
 * Declaring under a name that is taken would add to that model, and mix two logs.
 * @param {Api} api
 * @param {string} name
 */
export async function checkUnused(api, name) {
  const found = await api.get(path`models/${name}`).catch(unlessAbsent);
  if (found) throw new FieldError("name", "A model has this name already. Choose another");
}

/** @param {string} line Such as "sex", or "age: 25, 60". */
function groupEntry(line) {
  const [, column, edges] = line.match(/^(.+?)\s*:\s*(.*\d.*)$/) ?? [];
  if (!column) return line;
  const bins = numbersOf(edges);
  if (bins.some((edge, at) => !Number.isFinite(edge) || edge <= bins[at - 1])) {
    throw new FieldError("groups", `The bands of ${column} need rising numbers, such as 25, 60`);
  }
  return { column, bins };
}

/** @param {Json} values */
function estimatedEntry({ attribute, probabilities, area }) {
  const pairs = linesOf(probabilities).map((line) => line.split("=").map((part) => part.trim()));
  const named = Object.fromEntries(pairs.map(([group, column = group]) => [group, column]));
  if (pairs.length < 2 || Object.keys(named).length < pairs.length) {
    throw new FieldError("probabilities", "Give a line to each group, and two groups at least");
  }
  return { name: attribute.trim(), probabilities: named, area: area.trim() || null };
}

/** @param {Json} values */
function definitionOf(values) {
  const sensitive = [
    ...linesOf(values.groups).map(groupEntry),
    ...(values.estimated ? [estimatedEntry(values)] : []),
  ];
  if (!sensitive.length) throw new FieldError("groups", "Name at least one column");
  const renamed = fieldsOf(values.kind).map((field) => [field, values[field].trim()]);
  return {
    ...taskOf(values),
    ...(values.kind === "decisions" && {
      positive_label: values.positive_label.trim(),
      negative_labels: linesOf(values.negative_labels),
    }),
    sensitive,
    segments: linesOf(values.segments),
    features: linesOf(values.features),
    unknown_values: linesOf(values.unknown_values),
    columns: Object.fromEntries(renamed.filter(([, column]) => column)),
  };
}

export function DeclarePage() {
  const form = useForm("declare", {
    ...{
      name: "",
      kind: "decisions",
      positive_label: "",
      negative_labels: "",
      lower_is_better: false,
      exposure: "",
    },
    ...{
      groups: "",
      unknown_values: "",
      estimated: false,
      attribute: "race",
      probabilities: "",
      area: "",
    },
    ...{
      segments: "",
      features: "",
      decision: "",
      score: "",
      outcome: "",
      timestamp: "",
      prediction_id: "",
    },
  });
  const { values, bind } = /** @type {import("../frame/types.js").Values<Json>} */ (form);
  const { name, kind } = values;
  /** @param {Api} api */
  async function declare(api) {
    const definition = definitionOf(values);
    await checkUnused(api, name);
    await api.put(path`models/${name}`, definition);
    form.reset();
    navigate(path`#/models/${name}/upload`);
  }
  /** @type {(label: string, field: string, hint: string, more?: Json) => unknown} */
  const lines = (label, field, hint, more) =>
    html`<${Field} label=${label} type="textarea" rows="3" hint=${hint} ...${bind(field)} ...${more} />`;
  const labels = html`
    <div class="halves">
      <${Field} label="Decision that selects" required hint="Usually the favourable one, such as approved. Outcomes use the same words." ...${bind("positive_label")} />
      ${lines("Other decisions", "negative_labels", "One a line, such as refused.", { required: true, rows: 2 })}
    </div>`;
  const amounts = html`
    <${Check} label="Lower is better, as for a price" ...${bind("lower_is_better")} />
    <div class="fields wide"><${Field} label="Exposure" hint="Optional. The column that outcomes are divided by, such as years insured." ...${bind("exposure")} /></div>`;
  const estimated = html`
    <div class="fields wide">
      <${Field} label="What they estimate" required hint="Reports use this name." ...${bind("attribute")} />
      ${lines("Columns of probabilities", "probabilities", "A line for each group, such as black = p_black.")}
      <${Field} label="Area" hint="Optional. The column of the area that they rest on." ...${bind("area")} />
    </div>`;
  return html`
    <${Heading} title="Watch a model served elsewhere" about="Say what its records hold. Then upload its decisions, or have your system send them." />
    ${mayAudit() && html`<${Note}>If you have a file of its decisions, <a href="#/audit">start from the file</a>, and pick its columns from lists.<//>`}
    <${Form} submit="Declare the model" onSubmit=${declare}>
      <${Card} title="The model" about="Its kind and its decisions cannot be changed later.">
        <div class="fields wide"><${ModelNameField} ...${bind("name")} /></div>
        <${Radios} label="What it gives" options=${KINDS} ...${bind("kind")} />
        ${kind === "decisions" && labels}${kind === "amounts" && amounts}
      <//>
      <${Card} title="Groups">
        <div class="halves">
          ${lines("Columns that define the groups", "groups", "One a line. Put a number in bands like this: age: 25, 60", { path: "sensitive" })}
          ${lines("Values that mean not known", "unknown_values", "Optional. One a line, such as Declined.")}
        </div>
        <${Check} label="Some groups are known only as probabilities, such as from surname and address" ...${bind("estimated")} />
        ${values.estimated && estimated}
      <//>
      <${Card} title="Other columns" about="All are optional, and more can be added later.">
        <div class="halves">
          ${lines("Segments", "segments", "One a line. Columns to filter by and to compare within, such as product.")}
          ${lines("Inputs", "features", "One a line. Logged inputs show drift, and can be trained on.")}
        </div>
        <${Fold} name="columns" title="Your own names for the log's columns">
          <div class="fields">
            ${fieldsOf(kind).map((field) => html`<${Field} key=${field} label=${Object(LOG_FIELDS)[field]} placeholder=${field} ...${bind(field)} />`)}
          </div>
        <//>
      <//>
    <//>`;
}
