// From a file of decisions to its report. The file becomes the log of a model served elsewhere.

import { isNumeric, ModelNameField, namesOf } from "../build/fields.js";
import { GROUPS, GroupFields, groupColumns, groupsOf } from "../build/groups.js";
import {
  FILE_KINDS,
  optionsOf,
  READING,
  ReadingOptions,
  readingQuery,
  uploaded,
  uploadTable,
} from "../build/reading.js";
import {
  Action,
  ApiError,
  Card,
  Check,
  Checks,
  can,
  Field,
  FieldError,
  Fold,
  Form,
  Heading,
  html,
  Loaded,
  Note,
  navigate,
  path,
  plural,
  Radios,
  useForm,
  useLoad,
  useQuery,
  Warnings,
} from "../frame/index.js";
import { checkUnused, fieldsOf, KINDS, LOG_FIELDS, mayAudit, taskOf } from "./declare.js";

/** @import { DataColumn, Dataset } from "../build/fields.js" */
/** @import { Api } from "../frame/index.js" */
/** @import { Json, Values } from "../frame/types.js" */

const MOST_SEGMENT_VALUES = 200;
/** @type {Record<string, string>} */
const HINTS = {
  outcome: "What really happened. It gives error rates.",
  timestamp: "It gives the figures over time.",
  prediction_id: "For adding outcomes later.",
};

/** @type {(dataset: Dataset, field: string) => string} The column that the log takes for a field by its name alone. */
const namesake = ({ columns }, field) =>
  namesOf(columns).find(
    (name) => name.toLowerCase().replace(/[ _]/g, "") === field.replace("_", ""),
  ) ?? "";

/** @type {(field: string, kind: string) => (column: DataColumn) => boolean} */
const suits = (field, kind) => (column) => {
  if (field === "score" || (field === "outcome" && kind === "amounts")) return isNumeric(column);
  return !["decision", "outcome"].includes(field) || column.distinct === column.commonest.length;
};

/** @param {Dataset} dataset */
function initialOf(dataset) {
  const stem = (dataset.name ?? "").replace(/(\.\w+)?(\.gz)?$/, "");
  return {
    ...GROUPS,
    ...Object.fromEntries(
      Object.keys(LOG_FIELDS).map((field) => [field, namesake(dataset, field)]),
    ),
    name: stem
      .replace(/[^\w.]+/g, "-")
      .replace(/^[^a-z\d]+|-$/gi, "")
      .slice(0, 100),
    ...{
      kind: "decisions",
      positive_label: "",
      undecided: [],
      lower_is_better: false,
      exposure: "",
    },
    ...{ segments: [], features: [], file: null, declared: "" },
  };
}

/**
 * What the form's values mean, where a column that has one part to play is given no second.
 * @param {Dataset} dataset
 * @param {Json} values
 */
function planOf(dataset, values) {
  const chosen = fieldsOf(values.kind)
    .map((field) => [field, values[field]])
    .filter(([, column]) => column);
  const fields = chosen.map(([, column]) => column);
  const grouped = groupColumns(values);
  const free = dataset.columns.filter(
    ({ name }) => !fields.includes(name) && !grouped.includes(name),
  );
  const ticked = (/** @type {string[]} */ names) =>
    names.filter((name) => namesOf(free).includes(name));
  const [segments, features] = [ticked(values.segments), ticked(values.features)];
  const used = [...fields, ...grouped, ...segments, ...features];
  // A column called "outcome" may hold the decisions. The log's own field then needs another name.
  const displaced = Object.keys(LOG_FIELDS).filter((field) =>
    used.includes(namesake(dataset, field)),
  );
  const columns = Object.fromEntries([
    ...displaced.map((field) => [field, `logged ${field}`]),
    ...chosen,
  ]);
  const labels = dataset.columns.find(({ name }) => name === values.decision)?.commonest ?? [];
  const isPositive = (/** @type {Json} */ { value }) => String(value) === values.positive_label;
  const others = labels.filter((one) => !isPositive(one));
  return {
    fields,
    used,
    free,
    segments,
    features,
    columns,
    labels,
    positive: labels.find(isPositive),
    others,
    // The log takes a row without a decision only if it has a score.
    mayBeUndecided: values.kind === "decisions" && others.length > 1 && Boolean(values.score),
  };
}

/** @param {{form: Values<Json>, dataset: Dataset, plan: ReturnType<typeof planOf>}} props */
function Contents({ form: { values, bind, set }, dataset, plan }) {
  const { kind } = values;
  /** @param {string} field */
  function column(field) {
    const required = field === (kind === "decisions" ? "decision" : "score");
    const own = namesake(dataset, field);
    const isRead = own && (values[field] === own || !plan.used.includes(own));
    const names = namesOf(dataset.columns.filter(suits(field, kind)));
    const label =
      field === "score" && kind === "amounts" ? "Price or amount" : Object(LOG_FIELDS)[field];
    const hint =
      field === "outcome" && kind === "decisions"
        ? "What really happened, in the decision's own words."
        : HINTS[field];
    // Choosing a column takes it from the field that had it.
    const choose = (/** @type {string} */ name) =>
      set({
        ...Object.fromEntries(
          Object.keys(LOG_FIELDS)
            .filter((one) => values[one] === name)
            .map((one) => [one, ""]),
        ),
        [field]: name,
      });
    return html`
      <${Field} key=${field} label=${label} required=${required} hint=${hint} ...${bind(field)} onChange=${choose}
        options=${required || isRead ? names : [["", "None"], ...names]} />`;
  }
  const option = (/** @type {Json} */ { value, rows }) => [
    String(value),
    `${value} (${plural(rows, "row")})`,
  ];
  const rest = plan.mayBeUndecided
    ? html`
      <${Checks} label="Values that are no decision" options=${plan.others.map(option)} ...${bind("undecided")}
        hint="Such as pending or withdrawn. They are read as missing, in every column. The rest count as not selected." />`
    : html`<${Note} tone="unsure">All other values count as not selected. If some are no decision, such as pending or withdrawn, first take their rows out of the file.<//>`;
  const labels = html`
    <${Radios} label="Decision that selects" required options=${plan.labels.map(option)} ...${bind("positive_label")}
      hint="Usually the favourable one. The report compares how often each group gets it." />
    ${plan.positive && plan.others.length > 1 && rest}`;
  const amounts = html`
    <${Check} label="Lower is better, as for a price" ...${bind("lower_is_better")} />
    <div class="fields wide">
      <${Field} label="Exposure" hint="What outcomes are divided by, such as years insured." ...${bind("exposure")}
        options=${[["", "None"], ...namesOf(plan.free.filter(isNumeric))]} />
    </div>`;
  return html`
    <${Card} title="What the file holds">
      <${Radios} label="Kind of result" options=${KINDS} ...${bind("kind")} />
      <div class="fields">${fieldsOf(kind).map(column)}</div>
      ${kind === "decisions" && plan.labels.length > 0 && labels}${kind === "amounts" && amounts}
    <//>`;
}

/** @param {{dataset: Dataset, dropCopy: (api: Api) => Promise<unknown>}} props */
function Roles({ dataset, dropCopy }) {
  const form = useForm(`audit:${dataset.id}`, /** @type {Json} */ (initialOf(dataset)));
  const { values, bind } = form;
  const { name, kind } = values;
  const plan = planOf(dataset, values);
  const kept = uploaded.get(dataset.sha256);
  /** @type {string[]} */
  const undecided = plan.mayBeUndecided
    ? values.undecided.filter((/** @type {string} */ one) => one !== values.positive_label)
    : [];

  function definition() {
    const negative_labels = plan.others
      .map(({ value }) => value)
      .filter((value) => !undecided.includes(String(value)));
    if (kind === "decisions" && !negative_labels.length)
      throw new FieldError("decision", "This needs two different decisions at least");
    const { columns, segments, features } = plan;
    const labels = kind === "decisions" && {
      positive_label: plan.positive?.value,
      negative_labels,
    };
    return { ...taskOf(values), ...labels, ...groupsOf(values), columns, segments, features };
  }
  /** @param {Api} api */
  async function audit(api) {
    const [file, wanted] = [kept ?? values.file, definition()];
    if (file.size !== dataset.bytes)
      throw new FieldError("file", `This is not the same file as ${dataset.name}`);
    // After a refusal or a lost answer, the model of this name is our own.
    if (values.declared !== name) await checkUnused(api, name);
    await api.put(path`models/${name}`, wanted);
    form.set({ declared: name });
    const options = readingQuery(optionsOf(dataset));
    try {
      await api.post(path`models/${name}/log`, file, {
        query: { ...options, missing: [...options.missing, ...undecided] },
      });
    } catch (error) {
      // Its labels are fixed, so an empty model would stand in the way of a corrected form.
      if (error instanceof ApiError && !error.passing && values.declared !== name && can("admin")) {
        await api.delete(path`models/${name}`);
        form.set({ declared: "" });
      }
      throw error;
    }
    // The user has just chosen to leave these out.
    api.warnings = api.warnings.filter((text) => !text.startsWith("these columns were ignored"));
    await dropCopy(api);
    form.reset();
    navigate(path`#/models/${name}/fairness`, { replace: true });
  }
  const segments = namesOf(
    plan.free.filter(({ distinct }) => distinct > 1 && distinct <= MOST_SEGMENT_VALUES),
  );
  return html`
    <${Form} submit="Make the report" onSubmit=${audit}>
      <${Contents} form=${form} dataset=${dataset} plan=${plan} />
      <${Card} title="Groups"><${GroupFields} form=${form} dataset=${dataset} taken=${plan.fields} /><//>
      ${
        plan.free.length > 0 &&
        html`
        <${Card} title="Other columns" about="Only those that you tick are kept.">
          ${segments.length > 0 && html`<${Checks} label="Segments" options=${segments} hint="To filter by and to compare within, such as product or department." ...${bind("segments")} />`}
          <${Fold} name="inputs" title="Inputs${plan.features.length ? ` (${plan.features.length})` : ""}">
            <${Checks} label="Inputs" options=${namesOf(plan.free)} hint="To compare within bands of them, to search for unfair segments, and to see drift." ...${bind("features")} />
          <//>
        <//>`
      }
      <${Card}>
        <div class="fields wide"><${ModelNameField} hint="The report is kept under this name, with the models." ...${bind("name")} /></div>
        ${!kept && html`<${Field} label="The file again" type="file" required hint="The browser no longer holds ${dataset.name ?? "it"}." ...${bind("file")} />`}
      <//>
    <//>`;
}

export function AuditPage() {
  const {
    values: { dataset: id },
    set,
  } = useQuery({ dataset: "" });
  const form = useForm("audit", { ...READING, file: /** @type {File | null} */ (null), copy: "" });
  // Not read again after a change, since the last change deletes it.
  const state = useLoad(async (api) => (id ? api.get(path`datasets/${id}`) : null), [id], {
    costly: true,
  });
  /** @param {Api} api */
  async function read(api) {
    if (!form.values.file) return;
    const dataset = await uploadTable(api, form.values.file, form.values);
    form.set({ copy: dataset.id });
    set({ dataset: dataset.id });
  }
  /** @param {Api} api The table served only to list the columns, and it holds people's records. */
  const dropCopy = async (api) => form.values.copy === id && api.delete(path`datasets/${id}`);
  /** @param {Api} api */
  const goBack = (api) => dropCopy(api).then(() => set({ dataset: "" }));
  /** @param {Api} api */
  const finish = (api) => dropCopy(api).then(form.reset);

  const heading = html`<${Heading} title="Audit a file of decisions" about="A row for each person: what was decided, and their groups. The model itself is not needed." />`;
  if (!mayAudit()) {
    return html`${heading}<${Note} tone="unsure">This needs a key that may train, predict and read. An administrator can make you one.<//>`;
  }
  /** @param {Dataset | null} dataset */
  const roles = (dataset) =>
    dataset &&
    html`
      <${Card} title=${dataset.name ?? "The file"} about="${plural(dataset.rows, "row")} and ${plural(dataset.columns.length, "column")}."
        aside=${html`<${Action} onClick=${goBack}>Change the file, or how it is read<//>`}>
        <${Warnings} items=${state.warnings} />
      <//>
      <${Roles} key=${dataset.id} dataset=${dataset} dropCopy=${finish} />`;
  const start = html`
    <${Card}>
      <${Form} submit="Read the file" onSubmit=${read}>
        <${Field} label="File" type="file" required hint=${FILE_KINDS} ...${form.bind("file")} />
        <${Fold} name="reading" title="How to read the file"><${ReadingOptions} form=${form} /><//>
      <//>
    <//>`;
  return html`${heading}${id ? html`<${Loaded} state=${state}>${roles}<//>` : start}`;
}
