// @ts-nocheck
// One table: its columns, its likely proxies, and the form that starts a job.

import { call, path } from "../../old/api.js";
import { count, percent, plural } from "../../old/format.js";
import { useForm, useLoad } from "../../old/state.js";
import { Card, Check, Checks, Failure, Field, Form, Heading, Loaded, Table, Warnings, html } from "../../old/ui.js";

const GOALS = {
  demographic_parity: { text: "Equal selection rates", limit: "min_ratio", label: "Least p-rule", value: "0.9", hint: "Lowest group's rate over the highest; 1 is parity" },
  equalized_odds: { text: "Equal error rates", limit: "max_gap", label: "Largest gap", value: "0.02", hint: "In false positive and in false negative rates" },
  equal_opportunity: { text: "Equal opportunity", limit: "max_gap", label: "Largest gap", value: "0.02", hint: "In false negative rates" },
  none: { text: "None: plain boosting" },
};
const MANY_GROUPS = 12;

// Letter case does not make two labels differ, and the commonest spelling stands for each.
function labelsOf(column) {
  const folded = column.commonest.map(({ value }) => String(value).toLowerCase());
  return column.commonest.map(({ value }) => value).filter((_, at) => folded.indexOf(folded[at]) === at);
}

const needsBins = (column) => ["integer", "number"].includes(column.type) && (column.distinct ?? Infinity) > MANY_GROUPS;
const modelName = (dataset) => (dataset.name ?? "").split(".")[0].replace(/[^\w-]+/g, "-").replace(/^[-_]+/, "").slice(0, 60) || "model";

function jobOf(dataset, form, label) {
  const goal = GOALS[form.goal];
  const entry = (column) => {
    const edges = form[`bins:${column}`];
    return edges ? { column, bins: edges.split(",").map(Number) } : column;
  };
  return {
    dataset: dataset.id,
    model: form.model,
    label: label.name,
    positive_label: labelsOf(label)[form.positive],
    sensitive: form.sensitive.map(entry),
    exclude: form.exclude.filter((name) => name !== label.name && !form.sensitive.includes(name)),
    params: goal.limit ? { constraint: form.goal, [goal.limit]: Number(form.limit) } : { constraint: null },
    frontier: Boolean(goal.limit) && form.frontier,
  };
}

function TrainingForm({ dataset, form, bind, change }) {
  const twoValued = dataset.columns.filter((column) => labelsOf(column).length === 2);
  const label = twoValued.find((column) => column.name === form.label);
  const others = dataset.columns.filter((column) => column !== label);
  const goal = GOALS[form.goal];
  if (!twoValued.length) {
    return html`<p class="note unsure">No column has exactly two values, so none can be the label. Add one to the file and upload it again.</p>`;
  }
  async function train() {
    if (!form.sensitive.length) throw new Error("Tick at least one column under Groups");
    location.hash = path`#/jobs/${(await call("jobs", { method: "POST", json: jobOf(dataset, form, label) })).id}`;
  }
  const chooseLabel = (name) => change({ label: name, positive: "", sensitive: form.sensitive.filter((one) => one !== name) });
  return html`
    <${Form} submit="Train" onSubmit=${train}>
      <div class="fields wide">
        <${Field} label="Label" required hint="The column to predict" options=${[["", "Choose…"], ...twoValued.map((column) => column.name)]}
          value=${form.label} onChange=${chooseLabel} />
        <${Field} label="Favourable value" required hint="The decision whose rate is compared"
          options=${[["", "Choose…"], ...(label ? labelsOf(label) : []).map((value, at) => [at, String(value)])]} ...${bind("positive")} />
        <${Field} label="Model name" required hint="An existing name adds a version" ...${bind("model")} />
      </div>
      <${Checks} label="Groups: whom to be fair to. These are never inputs" options=${others.map((column) => column.name)} ...${bind("sensitive")} />
      <div class="fields wide">
        <${Field} label="Fairness goal" options=${Object.entries(GOALS).map(([name, { text }]) => [name, text])}
          value=${form.goal} onChange=${(name) => change({ goal: name, limit: GOALS[name].value })} />
        ${goal.limit && html`<${Field} label=${goal.label} type="number" required min="0" max="1" step="any" hint=${goal.hint} ...${bind("limit")} />`}
        ${others.filter((column) => form.sensitive.includes(column.name) && needsBins(column)).map(({ name }) => html`
          <${Field} key=${name} label="Bin edges for ${name}" required pattern="\\s*-?[0-9.]+(\\s*,\\s*-?[0-9.]+)*\\s*" hint="Such as 25, 60" ...${bind(`bins:${name}`)} />`)}
      </div>
      ${goal.limit && html`<div><${Check} label="Also train other goals and a plain model, to compare" ...${bind("frontier")} /></div>`}
      <details>
        <summary>Leave columns out</summary>
        <${Checks} label="Not inputs: ids, or anything unknown when the decision is made"
          options=${others.map((column) => column.name).filter((name) => !form.sensitive.includes(name))} ...${bind("exclude")} />
      </details>
    <//>`;
}

function Columns({ dataset, form: { sensitive, label } }) {
  const load = async () => (sensitive.length ? call(path`datasets/${dataset.id}/proxies`, { query: { sensitive } }) : { proxies: [] });
  const { data, error } = useLoad(load, [sensitive]);
  const proxies = new Map(data?.proxies.filter((proxy) => proxy.column !== label).map((proxy) => [proxy.column, proxy]));
  const likely = [...proxies.values()].filter((proxy) => ["moderate", "strong"].includes(proxy.level));
  const examples = (column) => (column.commonest.length ? column.commonest.map(({ value }) => value) : dataset.preview.map((row) => row[column.name]));
  const columns = [
    ["Column", (column) => column.name],
    ["Type", (column) => column.type],
    ["Missing", (column) => (column.missing ? percent(column.missing / dataset.rows) : "none")],
    ["Values", (column) => (column.distinct == null ? "many" : count(column.distinct))],
    ["Examples", (column) => html`<span class="soft small">${examples(column).slice(0, 4).join(", ")}</span>`],
    ["Reveals the group", ({ name }) => (proxies.has(name) ? `${proxies.get(name).level} (${proxies.get(name).strength.toFixed(2)})` : "–")],
  ];
  return html`
    <${Card} title="Columns" about=${sensitive.length ? "Each column is compared with the groups by itself, from 0 to 1." : "Tick the groups above to see which columns are proxies for them."}>
      <${Failure} error=${error} />
      ${likely.length > 0 && html`
        <p class="note info">
          <strong>Likely proxies:</strong> ${likely.map((proxy) => `${proxy.column} (for ${proxy.sensitive})`).join(", ")}.
          ${" "}Leaving them out rarely makes a model fair; training steers to the goal with them in.
        </p>`}
      <${Table} label="Columns" columns=${columns} rows=${dataset.columns} />
    <//>`;
}

function Dataset({ dataset }) {
  const [form, bind, change] = useForm({
    label: "", positive: "", model: modelName(dataset), sensitive: [], exclude: [],
    goal: "demographic_parity", limit: GOALS.demographic_parity.value, frontier: true,
  });
  const how = ["format", "sheet", "encoding", "delimiter"].filter((name) => dataset.read_as[name]);
  const about = `${plural(dataset.rows, "row")}, ${plural(dataset.column_count, "column")} · read with ${how.map((name) => `${name} ${JSON.stringify(dataset.read_as[name])}`).join(", ")}`;
  return html`
    <${Heading} title=${dataset.name ?? "Table"} about=${about} />
    <${Warnings} items=${dataset.warnings} />
    <${Card} title="Train a model"><${TrainingForm} ...${{ dataset, form, bind, change }} /><//>
    <${Columns} dataset=${dataset} form=${form} />`;
}

export function DatasetPage({ id }) {
  const dataset = useLoad(() => call(path`datasets/${id}`));
  return html`<${Loaded} state=${dataset}>${(data) => html`<${Dataset} dataset=${data} />`}<//>`;
}
