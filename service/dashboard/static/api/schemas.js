// OpenAPI's schemas, as rows of a table and as a command to run.

/** @import { Json } from "../frame/types.js" */

/** @typedef {Json & {method: string, route: string}} Operation */
/** @typedef {{name: string, schema: Json, required: boolean, about: string}} Member */

/** @type {(schema: Json) => string | undefined} */
const nameOf = (schema) => schema.$ref?.split("/").at(-1);

/** @type {(document: Json, schema: Json) => Json} */
export const resolved = (document, schema) =>
  schema.$ref ? { ...document.components.schemas[String(nameOf(schema))], ...schema } : schema;

/** @type {(schema: Json) => Json[]} The schemas that a union, a list or a map is made of. */
function partsOf({ anyOf, oneOf, items, additionalProperties: values }) {
  return anyOf ?? oneOf ?? [items, values].filter((part) => part && part !== true);
}

/** @type {(document: Json, schema: Json) => string} Such as "list of string or Binned". */
export function typeOf(document, given) {
  const schema = resolved(document, given);
  if (schema.properties) return nameOf(given)?.replace(/-(In|Out)put$/, "") ?? "object";
  const choices = schema.enum ?? ("const" in schema && [schema.const]);
  if (choices) return choices.map((/** @type {unknown} */ one) => JSON.stringify(one)).join(" or ");
  const parts = [...new Set(partsOf(schema).map((part) => typeOf(document, part)))].join(" or ");
  if (schema.type === "array") return parts ? `list of ${parts}` : "list";
  if (schema.type === "object") return parts ? `map to ${parts}` : "object";
  return parts || (schema.format === "binary" ? "file" : (schema.type ?? "any"));
}

/** @type {(document: Json, schema: Json) => Json[]} The objects that a value can be, or hold. */
export function objectsIn(document, given) {
  const schema = resolved(document, given);
  return schema.properties
    ? [schema]
    : partsOf(schema).flatMap((part) => objectsIn(document, part));
}

/** @type {(document: Json, object: Json) => Member[]} */
export const membersOf = (document, { properties, required = [] }) =>
  Object.entries(properties).map(([name, schema]) => ({
    name,
    schema,
    required: required.includes(name),
    about: schema.description ?? resolved(document, schema).description ?? "",
  }));

/** @type {(document: Json, content: Json) => unknown} */
function exampleOf(document, { example, schema }) {
  const { examples, properties = {}, required = [] } = resolved(document, schema);
  const needed = (/** @type {string} */ name) => [
    name,
    properties[name].examples?.[0] ?? `<${name}>`,
  ];
  return example ?? examples?.[0] ?? Object.fromEntries(required.map(needed));
}

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * @param {Json} document
 * @param {Operation} operation
 * @param {string} base The service's address, with a slash at its end.
 */
export function curlOf(document, { method, route, parameters = [], requestBody, security }, base) {
  const placeholder = (/** @type {string} */ name) =>
    ({ name: "income", model: "income", version: "1" })[name] ?? name.toUpperCase();
  const query = parameters
    .filter((/** @type {Json} */ one) => one.in === "query" && one.required)
    .map((/** @type {Json} */ { name }) => `${name}=${placeholder(name)}`);
  const url = base + route.slice(1).replace(/\{(\w+)\}/g, (_, name) => placeholder(name));
  const lines = [
    `curl ${method === "GET" ? "" : `-X ${method} `}${quoted(query.length ? `${url}?${query.join("&")}` : url)}`,
  ];
  if (security) lines.push('-H "Authorization: Bearer $KEY"');
  const [[type, content] = []] = Object.entries(requestBody?.content ?? {});
  if (type === "application/json") {
    lines.push(
      "-H 'Content-Type: application/json'",
      `-d ${quoted(JSON.stringify(exampleOf(document, content)))}`,
    );
  } else if (type) {
    for (const { name, schema } of membersOf(document, content.schema)) {
      lines.push(
        `-F ${schema.format === "binary" ? `${name}=@FILE` : quoted(`${name}=<${name}.json`)}`,
      );
    }
  }
  return lines.join(" \\\n  ");
}
