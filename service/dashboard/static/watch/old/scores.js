// @ts-nocheck
// Scores by group, their calibration, their drift since training, and hidden segments.

import { useState } from "preact/hooks";
import { call } from "../../old/api.js";
import { LineChart, MOST_SERIES, pointOf } from "../../old/charts.js";
import { groupName, mainMetric, percent } from "../../old/format.js";
import { useLoad } from "../../old/state.js";
import { Action, Card, Loaded, Verdict, Warnings, html } from "../../old/ui.js";
import { Filters, NoDecisions, useFilters } from "./filters.js";

const SCORE = { title: "Score", format: (value) => String(Number(value.toPrecision(3))) };

function Distributions({ report: { edges, groups } }) {
  const largest = groups.filter((group) => group.rows).toSorted((a, b) => b.rows - a.rows).slice(0, MOST_SERIES);
  const shown = groups.filter((group) => largest.includes(group));
  const seriesOf = (points) => shown.map((group) => ({ name: groupName(group.group), points: points(group) }));
  const shares = seriesOf((group) => group.score_histogram.map((rows, at) => ({ x: (edges[at] + edges[at + 1]) / 2, y: rows / group.rows })));
  const calibration = seriesOf((group) => group.calibration.map((bin) => pointOf(bin.mean_score, bin.outcome_rate)));
  return html`
    <div class="halves">
      <${Card} title="Scores by group" about="The share of each group's rows in 20 equal bins.">
        <${LineChart} label="Histogram of scores for each group" series=${shares} x=${SCORE} y=${{ format: percent, min: 0 }} />
      <//>
      <${Card} title="Calibration" about="How often the outcome was positive at each score, with 95% intervals.">
        ${calibration.some(({ points }) => points.length)
          ? html`<${LineChart} label="Outcome rate by score for each group" series=${calibration} x=${SCORE} y=${{ format: percent, min: 0, max: 1 }} />`
          : html`<p class="soft">This needs outcomes. Send them to the model's <code>/outcomes</code> route as they arrive.</p>`}
      <//>
    </div>`;
}

function Drift({ query }) {
  const state = useLoad(() => call("fairness/drift", { query }), [query]);
  return html`
    <${Card} title="Since training" about="The log beside the rows that the version was evaluated on.">
      <${Loaded} state=${state}>${(drift) => [drift.group_mix, drift.scores].map(({ verdict, summary }) => html`<${Verdict} status=${verdict}>${summary}<//>`)}<//>
    <//>`;
}

function HiddenSegments({ query }) {
  const [found, setFound] = useState();
  const search = html`<${Action} onClick=${() => call("fairness/segments", { query }).then(setFound)}>Search<//>`;
  return html`
    <${Card} title="Hidden segments" about="Parts of the log with a large gap, confirmed on rows that the search did not use." aside=${search}>
      ${found && html`
        <p role="status">${found.summary}</p>
        ${found.segments.map((segment) => html`<${Verdict} status="breach">${segment.summary}<//>`)}
        <${Warnings} items=${found.warnings} />`}
    <//>`;
}

export function ScoresTab({ model }) {
  const { bind, query } = useFilters(model);
  const state = useLoad(() => call("fairness/scores", { query }), [query]);
  const noScores = model.kind === "trained" ? html`<${NoDecisions} model=${model} />` : html`<p class="note info">These rows have no scores. Log a <code>score</code> with each decision to see them here.</p>`;
  return html`
    <${Filters} model=${model} bind=${bind} />
    <${Loaded} state=${state}>${(report) =>
      report.rows
        ? html`<${Distributions} report=${report} />${model.kind === "trained" && html`<${Drift} query=${query} />`}`
        : noScores}
    <//>
    <${HiddenSegments} key=${JSON.stringify(query)} query=${{ ...query, metric: mainMetric(model) }} />`;
}
