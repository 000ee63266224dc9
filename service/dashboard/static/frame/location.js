// The place after "#": a path, and a query that holds the page's state.

import { createStore } from "./store.js";

/** @import { Route, Values } from "./types.js" */

/**
 * Escapes what is put into a route or a link: path`models/${name}`.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/**
 * A route or a link with a query. Lists repeat their name, and empty values are left out.
 * @param {string} base
 * @param {Record<string, unknown>} [query]
 */
export function withQuery(base, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value].flat().flatMap((one) => (one == null || one === "" ? [] : [[name, String(one)]])),
  );
  return pairs.length ? `${base}?${new URLSearchParams(pairs)}` : base;
}

function readPlace() {
  const [route = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { route: route.replace(/\/$/, ""), query: new URLSearchParams(query.join("?")) };
}

export const place = createStore(readPlace());
addEventListener("hashchange", () => place.set(readPlace()));

/**
 * @param {string} href Such as "#/jobs".
 * @param {{replace?: boolean}} [options] With `replace`, Back skips the present place.
 */
export function navigate(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  place.set(readPlace());
}

/**
 * The first route that fits, with the values of its `:names`.
 * @param {Route[]} routes
 * @param {string} route
 */
export function match(routes, route) {
  const given = route.split("/").map(decoded);
  for (const candidate of routes) {
    const parts = candidate.path.split("/");
    if (parts.length !== given.length) continue;
    if (!parts.every((part, at) => part.startsWith(":") || part === given[at])) continue;
    const named = parts.flatMap((part, at) =>
      part[0] === ":" ? [[part.slice(1), given[at]]] : [],
    );
    return { route: candidate, params: Object.fromEntries(named) };
  }
  return null;
}

/** @param {string} part */
export function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * @template {Record<string, any>} T
 * @param {T} values
 * @param {T} initial
 * @param {(changes: Partial<T>) => void} set
 * @param {() => void} reset
 * @returns {Values<T>}
 */
export const valuesOf = (values, initial, set, reset) => ({
  values,
  set,
  reset,
  changed: JSON.stringify(values) !== JSON.stringify(initial),
  bind: (name) => ({
    name,
    value: values[name],
    onChange: (value) => set(/** @type {Partial<T>} */ ({ [name]: value })),
  }),
});

/**
 * State that lives in the URL. Each value has its default's type: text, a list of texts or a flag.
 * @template {Record<string, string | string[] | boolean>} T
 * @param {T} defaults
 */
export function useQuery(defaults) {
  const { query } = place.use();
  const entries = Object.entries(defaults).map(([name, usual]) => {
    if (!query.has(name)) return [name, usual];
    if (Array.isArray(usual)) return [name, query.getAll(name).filter(Boolean)];
    return [name, typeof usual === "boolean" ? query.get(name) === "true" : query.get(name)];
  });
  /** @param {Partial<T>} changes */
  function set(changes) {
    const { route, query: next } = readPlace();
    for (const [name, value] of Object.entries(changes)) {
      next.delete(name);
      if (JSON.stringify(value) === JSON.stringify(defaults[name])) continue;
      const all = [value].flat();
      for (const one of all.length ? all : [""]) next.append(name, String(one ?? ""));
    }
    navigate(`#/${route}${next.size ? `?${next}` : ""}`, { replace: true });
  }
  const values = /** @type {T} */ (Object.fromEntries(entries));
  return valuesOf(values, defaults, set, () => set(defaults));
}
