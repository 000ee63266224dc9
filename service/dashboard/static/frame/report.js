// A fairness report's parts, for the log and for a version's evaluation alike.

import { IntervalChart } from "./bars.js";
import { limitName, METRICS, mainMetric, metricsOf, RATES } from "./figures.js";
import { count, groupName, listed, percent, plural, sentence } from "./format.js";
import { html } from "./html.js";
import { Card, Fold, Note, Table } from "./layout.js";
import { Badge, breachedStrata, Estimate } from "./verdicts.js";

/** @import { Column, Content, Group, Json, Report } from "./types.js" */

export const FEW_ROWS = 30;
const MOST_STRATA = 50;

/**
 * @param {{label: string, figures: Json, names: string[], judged?: string[]}} props
 */
function DisparityTable({ label, figures, names, judged = names }) {
  /** @param {string} name */
  function between(name) {
    const { lowest, highest } = figures[name];
    return lowest && `${groupName(lowest)} is lowest, and ${groupName(highest)} highest.`;
  }
  /** @param {string} name */
  function verdict(name) {
    const { verdict: status, threshold } = figures[name];
    if (!judged.includes(name)) return html`<span class="soft">–</span>`;
    return html`<${Badge} status=${status} /><small>Limit: ${limitName(name, threshold)}</small>`;
  }
  /** @type {(Column<string> | false)[]} */
  const columns = [
    ["Figure", (name) => html`${METRICS[name].title}<small>${METRICS[name].about}</small>`],
    [
      "Value",
      (name) => html`<${Estimate} of=${figures[name]} format=${METRICS[name].format} />`,
      "number",
    ],
    judged.length > 0 && ["Against its limit", verdict],
    ["Groups", between, "words"],
  ];
  const known = names.filter((name) => figures[name]?.value != null);
  const lacking = names.filter((name) => figures[name] && !known.includes(name));
  /** @param {string} reason */
  function excuse(reason) {
    const titles = lacking
      .filter((name) => figures[name].reason === reason)
      .map((name) => METRICS[name].title.toLowerCase());
    return html`<p class="soft small">${sentence(`${listed(titles)} cannot be judged: ${reason}`)}</p>`;
  }
  return html`
    ${known.length > 0 && html`<${Table} label=${label} columns=${columns} rows=${known} />`}
    ${[...new Set(lacking.map((name) => figures[name].reason))].map(excuse)}`;
}

/**
 * @param {object} props
 * @param {Report} props.report
 * @param {string[]} [props.judged] The figures that get a verdict: by default all. A card passes
 *   none, since its one verdict is on its goal.
 */
export function Disparities({ report, judged }) {
  const about =
    judged?.length === 0
      ? "With 95% intervals."
      : "With 95% intervals. A figure is in breach, or within its limit, only when its whole interval is.";
  return html`
    <${Card} title="Disparities" about=${about}>
      <${DisparityTable} label="Disparities" figures=${report.metrics} names=${metricsOf(report)} judged=${judged} />
    <//>`;
}

/** @param {{report: Report}} props What a report from probabilities rests on. */
function Assumptions({ report: { probabilities } }) {
  /** @type {string[]} */
  const assumes = probabilities.assumes;
  const within = probabilities.areas ? `, within ${plural(probabilities.areas, "area")}` : "";
  return html`
    <${Note}>
      <p>
        <strong>Nobody's group is known.</strong> These figures are estimated from each person's
        ${" "}probabilities${within}, and the counts are expected ones. The estimate assumes:
      </p>
      <ul>${assumes.map((text) => html`<li>${sentence(text)}</li>`)}</ul>
    <//>`;
}

/**
 * Each group's figures: the rate that `metric` compares as a chart, and the others as a table.
 * @param {{report: Report, metric?: string, aside?: Content}} props
 */
export function Groups({ report, metric = mainMetric(report), aside }) {
  const { rate } = METRICS[metric];
  const known = Object.keys(RATES).filter((name) =>
    report.groups.some((one) => one[name]?.value != null),
  );
  const reference = report.reference && groupName(report.reference);
  /** @param {Group} one */
  function remark(one) {
    const among = one.denominators?.[rate] ?? one.rows;
    const size =
      Math.round(among) === Math.round(one.rows)
        ? plural(one.rows, "row")
        : `${count(among)} of ${plural(one.rows, "row")}`;
    const role = one.excluded ? "not compared" : groupName(one.group) === reference && "reference";
    return [size, among < FEW_ROWS && "too few to rely on", role].filter(Boolean).join(" · ");
  }
  /** @type {(name: string) => Column<Group>} */
  const column = (name) => [
    RATES[name].title,
    (one) => html`<${Estimate} of=${one[name]} format=${RATES[name].format} />`,
    "number",
  ];
  // Beside an error rate, the impact ratio would be taken for a ratio of those.
  const isImpact = rate === METRICS[mainMetric(report)].rate;
  const akin = isImpact ? ["impact_ratio", "weighted_selection_rate"] : [];
  const others = known.filter((name) => name !== rate && !akin.includes(name));
  /** @type {Column<Group>[]} */
  const columns = [
    ["Group", (one) => groupName(one.group)],
    ["Rows", (one) => count(one.rows), "number"],
    ["With outcome", (one) => count(one.labeled), "number"],
    ...others.map(column),
  ];
  const beside = known.filter((name) => name !== rate && !others.includes(name));
  const rows = report.groups.map((one) => ({
    ...one,
    name: groupName(one.group),
    about: remark(one),
    figure: one[rate],
    muted: one.excluded || (one.denominators?.[rate] ?? one.rows) < FEW_ROWS,
  }));
  const about = [
    `${plural(report.rows, "row")}${report.unknown_group ? `, of which ${count(report.unknown_group)} have no known group` : ""}.`,
    report.positive_label != null && `Selected means the decision “${report.positive_label}”.`,
    report.lower_is_better && "A lower score is the favourable one.",
    reference && known.includes("impact_ratio") && `Impact ratios compare with ${reference}.`,
    "Lines and ranges are 95% intervals.",
  ];
  return html`
    <${Card} title="Groups by ${listed(report.by)}" about=${about.filter(Boolean).join(" ")} aside=${aside}>
      ${report.probabilities && html`<${Assumptions} report=${report} />`}
      <${IntervalChart} label="Groups" heading="Group" title=${RATES[rate].title} rows=${rows}
        format=${RATES[rate].format} fromZero=${rate !== "mean_score"} columns=${beside.map(column)} />
      ${
        others.length > 0 &&
        html`
        <${Fold} name="rates" title="Each group's other figures">
          <${Table} label="Each group's other figures" columns=${columns} rows=${report.groups}
            muted=${(/** @type {Group} */ one) => one.excluded} />
        <//>`
      }
    <//>`;
}

/** @param {{report: Report, metric?: string}} props The groups compared within strata, if asked. */
export function Conditional({ report, metric = mainMetric(report) }) {
  const { conditional } = report;
  if (!conditional) return null;
  const names = metricsOf(report).filter((name) => conditional[name]);
  const shown = conditional[metric] ? metric : (names[0] ?? "mean_score_difference");
  const { title, rate, format } = METRICS[shown];
  /** @type {(stratum: Json, group: Json | null) => Content} */
  function end({ groups }, group) {
    const found =
      group && groups.find((/** @type {Json} */ one) => groupName(one.group) === groupName(group));
    if (!found) return "–";
    return html`${RATES[rate].format(found[rate].value)}<small>${groupName(group)}, ${plural(found.rows, "row")}</small>`;
  }
  /** @type {Column<Json>[]} */
  const columns = [
    [listed(conditional.given), (one) => groupName(one.stratum)],
    ["Rows", (one) => count(one.rows), "number"],
    ["Lowest", (one) => end(one, one[shown].lowest)],
    ["Highest", (one) => end(one, one[shown].highest)],
    [title, (one) => html`<${Estimate} of=${one[shown]} format=${format} />`, "number"],
    ["Against its limit", (one) => html`<${Badge} status=${one[shown].verdict} />`],
  ];
  const strata = [...new Set([...breachedStrata(report, shown), ...conditional.strata])].slice(
    0,
    MOST_STRATA,
  );
  const alone = conditional.single_group;
  const about = `Groups are compared within each of ${plural(conditional.strata_count, "stratum", "strata")}, and the results pooled by Mantel and Haenszel's weights. This covers ${percent(conditional.compared_share)} of the rows.`;
  return html`
    <${Card} title="Among cases alike in ${listed(conditional.given)}" about=${about}>
      <${DisparityTable} label="Pooled disparities" figures=${conditional} names=${names} />
      <${Note}>
        A gap that shrinks here goes with ${listed(conditional.given)}. That justifies it only if this is a
        ${" "}legitimate ground for the decision, and no stand-in for the group.
        ${alone.count > 0 && ` ${plural(alone.count, "stratum", "strata")} with ${plural(alone.rows, "row")} had one group only, and so no comparison.`}
      <//>
      <${Fold} name="strata" title="Each stratum">
        <${Table} label="Strata" columns=${columns} rows=${strata} />
        ${strata.length < conditional.strata_count && html`<p class="soft small">Only ${strata.length} are shown: those in breach, then the largest.</p>`}
      <//>
    <//>`;
}
