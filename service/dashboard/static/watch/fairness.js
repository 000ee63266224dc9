// A model's fairness, from the decisions that it has logged.

import { useState } from "preact/hooks";
import {
  Action,
  Card,
  Check,
  can,
  Disparities,
  Empty,
  Failure,
  FEW_ROWS,
  Field,
  Fold,
  Groups,
  groupName,
  html,
  Loaded,
  METRICS,
  mainMetric,
  metricChoices,
  metricsOf,
  Note,
  path,
  plural,
  points,
  ReportVerdict,
  useLoad,
  Warnings,
  withQuery,
} from "../frame/index.js";
import { useFiring } from "./alerts.js";
import { Backwards, Filters, rowsName, runsBackwards, useFilters } from "./filters.js";
import { monitorReservations } from "./health.js";
import { Scores } from "./scores.js";
import { SegmentSearch } from "./segments.js";
import { OverTime } from "./series.js";
import { alertReservations, partOf, readStanding } from "./standing.js";
import { Strata } from "./strata.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model, Report, Values } from "../frame/types.js" */

const SMALL = [
  ["", `Under ${FEW_ROWS} rows`],
  ["0", "None"],
  ["0.01", "Under 1% of rows"],
  ["0.02", "Under 2% of rows"],
  ["0.05", "Under 5% of rows"],
];

/** @param {string} metric The parameter that holds its limit. */
function limitOf(metric) {
  if (METRICS[metric].ratio) return "min_ratio";
  if (METRICS[metric].format === points) return "max_gap";
  return metric.startsWith("standardized") ? "max_standardized_gap" : "max_score_gap";
}

/** @param {string} metric */
export function limitHint(metric) {
  const hints = {
    min_ratio: "A ratio, up to 1.",
    max_gap: "0.05 is 5 points.",
    max_standardized_gap: "In standard deviations.",
    max_score_gap: "In the score's own units.",
  };
  return hints[limitOf(metric)];
}

/** @param {{model: Model, metric: string, report?: Report, filters: Values<any>}} props */
function Comparison({ model, metric, report, filters: { bind, values } }) {
  const groups = (report?.groups ?? []).map(({ group }) => [
    Object.values(group).join(" / "),
    groupName(group),
  ]);
  const decides = model.positive_label != null;
  const small = SMALL.find(([value]) => value === values.small)?.[1] ?? values.small;
  const chosen = [
    values.reference && `reference ${values.reference}`,
    values.small && `groups left out: ${small.toLowerCase()}`,
    values.limit && `limit ${values.limit}`,
    values.blanks && "blanks count as not selected",
    values.lower && "lower is better",
  ].filter(Boolean);
  const title = chosen.length
    ? html`<span class="chosen">Set here: ${chosen.join("; ")}</span>`
    : "Reference, small groups and limit";
  return html`
    <${Fold} name="comparison" title=${title}>
      <div class="fields wide">
        <${Field} label="Reference group" hint="Impact ratios divide by it." ...${bind("reference")}
          options=${[["", "The most favoured"], ...groups]} />
        <${Field} label="Small groups to leave out" options=${SMALL} ...${bind("small")}
          hint=${values.small ? "They are still listed." : "They are still listed, and stay in if only they show a breach."} />
        <${Field} label="Limit" type="number" min="0" step="any" hint=${limitHint(metric)} ...${bind("limit")}
          placeholder=${report && Number(report.metrics[metric]?.threshold?.toPrecision(3))} />
      </div>
      ${decides && html`<${Check} label="Count rows without a decision as not selected" ...${bind("blanks")} />`}
      ${!decides && !model.lower_is_better && html`<${Check} label="A lower score is better, as a price is" ...${bind("lower")} />`}
    <//>`;
}

/** @param {{model: Model, filtered: boolean}} props */
export function NoDecisions({ model, filtered }) {
  if (filtered)
    return html`<${Empty} title="No decision fits these filters">Widen them, or reset them.<//>`;
  const [tab, action, how] =
    model.kind === "trained"
      ? [
          "use",
          "Use the model",
          "Each prediction is logged. Send the person's groups with it, and they are compared here.",
        ]
      : [
          "upload",
          "Add decisions",
          "Upload a file of its decisions, or have your system send them as they are made.",
        ];
  return html`
    <${Empty} title="No decision is logged yet" action=${can("predict") && action} href=${path`#/models/${model.name}/${tab}`}>${how}<//>`;
}

/** @param {{query: Json}} props */
function Audit({ query }) {
  const save = (/** @type {string} */ format) => (/** @type {Api} */ api) =>
    api.download("fairness/audit", { ...query, format });
  const buttons = html`
    <${Action} class="primary" onClick=${save("html")}>Download the audit<//>
    <${Action} onClick=${save("csv")}>Download as CSV<//>`;
  return html`
    <div class="screen-only">
      <${Card} title="Audit" aside=${buttons}
        about="One file to keep or send, with the choices on this page: each attribute, their intersections, and the method." />
    </div>`;
}

/** @param {{model: Model}} props */
export function FairnessTab({ model }) {
  const filters = useFilters(model, {
    metric: mainMetric(model),
    interval: "",
    reference: "",
    small: "",
    limit: "",
    given: /** @type {string[]} */ ([]),
    blanks: false,
    lower: false,
  });
  const { values, set, bind, rows } = filters;
  const { interval, reference, small, given } = values;
  const metric = metricsOf(model).includes(values.metric) ? values.metric : mainMetric(model);
  const query = {
    ...filters.query,
    reference,
    [limitOf(metric)]: values.limit,
    blank_as_negative: values.blanks || null,
    lower_is_better: values.lower || null,
  };
  // A gap's limit of 5, meant as points, would let everything pass.
  const isShare = ["min_ratio", "max_gap"].includes(limitOf(metric));
  const limitFault = Number(values.limit) < 0 || (isShare && Number(values.limit) > 1);
  /** @param {Api} api */
  async function load(api) {
    if (limitFault) return undefined;
    const monitors = (await api.list("monitors", { model: model.name })).items;
    const standing = await readStanding(api, model, query, { metric, small, interval });
    const wanted = given.length > 0 && standing.report.rows > 0;
    const strata = wanted ? await partOf(api.get("fairness", { ...standing.asked, given })) : {};
    return {
      ...standing,
      strata,
      metric,
      monitors,
      scope: filters.query,
      covered: rowsName(values),
    };
  }
  // Strata and hours take a pass over the rows.
  const every = given.length || interval === "hour" ? 0 : 30_000;
  const state = useLoad(load, [query, metric, small, interval, given], { every });
  const firing = useFiring(model.name);
  const [unfair, setUnfair] = useState(0);

  /** @param {NonNullable<Awaited<ReturnType<typeof load>>>} data */
  function content(data) {
    const { report: overall, asked, status, seriesError, strata, metric, scope, covered } = data;
    if (!overall.rows) {
      const filtered = Object.values({ ...rows, role: values.role }).some((value) => value.length);
      return html`<${Warnings} items=${state.warnings} /><${NoDecisions} model=${model} filtered=${filtered} />`;
    }
    const report = { ...overall, conditional: strata.report?.conditional };
    const alerts = firing.data ?? [];
    const unread = firing.error ? ["Its alerts could not be read."] : [];
    const reservations = [
      ...alertReservations(alerts),
      ...unread,
      ...data.reservations,
      ...(unfair ? [`The search found ${plural(unfair, "unfair segment")}.`] : []),
      ...monitorReservations(data.monitors),
    ];
    const hasGap = status || alerts.length > 0 || report.metrics[metric].verdict === "breach";
    const { by, where, since, last, version, role } = values;
    const causes = withQuery(path`#/models/${model.name}/causes`, {
      by,
      where,
      since,
      last,
      version,
      role,
    });
    return html`
      <${ReportVerdict} report=${report} metric=${metric} status=${status} reservations=${reservations}>
        ${report.conditional?.[metric]?.summary && html`<p>${report.conditional[metric].summary}</p>`}
        ${covered && html`<p>This covers only decisions ${covered}.</p>`}
        ${scope.role === "shadow" && html`<p>These are a shadow's decisions, which were never served.</p>`}
        <p class="row screen-only onward">
          ${alerts.length > 0 && html`<a href=${withQuery("#/alerts", { model: model.name })}>See the alerts</a>`}
          ${hasGap && html`<a href=${causes}>Look for the cause</a>`}
        </p>
      <//>
      <${Warnings} items=${state.warnings} />
      <${Groups} report=${report} metric=${metric} />
      <${OverTime} report=${report} metric=${metric} alerts=${alerts} interval=${bind("interval")} isExternal=${model.kind === "external"}>
        <${Failure} error=${seriesError} />
      <//>
      <${Disparities} report=${report} />
      <${Strata} model=${model} report=${report} metric=${metric} error=${strata.error} ...${bind("given")} />
      <${SegmentSearch} model=${model} report=${report} metric=${metric} query=${scope} onFound=${setUnfair} />
      <${Scores} model=${model} report=${report} query=${scope} />
      <${Audit} query=${{ ...asked, given: report.conditional && given }} />`;
  }
  /** @param {string} next A limit means something else for a figure of another kind. */
  const choose = (next) =>
    set({ metric: next, limit: limitOf(next) === limitOf(metric) ? values.limit : "" });
  const below = html`<${Comparison} model=${model} metric=${metric} report=${state.data?.report} filters=${filters} />`;
  // A verdict that came before the alerts could be green for a moment.
  const whole = firing.pending ? { ...state, data: undefined, pending: true } : state;
  const refusal = runsBackwards(rows)
    ? html`<${Backwards} />`
    : limitFault &&
      html`<${Note} tone="bad"><span role="alert">The limit must be ${isShare ? "from 0 to 1" : "0 or more"}. ${limitHint(metric)}</span><//>`;
  return html`
    <${Filters} model=${model} filters=${filters} below=${below}>
      ${metricsOf(model).length > 1 && html`<${Field} label="Figure" name="metric" options=${metricChoices(model)} value=${metric} onChange=${choose} />`}
    <//>
    ${refusal || html`<${Loaded} state=${whole}>${content}<//>`}`;
}
