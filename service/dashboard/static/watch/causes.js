// Where a gap comes from, and what has changed since training or since an earlier window.

import {
  Api,
  amount,
  BarChart,
  Card,
  Empty,
  Estimate,
  Facts,
  Field,
  Fold,
  groupName,
  html,
  Loaded,
  Note,
  path,
  signed,
  useLoad,
  Warnings,
} from "../frame/index.js";
import { Drift, DriftVerdict } from "./drift.js";
import { NoDecisions } from "./fairness.js";
import {
  Backwards,
  Day,
  Filters,
  runsBackwards,
  timeName,
  useFilters,
  windowOf,
} from "./filters.js";

/** @import { Json, Model } from "../frame/types.js" */

const MOST_BARS = 10;
const ENOUGH_PERIODS = 8;

/**
 * The start of the period that divides the rows most evenly; null if they all fall in one hour.
 * @param {Json} query
 */
async function middleOf(query) {
  /** @type {Json[]} */
  let periods = [];
  for (const interval of ["month", "day", "hour"]) {
    ({ series: periods } = await new Api().get("fairness", { ...query, interval }));
    if (periods.length >= (interval === "month" ? ENOUGH_PERIODS : 2)) break;
  }
  let ahead = periods.reduce((sum, { rows }) => sum + rows, 0) / 2;
  const cuts = periods.map(({ start, rows }) => {
    const cut = { start, off: Math.abs(ahead) };
    ahead -= rows;
    return cut;
  });
  return cuts.slice(1).sort((a, b) => a.off - b.off)[0]?.start ?? null;
}

/** @param {{query: Json}} props */
function Causes({ query }) {
  const state = useLoad((api) => api.get("fairness/causes", query), [query], { costly: true });
  const format = (/** @type {number} */ value) =>
    signed(value, (size) => amount(Number(size.toPrecision(3))));
  /** @type {(value: number, interval: number[]) => Json} */
  const figure = (value, [low, high]) => ({ value, low, high });
  /** @param {Json} report */
  function content(report) {
    const { pair, gap, unit, summary } = report;
    if (gap == null) return html`<p>${summary}</p><${Warnings} items=${state.warnings} />`;
    const [lower, higher] = pair.map(groupName);
    const changed = "change" in report;
    /** @type {Json[]} */
    const inputs = report.inputs;
    const bars = inputs.map((one) => ({
      name: one.input,
      about: !one.clear && "could be chance",
      muted: !one.clear,
      part: figure(one.contribution, one.interval),
      ...(changed
        ? figure(one.change, one.change_interval)
        : figure(one.contribution, one.interval)),
    }));
    const part = [
      "Part of the gap now",
      (/** @type {Json} */ bar) => html`<${Estimate} of=${bar.part} format=${format} />`,
      "number",
    ];
    /** @type {(label: string, some: Json[]) => unknown} */
    const chart = (label, some) => html`
      <${BarChart} label=${label} heading="Input" title=${changed ? "Change" : "Part of the gap"} bars=${some}
        format=${format} columns=${changed ? [part] : []} />`;
    const whole = [
      [
        `Gap in mean ${unit}`,
        html`<${Estimate} of=${figure(gap, report.interval)} format=${format} />`,
      ],
      changed && [
        "Change",
        html`<${Estimate} of=${figure(report.change, report.change_interval)} format=${format} />`,
      ],
    ];
    return html`
      <p>${summary}</p>
      <${Facts} large items=${whole} />
      ${chart("Causes", bars.slice(0, MOST_BARS))}
      ${
        bars.length > MOST_BARS &&
        html`<${Fold} name="causes" title="The other inputs">${chart("Other causes", bars.slice(MOST_BARS))}<//>`
      }
      <p class="soft small">A bar to the right raises the scores of ${higher} above those of ${lower}. The parts add up to the whole. They show how the model uses its inputs, and not whether it is right to.</p>
      <${Warnings} items=${state.warnings} />`;
  }
  return html`<${Card} title="What carries the gap"><${Loaded} state=${state}>${content}<//><//>`;
}

/** @param {{model: Model, query: Json}} props */
function Findings({ model, query }) {
  const state = useLoad((api) => api.get("fairness/drift", query), [query], { costly: true });
  const causes =
    model.kind === "trained"
      ? html`<${Causes} query=${query} />`
      : html`<${Note}>Only a model that is served here can share a gap among its inputs. For this one, look for inputs that have shifted for one group.<//>`;
  /** @param {Json} drift */
  const headline = (drift) =>
    html`<${DriftVerdict} drift=${drift} others=${!query.version && model.versions.length > 1} /><${Warnings} items=${state.warnings} />`;
  return html`
    <${Loaded} state=${state}>${headline}<//>
    ${causes}
    ${state.data && html`<${Loaded} state=${{ ...state, error: null }}>${(/** @type {Json} */ drift) => html`<${Drift} drift=${drift} />`}<//>`}`;
}

/** @param {{model: Model}} props */
export function CausesTab({ model }) {
  const trained = model.kind === "trained";
  const filters = useFilters(model, { against: trained ? "training" : "before", from: "", to: "" });
  const { values, bind, query, rows } = filters;
  const { against } = values;
  const baseline = windowOf(values.from, values.to);

  /** @param {Api} api */
  async function plan(api) {
    if (!(await api.get("fairness", query)).rows) return { empty: true };
    if (against === "training") return { query };
    if (against === "window") {
      const ends = { baseline_since: baseline.since, baseline_until: baseline.until };
      return baseline.since || baseline.until ? { query: { ...query, ...ends } } : {};
    }
    const since = query.since || (await middleOf(query));
    return since ? { since, query: { ...query, since, baseline_until: since } } : {};
  }
  const state = useLoad(plan, [query, against, baseline], { costly: true });
  /** @param {Json} planned */
  function content({ empty, since, query: asked }) {
    if (empty) {
      const filtered = Object.values({ ...rows, role: values.role }).some((value) => value.length);
      return html`<${Warnings} items=${state.warnings} /><${NoDecisions} model=${model} filtered=${filtered} />`;
    }
    if (!asked) {
      const why =
        against === "window"
          ? "Choose the days to compare with."
          : html`All these decisions fall in one hour, so there is no earlier time to compare with. On <a href=${path`#/models/${model.name}/fairness`}>the report</a>, segments and inputs can show where a gap lies.`;
      return html`<${Empty} title="Nothing to compare with">${why}<//>`;
    }
    return html`
      ${since && html`<p class="soft">Decisions from ${timeName(since)} on are compared with those before.${values.since ? "" : " Choose a first day to divide them elsewhere."}</p>`}
      <${Findings} model=${model} query=${asked} />
      <${Warnings} items=${state.warnings} />`;
  }
  const choices = [
    ...(trained ? [["training", "Training rows"]] : []),
    ["before", "Earlier decisions"],
    ["window", "Chosen days"],
  ];
  const isBackwards = runsBackwards(rows) || (against === "window" && runsBackwards(baseline));
  return html`
    <${Filters} model=${model} filters=${filters}>
      <${Field} label="Compare with" options=${choices} ...${bind("against")} />
      ${against === "window" && html`<${Day} label="Compare from" ...${bind("from")} /><${Day} label="Compare to" ...${bind("to")} />`}
    <//>
    ${isBackwards ? html`<${Backwards} />` : html`<${Loaded} state=${state}>${content}<//>`}`;
}
