// One version's model card.

import {
  Action,
  Card,
  can,
  count,
  Disparities,
  Facts,
  FEW_ROWS,
  Fold,
  GoalVerdict,
  Groups,
  goalName,
  groupName,
  Heading,
  html,
  Loaded,
  listed,
  moment,
  path,
  sensitiveNames,
  Table,
  useLoad,
  Warnings,
  withQuery,
} from "../frame/index.js";
import { Changes } from "./changes.js";
import { CutOffs } from "./cut-offs.js";
import { MakeLive, Role } from "./deploying.js";
import { datasetName, namesOf } from "./fields.js";
import { FAIRNESS, figureOf, goalFigures, kindOf, predictsNumbers } from "./measures.js";
import { History, Inputs, Performance } from "./performance.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Content, Json, Model } from "../frame/types.js" */

/** @param {{card: Json, dataset: Json | null}} props */
function Making({ card, dataset }) {
  const { settings, origin } = card;
  const all = (/** @type {string[]} */ names) => (names?.length ? listed(names, 40) : null);
  const table = dataset
    ? html`<a href=${path`#/data/${dataset.id}`}>${datasetName(dataset)}</a>`
    : can("train") && "Deleted since";
  const facts = [
    ["Kind", kindOf(card)],
    ["Predicts", predictsNumbers(card) ? card.label : `${card.label} is “${card.positive_label}”`],
    ["Groups by", listed(sensitiveNames(/** @type {Model} */ (card)))],
    [
      card.training_rows ? "Trained on" : "Judged on",
      html`${table}<small title=${card.data_hash}>Fingerprint ${card.data_hash.slice(0, 12)}</small>`,
    ],
    ["Training rows", card.training_rows ? count(card.training_rows) : null],
    ["Left out, with no outcome", card.unlabeled_rows ? count(card.unlabeled_rows) : null],
    ["Exposure", card.exposure],
    ["Weights", settings.sample_weight],
    ["Segments", all(card.segments)],
    ["Read as not known", all(card.unknown_values)],
    [
      "Its file",
      origin?.sha256 &&
        html`<small title=${origin.sha256}>Fingerprint ${origin.sha256.slice(0, 12)}</small>`,
    ],
    [
      "Reasons for decisions",
      card.has_reasons === false ? "None: they cannot be worked out from this kind of model" : null,
    ],
  ];
  const stated = Object.entries({
    ...settings.params,
    payoffs: settings.payoffs,
    reason_codes: settings.reason_codes,
    groups: card.sensitive,
  })
    .map(([name, value]) => [
      name,
      typeof value === "string" ? value : JSON.stringify(value ?? null),
    ])
    .filter(([, text]) => !["null", "{}"].includes(text));
  /** @type {Column<string[]>[]} */
  const columns = [
    ["Setting", ([name]) => name],
    ["Value", ([, text]) => html`<code>${text}</code>`],
  ];
  return html`
    <${Card} title="How it was made">
      <${Facts} items=${facts} />
      <div class="roomy"><${Facts} items=${[["Inputs", all(namesOf(card.input_schema))], ["Left out", all(settings.exclude)]]} /></div>
      <${Fold} name="settings" title="Every setting"><${Table} label="Settings" columns=${columns} rows=${stated} /><//>
      <${History} card=${card} />
    <//>`;
}

/** @param {Json} evaluation Ratios to the rate of a handful of people say nothing. */
function withSoundRatios(evaluation) {
  /** @type {Json[]} */
  const groups = evaluation.groups;
  const reference = groups.find(
    (one) => groupName(one.group) === groupName(evaluation.reference ?? {}),
  );
  if (!reference || reference.rows >= FEW_ROWS) return evaluation;
  return {
    ...evaluation,
    reference: null,
    groups: groups.map((one) => ({ ...one, impact_ratio: null })),
  };
}

/** @param {{model: Model, card: Json, dataset: Json | null}} props */
function VersionCard({ model, card, dataset }) {
  const { version, evaluation } = card;
  const again = withQuery("#/train", { dataset: dataset?.id, model: model.name, like: version });
  const [figure] = goalFigures(card);
  const metric = predictsNumbers(card)
    ? undefined
    : figure === "fnr_difference"
      ? "equal_opportunity"
      : figure;
  return html`
    <${Heading} level=${2} title=${html`Version ${version} <${Role} model=${model} version=${version} />`}
      about="${kindOf(card)} · ${goalName(card)} · ${moment(card.created_at)}">
      <${MakeLive} model=${model} version=${version} />
      ${can("train") && html`<a class="button" href=${again}>Train again</a>`}
      ${
        can("train", "audit") &&
        html`
        <${Action} onClick=${(/** @type {Api} */ api) => api.download(path`models/${model.name}/versions/${version}/file`)}>Download .fagtb<//>
        <${Action} onClick=${(/** @type {Api} */ api) => api.download(path`models/${model.name}/versions/${version}/onnx`)}>Download ONNX<//>`
      }
    <//>
    <${CardVerdict} card=${card} />
    <${OtherWarnings} items=${card.warnings} evaluation=${evaluation} />
    <${Groups} report=${withSoundRatios(evaluation)} metric=${metric} />
    <${Changes} card=${card} />
    <${Performance} card=${card} />
    <${CutOffs} card=${card} />
    <${Inputs} card=${card} />
    <${Disparities} report=${evaluation} judged=${[]} />
    <${Making} card=${card} dataset=${dataset} />`;
}

/** @param {{card: Json, children?: Content}} props Having no goal must not hide how unequal it is. */
export function CardVerdict({ card, children }) {
  const [name] = goalFigures(card);
  const { title, format } = FAIRNESS[name];
  const { value, low, high } = figureOf(card.evaluation, name) ?? {};
  return html`
    <${GoalVerdict} version=${card}>
      ${!card.goal && value != null && html`<p>${title}, as measured: <strong>${format(value)}</strong>${low != null && high != null && ` (95% interval ${format(low)} to ${format(high)})`}.</p>`}
      ${children}
    <//>`;
}

/** @param {{items: string[], evaluation?: Json}} props Those that the verdict has not just said. */
export const OtherWarnings = ({ items, evaluation }) =>
  html`<${Warnings} items=${items.filter((text) => text !== evaluation?.goal_summary)} />`;

/** @param {{model: Model, version: string}} props */
export function VersionTab({ model, version }) {
  const state = useLoad(
    async (api) => {
      const card = await api.get(path`models/${model.name}/versions/${version}`);
      const { items } = can("train") ? await api.list("datasets") : { items: [] };
      return { card, dataset: items.find(({ id }) => id === card.dataset) ?? null };
    },
    [version],
    { costly: true },
  );
  return html`<${Loaded} state=${state}>${(/** @type {Json} */ data) => html`<${VersionCard} model=${model} ...${data} />`}<//>`;
}
