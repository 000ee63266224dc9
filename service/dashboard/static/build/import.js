// Bringing in a model that was made elsewhere.

import {
  Card,
  Checks,
  Field,
  FieldError,
  Fold,
  Form,
  html,
  Loaded,
  linesOf,
  Note,
  path,
  useForm,
  Warnings,
} from "../frame/index.js";
import {
  bindEntry,
  CardWarnings,
  entryOf,
  ModelNameField,
  namesOf,
  numberOf,
  VersionLink,
  versionChoices,
} from "./fields.js";
import {
  algorithmOf,
  CutOffFields,
  cutOffOf,
  GOALS,
  GoalFields,
  goalParams,
  PayoffFields,
  payoffsOf,
} from "./goals.js";
import { GROUPS, GroupFields, groupsOf, groupValues } from "./groups.js";
import { freeColumns, INPUTS, ReasonCodes, reasonCodesOf, Segments, segmentsOf } from "./inputs.js";
import { isRegression, LABEL, LabelFields, labelColumns, labelOf, labelValues } from "./label.js";
import { DeployField, deployOf, OnTable, useStart } from "./new-version.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Content, Json, Model } from "../frame/types.js" */
/** @import { Dataset, Draft } from "./fields.js" */

const OF_FILE = {
  file: null,
  features: "",
  coded: [],
  categories: {},
  output: "",
  positive_class: "",
  logits: "",
};
/** By the service's names for them, since it is only the job that can find one lacking. */
export const UNSAID = {
  features: "Its inputs, in order",
  output: "The output that is the score",
  positive_class: "Its class for the favourable value",
  logits: "Its scores are",
  categories: "Columns that it takes as codes",
  positive_label: "Favourable value",
};
const SCALES = [
  ["", "Detect"],
  ["false", "Probabilities"],
  ["true", "Log-odds"],
];

/** @type {(dataset: Dataset, values: Json) => Json} A `.fagtb` file brings whatever is left unsaid. */
function specOf(dataset, values) {
  const regression = isRegression(values);
  const categories = values.coded.map((/** @type {string} */ name) => {
    const listed = linesOf(entryOf(values.categories, name) ?? "");
    if (!listed.length) throw new FieldError(`categories.${name}`, `List the values of ${name}`);
    return [name, listed];
  });
  const optional = {
    features: linesOf(values.features),
    categories: Object.fromEntries(categories),
    output: values.output.trim(),
    params: values.goal === "none" ? null : goalParams(values),
    reason_codes: reasonCodesOf(namesOf(freeColumns(dataset, values)), values),
    segments: segmentsOf(dataset, values),
    sample_weight: values.weight,
    baseline: numberOf(values.baseline),
    ...(!regression && {
      ...cutOffOf(values),
      payoffs: payoffsOf(values),
      positive_class: values.positive_class.trim(),
      logits: values.logits && values.logits === "true",
    }),
  };
  const stated = Object.entries(optional).filter(
    ([, value]) => !['""', "null", "[]", "{}"].includes(JSON.stringify(value)),
  );
  const algorithm = regression || optional.params ? algorithmOf(values) : undefined;
  return {
    dataset: dataset.id,
    algorithm,
    ...labelOf(dataset, values),
    ...groupsOf(values),
    ...Object.fromEntries(stated),
  };
}

/** @param {{form: Draft, columns: string[]}} props */
function FileOptions({ form, columns }) {
  const { values, bind } = form;
  return html`
    <div class="fields wide">
      <${Field} label=${UNSAID.features} type="textarea" hint="One column a line, if the file does not name them." ...${bind("features")} />
      <${Field} label=${UNSAID.output} hint="If an ONNX graph has several." ...${bind("output")} />
      ${
        !isRegression(values) &&
        html`
        <${Field} label=${UNSAID.positive_class} hint="Such as 1, if it has other names for them." ...${bind("positive_class")} />
        <${Field} label=${UNSAID.logits} options=${SCALES} ...${bind("logits")} />`
      }
    </div>
    <${Checks} label=${UNSAID.categories} path="categories" options=${columns} ...${bind("coded")} />
    <div class="fields wide">
      ${values.coded.map(
        (/** @type {string} */ name) => html`
        <${Field} key=${name} label="Values of ${name}" type="textarea" hint="One a line, starting with that of code 0." ...${bindEntry(form, "categories", name)} />`,
      )}
    </div>`;
}

/** @param {{dataset: Dataset, table: Content, models: Model[]}} props */
function Importing({ dataset, table, models }) {
  const { draft, naming, model, card, state, submit } = useStart("import", dataset, models);
  const inherited = card && {
    ...labelValues(card.settings),
    ...groupValues(card.settings),
    segments: card.segments,
  };
  const form = useForm(
    draft,
    /** @type {Json} */ ({
      ...LABEL,
      ...GROUPS,
      ...GOALS,
      ...INPUTS,
      ...OF_FILE,
      goal: "none",
      baseline: "",
      deploy: {},
      ...inherited,
    }),
  );
  const { values, bind } = form;
  const columns = namesOf(freeColumns(dataset, values));
  /** @param {Api} api */
  function send(api) {
    const body = new FormData();
    body.set("spec", JSON.stringify({ ...specOf(dataset, values), ...deployOf(values, model) }));
    body.set("file", values.file);
    return submit(() => api.post(path`models/${naming.values.model}/versions`, body));
  }
  const joining = () =>
    card &&
    html`
    <${Note}>This adds a version to ${card.model}, and starts from the outcome and the groups of <${VersionLink} ...${card} />.<//>
    <${CardWarnings} card=${card} />`;
  return html`
    <${Form} submit="Import" onSubmit=${send}>
      <${Card} title="1. The model">
        <div class="fields wide">${table}<${ModelNameField} hint="An existing name adds a version." ...${naming.bind("model")} /></div>
        <${Warnings} items=${dataset.warnings} />
        <${Loaded} state=${state}>${joining}<//>
        <${Field} label="Model file" type="file" required hint="A .fagtb file, an ONNX graph or a LightGBM text model." ...${bind("file")} />
        <${LabelFields} form=${form} dataset=${dataset} fixedTask=${card && isRegression(card) === isRegression(values)} />
        <${Fold} name="file" title="What the file may leave unsaid"><${FileOptions} form=${form} columns=${columns} /><//>
        <${ReasonCodes} form=${form} names=${columns} />
      <//>
      <${Card} title="2. Whom it should be fair to">
        <${GroupFields} form=${form} dataset=${dataset} taken=${labelColumns(values)} />
        <${Segments} form=${form} dataset=${dataset} />
      <//>
      <${Card} title="3. What to judge it by" about="The model is not changed. With no goal here, a .fagtb file keeps its own.">
        <${GoalFields} form=${form} />
        ${card && html`<div class="fields wide"><${Field} label="Compare with" options=${[["", "Nothing"], ...versionChoices(model?.versions ?? [])]} ...${bind("baseline")} /></div>`}
        ${
          !isRegression(values) &&
          html`
          <${CutOffFields} form=${form} others=${[["", "As the file says, or else at 0.5"]]} />
          <${Fold} name="payoffs" title="Payoffs"><${PayoffFields} form=${form} /><//>`
        }
      <//>
      <${DeployField} form=${form} model=${model} />
    <//>`;
}

export const ImportPage = () => html`
  <${OnTable} title="Import a model" label="Table to judge it on" hint="Cases with outcomes, which it has not seen." view=${Importing}
    about="It is checked, judged like one that was trained here, and can then be served or compared with alternatives." />`;
