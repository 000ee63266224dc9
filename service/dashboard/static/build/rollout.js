// Which versions answer a model's requests, and how that is going.

import {
  Action,
  actorName,
  Badge,
  Card,
  can,
  count,
  Estimate,
  Field,
  FieldError,
  Form,
  goalName,
  html,
  Loaded,
  limitName,
  listed,
  METRICS,
  mainMetric,
  moment,
  path,
  percent,
  plural,
  standingOf,
  Table,
  useForm,
  useLoad,
  Verdict,
  Warnings,
  withQuery,
} from "../frame/index.js";
import { change, described } from "./deploying.js";
import { NumberField, numberOf, textOf, VersionLink } from "./fields.js";
import { predictsNumbers } from "./measures.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Column, Json, Model } from "../frame/types.js" */

/** @type {Record<string, string>} */
const CAUSES = {
  inputs: "lacked an input or had one that it cannot read",
  graph: "made its graph fail",
  unavailable: "came while its file could not be loaded",
};

/** @param {{deployment: Json}} props */
function Now({ deployment }) {
  const { live, shadow, shadow_failures: failures, at, actor, note, warnings } = deployment;
  const { rows = 0, scored_rows: scored = 0, causes = {} } = failures ?? {};
  const why = listed(
    Object.entries(causes).map(([cause, number]) => `${count(number)} ${CAUSES[cause]}`),
  );
  const tone = rows && !scored ? "bad" : rows || warnings.length ? "unsure" : "info";
  return html`
    <${Verdict} tone=${tone} title="${described(deployment)}${rows ? `, and is failing` : ""}">
      ${rows > 0 && html`<p><strong>Version ${shadow} could not score ${scored ? `${count(rows)} of` : "any of"} its ${plural(rows + scored, "record")}:</strong> ${why}.</p>`}
      ${shadow && !rows && html`<p>${scored ? `Version ${shadow} has scored all of its ${plural(scored, "record")}.` : `Version ${shadow} has seen no record yet.`}</p>`}
      ${!live && html`<p>Programs that ask it for a prediction are refused.</p>`}
      ${at && html`<p>Since ${moment(at)}, by ${actorName(actor)}${note ? `: “${note}”` : "."}</p>`}
    <//>
    <${Warnings} items=${warnings} />`;
}

/** @param {{model: Model, since: string}} props */
function Since({ model, since }) {
  const state = useLoad(
    (api) => api.get("fairness/versions", { model: model.name, since }),
    [since],
    { every: 15_000 },
  );
  const metric = mainMetric(model);
  const { title, format } = METRICS[metric];
  /** @type {(one: Json) => unknown} */
  const part = ({ role, deployed }) =>
    role === "shadow"
      ? "In shadow"
      : ({ live: "Live", canary: "Canary" }[String(deployed)] ?? "Asked for by number");
  const report = (/** @type {Json} */ { version, role }) =>
    withQuery(path`#/models/${model.name}/fairness`, { version, role, since });
  /** @type {(Column<any> | false)[]} */
  const columns = [
    [
      "Version",
      (one) =>
        html`<${VersionLink} model=${model.name} version=${one.version} /><small>${part(one)}</small>`,
    ],
    ["Records", (one) => count(one.rows), "number"],
    !predictsNumbers(model) && [
      "Selected",
      (one) => percent(one.decided ? one.selected / one.decided : null),
      "number",
    ],
    !predictsNumbers(model) && [
      "Accuracy",
      (one) => html`<${Estimate} of=${one.metrics.accuracy} format=${percent} />`,
      "number",
    ],
    [title, (one) => html`<${Estimate} of=${one.metrics[metric]} format=${format} />`, "number"],
    [
      "Against its limit",
      (one) =>
        one.rows
          ? html`<${Badge} status=${standingOf(one).status} /><small><a href=${report(one)}>Limit: ${limitName(metric, one.metrics[metric].threshold)}; see the report</a></small>`
          : "No record scored yet",
    ],
  ];
  const table = (/** @type {Json} */ { versions }) => html`
    <${Table} label="Since the rollout began" columns=${columns} rows=${versions} rowKey=${(/** @type {Json} */ one) => `${one.version} ${one.role}`} />
    <${Warnings} items=${state.warnings} />`;
  return html`<${Card} title="Since this rollout began" about="From the log, with 95% intervals."><${Loaded} state=${state}>${table}<//><//>`;
}

/** @param {{model: Model, deployment: Json, cards: Json[]}} props */
function Change({ model, deployment, cards }) {
  const { live, canary, shadow } = deployment;
  const form = useForm(`rollout:${model.name}`, {
    live: textOf(live),
    canary: textOf(canary?.version),
    share: textOf(canary?.share ?? 0.1, 100),
    shadow: textOf(shadow),
    note: "",
  });
  const { values, bind } = form;
  function wanted() {
    if (!values.live && (values.canary || values.shadow))
      throw new FieldError("live", "A canary or a shadow needs a live version");
    if (values.canary && values.canary === values.live)
      throw new FieldError("canary", "That is the live version. Choose another, or none");
    if (values.shadow && [values.live, values.canary].includes(values.shadow))
      throw new FieldError("shadow", "That version answers already. Choose another, or none");
    return {
      live: numberOf(values.live),
      canary: values.canary
        ? { version: Number(values.canary), share: numberOf(values.share, 100) }
        : null,
      shadow: numberOf(values.shadow),
      note: values.note.trim() || null,
    };
  }
  const { confirm, work } = change(model.name, deployment, wanted);
  const apply = (/** @type {Api} */ api) =>
    work(api)
      .then(form.reset)
      .then(() => "Changed.");
  const options = cards.map((card) => [
    String(card.version),
    `Version ${card.version}: ${goalName(card)}`,
  ]);
  return html`
    <${Card} title="Change it" about="You are shown what would happen before anything does.">
      <${Form} form=${form} submit="Review the change" confirm=${confirm} onSubmit=${apply}
        buttons=${form.changed && html`<button type="button" onClick=${form.reset}>Undo my edits</button>`}>
        <div class="fields wide">
          <${Field} label="Live" hint="Answers the requests." options=${[["", "None: out of service"], ...options]} ...${bind("live")} />
          <${Field} label="Canary" hint="Answers a share of them." options=${[["", "None"], ...options]} ...${bind("canary")} />
          ${values.canary && html`<${NumberField} label="Canary's share, %" path="canary.share" required min="0" max="100" ...${bind("share")} />`}
          <${Field} label="Shadow" hint="Scores them all, only for the log." options=${[["", "None"], ...options]} ...${bind("shadow")} />
        </div>
        <${Field} label="Why" maxlength="2000" hint="Kept in the history." ...${bind("note")} />
      <//>
    <//>`;
}

/** @param {{name: string, deployment: Json}} props */
function History({ name, deployment }) {
  /** @param {Json} earlier */
  function back({ live, canary, shadow, at, revision }) {
    if (revision === deployment.revision) return html`<span class="soft">Current</span>`;
    const { confirm, work } = change(name, deployment, () => ({
      live,
      canary,
      shadow,
      note: `Back to how it was on ${moment(at)}`,
    }));
    return html`<${Action} confirm=${confirm} onClick=${work} aria-label="Go back to this: change ${revision}">Go back to this<//>`;
  }
  /** @type {(Column<Json> | false)[]} */
  const columns = [
    ["When", (one) => html`${moment(one.at)}<small>${actorName(one.actor)}</small>`],
    ["From then on", described, "words"],
    ["Why", (one) => one.note ?? "–", "words"],
    can("train") && ["Actions", back],
  ];
  return (
    deployment.history.length > 0 &&
    html`
    <${Card} title="History"><${Table} label="History" columns=${columns} rows=${deployment.history} rowKey=${(/** @type {Json} */ one) => one.revision} /><//>`
  );
}

/** @param {{model: Model}} props */
export function RolloutTab({ model }) {
  const { name, versions } = model;
  const state = useLoad((api) => api.get(path`models/${name}/deployment`), [], { every: 15_000 });
  const cards = useLoad(
    async (api) => (can("train") ? (await api.list(path`models/${name}/versions`)).items : []),
    [versions],
    { costly: true },
  );
  return html`
    <${Loaded} state=${state}>${(/** @type {Json} */ deployment) => html`
      <${Now} deployment=${deployment} />
      ${deployment.live && can("read") && html`<${Since} model=${model} since=${deployment.at} />`}
      ${can("train") && html`<${Loaded} state=${cards}>${(/** @type {Json[]} */ all) => html`<${Change} model=${model} deployment=${deployment} cards=${all} />`}<//>`}
      <${History} name=${name} deployment=${deployment} />`}
    <//>`;
}
