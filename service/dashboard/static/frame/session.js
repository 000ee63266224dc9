// Who is signed in, and what their key may do.

import { createStore } from "./store.js";

/** @import { Scope } from "./types.js" */

const KEY = "fagtb-key";

/**
 * `identity` is null until the service has accepted the key; `refused` once it has asked for one.
 * @typedef {{identity: {actor: string, scopes: Scope[]} | null, refused: boolean}} Session
 */
export const session = createStore(/** @type {Session} */ ({ identity: null, refused: false }));

/** Whether the service has no key yet, and so lets everyone in. */
export const isOpen = () => session.get().identity?.actor === "anonymous";

export const storedKey = () => sessionStorage.getItem(KEY);

/** @param {string} key */
export const storeKey = (key) => sessionStorage.setItem(KEY, key);

/** Drafts go too, since they can hold people's data. */
export function signOut() {
  sessionStorage.clear();
  location.reload();
}

/**
 * Whether the key has one of these scopes. `admin` has them all, and `audit` has `read`.
 * @param {Scope[]} scopes
 */
export function can(...scopes) {
  const own = session.get().identity?.scopes ?? [];
  const has = (/** @type {Scope} */ scope) =>
    own.includes(scope) || (scope === "read" && own.includes("audit"));
  return own.includes("admin") || scopes.some(has);
}
