// @ts-nocheck
// Figures and names as people read them.

const DASH = "–";

export const count = (value) => value.toLocaleString("en");
export const percent = (value) => (value == null ? DASH : `${(100 * value).toFixed(1)}%`);
export const decimal = (value) => (value == null ? DASH : value.toFixed(3));
export const signed = (value, digits = 2) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const moment = (text) => (text ? `${text.slice(0, 10)} ${text.slice(11, 16)} UTC` : DASH);
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
export const groupName = (group) => Object.values(group).join(" · ");
export const sensitiveNames = (model) => model.sensitive.map((entry) => entry.column ?? entry);

// `rate` is the figure of each group that the disparity compares.
export const METRICS = {
  p_rule: { title: "p-rule", about: "Lowest selection rate over the highest", rate: "selection_rate", ratio: true },
  demographic_parity_difference: { title: "Selection rate gap", about: "Highest selection rate less the lowest", rate: "selection_rate" },
  equal_opportunity: { title: "Equal opportunity", about: "Lowest true positive rate over the highest", rate: "tpr", ratio: true },
  fpr_difference: { title: "False positive gap", about: "Highest false positive rate less the lowest", rate: "fpr" },
  fnr_difference: { title: "False negative gap", about: "Highest false negative rate less the lowest", rate: "fnr" },
  mean_score_difference: { title: "Mean score gap", about: "Highest mean score less the lowest", rate: "mean_score" },
};
export const METRIC_CHOICES = Object.entries(METRICS).map(([name, { title }]) => [name, title]);

export const RATES = {
  selection_rate: { title: "Selection rate", format: percent },
  impact_ratio: { title: "Impact ratio", format: decimal },
  tpr: { title: "True positive rate", format: percent },
  fpr: { title: "False positive rate", format: percent },
  fnr: { title: "False negative rate", format: percent },
  accuracy: { title: "Accuracy", format: percent },
  mean_score: { title: "Mean score", format: decimal },
};

export const mainMetric = (model) => (model.positive_label == null ? "mean_score_difference" : "p_rule");

// Of a version, or of a job's candidate, which has no settings yet.
export function goalName({ goal, settings }) {
  const params = settings?.params ?? goal ?? {};
  if (goal?.min_ratio != null) return `p-rule ≥ ${goal.min_ratio}`;
  if (goal?.max_gap != null) return `${goal.metric === "fnr" ? "FNR gap" : "FPR and FNR gaps"} ≤ ${goal.max_gap}`;
  if (params.covariance_threshold != null) return `covariance ≤ ${params.covariance_threshold}`;
  return params.constraint ? `λ = ${params.adversary_weight}` : "unconstrained";
}
