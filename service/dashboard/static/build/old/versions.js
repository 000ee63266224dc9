// @ts-nocheck
// Comparing versions, and choosing which ones serve.

import { call, listAll, path, unlessForbidden } from "../../old/api.js";
import { LineChart, pointOf } from "../../old/charts.js";
import { METRICS, METRIC_CHOICES, count, goalName, moment, percent } from "../../old/format.js";
import { useForm, useLoad } from "../../old/state.js";
import { Action, Badge, Card, Estimate, Field, Form, Loaded, Table, html } from "../../old/ui.js";

const roleOf = ({ live, canary, shadow }, number) => ({ [live]: "live", [canary?.version]: "canary", [shadow]: "shadow" })[number];

export const goalStatus = ({ goal_status, goal_met, goal_verdict }) => (["missed", "trivial"].includes(goal_status) ? goal_status : goal_met && goal_status !== null ? "met" : goal_verdict === "breach" ? "breach" : goal_met != null ? "unconfirmed" : "undefined");

function useRegistry(name, onChange) {
  const load = async () => ({ versions: await listAll(path`models/${name}/versions`), deployment: await call(path`models/${name}/deployment`) });
  const state = useLoad(load, [name]);
  async function deploy({ live, canary = null, shadow = null }) {
    const headers = { "If-Match": `"${state.data.deployment.revision}"` };
    await call(path`models/${name}/deployment`, { method: "PUT", headers, json: { live, canary, shadow } });
    state.reload();
    onChange?.();
  }
  return { state, deploy };
}

function Frontier({ versions, deployment, deploy }) {
  const byErrors = versions.some((version) => version.goal?.max_gap != null);
  const [{ metric }, bind] = useForm({ metric: byErrors ? "fnr_difference" : "p_rule" });
  const { title, ratio } = METRICS[metric];
  const point = ({ version, evaluation: { metrics } }) => ({
    ...pointOf(metrics[metric].value, metrics.accuracy), left: metrics[metric].low, right: metrics[metric].high, tag: `v${version}`,
  });
  const series = [["with a fairness goal", false], ["unconstrained", true]]
    .map(([name, plain]) => ({ name, points: versions.filter((one) => (goalName(one) === "unconstrained") === plain).map(point).filter(({ x }) => x != null) }))
    .filter(({ points }) => points.length);
  const columns = [
    ["Version", (one) => html`<a class="estimate" href=${path`#/models/${one.model}/versions/${one.version}`}>Version ${one.version}</a>`],
    ["Goal", goalName],
    ["Accuracy", (one) => html`<${Estimate} of=${one.evaluation.metrics.accuracy} format=${percent} />`],
    [title, (one) => html`<${Estimate} of=${one.evaluation.metrics[metric]} />`],
    ["On held-out rows", (one) => html`${one.goal && html`<${Badge} status=${goalStatus(one.evaluation)} />`}<p class="soft small words">${one.evaluation.goal_summary}</p>`],
    ["Serving", ({ version }) => html`
      <div class="row">
        ${roleOf(deployment, version) && html`<${Badge} status=${roleOf(deployment, version)} />`}
        ${deployment.live !== version && html`
          <${Action} aria-label="Deploy version ${version}" confirm="Send all traffic to version ${version}? Any canary or shadow ends."
            onClick=${() => deploy({ live: version })}>Deploy<//>`}
      </div>`],
  ];
  return html`
    <${Card} title="Accuracy against fairness" about="On rows that training never saw, with 95% intervals. Better is up and to the ${ratio ? "right" : "left"}."
      aside=${html`<${Field} label="Figure" options=${METRIC_CHOICES} ...${bind("metric")} />`}>
      <${LineChart} label="Accuracy against ${title} for each version; the figures are in the table below" joined=${false} series=${series}
        x=${{ title, format: (value) => value.toFixed(2) }} y=${{ title: "Accuracy", format: percent }} />
      <${Table} label="Versions" columns=${columns} rows=${versions} />
    <//>`;
}

export function Candidates({ name, job }) {
  const { state, deploy } = useRegistry(name);
  return html`
    <${Loaded} state=${state}>${({ versions, deployment }) => html`
      <${Frontier} versions=${versions.filter((one) => one.job === job)} deployment=${deployment} deploy=${deploy} />`}
    <//>`;
}

function Rollout({ versions, deployment, deploy }) {
  const { live, canary, shadow } = deployment;
  const [form, bind] = useForm({ live: live ?? "", canary: canary?.version ?? "", share: +(100 * (canary?.share ?? 0.1)).toFixed(4), shadow: shadow ?? "" });
  const options = [["", "None"], ...versions.map(({ version }) => [version, `Version ${version}`])];
  const save = () => deploy({
    live: Number(form.live) || null,
    canary: form.canary ? { version: Number(form.canary), share: form.share / 100 } : null,
    shadow: Number(form.shadow) || null,
  });
  const roles = (change) => [
    change.live ? `version ${change.live} live` : "out of service",
    change.canary && `${percent(change.canary.share)} to version ${change.canary.version}`,
    change.shadow && `version ${change.shadow} in shadow`,
  ];
  const columns = [
    ["When", (change) => moment(change.at)],
    ["Deployment", (change) => roles(change).filter(Boolean).join(", ")],
    ["By", (change) => change.actor],
    ["Actions", (change) => (change.revision === deployment.revision ? "current" : html`
      <${Action} confirm="Go back to this deployment?" onClick=${() => deploy(change)}>Roll back to this<//>`)],
  ];
  return html`
    <${Card} title="Deployment" about="A canary answers a share of the traffic. A shadow scores all of it, and is only logged.">
      <${Form} submit="Apply" onSubmit=${save}>
        <div class="fields">
          <${Field} label="Live" options=${options} ...${bind("live")} />
          <${Field} label="Canary" options=${options} ...${bind("canary")} />
          <${Field} label="Canary's share, %" type="number" min="0" max="100" step="any" ...${bind("share")} />
          <${Field} label="Shadow" options=${options} ...${bind("shadow")} />
        </div>
      <//>
      ${deployment.history.length > 0 && html`<${Table} label="Deployment history" columns=${columns} rows=${deployment.history} />`}
    <//>`;
}

function InProduction({ name }) {
  const { data } = useLoad(() => call("fairness/versions", { query: { model: name } }).catch(unlessForbidden));
  const columns = [
    ["Version", (one) => `Version ${one.version}${one.role === "shadow" ? " (shadow)" : ""}`],
    ["Rows", (one) => count(one.rows)],
    ["Accuracy", (one) => html`<${Estimate} of=${one.metrics.accuracy} format=${percent} />`],
    ...["p_rule", "fpr_difference", "fnr_difference"].map((metric) => [METRICS[metric].title, (one) => html`<${Estimate} of=${one.metrics[metric]} />`]),
  ];
  const logged = data?.versions.filter((one) => one.rows) ?? [];
  return logged.length > 0 && html`
    <${Card} title="In production" about="The same figures, from each version's logged decisions."><${Table} label="Versions in production" columns=${columns} rows=${logged} /><//>`;
}

export function VersionsTab({ model, onChange }) {
  const { state, deploy } = useRegistry(model.name, onChange);
  return html`
    <${Loaded} state=${state}>${(data) => html`
      <${Frontier} ...${data} deploy=${deploy} />
      <${InProduction} name=${model.name} />
      <${Rollout} key=${data.deployment.revision} ...${data} deploy=${deploy} />`}
    <//>`;
}
