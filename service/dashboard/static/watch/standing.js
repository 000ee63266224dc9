// How a model stands. The home page and the report both ask here, so that they agree.

import {
  Api,
  ApiError,
  day,
  FEW_ROWS,
  METRICS,
  mainMetric,
  moment,
  month,
  plural,
} from "../frame/index.js";
import { estimatedName, isEstimated, knownColumns } from "./filters.js";

/** @import { Json, Model, Report } from "../frame/types.js" */

const ROWS_FOR_A_POINT = 100;
const DAY = 86_400_000;
/** @type {Record<string, string>} */
const ALONE = {
  breach: "is in breach",
  within: "is within the limit",
  inconclusive: "is inconclusive",
  undefined: "cannot be judged",
};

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
 * The versions that answer now, where the report pools them with others.
 * @type {(api: Api, model: Model, query: Json) => Promise<Report[]>}
 */
async function readServing(api, model, query) {
  if (model.versions.length < 2 || query.version || query.role === "shadow") return [];
  /** @type {Report[]} */
  const all = (await api.get("fairness/versions", query)).versions;
  const served = all.filter((one) => one.role === "served" && one.rows);
  return served.length > 1 ? served.filter((one) => one.deployed) : [];
}

/**
 * What the model's other groups show, where the report is by only some of its columns.
 * @type {(model: Model, query: Json, metric: string) => Promise<string[]>}
 */
async function otherGroups(model, query, metric) {
  const [known, estimated] = [knownColumns(model), estimatedName(model)];
  const by = query.by?.length ? query.by : known;
  const found = [];
  if (known.some((column) => !by.includes(column))) {
    const { report } = await partOf(
      new Api().get("fairness", { ...query, by: known, reference: "" }),
    );
    if (report?.metrics[metric].verdict === "breach")
      found.push(`There is a breach by ${known.join(" × ")}.`);
  }
  if (estimated && !isEstimated(model, by)) {
    found.push(
      `This leaves out ${estimated}, which is known only as probabilities and has its own report.`,
    );
  }
  return found;
}

/**
 * `status` replaces the report's own where the total hides a breach that goes on.
 * @param {Api} api
 * @param {Model} model
 * @param {Json} query
 * @param {{metric?: string, small?: string, interval?: string}} [choices] `small` is a `min_share`.
 */
export async function readStanding(api, model, query, choices = {}) {
  const { metric = mainMetric(model), small = "", interval = "" } = choices;
  const asked = { ...query, min_share: small || (await shareOfFew(query, metric)) };
  const [overTime, serving, others] = await Promise.all([
    partOf(readSeries(api, asked, interval)),
    readServing(api, model, asked),
    otherGroups(model, asked, metric),
  ]);
  /** @type {Report} */
  const report = overTime.report ?? (await api.get("fairness", asked));
  const isBreach = (/** @type {Report} */ part) => part.metrics[metric].verdict === "breach";

  const reservations = [];
  /** @type {Report[]} */
  const periods = report.series ?? [];
  const breached = periods.filter(isBreach);
  if (breached.length && !isBreach(report)) {
    const latest = periodName(report.interval, breached.at(-1)?.start);
    reservations.push(
      `There is a breach in ${breached.length} of ${plural(periods.length, report.interval)}, most recently ${latest}.`,
    );
  }
  if (overTime.error) reservations.push("Single periods could not be judged.");
  const versions = serving
    .filter((one) => one.metrics[metric].verdict !== report.metrics[metric].verdict)
    .map(
      ({ version, deployed, metrics: { [metric]: own } }) =>
        `This pools all versions. Version ${version} (${deployed}) alone ${ALONE[own.verdict]}${own.value == null ? "" : `, at ${METRICS[metric].format(own.value)}`}.`,
    );
  const goesOn = !isBreach(report) && [...periods.slice(-1), ...serving].some(isBreach);
  return {
    report,
    asked,
    status: goesOn ? "breach_now" : undefined,
    reservations: [...reservations, ...versions, ...others],
    seriesError: overTime.error,
  };
}

/** @param {Json[]} firing A model's alerts. */
export const alertReservations = (firing) =>
  firing.length ? [`${plural(firing.length, "alert is", "alerts are")} firing on this model.`] : [];
