// Changing which versions answer, always after a dry run and a question.

import { Action, Badge, can, Facts, html, path, whereServed } from "../frame/index.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

/** @param {Json} deployment */
export const described = (deployment) => whereServed({ kind: "trained", deployment });

/** @param {{model: Model, version: number}} props */
export function Role({ model: { deployment }, version }) {
  const { live, canary, shadow } = deployment;
  if (version === live && canary?.share === 1)
    return html`<${Badge} tone="unsure">Live, with no traffic<//>`;
  const role =
    version === live
      ? "live"
      : version === canary?.version
        ? "canary"
        : version === shadow && "shadow";
  return role && html`<${Badge} status=${role} />`;
}

/**
 * The properties of an Action or a Form that makes this change.
 * @param {string} name
 * @param {Json} now The deployment that is on the screen. If it is no longer so, nothing is done.
 * @param {() => Json} wanted
 */
export function change(name, now, wanted) {
  const headers = { "If-Match": `"${now.revision}"` };
  /** @type {(api: Api, query?: Json) => Promise<Json>} */
  const put = (api, query) =>
    api.put(path`models/${name}/deployment`, wanted(), { headers, query });
  /** @param {Api} api */
  async function confirm(api) {
    const after = await put(api, { dry_run: true });
    const stops = !after.live;
    return {
      title: stops ? `Take ${name} out of service?` : `Change how ${name} is served?`,
      body: html`<div class="roomy"><${Facts} items=${[["Now", described(now)], ["Afterwards", described(after)]]} /></div><p>This takes effect at once.</p>`,
      action: stops
        ? "Take it out of service"
        : after.warnings.length
          ? "Go ahead anyway"
          : "Go ahead",
      danger: after.warnings.length > 0,
    };
  }
  return { confirm, work: (/** @type {Api} */ api) => put(api) };
}

/** @param {{model: Model, version: number}} props A shadow stays; a canary was checked against the old one. */
export function MakeLive({ model: { name, deployment }, version }) {
  if (!can("train") || deployment.live === version) return null;
  const { confirm, work } = change(name, deployment, () => ({
    live: version,
    shadow: deployment.shadow === version ? null : deployment.shadow,
  }));
  return html`<${Action} confirm=${confirm} onClick=${work} aria-label="Make live: version ${version}">Make live<//>`;
}
