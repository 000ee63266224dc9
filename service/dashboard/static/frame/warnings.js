// The service's warnings. A page may place them; whichever it does not, the frame shows.

import { useLayoutEffect } from "preact/hooks";
import { plural, sentence } from "./format.js";
import { html } from "./html.js";
import { place } from "./location.js";
import { createStore } from "./store.js";

const MOST_UNFOLDED = 4;

/** @typedef {ReturnType<typeof createStore<string[][]>>} Lists */
const received = createStore(/** @type {string[][]} */ ([]));
const placed = createStore(/** @type {string[][]} */ ([]));
/** Of the last change. They last while the user stays on the page that it led to. */
const ofChange = createStore({ route: "", texts: /** @type {string[]} */ ([]) });

/**
 * @param {Lists} store
 * @param {string[]} texts
 */
function useListed(store, texts) {
  useLayoutEffect(() => {
    if (!texts.length) return;
    const own = [...texts];
    store.set([...store.get(), own]);
    return () => store.set(store.get().filter((other) => other !== own));
  }, [JSON.stringify(texts)]);
}

/** @param {string[]} texts Shown for as long as the calling component is. */
export const useReceived = (texts) => useListed(received, texts);

/** @param {string[]} texts Warnings that the calling component says in a form of its own. */
export const usePlaced = (texts) => useListed(placed, texts);

/** @param {string[]} texts */
export const announce = (texts) => ofChange.set({ route: place.get().route, texts });

/** @param {{texts: string[], folded?: boolean}} props */
function List({ texts, folded = false }) {
  if (!texts.length) return null;
  const shown = folded ? 0 : texts.length > MOST_UNFOLDED + 1 ? MOST_UNFOLDED : texts.length;
  const list = (/** @type {string[]} */ some) =>
    html`<ul>${some.map((text) => html`<li>${sentence(text)}</li>`)}</ul>`;
  const rest = plural(texts.length - shown, shown ? "more warning" : "warning");
  return html`
    <div class="warnings">
      ${shown > 0 && html`<strong>Worth knowing</strong>${list(texts.slice(0, shown))}`}
      ${shown < texts.length && html`<details><summary>${rest}</summary>${list(texts.slice(shown))}</details>`}
    </div>`;
}

/**
 * Puts warnings here, and not at the top of the page. `folded` shows only their count until asked.
 * @param {{items?: string[] | null, folded?: boolean}} props
 */
export function Warnings({ items, folded }) {
  const texts = [...new Set(items ?? [])];
  usePlaced(texts);
  return html`<${List} texts=${texts} folded=${folded} />`;
}

export function UnplacedWarnings() {
  const [{ route }, change] = [place.use(), ofChange.use()];
  const [loaded, shown] = [received.use().flat(), new Set(placed.use().flat())];
  const unplaced = (/** @type {string[]} */ texts) =>
    [...new Set(texts)].filter((text) => !shown.has(text));
  const recent = change.route === route ? unplaced(change.texts) : [];
  useLayoutEffect(() => {
    if (ofChange.get().route !== route) announce([]);
  }, [route]);
  const standing = unplaced(loaded).filter((text) => !recent.includes(text));
  return html`
    <${List} texts=${standing} />
    <div class="toast" role="status">
      ${
        recent.length > 0 &&
        html`<${List} texts=${recent} /><button type="button" onClick=${() => announce([])}>Dismiss</button>`
      }
    </div>`;
}
