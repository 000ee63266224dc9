// More columns for a model that is served elsewhere. A trained one gets its own from its versions.

import {
  Field,
  FieldError,
  Fold,
  Form,
  html,
  linesOf,
  listed,
  path,
  useForm,
} from "../frame/index.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Model } from "../frame/types.js" */

const LISTS = {
  sensitive: ["Group columns", "Such as age band"],
  segments: ["Segments", "To filter reports by, such as branch"],
  features: ["Inputs", "To find the causes of a gap"],
  unknown_values: ["Values that mean unknown", "Such as not given"],
};

/** @param {{model: Model}} props */
export function Additions({ model }) {
  const names = Object.keys(LISTS);
  const form = useForm(
    `additions:${model.name}`,
    Object.fromEntries(names.map((one) => [one, ""])),
  );
  const added = (/** @type {string} */ name) => linesOf(form.values[name]);
  function question() {
    const all = names.flatMap(added);
    if (!all.length) throw new FieldError("sensitive", "Fill in at least one of these");
    return {
      title: `Add ${listed(all.map((text) => `“${text}”`))}?`,
      body: "Decisions that are already logged stay as they are. What is added cannot be taken off again, so check its spelling against your files.",
      action: "Add",
      danger: false,
    };
  }
  /** @param {Api} api */
  async function add(api) {
    const { positive_label, negative_labels, columns } = model;
    const lists = names.map((name) => [name, [...new Set([...model[name], ...added(name)])]]);
    const definition = { positive_label, negative_labels, columns, ...Object.fromEntries(lists) };
    await api.put(path`models/${model.name}`, definition);
    form.reset();
    return "Added, for the decisions that are sent from now on.";
  }
  const fields = Object.entries(LISTS).map(
    ([name, [label, hint]]) =>
      html`<${Field} type="textarea" rows="2" label=${label} hint="${hint}. One a line." ...${form.bind(name)} />`,
  );
  return html`
    <${Fold} name="additions" title="Log more columns">
      <${Form} form=${form} submit="Add to the log" onSubmit=${add} confirm=${question}>
        <div class="fields wide">${fields}</div>
      <//>
    <//>`;
}
