// How a model stands. The home page and the report both ask here, so that they agree.

import { Api, ApiError, day, mainMetric, moment, month, plural } from "../frame/index.js";
import { estimatedName, isEstimated } from "./filters.js";

/** @import { Json, Model, Report } from "../frame/types.js" */

export const FEW_ROWS = 30;
const ROWS_FOR_A_POINT = 100;
const DAY = 86_400_000;

/** @typedef {{report?: Report, error?: unknown}} Part A refusal of it leaves the rest standing. */

/**
 * @param {Promise<Report>} asking
 * @returns {Promise<Part>}
 */
export const partOf = (asking) =>
  asking.then(
    (report) => ({ report }),
    (error) => (error instanceof ApiError && !error.passing ? { error } : Promise.reject(error)),
  );

/**
 * A handful of people would otherwise be the headline. They stay in where the breach is theirs alone.
 * @param {Json} query
 * @param {string} metric
 * @returns {Promise<number | null>} The `min_share` that leaves them out.
 */
export async function shareOfFew(query, metric) {
  // These answers are not shown, so their warnings are not gathered.
  const api = new Api();
  /** @type {Report} */
  const all = await api.get("fairness", query);
  const large = all.groups.filter((group) => group.rows >= FEW_ROWS);
  if (large.length < 2 || large.length === all.groups.length) return null;
  const min_share = Number(((FEW_ROWS - 0.5) / (all.rows - all.unknown_group)).toPrecision(3));
  if (all.metrics[metric].verdict !== "breach") return min_share;
  const rest = await api.get("fairness", { ...query, min_share });
  return rest.metrics[metric].verdict === "breach" ? min_share : null;
}

/**
 * By the given period, or else by the shortest that keeps the charts readable.
 * @param {Api} api
 * @param {Json} query
 * @param {string} interval
 * @returns {Promise<Report>}
 */
async function readSeries(api, query, interval) {
  const first = await api.get("fairness", { ...query, interval: interval || "month" });
  const { series, rows, groups } = first;
  if (interval || !series.length) return first;
  const days = (Date.parse(series.at(-1).end) - Date.parse(series[0].start)) / DAY;
  const fits = (/** @type {number} */ length) =>
    days / length <= 93 && rows / groups.length / (days / length) >= ROWS_FOR_A_POINT;
  if (fits(1) || days <= 31) return api.get("fairness", { ...query, interval: "day" });
  return fits(7) || days <= 124 ? api.get("fairness", { ...query, interval: "week" }) : first;
}

/** @type {(interval: string, start: string) => string} */
export const periodName = (interval, start) =>
  ({ hour: moment(start), week: `the week of ${day(start)}`, month: month(start) })[interval] ??
  day(start);

/**
 * @param {Api} api
 * @param {Model} model
 * @param {Json} query
 * @param {{metric?: string, small?: string, interval?: string}} [choices] `small` is a `min_share`.
 */
export async function readStanding(api, model, query, choices = {}) {
  const { metric = mainMetric(model), small = "", interval = "" } = choices;
  const asked = { ...query, min_share: small || (await shareOfFew(query, metric)) };
  const overTime = await partOf(readSeries(api, asked, interval));
  /** @type {Report} */
  const report = overTime.report ?? (await api.get("fairness", asked));

  const reservations = [];
  /** @type {Json[]} */
  const periods = report.series ?? [];
  const breached = periods.filter((period) => period.metrics[metric].verdict === "breach");
  if (breached.length && report.metrics[metric].verdict !== "breach") {
    const latest = periodName(report.interval, breached.at(-1)?.start);
    reservations.push(
      `There is a breach in ${breached.length} of ${plural(periods.length, report.interval)}, most recently ${latest}.`,
    );
  }
  if (overTime.error) reservations.push("Single periods could not be judged.");
  const estimated = estimatedName(model);
  if (estimated && !query.by?.length && !isEstimated(model, [])) {
    reservations.push(
      `This leaves out ${estimated}, which is known only as probabilities and has its own report.`,
    );
  }
  return { report, asked, reservations, seriesError: overTime.error };
}

/** @param {Json[]} firing A model's alerts. */
export const alertReservations = (firing) =>
  firing.length ? [`${plural(firing.length, "alert is", "alerts are")} firing on this model.`] : [];
