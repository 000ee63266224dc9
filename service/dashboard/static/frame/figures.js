// What each figure of a report is called, and which ones suit a model.

import { amount, decimal, percent, points } from "./format.js";

/** @import { Format, Json } from "./types.js" */

/**
 * @typedef {object} Metric
 * @property {string} title
 * @property {string} about
 * @property {string} rate The figure of each group that it compares.
 * @property {Format} format
 * @property {boolean} [ratio] 1 is parity, and its limit is a floor. A gap's is a ceiling.
 */

/** @type {(title: string, rate: string, of: string, format?: Format) => Metric} */
const gap = (title, rate, of, format = points) => ({
  title,
  about: `The highest ${of} less the lowest`,
  rate,
  format,
});

/** @type {(title: string, rate: string, of: string) => Metric} */
const ratio = (title, rate, of) => ({
  title,
  about: `The lowest ${of} over the highest`,
  rate,
  format: decimal,
  ratio: true,
});

/** @type {Record<string, Metric>} */
export const METRICS = {
  p_rule: ratio("p-rule", "selection_rate", "selection rate"),
  demographic_parity_difference: gap("Selection rate gap", "selection_rate", "selection rate"),
  equal_opportunity: ratio("Equal opportunity", "tpr", "true positive rate"),
  fpr_difference: gap("False positive gap", "fpr", "false positive rate"),
  fnr_difference: gap("False negative gap", "fnr", "false negative rate"),
  standardized_mean_difference: {
    ...gap("Standardized mean gap", "mean_score", "mean score", decimal),
    about: "The highest mean score less the lowest, in standard deviations",
  },
  mean_score_difference: gap("Mean score gap", "mean_score", "mean score", amount),
  mean_score_ratio: ratio("Mean score ratio", "mean_score", "mean score"),
  mean_error_difference: gap("Mean error gap", "mean_error", "mean error", amount),
  scoring_impact_ratio: ratio("Scoring ratio", "scoring_rate", "share above the median score"),
};

/** @type {Record<string, {title: string, format: Format}>} */
export const RATES = {
  selection_rate: { title: "Selection rate", format: percent },
  weighted_selection_rate: { title: "Weighted by probability", format: percent },
  impact_ratio: { title: "Impact ratio", format: decimal },
  tpr: { title: "True positive rate", format: percent },
  fpr: { title: "False positive rate", format: percent },
  fnr: { title: "False negative rate", format: percent },
  precision: { title: "Precision", format: percent },
  accuracy: { title: "Accuracy", format: percent },
  mean_score: { title: "Mean score", format: amount },
  mean_outcome: { title: "Mean outcome", format: amount },
  mean_error: { title: "Mean error", format: amount },
  scoring_rate: { title: "Above the median", format: percent },
};

/**
 * The disparities that suit a model, a card or a report, the usual one first.
 * @param {Json} subject
 */
export function metricsOf({ task, positive_label }) {
  if (task === "regression") {
    return [
      "standardized_mean_difference",
      "mean_score_difference",
      "mean_score_ratio",
      "mean_error_difference",
    ];
  }
  if (positive_label == null) return ["mean_score_difference"];
  return [
    "p_rule",
    "demographic_parity_difference",
    "equal_opportunity",
    "fpr_difference",
    "fnr_difference",
    "mean_score_difference",
  ];
}

/** @param {Json} subject */
export const mainMetric = (subject) => metricsOf(subject)[0];

/** @type {(subject: Json) => [string, string][]} As a field's options. */
export const metricChoices = (subject) =>
  metricsOf(subject).map((name) => [name, METRICS[name].title]);

/** @type {(metric: string, threshold: number) => string} Such as "at least 0.8". */
export function limitName(metric, threshold) {
  const { ratio: isRatio, format } = METRICS[metric];
  const limit = format === points ? `${amount(100 * threshold)} points` : amount(threshold);
  return `${isRatio ? "at least" : "at most"} ${limit}`;
}

/** @param {Json} version A version's card, or a job's candidate. */
export function goalName({ goal, settings, origin, task }) {
  const params = settings?.params ?? goal ?? {};
  const isMeans = task === "regression" || goal?.metric?.startsWith("mean");
  if (goal?.min_ratio != null)
    return `${isMeans ? "Mean score ratio" : "p-rule"} at least ${goal.min_ratio}`;
  // A card names its metric beside `max_gap`; a candidate has the parameter's own name.
  const meanGap = goal?.metric === "mean_gap" ? goal.max_gap : goal?.max_mean_gap;
  const distance = goal?.metric === "ks_distance" ? goal.max_gap : goal?.max_ks;
  if (meanGap != null) return `Mean gap at most ${meanGap} standard deviations`;
  if (distance != null) return `Distance between distributions at most ${distance}`;
  if (goal?.max_gap != null) {
    const gaps = goal.metric === "fnr" ? "False negative gap" : "Both error gaps";
    return `${gaps} ${limitName("fnr_difference", goal.max_gap)}`;
  }
  if (params.covariance_threshold != null)
    return `Covariance at most ${params.covariance_threshold}`;
  if (!origin && params.constraint && params.adversary_weight != null) {
    return `Adversary weight ${params.adversary_weight}`;
  }
  return "No fairness goal";
}
