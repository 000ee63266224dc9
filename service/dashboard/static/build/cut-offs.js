// A version at other cut-offs, and making a version with one of them.

import {
  Badge,
  Card,
  can,
  decimal,
  Estimate,
  Fold,
  Form,
  goalStatus,
  html,
  LineChart,
  navigate,
  path,
  percent,
  pointOf,
  Table,
  useForm,
  useLoad,
} from "../frame/index.js";
import { DatasetField } from "./fields.js";
import { CutOffFields, cutOffOf } from "./goals.js";
import { FAIRNESS, goalFigures } from "./measures.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json } from "../frame/types.js" */

/** @param {{card: Json}} props */
function NewCutOff({ card: { model, version } }) {
  const form = useForm(`cut-off:${model}:${version}`, {
    cut: "threshold",
    threshold: "",
    rate: "",
    dataset: "",
  });
  const { data } = useLoad((api) => api.list("datasets"));
  /** @param {Api} api */
  async function make(api) {
    const spec = {
      from_version: version,
      baseline: version,
      dataset: form.values.dataset || undefined,
      ...cutOffOf(form.values),
      deploy: false,
    };
    const body = new FormData();
    body.set("spec", JSON.stringify(spec));
    navigate(path`#/jobs/${(await api.post(path`models/${model}/versions`, body)).id}`);
  }
  return html`
    <${Form} submit="Make the version" onSubmit=${make}>
      <p class="soft small">The scores stay the same. The new version is judged afresh, and does not go live by itself.</p>
      <${CutOffFields} form=${form} />
      <div class="fields wide">
        <${DatasetField} label="Judge on" none="The rows that judged this version" datasets=${data?.items ?? []} ...${form.bind("dataset")} />
      </div>
    <//>`;
}

/** @param {{card: Json}} props */
export function CutOffs({ card }) {
  if (card.threshold == null) return null;
  /** @type {Json[]} */
  const cuts = card.evaluation.by_cut_off ?? [];
  const names = goalFigures(card).filter((name) =>
    cuts.some((cut) => cut.goal_figures?.[name] ?? cut[name]),
  );
  /** @type {(cut: Json, name: string) => any} */
  const figure = (cut, name) => cut.goal_figures?.[name] ?? cut[name];
  const series = names.map((name) => ({
    name: FAIRNESS[name].title,
    points: cuts.map((cut) => pointOf(cut.selection_rate, figure(cut, name))),
  }));
  const { title, format } = FAIRNESS[names[0] ?? "p_rule"];
  /** @type {(name: string) => Column<Json>} */
  const column = (name) => [
    FAIRNESS[name].title,
    (cut) => html`<${Estimate} of=${figure(cut, name)} format=${format} />`,
    "number",
  ];
  /** @type {(Column<Json> | null)[]} */
  const columns = [
    ["Cut-off", (cut) => decimal(cut.threshold)],
    ["Selected", (cut) => percent(cut.selection_rate), "number"],
    ["Precision", (cut) => html`<${Estimate} of=${cut.precision} format=${percent} />`, "number"],
    ...names.map(column),
    card.goal && [
      "The goal there",
      (cut) =>
        html`<${Badge} status=${goalStatus({ ...card, evaluation: { ...card.evaluation, goal_status: cut.goal_status } })} />`,
    ],
  ];
  const limit = card.goal && { value: card.goal.min_ratio ?? card.goal.max_gap, name: "Goal" };
  const own = card.evaluation.performance?.selection_rate?.value;
  return html`
    <${Card} title="At other cut-offs" about="It selects scores of ${decimal(card.threshold)} and above. Fairness at one cut-off says little of another.">
      ${
        cuts.length > 0 &&
        html`
        <${LineChart} label="Fairness by the share selected" series=${series} table=${false} limit=${limit} marks=${own == null ? [] : [{ value: own, name: "This version" }]}
          x=${{ title: "Share selected", format: percent, min: 0, max: 1 }} y=${{ title: names.length > 1 ? "Gap" : title, format }} />
        <${Fold} name="cut-offs" title="Each cut-off's figures"><${Table} label="Cut-offs" columns=${columns} rows=${cuts} /><//>`
      }
      ${can("train") && html`<${Fold} name="new-cut-off" title="Make a version with another cut-off"><${NewCutOff} card=${card} /><//>`}
    <//>`;
}
