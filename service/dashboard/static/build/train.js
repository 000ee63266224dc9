// Training a version.

import {
  Action,
  Card,
  Check,
  Checks,
  Field,
  FieldError,
  Fold,
  Form,
  html,
  Loaded,
  listed,
  Note,
  useForm,
  Warnings,
} from "../frame/index.js";
import {
  CardWarnings,
  DatasetField,
  ModelNameField,
  namesOf,
  numberOf,
  numbersOf,
  VersionLink,
  versionChoices,
} from "./fields.js";
import {
  algorithmOf,
  CutOffFields,
  chosenGoal,
  cutOffOf,
  GOALS,
  GoalFields,
  goalParams,
  goalValues,
  isLinear,
  PayoffFields,
  payoffsOf,
} from "./goals.js";
import { GROUPS, GroupFields, groupsOf, groupValues } from "./groups.js";
import { INPUTS, InputFields, inputColumns, inputsOf, inputValues, monotoneOf } from "./inputs.js";
import { isRegression, LABEL, LabelFields, labelColumns, labelOf, labelValues } from "./label.js";
import { DeployField, deployOf, OnTable, useStart } from "./new-version.js";
import { TuningFields, tuningParams, tuningValues } from "./tuning.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Content, Json, Model } from "../frame/types.js" */
/** @import { Dataset, Draft } from "./fields.js" */

const CUT_OFFS = [
  ["", "At a score of 0.5"],
  ["plain", "To select as many as without a goal"],
];
const SEARCH = {
  frontier: false,
  frontierGoals: "",
  without: [],
  together: false,
  baseline: "",
  test: "",
};

/** @type {(card: Json | null, dataset: Dataset) => Json} */
function initialValues(card, dataset) {
  const fresh = { ...LABEL, ...GROUPS, ...GOALS, ...INPUTS, ...SEARCH, tuning: {}, deploy: {} };
  if (!card) return fresh;
  const { settings } = card;
  return {
    ...fresh,
    ...labelValues(settings),
    ...groupValues(settings),
    ...goalValues(card),
    ...inputValues(card, dataset),
    tuning: tuningValues(settings.params),
    // An incumbent from elsewhere is what an alternative has to beat.
    ...(card.origin &&
      !card.training_rows && { baseline: String(card.version), ...(!card.goal && { goal: "" }) }),
  };
}

/** @type {(values: Json, inputs: string[]) => Json} */
function searchOf(values, inputs) {
  const { limit } = chosenGoal(values);
  const goals = numbersOf(values.frontierGoals).map((goal) => numberOf(goal, limit?.scale));
  const isFrontier = Boolean(limit) && values.frontier;
  const fits = (/** @type {number} */ goal) => goal >= 0 && goal <= Number(limit?.max);
  if (isFrontier && !numbersOf(values.frontierGoals).every(fits))
    throw new FieldError(
      "frontierGoals",
      `Give numbers from 0 to ${limit?.max}, with commas between`,
    );
  const without = inputs.filter((name) => values.without.includes(name));
  return {
    frontier: isFrontier && (goals.length ? goals : true),
    frontier_without: [
      ...without.map((name) => [name]),
      ...(values.together && without.length > 1 ? [without] : []),
    ],
    baseline: numberOf(values.baseline),
    test_dataset: values.test || null,
  };
}

/** @type {(dataset: Dataset, values: Json, card: Json | null) => Json} */
function jobOf(dataset, values, card) {
  const [regression, inputs] = [isRegression(values), namesOf(inputColumns(dataset, values))];
  const ofTrees = !isLinear(values) && {
    monotone_constraints: monotoneOf(dataset, values),
    ...(!regression && cutOffOf(values)),
  };
  return {
    dataset: dataset.id,
    like: card?.version,
    algorithm: algorithmOf(values),
    ...labelOf(dataset, values),
    ...groupsOf(values),
    ...inputsOf(dataset, values),
    ...searchOf(values, inputs),
    // Columns that were named one by one are kept even if they look like ids.
    features: card?.settings.features ? inputs : null,
    payoffs: regression ? undefined : payoffsOf(values),
    params: { ...tuningParams(values), ...ofTrees, ...goalParams(values) },
  };
}

/** @param {{form: Draft, dataset: Dataset, datasets: Json[], model?: Model}} props */
function Search({ form: { values, bind }, dataset, datasets, model }) {
  const { limit } = chosenGoal(values);
  const inputs = namesOf(inputColumns(dataset, values));
  const isSet = values.without.length || values.baseline || values.test;
  return html`
    ${limit && html`<${Check} label="Also train for other limits and without a goal, to see the trade-off" ...${bind("frontier")} />`}
    ${
      limit &&
      values.frontier &&
      html`
      <div class="fields wide">
        <${Field} label="Other limits" hint="With commas between, in the unit of “${limit.label}”." placeholder="The usual ones" ...${bind("frontierGoals")} />
      </div>`
    }
    <${Fold} name="search" title="More alternatives, and what to judge them on${isSet ? " (set)" : ""}">
      <${Checks} label="Also train a version without each of" path="frontier_without" options=${inputs} ...${bind("without")} />
      ${values.without.length > 1 && html`<${Check} label="And one without all of them" ...${bind("together")} />`}
      <div class="fields wide">
        <${Field} label="Compare with" options=${[["", "A model without a goal"], ...versionChoices(model?.versions ?? [])]} ...${bind("baseline")} />
        <${DatasetField} label="Judge on" path="test_dataset" none="A random part of the table" datasets=${datasets.filter(({ id }) => id !== dataset.id)} ...${bind("test")} />
      </div>
    <//>`;
}

/** @param {{card: Json, dataset: Dataset}} props */
function Inherited({ card, dataset }) {
  const present = namesOf(dataset.columns).map((name) => name.toLowerCase());
  const lacking = namesOf(card.input_schema).filter(
    (name) => !present.includes(name.toLowerCase()),
  );
  return html`
    <${Note}>
      This adds a version to ${card.model}. The form starts from the settings of <${VersionLink} ...${card} />, and
      columns that it did not take stay out.
      ${lacking.length > 0 && html` <strong>This table lacks its inputs ${listed(lacking)}.</strong>`}
      ${!card.goal && !card.origin && card.settings.params.adversary_weight > 0 && html` <strong>It had an adversary's weight in place of a goal: choose a goal to keep that weight.</strong>`}
    <//>
    <${CardWarnings} card=${card} />`;
}

/** @param {{dataset: Dataset, table: Content, datasets: Json[], models: Model[]}} props */
function Training({ dataset, table, datasets, models }) {
  const { draft, naming, model, card, state, submit } = useStart("train", dataset, models);
  const form = useForm(draft, initialValues(card, dataset));
  const { values } = form;
  const regression = isRegression(values);
  const train = (/** @type {Api} */ api) =>
    submit(() =>
      api.post("jobs", {
        ...naming.values,
        ...jobOf(dataset, values, card),
        ...deployOf(values, model),
      }),
    );
  const question = {
    title: "Start the form again?",
    body: "What you changed in it is lost.",
    action: "Start again",
  };
  const again =
    form.changed && html`<${Action} confirm=${question} onClick=${form.reset}>Start again<//>`;
  const isCut = values.cut || Object.keys(payoffsOf(values)).length;
  return html`
    <${Form} submit="Train" onSubmit=${train} buttons=${again}>
      <${Card} title="1. What to predict">
        <div class="fields wide">${table}<${ModelNameField} hint="An existing name adds a version." ...${naming.bind("model")} /></div>
        <${Warnings} items=${dataset.warnings} />
        <${Loaded} state=${state}>${() => card && html`<${Inherited} card=${card} dataset=${dataset} />`}<//>
        <${LabelFields} form=${form} dataset=${dataset} fixedTask=${card && isRegression(card) === regression} />
      <//>
      <${Card} title="2. Whom to be fair to" about="The model never sees these columns.">
        <${GroupFields} form=${form} dataset=${dataset} taken=${labelColumns(values)} />
      <//>
      <${Card} title="3. What it may learn from"><${InputFields} form=${form} dataset=${dataset} /><//>
      <${Card} title="4. What counts as fair">
        <${GoalFields} form=${form} />
        <${Search} form=${form} dataset=${dataset} datasets=${datasets} model=${model} />
        ${
          !regression &&
          html`
          <${Fold} name="cut" title="Cut-off and payoffs${isCut ? " (set)" : ""}">
            ${!isLinear(values) && html`<${CutOffFields} form=${form} others=${CUT_OFFS} />`}<${PayoffFields} form=${form} />
          <//>`
        }
        <${Fold} name="tuning" title=${regression ? "Loss and tuning" : `Kind of model (${isLinear(values) ? "linear" : "boosted trees"}) and tuning`}>
          ${!regression && html`<${Check} label="A linear model (logistic regression), in place of boosted trees" ...${form.bind("linear")} />`}
          <${TuningFields} form=${form} />
        <//>
      <//>
      <${DeployField} form=${form} model=${model} />
    <//>`;
}

export const TrainPage = () => html`
  <${OnTable} title="Train a model" label="Table" view=${Training}
    about="Some rows are held out from training, to judge the model on cases that it has not seen." />`;
