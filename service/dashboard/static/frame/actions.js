// Doing something on the service: once, and after asking where it cannot be undone.

import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Api, ApiError } from "./api.js";
import { html } from "./html.js";
import { reloadAll } from "./loading.js";
import { place } from "./location.js";
import { Failure, FieldError } from "./problems.js";
import { createStore } from "./store.js";
import { announce, Warnings } from "./warnings.js";

/** @import { Content } from "./types.js" */

/**
 * @typedef {object} Question
 * @property {string} title Such as "Delete this table?"
 * @property {Content} body What will happen.
 * @property {string} action The button that goes ahead, such as "Delete".
 * @property {boolean} [danger] False where nothing is lost.
 * @property {string} [typed] Text that the user must type first.
 */
/** @typedef {Question | ((api: Api) => Question | null | Promise<Question | null>)} Confirm */
/** @typedef {(api: Api) => unknown} Work If it gives text, that is shown as its result. */
/** @typedef {Question & {warnings: string[], route: string, answer: (yes: boolean) => void}} Asked */

const asked = createStore(/** @type {Asked | null} */ (null));

/**
 * Warnings from the calls that made the question, such as a dry run, are part of it.
 * @param {Confirm} confirm
 * @returns {Promise<boolean>}
 */
async function agreed(confirm) {
  const api = new Api();
  const question = typeof confirm === "function" ? await confirm(api) : confirm;
  if (!question) return true;
  const { route } = place.get();
  return new Promise((answer) => asked.set({ ...question, warnings: api.warnings, route, answer }));
}

/** @param {Asked} props */
function Dialog({ title, body, action, danger = true, typed, warnings, route, answer }) {
  const [dialog, id] = [useRef(/** @type {HTMLDialogElement | null} */ (null)), useId()];
  const [text, setText] = useState("");
  const hasLeft = place.use().route !== route;
  useLayoutEffect(
    () => (hasLeft ? dialog.current?.close() : dialog.current?.showModal()),
    [hasLeft],
  );
  const ready = !typed || text.trim() === typed;
  function closed() {
    answer(dialog.current?.returnValue === "yes");
    asked.set(null);
  }
  function submit(/** @type {Event} */ event) {
    event.preventDefault();
    if (ready) dialog.current?.close("yes");
  }
  return html`
    <dialog ref=${dialog} aria-labelledby="${id}-title" aria-describedby="${id}-body" onClose=${closed}>
      <form class="stack" onSubmit=${submit}>
        <h2 id="${id}-title">${title}</h2>
        <div id="${id}-body" class="stack">${typeof body === "string" ? html`<p>${body}</p>` : body}</div>
        <${Warnings} items=${warnings} />
        ${
          typed &&
          html`
          <div class="field">
            <label for=${id}>Type ${typed} to confirm</label>
            <input id=${id} autocomplete="off" value=${text}
              onInput=${(/** @type {any} */ event) => setText(event.target.value)} />
          </div>`
        }
        <div class="row end">
          <button type="button" autofocus=${!typed} onClick=${() => dialog.current?.close()}>Go back</button>
          <button class=${danger ? "primary danger" : "primary"} disabled=${!ready}>${action}</button>
        </div>
      </form>
    </dialog>`;
}

export function Questions() {
  const question = asked.use();
  return question && html`<${Dialog} ...${question} />`;
}

/** `run` ignores a call while another is under way, and says whether its work was done. */
export function useAction() {
  /** @typedef {{busy?: boolean, sent?: number, result?: string, error?: unknown}} State */
  const [state, setState] = useState(/** @type {State} */ ({}));
  const running = useRef(false);
  /** @type {(work: Work, confirm?: Confirm) => Promise<boolean>} */
  async function run(work, confirm) {
    if (running.current) return false;
    running.current = true;
    const api = new Api((sent) => setState({ busy: true, sent }));
    try {
      setState({});
      if (confirm && !(await agreed(confirm))) return false;
      setState({ busy: true });
      const result = await work(api);
      setState({ result: typeof result === "string" ? result : undefined });
      return true;
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof FieldError)) console.error(error);
      setState({ error });
      // The cause of a refusal, even of a dry run, may be that the page is out of date.
      if (error instanceof ApiError && !api.wrote) reloadAll();
      return false;
    } finally {
      running.current = false;
      if (api.wrote || api.warnings.length) announce(api.warnings);
      if (api.wrote) reloadAll();
    }
  }
  return { ...state, run };
}

/**
 * A button that does something on the service. Other properties go to the button.
 * @param {{onClick: Work, confirm?: Confirm, children: Content}} props
 */
export function Action({ onClick, confirm, children, ...attributes }) {
  const { busy = false, error, result, run } = useAction();
  const click = (/** @type {MouseEvent} */ event) => event.detail < 2 && run(onClick, confirm);
  return html`
    <button type="button" aria-disabled=${busy} onClick=${click} ...${attributes}>${children}</button>
    ${result && html`<span class="soft small" role="status">${result}</span>`}
    <${Failure} error=${error} />`;
}
