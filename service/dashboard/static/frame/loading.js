// Reading from the service, and keeping what was read current.

import { useEffect, useState } from "preact/hooks";
import { Api, ApiError } from "./api.js";
import { count, sentence } from "./format.js";
import { html } from "./html.js";
import { useQuery } from "./location.js";
import { Failure } from "./problems.js";
import { createStore } from "./store.js";
import { useReceived } from "./warnings.js";

/** @import { Content } from "./types.js" */

const RETRY_MS = 2000;
const changes = createStore(0);

/** Every load on the page reads again. Forms and actions call this once they have written. */
export const reloadAll = () => changes.set(changes.get() + 1);

/**
 * @template T
 * @typedef {object} Load
 * @property {T | undefined} data
 * @property {unknown} error
 * @property {string[]} warnings Of every answer that `data` was made from.
 * @property {boolean} pending Nothing has come yet for these inputs; `data` is for the last ones.
 * @property {() => void} reload
 */

/**
 * Runs `load` when `inputs` change, after any change that the user makes, and after an outage.
 * @template T
 * @param {(api: Api) => Promise<T>} load
 * @param {unknown[]} [inputs] Compared as JSON.
 * @param {object} [options]
 * @param {number | ((data: T) => number | false)} [options.every] Milliseconds between readings.
 * @param {boolean} [options.costly] Not read again after the user's changes.
 * @returns {Load<T>}
 */
export function useLoad(load, inputs = [], { every = 0, costly = false } = {}) {
  /** @typedef {{key?: string, data?: T, error?: unknown, warnings: string[]}} State */
  const [state, setState] = useState(/** @type {State} */ ({ warnings: [] }));
  const [turn, setTurn] = useState(0);
  const [key, changed] = [JSON.stringify(inputs), changes.use()];
  const reload = () => setTurn((last) => last + 1);
  useEffect(() => {
    let [current, timer] = [true, 0];
    const again = (/** @type {number | false} */ delay) => {
      if (delay) timer = setTimeout(() => (document.hidden ? again(delay) : reload()), delay);
    };
    const api = new Api();
    (async () => load(api))().then(
      (data) => {
        if (!current) return;
        setState({ key, data, warnings: api.warnings });
        again(typeof every === "function" ? every(data) : every);
      },
      (error) => {
        if (!current) return;
        if (!(error instanceof ApiError)) console.error(error);
        // In an outage the page stays, with whatever is being typed into it.
        const passing = error instanceof ApiError && error.passing;
        setState((last) => ({
          ...(passing && last.key === key ? last : { warnings: [] }),
          key,
          error,
        }));
        again(passing ? RETRY_MS : typeof every === "number" && every);
      },
    );
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [key, turn, costly || changed]);
  useReceived(state.warnings);
  const { data, error, warnings } = state;
  return { data, error, warnings, pending: state.key !== key, reload };
}

/**
 * Shows a load: its error, or what `children` makes of its data.
 * @template T
 * @param {{state: Load<T>, children: (data: T) => Content}} props
 */
export function Loaded({ state: { data, error, pending }, children }) {
  const retrying = error instanceof ApiError && error.passing;
  const cause = sentence((retrying && error.message) || "The service cannot be reached");
  const outage = `${cause} ${data === undefined ? "" : "This may be out of date. "}Trying again…`;
  return html`
    <div class="loaded" aria-busy=${pending}>
      ${retrying ? html`<p class="note unsure" role="alert">${outage}</p>` : html`<${Failure} error=${error} />`}
      ${data === undefined ? !error && html`<p class="soft" role="status">Loading…</p>` : children(data)}
    </div>`;
}

/** @typedef {Load<{items: any[], more: boolean}> & {showMore: () => void}} PagedLoad */

/**
 * The start of a list, which `More` makes longer. Its length is in the URL, under `name`.
 * @param {string} route
 * @param {Record<string, unknown>} [query]
 * @param {{size?: number, name?: string, every?: number | ((data: {items: any[]}) => number | false)}} [options]
 * @returns {PagedLoad}
 */
export function usePaged(route, query = {}, { size = 50, name = "show", every } = {}) {
  const { values, set } = useQuery({ [name]: String(size) });
  const most = Math.max(Math.floor(Number(values[name])) || size, 1);
  const state = useLoad((api) => api.list(route, query, most), [route, query, most], { every });
  return { ...state, showMore: () => set({ [name]: String(most + size) }) };
}

/** @param {{state: PagedLoad}} props */
export const More = ({ state: { data, showMore } }) =>
  data?.more &&
  html`
    <div class="row">
      <button type="button" onClick=${showMore}>Show more</button>
      <span class="soft small">Only the first ${count(data.items.length)} are shown.</span>
    </div>`;
