// A model's versions: like beside like, and a way to judge any of them on the same rows.

import {
  Card,
  Check,
  Checks,
  can,
  count,
  Field,
  FieldError,
  Fold,
  Form,
  Heading,
  html,
  Loaded,
  listed,
  navigate,
  path,
  sensitiveNames,
  useForm,
  useLoad,
  withQuery,
} from "../frame/index.js";
import { Alternatives } from "./alternatives.js";
import { DatasetField, datasetName, numberOf, versionChoices } from "./fields.js";
import { PayoffFields, payoffsOf } from "./goals.js";
import { predictsNumbers } from "./measures.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

const MOST_COMPARED = 20;

/** @param {Json} card Equal for versions that were judged on the same rows, outcome and groups. */
const likeness = ({ data_hash, label, sensitive, unknown_values, settings, evaluation }) =>
  JSON.stringify([
    data_hash,
    label,
    sensitive,
    unknown_values,
    settings.sample_weight,
    settings.exposure,
    settings.params.random_state ?? 0,
    evaluation.rows,
    evaluation.groups.map((/** @type {Json} */ one) => [one.rows, one.denominators?.tpr]),
  ]);

/** @param {Json[]} cards Newest set first. */
function setsOf(cards) {
  /** @type {Map<string, Json[]>} */
  const sets = new Map();
  for (const card of cards.toSorted((a, b) => b.version - a.version)) {
    sets.set(likeness(card), [card, ...(sets.get(likeness(card)) ?? [])]);
  }
  return [...sets.values()];
}

/** @param {{model: Model, datasets: Json[]}} props */
function Compare({ model: { name, versions, deployment, ...model }, datasets }) {
  const form = useForm(`compare:${name}`, {
    versions: versions.slice(-MOST_COMPARED).map(String),
    baseline: "",
    dataset: "",
    skip: false,
    payoffs: {},
  });
  const { values, bind } = form;
  const baseline =
    [values.baseline, String(deployment.live)].find((one) => values.versions.includes(one)) ??
    values.versions[0];
  /** @param {Api} api */
  async function compare(api) {
    if (values.versions.length < 2) throw new FieldError("versions", "Tick two versions at least");
    const payoffs = payoffsOf(values);
    const job = await api.post("jobs/comparison", {
      model: name,
      dataset: values.dataset,
      versions: values.versions.map(Number),
      baseline: numberOf(baseline),
      skip_unlabeled: values.skip || null,
      payoffs: Object.keys(payoffs).length ? payoffs : null,
    });
    navigate(path`#/jobs/${job.id}`);
  }
  const earlier = html`<a href=${withQuery("#/jobs", { model: name })}>Earlier comparisons and other jobs</a>`;
  return html`
    <${Card} title="Compare versions on the same rows" aside=${earlier}
      about="Shows who gains and who loses, and gives a record of the alternatives that were considered.">
      <${Form} submit="Compare" onSubmit=${compare}>
        <${Checks} label="Versions to compare" options=${versionChoices(versions)} ...${bind("versions")} />
        <div class="fields wide">
          <${DatasetField} label="Table" hint="Cases with outcomes, best ones that no version has seen." datasets=${datasets} ...${bind("dataset")} />
          <${Field} label="Measure changes against" options=${versionChoices(values.versions)} ...${bind("baseline")} value=${baseline} />
        </div>
        <${Check} label="Leave out rows without an outcome" path="skip_unlabeled" ...${bind("skip")} />
        ${!predictsNumbers(model) && html`<${Fold} name="payoffs" title="Other payoffs than the latest version's"><${PayoffFields} form=${form} /><//>`}
      <//>
    <//>`;
}

/** @param {{model: Model, cards: Json[], datasets: Json[]}} props */
function Versions({ model, cards, datasets }) {
  const sets = setsOf(cards);
  const tableOf = (/** @type {Json} */ card) => datasets.find(({ id }) => id === card.dataset);
  /** @param {Json[]} set */
  function view(set) {
    const [card] = set;
    const table = tableOf(card);
    const file = table
      ? datasetName(table)
      : `the file with fingerprint ${card.data_hash.slice(0, 12)}`;
    return html`
      <${Alternatives} key=${card.version} id=${sets.length > 1 ? `-${card.version}` : ""} model=${model} cards=${set}
        title="${card.label}, by ${listed(sensitiveNames(/** @type {Model} */ (card)))}, from ${file}"
        about="Judged on ${count(card.evaluation.rows)} rows, with 95% intervals." />`;
  }
  const last = sets[0]?.at(-1);
  const about =
    sets.length > 1 &&
    "Versions that were judged on other rows, outcomes or groups are kept apart, as their figures cannot be compared.";
  return html`
    <${Heading} level=${2} title="Versions" about=${about}>
      ${
        can("train") &&
        html`
        <a class="button primary" href=${withQuery("#/train", { dataset: last && tableOf(last)?.id, model: model.name })}>Train again</a>
        <a class="button" href=${withQuery("#/import", { model: model.name })}>Import a version</a>`
      }
    <//>
    ${sets.map(view)}
    ${can("train") && cards.length > 1 && html`<${Compare} model=${model} datasets=${datasets} />`}`;
}

/** @param {{model: Model}} props */
export function VersionsTab({ model }) {
  const state = useLoad(
    async (api) => ({
      cards: (await api.list(path`models/${model.name}/versions`)).items,
      datasets: can("train") ? (await api.list("datasets")).items : [],
    }),
    [model.versions],
    { costly: true },
  );
  return html`<${Loaded} state=${state}>${(/** @type {Json} */ data) => html`<${Versions} model=${model} ...${data} />`}<//>`;
}
