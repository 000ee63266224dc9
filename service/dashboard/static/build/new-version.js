// What training and importing share: a table, a model's name, and the version to start from.

import {
  Api,
  ApiError,
  Card,
  Check,
  Empty,
  FieldError,
  Heading,
  html,
  Loaded,
  navigate,
  path,
  useForm,
  useLoad,
  useQuery,
} from "../frame/index.js";
import { bindEntry, DatasetField } from "./fields.js";

/** @import { Content, Json, Model } from "../frame/types.js" */
/** @import { Dataset, Draft } from "./fields.js" */

/** @param {unknown} error What has been deleted is null. */
export function unlessAbsent(error) {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}

/**
 * The version asked for, or else the last one. Of a frontier, that is the one for the job's goal.
 * @type {(api: Api, model: Model, like: string) => Promise<Json>}
 */
async function startingCard(api, { name, versions }, like) {
  const card = (/** @type {string | number} */ number) =>
    api.get(path`models/${name}/versions/${number}`);
  if (like) return card(like);
  const last = await new Api().get(path`models/${name}/versions/${Math.max(...versions)}`);
  const job = await new Api().get(path`jobs/${last.job}`).catch(unlessAbsent);
  return card(job?.version ?? last.version);
}

/** @param {Json} job Its page leads back to the present form. */
export function showJob({ id }) {
  sessionStorage.setItem(`form:${id}`, location.hash);
  navigate(path`#/jobs/${id}`);
}

/** @param {Json} dataset */
const nameFor = ({ name }) =>
  (name ?? "")
    .split(".")[0]
    .replace(/[^\w-]+/g, "-")
    .replace(/^[-_]+/, "")
    .slice(0, 60);

/**
 * The model's name as it is typed, and the model and version that it leads to, if any.
 * @param {string} purpose
 * @param {Dataset} dataset
 * @param {Model[]} models
 */
export function useStart(purpose, dataset, models) {
  const asked = useQuery({ model: "", like: "" }).values;
  // By the file and not the table, so that reading it again loses nothing.
  const draft = `${purpose}:${dataset.sha256}:${asked.model}:${asked.like}`;
  const naming = useForm(`${draft}:name`, { model: asked.model || nameFor(dataset) });
  const model = models.find(({ name }) => name === naming.values.model);
  const like = model?.name === asked.model ? asked.like : "";
  const state = useLoad(
    async (api) => (model?.versions.length ? startingCard(api, model, like) : null),
    [model?.name, like],
  );
  /** @type {Json | null} */
  const card = (model && state.data?.model === model.name && state.data) || null;
  /** @param {() => Promise<Json>} send Starts the job. */
  async function submit(send) {
    if (model?.versions.length && !card) {
      throw new FieldError("model", "Its earlier settings have not been read yet");
    }
    showJob(await send());
  }
  return { draft, naming, model, card, state, submit };
}

/** @param {{form: Draft, model?: Model}} props */
export function DeployField({ form, model }) {
  const live = model?.deployment.live;
  const label = live
    ? `Replace version ${live} as the live one, unless the goal is missed`
    : "Put it into service, unless the goal is missed";
  return html`<${Check} label=${label} ...${bindEntry(form, "deploy", String(live))} value=${deploys(form.values, model)} />`;
}

/** @type {(values: Json, model?: Model) => boolean} A tick made for a first version replaces no live one. */
const deploys = (values, model) =>
  values.deploy[String(model?.deployment.live)] ?? !model?.deployment.live;

/** @type {(values: Json, model?: Model) => Json} */
export const deployOf = (values, model) => ({
  deploy: deploys(values, model) && "unless_missed",
  // A version that went live in the meantime was not on the screen to be replaced.
  keep_live: !model?.deployment.live,
});

/**
 * @param {{title: string, about: string, label: string, hint?: string, view: (props: any) => Content}} props
 *   `view` is drawn once a table is chosen.
 */
export function OnTable({ title, about, label, hint, view }) {
  const { values, bind } = useQuery({ dataset: "", model: "", like: "" });
  const lists = useLoad(async (api) => {
    const [datasets, models] = await Promise.all([api.list("datasets"), api.list("models")]);
    return { datasets: datasets.items, models: models.items };
  });
  const chosen = useLoad(
    async (api) => values.dataset && api.get(path`datasets/${values.dataset}`),
    [values.dataset],
  );
  /** @param {Json} loaded */
  function page(loaded) {
    if (!loaded.datasets.length) {
      return html`<${Empty} title="There is no table yet" action="Upload a table" href="#/data">It needs one row a case, with its outcome and its groups.<//>`;
    }
    const table = html`
      <${DatasetField} label=${label} datasets=${loaded.datasets} ...${bind("dataset")}
        hint=${html`${hint} <a href="#/data">Upload another</a>`} />`;
    return chosen.data
      ? html`<${view} dataset=${chosen.data} table=${table} ...${loaded} />`
      : html`<${Card}><div class="fields wide">${table}</div><${Loaded} state=${chosen}>${() => null}<//><//>`;
  }
  return html`<${Heading} title=${title} about=${about} /><${Loaded} state=${lists}>${page}<//>`;
}
