// One logged decision: what was known, why it came out so, and its outcome.

import { Reasons } from "../build/reasons.js";
import {
  ApiError,
  amount,
  Card,
  can,
  explain,
  Facts,
  Field,
  FieldError,
  Form,
  Heading,
  html,
  Loaded,
  moment,
  Note,
  path,
  percent,
  useForm,
  useLoad,
  Warnings,
  withQuery,
} from "../frame/index.js";
import { labelsOf, shown } from "./decisions.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

/** @param {{model: Model, row: Json}} props */
function Outcome({ model, row }) {
  const held = String(row.outcome ?? "");
  const form = useForm(`outcome:${model.name}:${row.prediction_id}`, { outcome: held });
  const { outcome } = form.values;
  const isAmount = model.task === "regression";
  const { prediction_id: id = "prediction_id", outcome: column = "outcome" } = model.columns;
  /** @param {Api} api */
  async function save(api) {
    const value = outcome === "" ? null : isAmount ? Number(outcome) : outcome;
    const { updated } = await api.post(path`models/${model.name}/outcomes`, {
      records: [{ [id]: row.prediction_id, [column]: value }],
    });
    if (!updated) throw new FieldError(null, "This decision is no longer in the log");
    form.reset();
    return "Saved.";
  }
  const question = () =>
    held === "" || outcome === held
      ? null
      : {
          title: outcome === "" ? "Clear the outcome?" : "Correct the outcome?",
          body: `It is “${held}” now. Reports will count it as ${outcome === "" ? "not known" : `“${outcome}”`}.`,
          action: outcome === "" ? "Clear" : "Correct",
        };
  const kind = isAmount
    ? { type: "number", step: "any" }
    : { options: [["", "Not known"], ...labelsOf(model)] };
  return html`
    <div class="screen-only">
      <${Card} title=${held === "" ? "Record its outcome" : "Correct its outcome"} about="What really happened. Error rates and retraining rest on it.">
        <${Form} submit="Save the outcome" onSubmit=${save} confirm=${question}>
          <div class="fields"><${Field} label="Outcome" ...${kind} ...${form.bind("outcome")} /></div>
        <//>
      <//>
    </div>`;
}

/** @param {{model: Model, id: string}} props */
export function DecisionTab({ model, id }) {
  /** @param {Api} api */
  async function load(api) {
    const row = await api.get(path`models/${model.name}/predictions/${id}`);
    if (model.kind === "external")
      return { row, why: "Its reasons are known only where the model is served." };
    try {
      const explained = await api.get(path`models/${model.name}/predictions/${id}`, {
        explain: true,
      });
      return {
        row: explained,
        card: await api.get(path`models/${model.name}/versions/${row.version}`),
      };
    } catch (error) {
      if (!(error instanceof ApiError) || error.passing) throw error;
      return { row, why: explain(error).rest };
    }
  }
  const state = useLoad(load, [model.name, id]);
  /** @type {(values: Json | null, absent: string) => [string, string][]} */
  const named = (values, absent) =>
    Object.entries(values ?? {}).map(([name, value]) => [name, String(value ?? absent)]);
  /** @param {{row: Json, card?: Json, why?: string}} data */
  function content({ row, card, why }) {
    const { shadow } = row;
    const headline = [
      labelsOf(model).length > 0 && ["Decision", shown(row.decision)],
      row.score != null && ["Score", amount(row.score)],
      ["Outcome", String(row.outcome ?? "Not known")],
    ];
    const record = [
      ["Made", moment(row.timestamp)],
      row.version && [
        "By",
        html`<a href=${path`#/models/${model.name}/versions/${row.version}`}>Version ${row.version}</a>`,
      ],
      shadow && [
        `Version ${shadow.version}, in shadow`,
        `${shadow.decision == null ? "" : `${shadow.decision}, `}score ${amount(shadow.score)}`,
      ],
      ["Last amended", row.updated_at && moment(row.updated_at)],
      ...named(row.groups, "Unknown"),
      ...Object.entries(row.probabilities ?? {}).map(([group, chance]) => [
        `Probability of ${group}`,
        percent(chance),
      ]),
      ...named(row.segments, "Unknown"),
      ["Area", row.area],
      ["Exposure", row.exposure],
    ];
    const takesOutcome = model.task === "regression" || labelsOf(model).length > 0;
    return html`
      <${Card}><${Facts} large items=${headline} /><${Facts} items=${record} /><//>
      ${card ? html`<${Card} title="Why"><${Reasons} prediction=${row} card=${card} /><${Warnings} items=${state.warnings} /><//>` : html`<${Note} tone="plain">${why}<//>`}
      ${named(row.features, "").length > 0 && html`<${Card} title="Inputs"><${Facts} items=${named(row.features, "Missing")} /><//>`}
      ${can("predict") && takesOutcome && html`<${Outcome} model=${model} row=${row} />`}`;
  }
  return html`
    <${Heading} level=${2} title="Decision ${id}">
      ${can("admin") && html`<a class="button" href=${withQuery("#/admin/erasure", { model: model.name })}>Erase records</a>`}
      <a class="button" href=${path`#/models/${model.name}/log`}>All decisions</a>
    <//>
    <${Loaded} state=${state}>${content}<//>`;
}
