// The frame around every page. Each folder lists its own pages, and its tabs of a model.

import { render } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import * as admin from "./admin/index.js";
import { Reference } from "./api/reference.js";
import * as build from "./build/index.js";
import { Questions } from "./frame/actions.js";
import { html, Links, Loaded, useLoad } from "./frame/index.js";
import { place } from "./frame/location.js";
import { linksTo, Page } from "./frame/pages.js";
import { session } from "./frame/session.js";
import { Identity, SignIn } from "./frame/sign-in.js";
import { UnplacedWarnings } from "./frame/warnings.js";
import * as watch from "./watch/index.js";

const pages = [...watch.pages, ...build.pages, ...admin.pages];
const tabs = [...watch.tabs, ...build.tabs, ...admin.tabs];

// The API's reference is open to all, and has an address of its own.
const isReference = location.pathname.endsWith("/docs");

function Identifying() {
  const state = useLoad(async (api) =>
    session.set({ identity: await api.get("whoami"), refused: false }),
  );
  return html`<${Loaded} state=${state}>${() => null}<//>`;
}

function App() {
  const [{ identity, refused }, { route }] = [session.use(), place.use()];
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const arrived = useRef(route);
  useLayoutEffect(() => {
    // Screen readers and the keyboard then start from the new page's content.
    if (arrived.current && route !== arrived.current) main.current?.focus({ preventScroll: true });
    arrived.current = route;
    scrollTo(0, 0);
  }, [route]);
  const sections = isReference
    ? [["./", "Dashboard"]]
    : identity
      ? linksTo(pages, "#/", route)
      : [];
  const links = [...sections, ["docs", "API", isReference]];
  const outside = isReference ? Reference : refused ? SignIn : Identifying;
  return html`
    <header class="top">
      <button type="button" class="skip" onClick=${() => main.current?.focus()}>Skip to the content</button>
      <div>
        <a class="brand" href="./#/"><img src="static/logo.svg" alt="" width="26" height="26" />fagtb</a>
        <${Links} label="Sections" kind="sections" links=${links} />
        <${Identity} />
      </div>
    </header>
    <main ref=${main} tabindex="-1">
      <${UnplacedWarnings} />
      ${identity ? html`<${Page} pages=${pages} tabs=${tabs} />` : html`<${outside} />`}
      <${Questions} />
    </main>`;
}

render(html`<${App} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
