// @ts-nocheck
// Scoring one record, with its reasons.

import { useState } from "preact/hooks";
import { call, path } from "../../old/api.js";
import { BarChart } from "../../old/charts.js";
import { decimal, signed } from "../../old/format.js";
import { useForm, useLoad } from "../../old/state.js";
import { Card, Field, Form, Loaded, Warnings, html } from "../../old/ui.js";

const MOST_BARS = 12;

async function loadVersion(name, number) {
  const card = await call(path`models/${name}/versions/${number}`);
  // The training table only fills the form in; it may be deleted, or closed to this key.
  const example = await call(path`datasets/${card.dataset}`).then(({ preview }) => preview[0], () => ({}));
  return { card, example };
}

function Result({ card, reply: { predictions: [prediction], warnings }, record }) {
  const bars = Object.entries(prediction.contributions)
    .map(([name, value]) => ({ name, value }))
    .toSorted((a, b) => Math.abs(b.value) - Math.abs(a.value))
    .slice(0, MOST_BARS);
  const side = prediction.score >= card.threshold ? "at or above" : "below";
  return html`
    <${Card} title="Decision">
      <p role="status">
        <span class="big">${String(prediction.decision)}</span><br />
        The score is ${decimal(prediction.score)}, ${side} the cut-off of ${decimal(card.threshold)}.
      </p>
      <${Warnings} items=${warnings} />
      ${prediction.reasons.length > 0 && html`
        <h3>Principal reasons</h3>
        <ol>${prediction.reasons.map(({ feature, shortfall }) => html`
          <li><strong>${feature}</strong> is ${record[feature] ?? "missing"} <span class="soft small">(${signed(-shortfall)} beside cases that just pass)</span></li>`)}
        </ol>`}
      <h3>What moved the score</h3>
      <${BarChart} label="Contributions" bars=${bars} x=${{ title: `Log-odds; to the right is towards ${card.positive_label}`, format: signed }} />
    <//>`;
}

function Trial({ card, example, children }) {
  const [values, bind] = useForm(Object.fromEntries(card.input_schema.map(({ name }) => [name, String(example[name] ?? "")])));
  const [result, setResult] = useState();
  async function score() {
    const valueOf = ({ name, type }) => (values[name] === "" ? null : type === "number" ? Number(values[name]) : values[name]);
    const record = Object.fromEntries(card.input_schema.map((feature) => [feature.name, valueOf(feature)]));
    const query = { version: card.version, explain: true, log: false };
    setResult({ record, reply: await call(path`models/${card.model}/predict`, { method: "POST", query, json: { records: [record] } }) });
  }
  return html`
    <div class="halves">
      <${Card} title="Record" about="Trials are not logged. An empty field is a missing value." aside=${children}>
        <${Form} submit="Score" onSubmit=${score}>
          <div class="fields">${card.input_schema.map(({ name, categories }) => html`
            <${Field} label=${name} ...${categories ? { options: [["", "(missing)"], ...categories] } : { type: "number", step: "any" }} ...${bind(name)} />`)}
          </div>
        <//>
      <//>
      ${result
        ? html`<${Result} card=${card} ...${result} />`
        : html`<${Card} title="Decision"><p class="soft">Score the record to see its decision and the reasons for it.</p><//>`}
    </div>`;
}

export function TrialTab({ model }) {
  const [{ version }, bind] = useForm({ version: model.deployment.live ?? model.versions.at(-1) });
  const state = useLoad(() => loadVersion(model.name, version), [version]);
  const choice = model.versions.length > 1 && html`<${Field} label="Version" options=${model.versions} ...${bind("version")} />`;
  return html`<${Loaded} state=${state}>${(data) => html`<${Trial} key=${data.card.version} ...${data}>${choice}<//>`}<//>`;
}
