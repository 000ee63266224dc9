// The search for parts of the log in which groups are treated unequally.

import { useLayoutEffect } from "preact/hooks";
import {
  Card,
  count,
  Estimate,
  Fold,
  groupName,
  html,
  Loaded,
  listed,
  METRICS,
  Note,
  percent,
  Table,
  useLoad,
  Warnings,
} from "../frame/index.js";

/** @import { Json, Model, Report } from "../frame/types.js" */

/** @param {{query: Json, onFound: (segments: number) => void}} props */
function Found({ query, onFound }) {
  const state = useLoad((api) => api.get("fairness/segments", query), [query], { costly: true });
  const unfair = state.data?.segments.length ?? 0;
  useLayoutEffect(() => {
    onFound(unfair);
    return () => onFound(0);
  }, [unfair]);
  /** @type {(at: number) => (segment: Json) => unknown} */
  const end =
    (at) =>
    ({ groups }) =>
      html`${percent(groups[at].rate.value)}<small>${groupName(groups[at].group)}, ${count(groups[at].rows)} rows</small>`;
  /** @param {Json} found */
  function content({ summary, segments, searched, metric }) {
    const { title, format } = METRICS[metric];
    const columns = [
      [
        "Segment",
        (/** @type {Json} */ one) =>
          html`${one.description}<small>${percent(one.share)} of the rows</small>`,
      ],
      ["Lower", end(0)],
      ["Higher", end(1)],
      [
        title,
        (/** @type {Json} */ one) => html`<${Estimate} of=${one.disparity} format=${format} />`,
        "number",
      ],
    ];
    return html`
      <${Note} tone=${segments.length ? "bad" : "plain"}>${summary}<//>
      ${segments.length > 0 && html`<${Table} label="Unfair segments" columns=${columns} rows=${segments} />`}
      ${searched.length > 0 && html`<p class="soft small">Searched by ${listed(searched, 12)}.</p>`}
      <${Warnings} items=${state.warnings} />`;
  }
  return html`<${Loaded} state=${state}>${content}<//>`;
}

/** @param {{model: Model, report: Report, metric: string, query: Json, onFound: (segments: number) => void}} props */
export function SegmentSearch({ model, report, metric, query, onFound }) {
  const hasColumns = model.kind === "trained" || model.segments.length + model.features.length > 0;
  if (!hasColumns || !report.decided || report.probabilities) return null;
  const searched = METRICS[metric].rate === "mean_score" ? "p_rule" : metric;
  const { threshold } = report.metrics[searched];
  return html`
    <${Card} title="Unfair segments"
      about="A fair total can hide an unfair part. What the search finds is confirmed on rows that it did not use.">
      <${Fold} name="segments" title="Search for segments"><${Found} query=${{ ...query, metric: searched, threshold }} onFound=${onFound} /><//>
    <//>`;
}
