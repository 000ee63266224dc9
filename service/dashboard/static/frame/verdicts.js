// How something stands: always a sign and a word, never colour alone. Green is for what is shown
// to be fair. Work that merely finished is not green.

import { goalName, METRICS, mainMetric, metricsOf } from "./figures.js";
import { decimal, groupName, listed, percent, plural, points, sentence } from "./format.js";
import { html } from "./html.js";
import { usePlaced } from "./warnings.js";

/** @import { Content, Figure, Format, Json, Report, Tone } from "./types.js" */

const MOST_UNKNOWN = 0.2;

/** @type {Record<Tone, string>} */
const SIGNS = { good: "✓", bad: "✕", unsure: "!", info: "●", plain: "–" };

/** @type {Record<string, [Tone, string]>} */
const STATUSES = {
  within: ["good", "Within the limit"],
  qualified: ["unsure", "Within, with reservations"],
  breach: ["bad", "Breach"],
  breach_now: ["bad", "Breach in recent decisions"],
  inconclusive: ["unsure", "Inconclusive"],
  undefined: ["plain", "Cannot be judged"],
  stable: ["info", "Stable"],
  shifted: ["bad", "Shifted"],
  confirmed: ["good", "Goal confirmed"],
  confirmed_in_part: ["unsure", "Goal confirmed, with reservations"],
  met: ["unsure", "Goal met, not confirmed"],
  near: ["unsure", "Goal narrowly missed"],
  missed: ["bad", "Goal missed"],
  trivial: ["bad", "Trivial model"],
  no_goal: ["plain", "No fairness goal"],
  ok: ["info", "No alert"],
  firing: ["bad", "Firing"],
  resolved: ["info", "Resolved"],
  closed: ["plain", "Closed"],
  no_data: ["plain", "No data"],
  queued: ["plain", "Queued"],
  running: ["info", "Running"],
  succeeded: ["info", "Finished"],
  failed: ["bad", "Failed"],
  canceled: ["plain", "Cancelled"],
  live: ["info", "Live"],
  canary: ["info", "Canary"],
  shadow: ["plain", "Shadow"],
};

/** @typedef {{status?: string, tone?: Tone}} Marked A known status, or a tone with its own words. */

/** @param {Marked} props */
function look({ status = "", tone }) {
  const [usual, text] = STATUSES[status] ?? ["plain", status.replaceAll("_", " ")];
  return { tone: tone ?? usual, sign: SIGNS[tone ?? usual], text };
}

/** @param {Marked & {children?: Content}} props */
export function Badge({ children, ...marked }) {
  const { tone, sign, text } = look(marked);
  return html`<span class="badge ${tone}"><span aria-hidden="true">${sign} </span>${children ?? text}</span>`;
}

/** @param {Marked & {title?: Content, children?: Content}} props A page has at most one. */
export function Verdict({ title, children, ...marked }) {
  const { tone, sign, text } = look(marked);
  return html`
    <section class="verdict ${tone}" aria-label="Verdict">
      <span class="sign" aria-hidden="true">${sign}</span>
      <div><h2>${title ?? text}</h2><div class="grounds">${children}</div></div>
    </section>`;
}

/** @param {{of?: Figure | null, format?: Format}} props A figure over its 95% interval. */
export function Estimate({ of, format = decimal }) {
  if (of?.value == null) {
    const reason = of?.reason ?? "not known";
    return html`<span class="soft" title=${reason}>–<span class="unseen"> ${reason}</span></span>`;
  }
  const { value, low, high } = of;
  const end = format === points ? (/** @type {number} */ at) => points(at).split(" ")[0] : format;
  const range = low != null && high != null && low < high && `${end(low)} to ${end(high)}`;
  return html`<span class="estimate">${format(value)}${range && html` <small>${range}</small>`}</span>`;
}

/** @type {(report: Report, metric: string) => Json[]} */
export const breachedStrata = ({ conditional }, metric) =>
  (conditional?.strata ?? []).filter(
    (/** @type {Json} */ one) => one[metric]?.verdict === "breach",
  );

/**
 * A report's verdict on one figure. "within" becomes "qualified" if it would hide something.
 * @param {Report} report
 * @param {string} [metric]
 * @param {string[]} [more] Reservations that the report cannot know of, such as a firing alert.
 */
export function standingOf(report, metric = mainMetric(report), more = []) {
  const { verdict = "undefined", summary, reason } = report.metrics[metric] ?? {};
  const reservations = [...more];
  const others = metricsOf(report).filter(
    (name) => name !== metric && report.metrics[name]?.verdict === "breach",
  );
  if (others.length && verdict !== "breach") {
    const titles = others.map((name) => METRICS[name].title.toLowerCase());
    reservations.push(`Other figures are beyond their limits: ${listed(titles)}.`);
  }
  const pooled = report.conditional?.[metric];
  const breached = breachedStrata(report, metric);
  if (breached.length || (verdict !== "breach" && pooled?.verdict === "breach")) {
    const where = breached.length
      ? `: ${listed(breached.map((one) => groupName(one.stratum)))}`
      : "";
    reservations.push(
      `There is a breach among cases alike in ${listed(report.conditional.given)}${where}.`,
    );
  }
  const excluded = report.groups.filter((group) => group.excluded);
  if (excluded.length) {
    const names = listed(excluded.map(({ group }) => groupName(group)));
    reservations.push(
      `${plural(excluded.length, "small group is", "small groups are")} not compared: ${names}.`,
    );
  }
  if (report.unknown_group > MOST_UNKNOWN * report.rows) {
    reservations.push(
      `The group is unknown for ${percent(report.unknown_group / report.rows)} of the rows.`,
    );
  }
  if (report.probabilities) {
    reservations.push(
      "Groups are estimated from probabilities, on assumptions that these rows cannot check.",
    );
  }
  const status = verdict === "within" && reservations.length ? "qualified" : verdict;
  return { status, summary: sentence(summary ?? reason ?? ""), reservations };
}

/** @param {{report: Report, metric?: string, reservations?: string[], status?: string, children?: Content}} props */
export function ReportVerdict({ report, metric, reservations: more, status: worse, children }) {
  const { status, summary, reservations } = standingOf(report, metric, more);
  const list =
    reservations.length > 0 && html`<ul>${reservations.map((text) => html`<li>${text}</li>`)}</ul>`;
  return html`
    <${Verdict} status=${worse ?? status}>
      ${worse ? html`${list}<p>All rows together: ${summary}</p>` : html`<p>${summary}</p>${list}`}
      ${children}
    <//>`;
}

/**
 * One word for a version on held-out rows. Cards of earlier releases have no `goal_status`.
 * @param {Json} version With its `goal` and `evaluation`.
 * @returns {string}
 */
export function goalStatus({ goal, evaluation, warnings }) {
  const { goal_status, goal_met, goal_verdict, unchecked_groups } = evaluation;
  // A goal can hold by levelling down, or by reading the group, and only the warnings say so.
  const isQualified = warnings?.length || unchecked_groups?.length || evaluation.probabilities;
  const confirmed = isQualified ? "confirmed_in_part" : "confirmed";
  if (goal_status === "confirmed") return confirmed;
  if (goal_status) return goal_status;
  if (!goal) return "no_goal";
  if (goal_status === null || goal_met == null) return "undefined";
  if (!goal_met) return "missed";
  return goal_verdict === "within" ? confirmed : "met";
}

/** @param {{version: Json, children?: Content}} props The verdict on the goal that was asked. */
export function GoalVerdict({ version, children }) {
  const { evaluation } = version;
  const status = goalStatus(version);
  const summary = evaluation.goal_summary ?? standingOf(evaluation).summary;
  usePlaced([summary]);
  return html`
    <${Verdict} status=${status} title=${version.goal && html`${look({ status }).text}: ${goalName(version)}`}>
      <p>${sentence(summary)}</p>
      ${children}
    <//>`;
}
