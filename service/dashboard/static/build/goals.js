// The fairness goal, the cut-off and what decisions are worth.

import { Field, html, Radios } from "../frame/index.js";
import { bindEntry, NumberField, numberOf, textOf } from "./fields.js";
import { isRegression } from "./label.js";

/** @import { Json } from "../frame/types.js" */
/** @import { Draft } from "./fields.js" */

/**
 * @typedef {object} Goal
 * @property {string} title
 * @property {string} about
 * @property {string | null} constraint
 * @property {string} [metric] Its name on a card.
 * @property {{param: string, label: string, hint: string, usual: number, max: number, scale?: number}} [limit]
 */

/** @type {(label: string, hint: string) => Goal["limit"]} */
const ratio = (label, hint) => ({ param: "min_ratio", label, hint, usual: 0.9, max: 1 });
const GAP = {
  param: "max_gap",
  label: "Largest gap, in points",
  hint: "Between the highest group's rate and the lowest.",
  usual: 0.02,
  max: 99,
  scale: 100,
};
const NONE = { title: "No goal", about: "Fairness is only measured", constraint: null };
const PARITY = "demographic_parity";

/** @type {Record<string, Goal>} */
const OF_DECISIONS = {
  parity: {
    title: "Equal selection rates",
    about: "Demographic parity: each group gets the favourable decision as often",
    constraint: PARITY,
    metric: "p_rule",
    limit: ratio(
      "Least p-rule",
      "The lowest group's rate over the highest. 0.8 is the four-fifths rule, and 1 is parity.",
    ),
  },
  opportunity: {
    title: "Equal opportunity",
    about: "Those who merit the favourable decision get it as often",
    constraint: "equal_opportunity",
    metric: "fnr",
    limit: GAP,
  },
  odds: {
    title: "Equal error rates",
    about: "Equalized odds: both kinds of error are as frequent",
    constraint: "equalized_odds",
    metric: "fpr_fnr",
    limit: GAP,
  },
  none: NONE,
};
/** @type {Record<string, Goal>} */
const OF_NUMBERS = {
  means: {
    title: "Close means",
    about: "The gap between groups' mean predictions is small",
    constraint: PARITY,
    metric: "mean_gap",
    limit: {
      param: "max_mean_gap",
      label: "Largest mean gap",
      hint: "In standard deviations of the column to predict.",
      usual: 0.05,
      max: 10,
    },
  },
  ratio: {
    title: "Ratio of means",
    about: "For positive amounts, such as premiums",
    constraint: PARITY,
    metric: "mean_score_ratio",
    limit: ratio("Least ratio of means", "The lowest group's mean over the highest; 1 is parity."),
  },
  distributions: {
    title: "Close distributions",
    about: "Groups are alike in low and high predictions too",
    constraint: PARITY,
    metric: "ks_distance",
    limit: {
      param: "max_ks",
      label: "Largest distance",
      hint: "Kolmogorov–Smirnov: 0 is identical, and 1 has no overlap.",
      usual: 0.1,
      max: 0.99,
    },
  },
  none: NONE,
};
const COVARIANCE = {
  param: "covariance_threshold",
  label: "Largest covariance",
  hint: "Between being in a group and the log-odds; 0 is the strictest. No rate is promised.",
  usual: 0.05,
  max: 1000,
};
const PAYOFFS = {
  true_positive: "Selected, rightly",
  false_positive: "Selected, wrongly",
  true_negative: "Not selected, rightly",
  false_negative: "Not selected, wrongly",
};

/** A form's initial values. Each goal has its own limit, so that none is read in another's unit. */
export const GOALS = {
  goal: "",
  limits: /** @type {Record<string, string>} */ ({}),
  linear: false,
  confidence: "",
  cut: "",
  threshold: "",
  rate: "",
  payoffs: /** @type {Record<string, string>} */ ({}),
};

/** @param {Json} values */
export const isLinear = (values) => values.linear && !isRegression(values);

/** @type {(values: Json) => Record<string, Goal>} */
function goalsFor(values) {
  if (!isLinear(values)) return isRegression(values) ? OF_NUMBERS : OF_DECISIONS;
  const { parity, opportunity } = OF_DECISIONS;
  return {
    parity: { ...parity, limit: COVARIANCE },
    opportunity: { ...opportunity, limit: COVARIANCE },
    none: NONE,
  };
}

/** @param {Json} values The chosen goal, or else the usual one for this kind of model. */
export function chosenGoal(values) {
  const goals = goalsFor(values);
  const name = values.goal in goals ? values.goal : Object.keys(goals)[0];
  const { limit } = goals[name];
  const key = `${name} ${limit?.param}`;
  return {
    ...goals[name],
    name,
    key,
    typed: values.limits[key] ?? textOf(limit?.usual, limit?.scale),
  };
}

/** @type {(card: Json) => typeof GOALS} */
export function goalValues({ goal, task, settings: { algorithm, params, payoffs = {} } }) {
  const linear = algorithm.endsWith("_linear");
  const goals = Object.entries(goalsFor({ task, linear }));
  const bound = params.covariance_threshold;
  const [name, { limit }] =
    goals.find(([, one]) =>
      linear
        ? bound != null && algorithm === `${one.constraint}_linear`
        : goal && one.metric === goal.metric,
    ) ?? /** @type {[string, Goal]} */ (["none", NONE]);
  const { confidence, threshold, selection_rate: rate } = params;
  return {
    goal: name,
    limits: limit
      ? {
          [`${name} ${limit.param}`]: textOf(
            goal?.min_ratio ?? goal?.max_gap ?? bound,
            limit.scale,
          ),
        }
      : {},
    linear,
    confidence: textOf(confidence, 100),
    cut: rate === "plain" ? "plain" : rate ? "rate" : threshold ? "threshold" : "",
    threshold: textOf(threshold),
    rate: textOf(rate, 100),
    payoffs: Object.fromEntries(
      Object.entries(payoffs).map(([kind, value]) => [kind, textOf(value)]),
    ),
  };
}

/** @param {Json} values */
export function algorithmOf(values) {
  if (isLinear(values)) return `${chosenGoal(values).constraint ?? PARITY}_linear`;
  return isRegression(values) ? "fagtb_regressor" : "fagtb";
}

/** @type {(values: Json) => Json} */
export function goalParams(values) {
  const { constraint, limit, typed } = chosenGoal(values);
  const stated = limit && { [limit.param]: numberOf(typed, limit.scale) };
  if (isLinear(values)) return stated ?? { covariance_threshold: null };
  if (isRegression(values)) return { constraint, ...stated };
  return { constraint, ...stated, confidence: limit ? numberOf(values.confidence, 100) : null };
}

/** @param {Json} values */
export const cutOffOf = ({ cut, threshold, rate }) => ({
  threshold: cut === "threshold" || cut === "plain" ? numberOf(threshold) : null,
  selection_rate: cut === "plain" ? cut : cut === "rate" ? numberOf(rate, 100) : null,
});

/** @param {Json} values */
export const payoffsOf = ({ payoffs }) =>
  Object.fromEntries(
    Object.entries(payoffs).flatMap(([kind, text]) => (text === "" ? [] : [[kind, Number(text)]])),
  );

/** @param {{form: Draft}} props */
export function GoalFields({ form }) {
  const { name, limit, key, typed } = chosenGoal(form.values);
  const options = Object.entries(goalsFor(form.values)).map(([own, { title, about }]) => [
    own,
    title,
    about,
  ]);
  const isSure = !isRegression(form.values) && !isLinear(form.values);
  return html`
    <${Radios} label="Fairness goal" path="constraint" options=${options} ...${form.bind("goal")} value=${name} />
    ${
      limit &&
      html`
      <div class="fields wide">
        <${NumberField} label=${limit.label} hint=${limit.hint} path=${limit.param} required min="0" max=${limit.max}
          ...${bindEntry(form, "limits", key)} value=${typed} />
        ${
          isSure &&
          html`
          <${NumberField} label="Confidence, %" min="50" max="99.99" ...${form.bind("confidence")}
            hint="Optional: how sure it should be that the goal holds on new cases, such as 90." />`
        }
      </div>`
    }`;
}

/** @param {{form: Draft, others?: string[][]}} props `others` are more ways to set it. */
export function CutOffFields({ form: { values, bind }, others = [] }) {
  const options = [
    ...others,
    ["threshold", "At a given score"],
    ["rate", "To select a given share"],
  ];
  return html`
    <div class="fields wide">
      <${Field} label="Set the cut-off" options=${options} ...${bind("cut")} />
      ${
        (values.cut === "threshold" || values.cut === "plain") &&
        html`
        <${NumberField} label="Lowest score that is selected" required=${values.cut === "threshold"} min="0" max="1" ...${bind("threshold")}
          hint=${values.cut === "plain" ? "By the model without a goal; 0.5 if empty." : "Between 0 and 1."} />`
      }
      ${values.cut === "rate" && html`<${NumberField} label="Share to select, %" path="selection_rate" required min="0.01" max="99.99" ...${bind("rate")} />`}
    </div>`;
}

/** @param {{form: Draft}} props */
export const PayoffFields = ({ form }) => html`
  <fieldset>
    <legend>What a decision is worth, in any one unit; a loss is negative</legend>
    <div class="fields">
      ${Object.entries(PAYOFFS).map(([kind, label]) => html`<${NumberField} label=${label} ...${bindEntry(form, "payoffs", kind)} />`)}
    </div>
  </fieldset>`;
