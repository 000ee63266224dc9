// Comparing like with like: the choice of strata, and the pooled figure beside the overall one.

import {
  Api,
  Card,
  Conditional,
  Estimate,
  explain,
  Facts,
  Field,
  html,
  listed,
  METRICS,
  Note,
  path,
  useLoad,
} from "../frame/index.js";
import { knownColumns } from "./filters.js";

/** @import { Binding, Json, Model, Report } from "../frame/types.js" */

const MOST = 3;

/**
 * @param {Api} api
 * @param {Model} model
 * @returns {Promise<Json[]>} The `name` and `type` of each input that is logged.
 */
async function inputsOf(api, { name, features, feature_types, deployment, versions }) {
  const version = deployment.live ?? versions.at(-1);
  if (version) return (await api.get(path`models/${name}/versions/${version}`)).input_schema;
  return features.map((/** @type {string} */ one) => ({ name: one, type: feature_types[one] }));
}

/** @param {{model: Model, report: Report, metric: string, error: unknown} & Binding} props */
export function Strata({ model, report, metric, error, value, onChange }) {
  const inputs = useLoad(() => inputsOf(new Api(), model), [model]).data ?? [];
  const all = [...model.segments, ...knownColumns(model), ...inputs.map(({ name }) => name)];
  const columns = [...new Set(all)].filter((name) => !report.by.includes(name));
  /** @type {string[]} */
  const given = value;
  if (!given.length && (report.probabilities || !columns.length)) return null;

  /** @type {(entry: string, at: number) => unknown} */
  function fields(entry, at) {
    const cut = columns.includes(entry) ? -1 : entry.lastIndexOf(":");
    const [column, edges] = cut < 0 ? [entry, ""] : [entry.slice(0, cut), entry.slice(cut + 1)];
    const put = (/** @type {string} */ next) =>
      onChange(given.toSpliced(at, 1, next).filter(Boolean));
    const isNumber = inputs.some(({ name, type }) => name === column && type === "number");
    return html`
      <${Field} label=${["Alike in", "And in", "And also in"][at] ?? `Column ${at + 1}`} name="given-${at}" value=${column} onChange=${put}
        options=${[["", at ? "Nothing else" : "Choose…"], ...columns]} />
      ${
        (isNumber || edges) &&
        html`
        <${Field} label="Bands of ${column}" name="bands-${at}" hint="Where to cut, such as 0.8, 0.95. Without bands, only equal values are alike." value=${edges}
          onChange=${(/** @type {string} */ text) => put(text ? `${column}:${text}` : column)} />`
      }`;
  }
  const { conditional } = report;
  const shown = conditional?.[metric]
    ? metric
    : model.positive_label == null
      ? "mean_score_difference"
      : "p_rule";
  const { title, format } = METRICS[shown];
  const figures = conditional && [
    [`${title} overall`, html`<${Estimate} of=${report.metrics[shown]} format=${format} />`],
    [
      `Alike in ${listed(conditional.given)}`,
      html`<${Estimate} of=${conditional[shown]} format=${format} />`,
    ],
  ];
  const fault =
    error &&
    explain(error)
      .rest.replace(/^Given: |, as in given=.*\d|, got \[.*\]/g, "")
      .replace(/\bbins\b/, "bands");
  const slots = given.length < Math.min(MOST, columns.length) ? [...given, ""] : given;
  return html`
    <${Card} title="Compare like with like"
      about="Groups may differ in what they apply for. Comparing within each kind of case can explain a gap, or uncover one.">
      <div class="fields wide">${slots.map(fields)}</div>
      ${fault && html`<${Note} tone="bad"><span role="alert">${fault}</span><//>`}
      ${figures && html`<div role="group" aria-label="Overall and among alike cases"><${Facts} large items=${figures} /></div>`}
    <//>
    <${Conditional} report=${report} metric=${metric} />`;
}
