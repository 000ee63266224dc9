// From the URL to a page, or to a model and one of its tabs.

import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { listed, sensitiveNames, whereServed } from "./format.js";
import { html } from "./html.js";
import { Empty, Heading, Links } from "./layout.js";
import { Loaded, useLoad } from "./loading.js";
import { decoded, match, navigate, path, place, withQuery } from "./location.js";
import { can } from "./session.js";

/** @import { Content, Json, Model, Route, Scope } from "./types.js" */

/** @type {Scope[]} */
const SEES_MODELS = ["train", "read"];

/** @param {Route[]} routes Those that get a link, in order. */
export const menuOf = (routes) =>
  routes
    .filter(({ menu, scopes, unless }) => menu && can(...scopes) && !(unless && can(...unless)))
    .sort((a, b) => Number(a.menu) - Number(b.menu));

/**
 * @param {Route[]} routes
 * @param {string} base What each link starts with.
 * @param {string} current The present route, from `base` on.
 * @returns {[string, string, boolean][]}
 */
export function linksTo(routes, base, current) {
  const { query } = place.get();
  return menuOf(routes).map(({ path: own, title, keeps = [] }) => [
    withQuery(base + own, Object.fromEntries(keeps.map((name) => [name, query.getAll(name)]))),
    title,
    own.split("/")[0] === current.split("/")[0],
  ]);
}

/** @param {{title: string, level: number, children: Content}} props */
const DeadEnd = ({ title, level, children }) =>
  level === 1
    ? html`<${Heading} title=${title} about=${children} /><p><a href="#/">Go to the start</a></p>`
    : html`<${Empty} title=${title}>${children}<//>`;

/** @param {{scopes: Scope[], level: number}} props */
const NotAllowed = ({ scopes, level }) => html`
  <${DeadEnd} title="Your key does not open this page" level=${level}>
    It needs the scope ${scopes.join(" or ")}. An administrator can make you such a key.
  <//>`;

/** @param {{level: number, children: Content}} props */
function Guarded({ level, children }) {
  const [error, retry] = useErrorBoundary((caught) => console.error(caught));
  const { query } = place.use();
  useLayoutEffect(() => void (error && retry()), [String(query)]);
  return error
    ? html`<${DeadEnd} title="This page could not be shown" level=${level}>If you followed a link, a part of it may be mistyped.<//>`
    : children;
}

/** @param {{routes: Route[], route: string, base: string, model?: Model}} props */
function Routed({ routes, route, base, model }) {
  const found = match(routes, route);
  const [first] = route ? [] : menuOf(routes);
  const level = model ? 2 : 1;
  useLayoutEffect(() => {
    const { query } = place.get();
    if (first) navigate(`${base}${first.path}${query.size ? `?${query}` : ""}`, { replace: true });
    document.title = [found?.route.title, model?.name, "fagtb"].filter(Boolean).join(" · ");
  }, [route, base]);
  if (first) return null;
  if (!found)
    return html`<${DeadEnd} title="There is no such page" level=${level}>The link may be mistyped.<//>`;
  const { scopes, view } = found.route;
  if (!can(...scopes)) return html`<${NotAllowed} scopes=${scopes} level=${level} />`;
  return html`<${Guarded} key=${route} level=${level}><${view} ...${found.params} model=${model} /><//>`;
}

/** @param {Json} model */
function predicts({ task, positive_label, lower_is_better }) {
  if (task === "regression")
    return `predicts a number${lower_is_better ? ", and lower is better" : ""}`;
  return positive_label == null ? "scores only" : `selects “${positive_label}”`;
}

/** @param {{name: string, tabs: Route[], route: string}} props */
function ModelPage({ name, tabs, route }) {
  const state = useLoad((api) => api.get(path`models/${name}`), [name], { every: 15_000 });
  const base = path`#/models/${name}/`;
  /** @param {Model} model */
  function page(model) {
    const own = tabs.filter(({ when }) => when?.(model) ?? true);
    const about = `${whereServed(model)} · ${predicts(model)} · groups by ${listed(sensitiveNames(model))}`;
    return html`
      <p class="soft under-title">${about}</p>
      <${Links} label="Views of this model" links=${linksTo(own, base, route)} />
      <${Routed} routes=${own} route=${route} base=${base} model=${model} />`;
  }
  return html`<${Heading} title=${name} /><${Loaded} state=${state}>${page}<//>`;
}

/** @param {{pages: Route[], tabs: Route[]}} props */
export function Page({ pages, tabs }) {
  const { route } = place.use();
  const [section, name, ...rest] = route.split("/");
  if (section !== "models" || !name)
    return html`<${Routed} routes=${pages} route=${route} base="#/" />`;
  if (!can(...SEES_MODELS)) return html`<${NotAllowed} scopes=${SEES_MODELS} level=${1} />`;
  return html`<${ModelPage} key=${name} name=${decoded(name)} tabs=${tabs} route=${rest.join("/")} />`;
}
