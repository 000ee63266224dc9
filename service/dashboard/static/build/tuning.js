// The estimator's own parameters, which most people leave alone.

import { Field, html } from "../frame/index.js";
import { bindEntry, NumberField, numberOf, textOf } from "./fields.js";
import { chosenGoal, isLinear } from "./goals.js";
import { isRegression } from "./label.js";

/** @import { Json } from "../frame/types.js" */
/** @import { Draft } from "./fields.js" */

/** @typedef {{param: string, label: string, hint?: string, usual?: string | number, options?: string[][]}} Knob */

/** @type {Knob[]} */
const OF_TREES = [
  { param: "n_estimators", label: "Trees" },
  { param: "learning_rate", label: "Learning rate" },
  { param: "num_leaves", label: "Leaves in a tree" },
  { param: "max_depth", label: "Depth of a tree" },
  { param: "min_samples_leaf", label: "Fewest rows in a leaf" },
];
/** @type {Knob[]} */
const OF_LINEAR = [
  {
    param: "penalty",
    label: "Penalty",
    usual: "l1",
    options: [
      ["l1", "L1"],
      ["l2", "L2"],
      ["none", "None"],
    ],
  },
  { param: "C", label: "Inverse of its strength", usual: 1 },
  { param: "max_iter", label: "Most iterations", usual: 100 },
];
const LOSSES = [
  ["squared_error", "Squared error: any number"],
  ["poisson", "Poisson: counts"],
  ["gamma", "Gamma: positive amounts"],
  ["tweedie", "Tweedie: amounts, many of them 0"],
];
/** @type {Knob} */
const LOSS = { param: "loss", label: "Loss", usual: "squared_error", options: LOSSES };
const POWER = {
  param: "tweedie_variance_power",
  label: "Tweedie power",
  usual: 1.5,
  hint: "Between 1 and 2",
};
const ADVERSARY = {
  param: "adversary_weight",
  label: "Adversary's weight",
  hint: "Keeps groups close at other cut-offs too",
};
const SEED = {
  param: "random_state",
  label: "Seed",
  usual: 0,
  hint: "Decides which rows are held out",
};

/** @type {(values: Json) => Knob[]} */
function knobsFor(values) {
  if (isLinear(values)) return [...OF_LINEAR, SEED];
  const ofLoss = isRegression(values)
    ? [LOSS, ...(values.tuning.loss === "tweedie" ? [POWER] : [])]
    : [];
  return [...ofLoss, ...OF_TREES, ...(chosenGoal(values).limit ? [ADVERSARY] : []), SEED];
}

/** @param {Json} params A version's. */
export const tuningValues = (params) =>
  Object.fromEntries(
    Object.entries(params).map(([name, value]) => [
      name,
      typeof value === "string" ? value : textOf(value),
    ]),
  );

/** @param {Json} values An empty field is stated too, or an earlier version's value would stay. */
export const tuningParams = (values) =>
  Object.fromEntries(
    knobsFor(values).map(({ param, options, usual = null }) => {
      const text = values.tuning[param] ?? "";
      return [param, (options ? text || null : numberOf(text)) ?? usual];
    }),
  );

/** @param {{form: Draft}} props */
export const TuningFields = ({ form }) => html`
  <div class="fields wide">
    ${knobsFor(form.values).map(({ param, label, hint, usual, options }) => {
      const bound = { key: param, label, hint, path: param, ...bindEntry(form, "tuning", param) };
      return options
        ? html`<${Field} options=${options} ...${bound} value=${bound.value || usual} />`
        : html`<${NumberField} placeholder=${usual ?? "Automatic"} ...${bound} />`;
    })}
  </div>`;
