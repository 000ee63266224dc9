// Each group's scores, and how well they foretell the outcome.

import {
  amount,
  Card,
  Fold,
  groupName,
  html,
  LineChart,
  Loaded,
  percent,
  pointOf,
  useLoad,
  Warnings,
} from "../frame/index.js";

/** @import { Json, Model, Report } from "../frame/types.js" */

const SCORE = { title: "Score", format: amount };

/** @param {{model: Model, report: Report, query: Json}} props */
function Distributions({ model, report, query }) {
  const state = useLoad((api) => api.get("fairness/scores", query), [query], { costly: true });
  const small = report.groups.filter((one) => one.excluded).map((one) => groupName(one.group));
  /** @param {{edges: number[], groups: Json[]}} scores */
  function content({ edges, groups }) {
    const shown = groups
      .filter((one) => one.rows && !small.includes(groupName(one.group)))
      .sort((a, b) => b.rows - a.rows);
    /** @param {(group: Json) => Json[]} points */
    const seriesOf = (points) =>
      shown.map((one) => ({ name: groupName(one.group), points: points(one) }));
    // Scores that come in steps, such as deciles, would otherwise draw a saw.
    const used = [...edges.keys()].filter((at) => shown.some((one) => one.score_histogram[at]));
    const shares = seriesOf(({ score_histogram, rows }) =>
      used.map((at) => ({ x: (edges[at] + edges[at + 1]) / 2, y: score_histogram[at] / rows })),
    );
    const calibration = seriesOf((one) =>
      one.calibration.map((/** @type {Json} */ bin) =>
        pointOf((edges[bin.bin] + edges[bin.bin + 1]) / 2, bin.outcome_rate),
      ),
    );
    return html`
      <div class=${shown.length > 4 ? "stack" : "halves"}>
        <div class="stack">
          <div><h3>Distribution</h3><p class="soft small">The share of each group's rows at each score, in bins of ${amount(edges[1] - edges[0])}.</p></div>
          <${LineChart} label="Scores by group" series=${shares} x=${SCORE} y=${{ title: "Share of the group", format: percent, min: 0 }} />
        </div>
        ${
          calibration.some(({ points }) => points.length) &&
          html`
          <div class="stack">
            <div><h3>Calibration</h3><p class="soft small">How often the outcome was “${String(model.positive_label)}” at each score, with 95% intervals.</p></div>
            <${LineChart} label="Calibration by group" series=${calibration} x=${SCORE}
              y=${{ title: "Outcome rate", format: percent, min: 0, max: 1 }} />
          </div>`
        }
      </div>
      <${Warnings} items=${state.warnings} />`;
  }
  return html`<${Loaded} state=${state}>${content}<//>`;
}

/** @param {{model: Model, report: Report, query: Json}} props */
export function Scores(props) {
  if (!props.report.scored || props.report.probabilities) return null;
  return html`
    <${Card} title="Scores" about="How each group's scores are spread and, once outcomes are known, whether a score means the same for all.">
      <${Fold} name="scores" title="Show the scores"><${Distributions} ...${props} /><//>
    <//>`;
}
