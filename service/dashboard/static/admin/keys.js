// Who may do what.

import { useState } from "preact/hooks";
import {
  Action,
  Badge,
  Card,
  Checks,
  Code,
  day,
  Field,
  FieldError,
  Form,
  html,
  Loaded,
  listed,
  Note,
  path,
  Table,
  useForm,
  useLoad,
} from "../frame/index.js";
import { isOpen, session } from "../frame/session.js";
import { signIn } from "../frame/sign-in.js";
import { AdminHeading } from "./heading.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json } from "../frame/types.js" */

const SCOPES = [
  ["read", "read", "See models, reports and alerts, but no single decision. Changes nothing."],
  ["audit", "audit", "As read, with single decisions. Sets monitors and answers alerts."],
  ["train", "train", "Upload data, train and import models, and put them into service."],
  ["predict", "predict", "For programs: ask for predictions, and send decisions and outcomes."],
  ["admin", "admin", "Everything, with keys, erasure and deletion."],
];

function NewKey() {
  const isFirst = isOpen();
  const form = useForm("key", { name: "", scopes: isFirst ? ["admin"] : [] });
  const [made, setMade] = useState(/** @type {Json | null} */ (null));
  /** @param {Api} api */
  async function create(api) {
    const { name, scopes } = form.values;
    const key = await api.post("keys", { name: name.trim(), scopes });
    setMade(key);
    form.reset();
    if (isFirst) await signIn(api, key.key);
  }
  function question() {
    if (!isFirst) return null;
    if (!form.values.scopes.includes("admin")) {
      throw new FieldError(
        "scopes",
        "The first key needs admin, or nobody here could make another",
      );
    }
    return {
      title: "Close the service to anyone without a key?",
      body: "Every person and program will need a key from then on, and this cannot be undone. You stay signed in with this one.",
      action: "Make the first key",
    };
  }
  return html`
    <${Card} title="Make a key" about="Give each person and each program its own, so that changes are recorded under the right name.">
      <${Form} form=${form} submit="Make key" onSubmit=${create} confirm=${question}>
        <div class="fields wide">
          <${Field} label="Name" required maxlength="100" pattern=".*\\S.*" rule="Fill this in." hint="Whose it is" ...${form.bind("name")} />
        </div>
        <${Checks} label="What it may do" options=${SCOPES} ...${form.bind("scopes")} />
      <//>
      ${
        made &&
        html`
        <${Note}>
          <div class="stack">
            <p role="status"><strong>The key for ${made.name}.</strong> Copy it now: it is not stored, and is never shown again.</p>
            <${Code} label="the new key" text=${made.key} />
          </div>
        <//>`
      }
    <//>`;
}

/** @param {{keys: Json[]}} props */
function Keys({ keys }) {
  const active = keys.filter((key) => !key.revoked_at);
  const isOwn = (/** @type {Json} */ key) => session.get().identity?.actor.endsWith(`(${key.id})`);
  /** @param {Json} key */
  function revoke(key) {
    const isLastAdmin = active.every((one) => one.scopes.includes("admin") === (one === key));
    const body = [
      "Whoever uses it is refused at once. This cannot be undone.",
      isOwn(key) && "You are signed in with it.",
      isOwn(key) &&
        isLastAdmin &&
        "No other key listed here has admin, so a new one may have to be made on the server's command line.",
    ];
    const question = {
      title: `Revoke the key of ${key.name}?`,
      body: body.filter(Boolean).join(" "),
      action: "Revoke",
    };
    return html`
      <${Action} class="danger" aria-label="Revoke ${key.name}" confirm=${question}
        onClick=${(/** @type {Api} */ api) => api.delete(path`keys/${key.id}`)}>Revoke<//>`;
  }
  /** @type {Column<Json>[]} */
  const columns = [
    [
      "Name",
      (key) =>
        html`${key.name} ${isOwn(key) && html`<${Badge} tone="info">Yours<//>`}<small>${key.id}</small>`,
    ],
    ["May", (key) => listed(key.scopes)],
    ["Made", (key) => day(key.created_at)],
    ["Standing", (key) => (key.revoked_at ? `Revoked on ${day(key.revoked_at)}` : revoke(key))],
  ];
  const rows = [...active, ...keys.filter((key) => key.revoked_at)];
  return html`
    <${Card} title="Keys"><${Table} label="Keys" columns=${columns} rows=${rows} muted=${(/** @type {Json} */ key) => key.revoked_at} /><//>`;
}

export function KeysPage() {
  const state = useLoad((api) => api.list("keys"));
  return html`
    <${AdminHeading} current="Keys" />
    ${isOpen() && html`<${Note} tone="unsure">No key exists yet, so anyone who can reach this service may do everything.<//>`}
    <${NewKey} />
    <${Loaded} state=${state}>${(/** @type {Json} */ { items }) => items.length > 0 && html`<${Keys} keys=${items} />`}<//>`;
}
