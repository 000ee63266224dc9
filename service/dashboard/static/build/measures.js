// What a card's figures are called.

import { amount, decimal, METRICS, percent, points } from "../frame/index.js";

/** @import { Figure, Format, Json } from "../frame/types.js" */

/** @typedef {{title: string, about?: string, format: Format, ratio?: boolean}} Measure */

/** @type {Record<string, Measure>} */
export const MEASURES = {
  accuracy: { title: "Accuracy", about: "The share of decisions that are right", format: percent },
  auc: {
    title: "AUC",
    about: "How well scores rank cases: 0.5 is chance, and 1 perfect",
    format: decimal,
  },
  selection_rate: {
    title: "Selection rate",
    about: "The share that gets the favourable decision",
    format: percent,
  },
  precision: {
    title: "Precision",
    about: "The share of those selected that merit it",
    format: percent,
  },
  payoff: { title: "Payoff a case", about: "By the payoffs that were given", format: amount },
  ks: { title: "KS", about: "How far apart the two outcomes' scores are", format: decimal },
  log_loss: { title: "Log-loss", about: "Lower is better", format: decimal },
  brier: { title: "Brier score", about: "Lower is better", format: decimal },
  calibration_error: {
    title: "Calibration error",
    about: "How far scores are from true probabilities",
    format: decimal,
  },
  deviance_explained: {
    title: "Deviance explained",
    about: "0 is a constant's, and 1 perfect",
    format: decimal,
  },
  r2: { title: "R²", about: "The share of the variance that is explained", format: decimal },
  rmse: { title: "Root mean squared error", format: amount },
  mae: { title: "Mean absolute error", format: amount },
  deviance: { title: "Deviance", about: "Lower is better", format: amount },
  mean_score: { title: "Mean score", format: amount },
  mean_error: { title: "Mean error", about: "The score less the outcome", format: amount },
};

/** @type {Record<string, Measure>} Those that a goal can be set on. */
export const FAIRNESS = {
  p_rule: METRICS.p_rule,
  fpr_difference: METRICS.fpr_difference,
  fnr_difference: METRICS.fnr_difference,
  mean_gap: { title: "Mean gap", about: "In standard deviations of the outcome", format: decimal },
  mean_score_ratio: METRICS.mean_score_ratio,
  ks_distance: {
    title: "Distance between distributions",
    about: "Kolmogorov–Smirnov",
    format: decimal,
  },
};

/** @param {Json} subject A card, a model or an evaluation. */
export const predictsNumbers = ({ task }) => task === "regression";

/** @param {Json} subject */
export const fairnessNames = (subject) =>
  predictsNumbers(subject)
    ? ["mean_gap", "mean_score_ratio", "ks_distance"]
    : ["p_rule", "fpr_difference", "fnr_difference"];

/** @type {(card: Json) => string[]} Those that its goal is about, the worst first; or else the usual one. */
export function goalFigures(card) {
  const metric =
    card.goal?.metric ??
    (card.algorithm === "equal_opportunity_linear" ? "fnr" : fairnessNames(card)[0]);
  if (metric !== "fpr_fnr") return [metric === "fnr" ? "fnr_difference" : metric];
  const gap = (/** @type {string} */ name) => figureOf(card.evaluation, name)?.value ?? 0;
  return ["fnr_difference", "fpr_difference"].sort((a, b) => gap(b) - gap(a));
}

/** @type {(evaluation: Json, name: string) => Figure | undefined} */
export const figureOf = (evaluation, name) =>
  evaluation.goal_figures?.[name] ?? evaluation.performance?.[name] ?? evaluation.metrics[name];

/** @type {(evaluation: Json, name: string) => Figure | undefined} Where groups too small to judge change it. */
export function withSmallGroups(evaluation, name) {
  const [judged, whole] = [figureOf(evaluation, name), evaluation.metrics[name]];
  const differs = whole?.value != null && !(Math.abs(whole.value - Number(judged?.value)) < 1e-9);
  return differs ? whole : undefined;
}

/** @type {(format: Format) => Format} A change in a percentage is in points. */
export const changeFormat = (format) => (format === percent ? points : format);

/** @param {unknown} baseline */
export const baselineName = (baseline) =>
  typeof baseline === "number"
    ? `version ${baseline}`
    : baseline == null || baseline === "plain"
      ? "a model without a goal"
      : String(baseline);

/** @type {Record<string, string>} */
const KINDS = {
  fagtb: "Boosted trees",
  fagtb_regressor: "Boosted trees",
  demographic_parity_linear: "Linear, for equal selection rates",
  equal_opportunity_linear: "Linear, for equal opportunity",
};
/** @type {Record<string, string>} */
const FORMATS = { fagtb: "a .fagtb file", lightgbm: "a LightGBM model", onnx: "an ONNX graph" };

/** @param {Json} card */
export function kindOf({ origin, algorithm }) {
  if (origin?.format === "version") return `Version ${origin.version} with another cut-off`;
  return origin ? `Imported from ${FORMATS[origin.format]}` : (KINDS[algorithm] ?? algorithm);
}
