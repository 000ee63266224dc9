// Scoring a whole table to a file.

import {
  Card,
  Check,
  Checks,
  Empty,
  Field,
  Form,
  html,
  Radios,
  useForm,
  useQuery,
  Warnings,
} from "../frame/index.js";
import { namesOf, numberOf, versionChoices } from "./fields.js";
import { OnTable, showJob } from "./new-version.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Content, Model } from "../frame/types.js" */
/** @import { Dataset } from "./fields.js" */

const OWN_COLUMNS = /^(row|decision|score|version)$/i;
const FORMATS = [
  ["csv", "CSV"],
  ["parquet", "Parquet"],
];

/** @param {{dataset: Dataset, table: Content, models: Model[]}} props */
function Scoring({ dataset, table, models: all }) {
  const models = all.filter(({ versions }) => versions.length);
  const query = useQuery({ model: "", version: "" });
  const model = models.find(({ name }) => name === query.values.model);
  const version = query.values.version || String(model?.deployment.live ?? "");
  const columns = namesOf(dataset.columns).filter((name) => !OWN_COLUMNS.test(name));
  const { values, bind } = useForm(`score:${dataset.id}`, {
    keep: columns.filter((name) => /(^|[_ ])id$/i.test(name)),
    explain: false,
    format: "csv",
  });
  if (!models.length)
    return html`<${Empty} title="There is no model to score with" action="Train one" href="#/train">Train or import a model first.<//>`;
  const score = async (/** @type {Api} */ api) =>
    showJob(
      await api.post("jobs/scoring", {
        dataset: dataset.id,
        model: query.values.model,
        version: numberOf(version),
        ...values,
      }),
    );
  return html`
    <${Card}>
      <${Form} submit="Score" onSubmit=${score}>
        <div class="fields wide">
          ${table}
          <${Field} label="Model" required options=${namesOf(models)} ...${query.bind("model")} onChange=${(/** @type {string} */ name) => query.set({ model: name, version: "" })} />
          <${Field} label="Version" required options=${versionChoices(model?.versions ?? [])} ...${query.bind("version")} value=${version}
            hint=${model && (model.deployment.live ? `Version ${model.deployment.live} is live.` : "None is live.")} />
        </div>
        <${Warnings} items=${dataset.warnings} />
        <${Checks} label="Columns to copy into the result" hint="Each row's number, score and decision are always there." options=${columns} ...${bind("keep")} />
        <${Check} label="Add the reasons for adverse decisions, and each input's contribution" ...${bind("explain")} />
        <${Radios} label="File" options=${FORMATS} ...${bind("format")} />
      <//>
    <//>`;
}

export const ScorePage = () => html`
  <${OnTable} title="Score a table" label="Table" view=${Scoring} about="Every row gets a score and a decision, in a file to download. Nothing is logged." />`;
