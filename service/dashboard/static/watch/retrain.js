// From a log to a table to train on.

import {
  Card,
  can,
  count,
  Facts,
  Field,
  FieldError,
  Form,
  html,
  Loaded,
  path,
  useLoad,
  useQuery,
  Warnings,
  withQuery,
} from "../frame/index.js";
import { Day, runsBackwards, windowOf } from "./filters.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

/** @param {Model} model Its log must hold inputs, and the key must read rows as well as train. */
export const mayRetrain = (model) =>
  can("train") && can("audit") && (model.kind === "trained" || model.features.length > 0);

/** @param {{model: Model, id: string, like: string}} props */
function Made({ model, id, like }) {
  const state = useLoad((api) => api.get(path`datasets/${id}`), [id]);
  // A model that is served elsewhere can have no versions here, so its successor needs a new name.
  const next = withQuery("#/train", {
    dataset: id,
    ...(model.kind === "trained" && { model: model.name, like }),
  });
  /** @param {Json} table */
  const content = (table) => html`
    <${Card} title="The table is ready" about=${table.name}>
      <${Facts} large items=${[["Rows", count(table.rows)], ["Columns", count(table.column_count)]]} />
      <${Warnings} items=${state.warnings} />
      <div class="row">
        <a class="button primary" href=${next}>Train on it</a>
        <a class="button" href=${path`#/data/${id}`}>Look at the table</a>
      </div>
    <//>`;
  return html`<${Loaded} state=${state}>${content}<//>`;
}

/** @param {{model: Model}} props */
export function RetrainTab({ model }) {
  const usual = String(model.deployment.live ?? model.versions.at(-1) ?? "");
  const { values, bind, set } = useQuery({ since: "", last: "", like: usual, made: "" });
  const { like, made } = values;
  /** @param {Api} api */
  async function make(api) {
    const days = windowOf(values.since, values.last);
    if (runsBackwards(days)) throw new FieldError("since", "This is after the last day");
    const body = {
      model: model.name,
      since: days.since || null,
      until: days.until || null,
      like: Number(like) || null,
    };
    set({ made: (await api.post("datasets/from-log", body)).id });
  }
  /** @param {"since" | "last" | "like"} name The table that was made no longer fits the fields. */
  const field = (name) => ({
    ...bind(name),
    onChange: (/** @type {string} */ value) => set({ [name]: value, made: "" }),
  });
  const fields = html`
    <div class="fields wide">
      <${Day} label="First day" ...${field("since")} />
      <${Day} label="Last day" ...${field("last")} />
      ${model.versions.length > 0 && html`<${Field} label="Columns and settings of" options=${model.versions.map((one) => [one, `Version ${one}`])} ...${field("like")} />`}
    </div>`;
  return html`
    <${Card} title="Retrain on logged decisions"
      about="First make a table of the decisions whose outcome is known. Then train on it. Nothing that is in service changes at this step.">
      <${Form} submit=${made ? "Make another table" : "Make the table"} onSubmit=${make}>${fields}<//>
    <//>
    ${made && html`<${Made} model=${model} id=${made} like=${like} />`}`;
}
