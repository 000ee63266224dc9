// The API's reference, from the service's own OpenAPI document.

import {
  Card,
  Code,
  Empty,
  Field,
  Fold,
  Heading,
  html,
  Loaded,
  Table,
  useLoad,
  useQuery,
} from "../frame/index.js";
import { curlOf, membersOf, objectsIn, typeOf } from "./schemas.js";

/** @import { Column, Json } from "../frame/types.js" */
/** @import { Member, Operation } from "./schemas.js" */

/** @type {Record<string, string>} */
const TITLES = {
  registry: "Models and versions",
  log: "The log",
  monitoring: "Reports, monitors and alerts",
  "open inference protocol": "Open Inference Protocol",
  access: "Keys and changes",
};

/** @param {string} text With `code` between backticks. */
const prose = (text) =>
  text.split("`").map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));

/** @param {{api: Json, label: string, members: Member[]}} props Objects open to their own members. */
function Members({ api, label, members }) {
  /** @param {Member} member */
  function described({ name, about, schema }) {
    const inner = objectsIn(api, schema).map((object, at) => {
      const own = `${label}, ${name}${at ? ` ${at + 1}` : ""}`;
      return html`
        <${Fold} name=${own} title="Fields of ${object.$ref ? typeOf(api, object) : name}">
          <${Members} api=${api} label=${own} members=${membersOf(api, object)} />
        <//>`;
    });
    const usual = schema.default == null ? "" : ` Default: \`${JSON.stringify(schema.default)}\`.`;
    return html`${prose(about + usual)}${inner}`;
  }
  /** @type {Column<Member>[]} */
  const columns = [
    [
      "Name",
      ({ name, required, schema }) =>
        html`${name}<small>${typeOf(api, schema)}${required && ", required"}</small>`,
    ],
    ["Meaning", described],
  ];
  return html`<div class="members"><${Table} label=${label} columns=${columns} rows=${members} /></div>`;
}

/** @param {{api: Json, operation: Operation}} props */
function Details({ api, operation }) {
  const { method, route, parameters = [], requestBody, responses, security } = operation;
  const scopes = security?.map((/** @type {Json} */ set) =>
    Object.values(set).flat().join(" and "),
  );
  /** @type {(title: string, members: Member[]) => unknown} */
  const part = (title, members) =>
    members.length > 0 &&
    html`<h3>${title}</h3><${Members} api=${api} label="${method} ${route}: ${title}" members=${members} />`;
  /** @type {(content?: Json) => Member[]} */
  function fieldsOf(content = {}) {
    const [object] = objectsIn(api, Object.values(content)[0]?.schema ?? {});
    return object ? membersOf(api, object) : [];
  }
  /** @type {(place: string) => Member[]} */
  const given = (place) =>
    parameters
      .filter((/** @type {Json} */ one) => one.in === place)
      .map((/** @type {Json} */ one) => ({ ...one, about: one.description ?? "" }));
  const [status, answer] = Object.entries(responses)[0];
  const types = (/** @type {Json} */ { content = {} }) => Object.keys(content).join(" or ");
  return html`
    ${operation.description && html`<p>${prose(operation.description)}</p>`}
    <p class="soft small">
      ${scopes ? `Scope: ${scopes.join(", or ")}.` : "Needs no key."}
      ${requestBody && ` Takes ${types(requestBody)}.`}
      ${` Answers ${status}${answer.content ? ` with ${types(answer)}` : ""}.`}
    </p>
    <${Code} label="example of ${method} ${route}" text=${curlOf(api, operation, new URL("./", location.href).href)} />
    ${part("Body", fieldsOf(requestBody?.content))}
    ${part("Query", given("query"))}
    ${part("Headers", given("header"))}
    ${part("Answer", fieldsOf(answer.content))}`;
}

/** @param {{api: Json}} props */
function Operations({ api }) {
  const { values, bind } = useQuery({ find: "" });
  const words = values.find.toLowerCase().split(/\s+/);
  /** @type {Operation[]} */
  const all = Object.entries(api.paths).flatMap(([route, methods]) =>
    Object.entries(methods).map(([method, one]) => ({
      ...Object(one),
      route,
      method: method.toUpperCase(),
    })),
  );
  const found = all.filter(({ method, route, summary, description = "" }) =>
    words.every((word) =>
      `${method} ${route} ${summary} ${description}`.toLowerCase().includes(word),
    ),
  );
  /** @param {Operation} operation */
  function row(operation) {
    const { method, route, summary, operationId } = operation;
    const title = html`<span class="method">${method}</span> <code>${route}</code> ${summary[0]}${summary.slice(1).toLowerCase()}`;
    return html`
      <div class="route" key=${operationId}>
        <${Fold} name=${operationId} title=${title}><${Details} api=${api} operation=${operation} /><//>
      </div>`;
  }
  /** @param {string} tag */
  const section = (tag) => html`
    <${Card} key=${tag} title=${TITLES[tag] ?? tag[0].toUpperCase() + tag.slice(1)}>
      ${found.filter(({ tags }) => tags[0] === tag).map(row)}
    <//>`;
  return html`
    ${api.info.description.split("\n\n").map((/** @type {string} */ text) => html`<p>${prose(text)}</p>`)}
    <div class="fields wide"><${Field} label="Find a route" type="search" ...${bind("find")} /></div>
    ${[...new Set(found.map(({ tags }) => tags[0]))].map(section)}
    ${!found.length && html`<${Empty} title="No route matches">Try a shorter word.<//>`}`;
}

export function Reference() {
  const state = useLoad((api) => api.get("openapi.json"));
  document.title = "API · fagtb";
  return html`
    <${Heading} title="API" about=${state.data && `Version ${state.data.info.version}`}>
      <a class="button" href="openapi.json">openapi.json</a>
    <//>
    <${Loaded} state=${state}>${(/** @type {Json} */ api) => html`<${Operations} api=${api} />`}<//>`;
}
