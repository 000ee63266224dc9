// @ts-nocheck
// One version's model card.

import { call, download, path } from "../../old/api.js";
import { BarChart, LineChart } from "../../old/charts.js";
import { METRICS, count, decimal, goalName, moment, percent, signed } from "../../old/format.js";
import { Disparities, Groups } from "../../old/report.js";
import { useLoad } from "../../old/state.js";
import { Action, Card, Heading, Loaded, Table, Verdict, Warnings, html } from "../../old/ui.js";
import { goalStatus } from "./versions.js";

const MOST_BARS = 12;
const MEASURES = {
  accuracy: "Accuracy", auc: "AUC", ks: "KS", log_loss: "Log-loss", brier: "Brier score", calibration_error: "Calibration error",
  selection_rate: "Selection rate", precision: "Precision", payoff: "Payoff a row",
};
const titleOf = (name) => METRICS[name]?.title ?? MEASURES[name];

function Cost({ cost, baseline }) {
  const other = typeof baseline === "number" ? `Version ${baseline}` : "Plain model";
  const format = (name) => (name === "accuracy" ? percent : decimal);
  const change = (name, value) => (value == null ? "–" : name === "accuracy" ? `${signed(100 * value, 1)} points` : signed(value, 3));
  const columns = [
    ["Figure", titleOf],
    [other, (name) => format(name)(cost.plain[name])],
    ["This version", (name) => format(name)(cost.fair[name])],
    ["Change", (name) => change(name, cost.difference[name])],
  ];
  return html`
    <${Card} title="What fairness cost" about="On the same held-out rows.">
      <${Table} label="What fairness cost" columns=${columns} rows=${Object.keys(cost.plain).filter((name) => (cost.plain[name] ?? cost.fair[name]) != null)} />
    <//>`;
}

function History({ history, goal }) {
  const names = ["accuracy", ...(goal?.max_gap == null ? ["p_rule"] : ["fpr_difference", "fnr_difference"])];
  const series = names.map((name) => ({ name: titleOf(name), points: history.round.map((x, at) => ({ x, y: history[name][at] })) }));
  return html`
    <${Card} title="Training" about="Accuracy and fairness after each round.">
      <${LineChart} label="Accuracy and fairness by round" series=${series} x=${{ title: "Round" }} y=${{ format: (value) => value.toFixed(2) }} />
    <//>`;
}

function Version({ card }) {
  const bars = (entries, key) => entries.slice(0, MOST_BARS).map((entry) => ({ name: entry.column, value: entry[key] }));
  const save = () => download(path`models/${card.model}/versions/${card.version}/onnx`, {}, `${card.model}-${card.version}.onnx`);
  const about = `${goalName(card)} · ${count(card.training_rows)} training rows · cut-off ${decimal(card.threshold)} · ${moment(card.created_at)}`;
  return html`
    <${Heading} level="h2" title="Version ${card.version}" about=${about}><${Action} onClick=${save}>Download ONNX<//><//>
    ${card.goal && html`<${Verdict} status=${goalStatus(card.evaluation)}>${card.evaluation.goal_summary}<//>`}
    <${Warnings} items=${card.warnings.filter((text) => !card.goal || text !== card.evaluation.goal_summary)} />
    <div class="halves">
      ${card.fairness_cost && html`<${Cost} cost=${card.fairness_cost} baseline=${card.changes?.baseline} />`}
      ${card.history?.round?.length > 0 && html`<${History} history=${card.history} goal=${card.goal} />`}
      <${Card} title="Importance" about="Accuracy lost when an input is shuffled.">
        <${BarChart} label="Importance" bars=${bars(card.importance, "importance")} x=${{ format: percent }} />
      <//>
      <${Card} title="Proxies" about="How much each input reveals of the group, from 0 to 1.">
        <${BarChart} label="Proxies" bars=${bars(card.proxies, "strength")} x=${{ format: (value) => value.toFixed(2), min: 0, max: 1 }} />
      <//>
    </div>
    <${Groups} report=${card.evaluation} /><${Disparities} report=${card.evaluation} />`;
}

export function VersionTab({ model, version }) {
  const state = useLoad(() => call(path`models/${model.name}/versions/${version}`), [version]);
  return html`<${Loaded} state=${state}>${(card) => html`<${Version} card=${card} />`}<//>`;
}
