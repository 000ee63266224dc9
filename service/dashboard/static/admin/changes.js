// Who changed what, and when.

import {
  actorName,
  Card,
  Empty,
  Field,
  Heading,
  html,
  Loaded,
  limitName,
  listed,
  METRICS,
  More,
  moment,
  path,
  plural,
  sensitiveNames,
  Table,
  useLoad,
  usePaged,
  useQuery,
  whereServed,
} from "../frame/index.js";

/** @import { Column, Content, Json } from "../frame/types.js" */

const KINDS = [
  ["", "Everything"],
  ["deployment", "Rollouts"],
  ["model", "Models"],
  ["monitor", "Monitors"],
  ["alert", "Alerts"],
  ["log", "Erasures and log values"],
  ["dataset", "Tables"],
  ["job", "Jobs"],
  ["key", "Keys"],
];

/** @param {Json} monitor */
function rule({ metric, threshold, by = [], where = [], channels = [], webhook }) {
  const parts = [
    METRICS[metric] ? `${METRICS[metric].title} ${limitName(metric, threshold)}` : metric,
    by.length && `by ${listed(by)}`,
    where.length &&
      `where ${listed(where.map((/** @type {string} */ one) => one.replace(":", " is ")))}`,
    (channels?.length || webhook) &&
      `notifying ${listed([...(channels ?? []), webhook].filter(Boolean))}`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** @param {Json} change */
const valuesChanged = ({ column, values, rows }) =>
  `${plural(values, "value")} of ${column}, in ${plural(rows, "decision")}`;

/** @type {Record<string, (detail: any, subject: string) => [what: string, more?: Content]>} */
const ACTIONS = {
  "deployment.changed": (deployment) => [
    "Changed the rollout",
    whereServed({ kind: "trained", deployment }),
  ],
  "model.declared": (model) => [
    "Declared how its log is read",
    `Groups by ${listed(sensitiveNames(model))}${model.segments?.length ? `; segments ${listed(model.segments)}` : ""}`,
  ],
  "model.deleted": () => ["Deleted the model"],
  "monitor.created": (monitor) => ["Added a monitor", rule(monitor)],
  "monitor.changed": (monitor) => ["Changed a monitor", rule(monitor)],
  "monitor.deleted": (monitor) => ["Deleted a monitor", rule(monitor)],
  "alert.changed": ({ alert, acknowledged }) => [
    acknowledged == null
      ? "Noted on an alert"
      : acknowledged
        ? "Acknowledged an alert"
        : "Withdrew an acknowledgement",
    html`<a href=${path`#/alerts/${alert}`}>The alert</a>`,
  ],
  "log.erased": ({ scope, rows }) => [
    `Erased ${scope === "groups" ? "the groups of " : ""}${plural(rows, "record")}`,
  ],
  "log.values_merged": (change) => ["Merged values", valuesChanged(change)],
  "log.values_dropped": (change) => ["Made values unknown", valuesChanged(change)],
  "log.overflow_cleared": () => ["Reset the count of values that found no room"],
  "dataset.made_from_log": ({ rows }, id) => [
    "Made a table from the log",
    `${plural(rows, "row")}; table ${id}`,
  ],
  "dataset.deleted": (_, id) => ["Deleted a table", id],
  "job.canceled": (_, id) => ["Cancelled a job", id],
  "job.deleted": (_, id) => ["Deleted a job", id],
  "key.created": ({ name, scopes }, id) => [
    `Made a key for ${name}`,
    `${listed(scopes)}; key ${id}`,
  ],
  "key.revoked": ({ name }, id) => [`Revoked the key of ${name}`, `Key ${id}`],
};

/** @param {Json} event */
function described({ action, detail, subject }) {
  const [what, more] = ACTIONS[action]?.(detail, subject) ?? [action, JSON.stringify(detail)];
  return html`${what}${more && html`<small>${more}</small>`}${detail.note && html`<p class="small">“${detail.note}”</p>`}`;
}

export function ChangesPage() {
  const { values, bind, changed } = useQuery({ subject: "", kind: "" });
  const state = usePaged("events", values, { every: 15_000 });
  const models =
    useLoad(async (api) => (await api.list("models")).items.map(({ name }) => name)).data ?? [];
  /** @param {Json} event */
  function modelOf({ action, subject, detail }) {
    const name = /^(dataset|job|key)\./.test(action) ? detail.model : subject;
    return models.includes(name)
      ? html`<a href=${path`#/models/${name}`}>${name}</a>`
      : (name ?? "–");
  }
  /** @type {Column<Json>[]} */
  const columns = [
    ["When", ({ at }) => html`<span class="estimate">${moment(at)}</span>`],
    [
      "Who",
      ({ actor }) => html`${actorName(actor)}<small>${actor.match(/ \((\w+)\)$/)?.[1]}</small>`,
    ],
    ["Model", modelOf],
    ["What", described, "words"],
  ];
  /** @param {{items: Json[]}} page */
  const list = ({ items }) =>
    items.length
      ? html`<${Card}><${Table} label="Changes" columns=${columns} rows=${items} /><${More} state=${state} /><//>`
      : html`<${Empty} title="No changes">${changed ? "None is of this kind." : "Rollouts, erasures and changes to monitors and keys are recorded here."}<//>`;
  return html`
    <${Heading} title="Changes" about="Who changed what, newest first. The record outlasts the models that it speaks of." />
    <div class="fields wide">
      <${Field} label="Model" options=${[["", "All"], ...models]} ...${bind("subject")} />
      <${Field} label="Kind" options=${KINDS} ...${bind("kind")} />
    </div>
    <${Loaded} state=${state}>${list}<//>`;
}
