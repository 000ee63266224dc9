// Labelled controls. Each takes `...${bind(name)}` from `useForm` or `useQuery`.

import { useContext, useId, useLayoutEffect, useRef } from "preact/hooks";
import { FormContext } from "./forms.js";
import { html } from "./html.js";

/** @import { Binding, Content } from "./types.js" */

/**
 * @typedef {object} Labelled
 * @property {string} label
 * @property {Content} [hint]
 * @property {string | string[]} [path] The service's names for it, if not its own name: any run of
 *   an error's path, such as "min_ratio", "canary.share" or "sensitive.0".
 * @property {string} [rule] What to say when its text does not fit a pattern.
 */
/** @typedef {Labelled & Binding} Control */
/** @typedef {string | number | [value: string | number, text: string, about?: Content]} Option */

/** @param {Option[]} options */
const spelled = (options) =>
  options.map((option) => {
    const [value, text, about] = Array.isArray(option) ? option : [option, String(option)];
    return { value, text, about };
  });

/**
 * Makes a control known to its form, and gives what ties it to its hint and its error.
 * @param {Labelled & {name?: string}} control
 */
function useControl({ name: given, label, hint, path = [], rule }) {
  const [form, id] = [useContext(FormContext), useId()];
  const name = given ?? id;
  useLayoutEffect(() => {
    form?.controls.set(name, { name, label, rule, paths: [name, path].flat() });
    return () => void form?.controls.delete(name);
  });
  const error = form?.errors[name];
  const described = [hint && `${id}-hint`, error && `${id}-error`].filter(Boolean).join(" ");
  return {
    id,
    ties: { name, "aria-describedby": described || undefined, "aria-invalid": error && "true" },
    notes: html`
      ${hint && html`<span id="${id}-hint" class="hint">${hint}</span>`}
      ${error && html`<span id="${id}-error" class="error" role="alert">${error}</span>`}`,
  };
}

/**
 * An input of any `type`, a "textarea", or a select when it has `options`. Its value is text, or a
 * File. Other properties, such as `required` and `min`, go to the element.
 * @param {Control & {options?: Option[], type?: string, required?: boolean}} props
 */
export function Field({ label, hint, path, rule, name, value, onChange, options, type, ...more }) {
  const { id, ties, notes } = useControl({ name, label, hint, path, rule });
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => {
    if (type !== "file" || !input.current || input.current.files?.[0] === value) return;
    const chosen = new DataTransfer();
    if (value instanceof File) chosen.items.add(value);
    input.current.files = chosen.files;
  }, [type, value]);
  const onInput = (/** @type {any} */ { target }) =>
    onChange(type === "file" ? (target.files[0] ?? null) : target.value);
  const props = { id, onInput, ...ties, ...(type !== "file" && { value: value ?? "" }), ...more };

  let control = html`<input ref=${input} type=${type} ...${props} />`;
  if (type === "textarea") control = html`<textarea rows="4" ...${props}></textarea>`;
  if (options) {
    const choices = spelled(options);
    // A value from a link or a draft is in force even if it is not on offer, so it is shown.
    if (!choices.some((choice) => String(choice.value) === String(value ?? ""))) {
      choices.unshift({ value: value ?? "", text: String(value || "Choose…"), about: null });
    }
    control = html`
      <select ...${props}>${choices.map((one) => html`<option key=${one.value} value=${one.value}>${one.text}</option>`)}</select>`;
  }
  return html`<div class="field"><label for=${id}>${label}</label>${control}${notes}</div>`;
}

/** @param {Control} props Its value is a flag. */
export function Check({ value, onChange, ...control }) {
  const { ties, notes } = useControl(control);
  return html`
    <div class="field">
      <label class="check">
        <input type="checkbox" checked=${Boolean(value)} ...${ties} onChange=${() => onChange(!value)} />
        ${control.label}
      </label>
      ${notes}
    </div>`;
}

/**
 * @param {Labelled & {options: Option[], type: string, required?: boolean,
 *   isOn: (value: unknown) => boolean, toggle: (value: unknown) => void}} props
 */
function Choices({ options, type, required, isOn, toggle, ...control }) {
  const { id, ties, notes } = useControl(control);
  const choices = spelled(options);
  return html`
    <fieldset class="field">
      <legend>${control.label}</legend>
      <div class=${choices.some(({ about }) => about) ? "choices" : "row"}>
        ${choices.map(
          ({ value, text, about }, at) => html`
          <label key=${value} class="choice">
            <input type=${type} required=${required} checked=${isOn(value)} ...${ties}
              aria-labelledby="${id}-${at}" onChange=${() => toggle(value)}
              ...${about ? { "aria-describedby": `${id}-${at}-about` } : {}} />
            <span><span id="${id}-${at}">${text}</span>${about && html`<small id="${id}-${at}-about">${about}</small>`}</span>
          </label>`,
        )}
      </div>
      ${notes}
    </fieldset>`;
}

/** @param {Control & {options: Option[]}} props Its value lists the ticked options, in their order. */
export function Checks({ value, onChange, ...props }) {
  const isOn = (/** @type {unknown} */ one) => value.map(String).includes(String(one));
  const all = spelled(props.options).map((option) => option.value);
  const toggle = (/** @type {unknown} */ one) =>
    onChange(all.filter((other) => isOn(other) !== (other === one)));
  return html`<${Choices} type="checkbox" isOn=${isOn} toggle=${toggle} ...${props} />`;
}

/** @param {Control & {options: Option[], required?: boolean}} props One of a few options. */
export function Radios({ value, onChange, ...props }) {
  const isOn = (/** @type {unknown} */ one) => String(one) === String(value);
  return html`<${Choices} type="radio" isOn=${isOn} toggle=${onChange} ...${props} />`;
}
