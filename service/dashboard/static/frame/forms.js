// Forms, whose typing is kept in the tab until it is reset or the user signs out.

import { createContext } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "./actions.js";
import { html } from "./html.js";
import { valuesOf } from "./location.js";
import { explain } from "./problems.js";
import { createStore } from "./store.js";

/** @import { Confirm, Work } from "./actions.js" */
/** @import { Known } from "./problems.js" */
/** @import { Content, Json, Values } from "./types.js" */

/** @typedef {{changes: Json, edits: number}} Draft */
/** @typedef {{controls: Map<string, Known>, errors: Record<string, string>}} Surroundings */

const drafts = createStore(/** @type {Record<string, Draft>} */ ({}));
export const FormContext = createContext(/** @type {Surroundings | null} */ (null));

/** @type {(id: string) => Draft} */
const draftOf = (id) =>
  drafts.get()[id] ?? {
    changes: JSON.parse(sessionStorage.getItem(`draft:${id}`) ?? "{}"),
    edits: 0,
  };

/** @type {(id: string, draft: Draft) => void} */
function keep(id, draft) {
  drafts.set({ ...drafts.get(), [id]: draft });
  // A browser lets no page choose a file, so that alone is lost in a reload.
  const text = JSON.stringify(draft.changes, (_, value) =>
    value instanceof File ? undefined : value,
  );
  try {
    sessionStorage.setItem(`draft:${id}`, text);
  } catch {
    // Past the tab's quota, the draft lasts until a reload.
    sessionStorage.removeItem(`draft:${id}`);
  }
}

/**
 * Only what the user changed is kept, so the other values follow `initial`.
 * @template {Json} T
 * @param {string} id Names the form and its subject, such as `train:${dataset.id}`.
 * @param {T} initial
 * @returns {Values<T> & {edits: () => number}}
 */
export function useForm(id, initial) {
  drafts.use();
  /** @param {Partial<T>} more */
  function set(more) {
    const { changes, edits } = draftOf(id);
    keep(id, { changes: { ...changes, ...more }, edits: edits + 1 });
  }
  const reset = () => keep(id, { ...draftOf(id), changes: {} });
  const values = { ...initial, ...draftOf(id).changes };
  return { ...valuesOf(values, initial, set, reset), edits: () => draftOf(id).edits };
}

/**
 * What the browser's own checks find, by control.
 * @param {HTMLFormElement} element
 * @param {Map<string, Known>} controls
 */
function faultsOf(element, controls) {
  const inputs = /** @type {HTMLInputElement[]} */ ([...element.elements]);
  const faulty = inputs.filter((input) => input.willValidate && !input.validity.valid);
  return Object.fromEntries(
    faulty.map(({ name, type, validity, validationMessage }) => {
      const missing = { file: "Choose a file.", radio: "Choose one.", "select-one": "Choose one." };
      if (validity.valueMissing) return [name, Object(missing)[type] ?? "Fill this in."];
      return [name, (validity.patternMismatch && controls.get(name)?.rule) || validationMessage];
    }),
  );
}

/**
 * @param {object} props
 * @param {{edits: () => number}} [props.form] From `useForm`. Once it has been sent, it is not sent
 *   again until the user changes something, unless it is `repeatable`.
 * @param {boolean} [props.repeatable]
 * @param {string} props.submit The button's text.
 * @param {Work} props.onSubmit
 * @param {Confirm} [props.confirm]
 * @param {boolean} [props.danger]
 * @param {Content} [props.buttons] More, beside the button.
 * @param {Content} props.children
 */
export function Form({ form, repeatable, submit, onSubmit, confirm, danger, buttons, children }) {
  const { busy = false, sent, result, error, run } = useAction();
  const element = useRef(/** @type {HTMLFormElement | null} */ (null));
  const [controls] = useState(() => /** @type {Map<string, Known>} */ (new Map()));
  const [faults, setFaults] = useState(/** @type {Record<string, string> | null} */ (null));
  const [mended, setMended] = useState(/** @type {string[]} */ ([]));
  const sentAt = useRef(-1);
  const [repeated, setRepeated] = useState(false);

  async function send(/** @type {Event} */ event) {
    event.preventDefault();
    const edits = form?.edits();
    const isRepeat = !repeatable && edits === sentAt.current;
    setRepeated(isRepeat);
    if (isRepeat || !element.current) return;
    const found = faultsOf(element.current, controls);
    const isSound = !Object.keys(found).length;
    setMended([]);
    setFaults(isSound ? null : found);
    if (isSound && (await run(onSubmit, confirm))) sentAt.current = form?.edits() ?? -1;
  }
  function edited(/** @type {any} */ event) {
    setRepeated(false);
    if (faults || error) setMended([...mended, event.target.name]);
  }
  useLayoutEffect(() => {
    const first = element.current?.querySelector("[aria-invalid=true]");
    for (
      let fold = first?.closest("details");
      fold;
      fold = fold.parentElement?.closest("details")
    ) {
      fold.open = true;
    }
    if (first instanceof HTMLElement) first.focus();
  }, [faults, error]);

  const told = error && !faults ? explain(error, [...controls.values()]) : null;
  const standing = Object.entries(faults ?? told?.fields ?? {}).filter(
    ([name]) => !mended.includes(name),
  );
  const isUploading = busy && sent !== undefined && sent < 1;
  const done = repeated ? "That is done. Change something to send it again." : !faults && result;
  return html`
    <form ref=${element} class="stack" novalidate onSubmit=${send} onInput=${edited}>
      <${FormContext.Provider} value=${{ controls, errors: Object.fromEntries(standing) }}>${children}<//>
      ${told?.rest && html`<p class="note bad" role="alert">${told.rest}</p>`}
      <div class="row buttons">
        <button class=${danger ? "primary danger" : "primary"} aria-disabled=${busy}>${submit}</button>
        ${buttons}
        ${isUploading && html`<progress value=${sent} aria-label="Upload"></progress>`}
        <span class="soft" role="status">${busy ? (isUploading ? "Uploading…" : "Working…") : done}</span>
      </div>
    </form>`;
}
