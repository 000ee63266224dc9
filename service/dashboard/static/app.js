// The frame, the routes after "#", and the key.

import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { call, forgetKey, storeKey, storedKey } from "./api.js";
import { AlertsPage } from "./pages/alerts.js";
import { DatasetPage } from "./pages/dataset.js";
import { DatasetsPage } from "./pages/datasets.js";
import { JobPage, JobsPage } from "./pages/jobs.js";
import { ModelPage } from "./pages/model.js";
import { ModelsPage } from "./pages/models.js";
import { useForm } from "./state.js";
import { Card, Empty, Field, Form, Heading, Links, html } from "./ui.js";

const SECTIONS = [["#/models", "Models"], ["#/data", "Data"], ["#/jobs", "Jobs"], ["#/alerts", "Alerts"], ["docs", "API"]];

function placeOf(hash) {
  try {
    const [section, ...rest] = hash.slice(2).split("/").map(decodeURIComponent);
    return [section || "models", ...rest];
  } catch {
    return ["unknown"];
  }
}

function Page({ place: [section, id, tab, version] }) {
  if (section === "models") return id ? html`<${ModelPage} name=${id} tab=${tab} version=${version} />` : html`<${ModelsPage} />`;
  if (section === "data") return id ? html`<${DatasetPage} id=${id} />` : html`<${DatasetsPage} />`;
  if (section === "jobs") return id ? html`<${JobPage} id=${id} />` : html`<${JobsPage} />`;
  if (section === "alerts") return html`<${AlertsPage} />`;
  return html`<${Empty} title="There is no such page" action="See the models" href="#/models">The link may be mistyped.<//>`;
}

function SignIn({ onDone }) {
  const [{ key }, bind] = useForm({ key: "" });
  async function signIn() {
    storeKey(key.trim());
    await call("whoami").catch((error) => (forgetKey(), Promise.reject(error)));
    onDone();
  }
  return html`
    <${Heading} title="Sign in" about=${html`This service needs an API key. Its operator makes one with <code>fagtb keys create</code>.`} />
    <${Card}>
      <${Form} submit="Sign in" onSubmit=${signIn}>
        <${Field} label="API key" type="password" required pattern="\\s*[!-~]+\\s*" hint="It is kept in this tab only." ...${bind("key")} />
      <//>
    <//>`;
}

function App() {
  const [hash, setHash] = useState(location.hash);
  const [needsKey, setNeedsKey] = useState(false);
  const main = useRef();
  useEffect(() => {
    addEventListener("key-needed", () => setNeedsKey(true));
    addEventListener("hashchange", () => {
      setHash(location.hash);
      // Screen readers and the keyboard then start from the new page's content.
      main.current.focus({ preventScroll: true });
      scrollTo(0, 0);
    });
  }, []);
  const place = placeOf(hash);
  document.title = `${place[0] === "models" && place[1] ? place[1] : place[0]} · fagtb`;
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <header class="top"><div>
      <a class="brand" href="#/models"><img src="static/logo.svg" alt="" width="26" height="26" />fagtb</a>
      <${Links} aria-label="Sections" links=${SECTIONS} current="#/${place[0]}" />
      ${storedKey() && !needsKey && html`<button onClick=${() => (forgetKey(), location.reload())}>Sign out</button>`}
    </div></header>
    <main ref=${main} tabindex="-1">
      ${needsKey ? html`<${SignIn} onDone=${() => setNeedsKey(false)} />` : html`<${Page} key=${place.slice(0, 2).join("/")} place=${place} />`}
    </main>`;
}

render(html`<${App} />`, document.getElementById("app"));
