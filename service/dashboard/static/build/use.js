// Using a model: as its tab, and as a page for a key that may only predict.

import {
  Card,
  can,
  Field,
  Form,
  Heading,
  html,
  Loaded,
  Note,
  path,
  useForm,
  useLoad,
  useQuery,
  withQuery,
} from "../frame/index.js";
import { Calling } from "./calling.js";
import { CardWarnings, ModelNameField, versionChoices } from "./fields.js";
import { Trial } from "./trial.js";

/** @import { Json, Model } from "../frame/types.js" */

/** @param {number[]} range */
function middleOf([low, high]) {
  const middle = Number(((low + high) / 2).toPrecision(2));
  return Number.isInteger(low) && Number.isInteger(high) ? Math.round(middle) : middle;
}

/** @param {Json[]} inputs */
const madeUp = (inputs) =>
  Object.fromEntries(
    inputs.map(({ name, type, categories, range = [0, 0] }) => [
      name,
      type === "number" ? middleOf(range) : (categories?.[0] ?? "text"),
    ]),
  );

/** @param {Json} card */
function madeUpGroups({ sensitive, evaluation }) {
  const entries = sensitive.flatMap((/** @type {any} */ entry) => {
    const shares = Object.values(entry.probabilities ?? {});
    if (shares.length) return shares.map((column, at) => [column, Number(at === 0)]);
    const column = entry.column ?? entry;
    return [[column, entry.bins?.[0] ?? evaluation.groups[0]?.group[column] ?? "text"]];
  });
  return Object.fromEntries(entries);
}

/** @param {{model: Model}} props */
export function UseTab({ model: { name, versions, deployment } }) {
  const { values, bind } = useQuery({ version: String(deployment.live ?? Math.max(...versions)) });
  const state = useLoad(
    (api) => api.get(path`models/${name}/versions/${values.version}`),
    [values.version],
    { costly: true },
  );
  const choice =
    versions.length > 1 &&
    html`<${Field} label="Version" options=${versionChoices(versions)} ...${bind("version")} />`;
  const view = (/** @type {Json} */ card) => html`
    ${
      can("predict")
        ? html`<${Trial} name=${name} version=${String(card.version)} inputs=${card.input_schema} card=${card}>${choice}<//>`
        : html`<${Note}>Trying a record needs a key with the scope predict.<//>`
    }
    <${CardWarnings} card=${card} />
    ${
      can("train") &&
      html`
      <${Card} title="Score a table" about="Every row at once, with reasons if you like, as a file to download."
        aside=${html`<a class="button" href=${withQuery("#/score", { model: name, version: card.version })}>Choose a table</a>`} />`
    }
    ${!deployment.live && html`<${Note} tone="unsure">No version is live, so a program's call is refused until one is.<//>`}
    <${Calling} name=${name} example=${{ ...madeUp(card.input_schema), ...madeUpGroups(card) }} />`;
  return html`<${Loaded} state=${state}>${view}<//>`;
}

/** @param {{name: string}} props The inference protocol describes a model to any key that may predict. */
function ByName({ name }) {
  const {
    values: { version },
    bind,
  } = useQuery({ version: "" });
  const state = useLoad(
    (api) =>
      api.get(version ? path`v2/models/${name}/versions/${version}` : path`v2/models/${name}`),
    [version],
    { costly: true },
  );
  /** @param {Json} metadata */
  function view({ inputs: tensors, versions }) {
    const inputs = tensors.map((/** @type {Json} */ one) => ({
      name: one.name,
      type: one.datatype === "BYTES" ? "category" : "number",
    }));
    return html`
      <${Trial} name=${name} version=${version} inputs=${inputs}>
        <${Field} label="Version" options=${[["", "In service"], ...versionChoices(versions)]} ...${bind("version")} />
      <//>
      <${Calling} name=${name} example=${madeUp(inputs)} />`;
  }
  return html`<${Loaded} state=${state}>${view}<//>`;
}

export function TryPage() {
  const {
    values: { model },
    set,
  } = useQuery({ model: "", version: "" });
  const form = useForm("try", { model });
  function open() {
    set({ model: form.values.model, version: "" });
    form.reset();
  }
  return html`
    <${Heading} title="Try a model" about="Score one record, and see how a program calls it." />
    <${Card}>
      <${Form} submit="Open" onSubmit=${open}>
        <div class="fields wide"><${ModelNameField} hint="Ask whoever gave you the key." ...${form.bind("model")} /></div>
      <//>
    <//>
    ${model && html`<${ByName} key=${model} name=${model} />`}`;
}
