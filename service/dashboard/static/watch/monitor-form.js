// Adding a monitor, or changing one.

import { numberOf } from "../build/fields.js";
import {
  Checks,
  Field,
  FieldError,
  Form,
  html,
  METRICS,
  mainMetric,
  metricChoices,
  path,
  points,
  Radios,
  useForm,
  useLoad,
} from "../frame/index.js";
import { limitHint } from "./fairness.js";
import { Grouping, knownColumns, Source, valuesIn, Where } from "./filters.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Json, Model } from "../frame/types.js" */

const STARTS = [
  [
    "log",
    "With the decisions already logged",
    "Gaps that have ended are listed, and nobody is told of them.",
  ],
  ["now", "From now on", "Only decisions that are logged later are tested."],
];

/** @param {string} metric Figures of one kind share their limits. */
const kindOf = (metric) =>
  METRICS[metric].ratio ? "ratio" : METRICS[metric].format === points ? "points" : metric;

/** @param {string} metric Left blank, the service works a limit out from the scores. */
const usualLimit = (metric) => ({ ratio: "0.8", points: "0.1" })[kindOf(metric)] ?? "";

/** @type {(model: Model, monitor?: Json) => Json} What the form holds at first. */
function fieldsOf(model, monitor = {}) {
  const { metric = mainMetric(model), by = [], where = [], channels = [], start = "log" } = monitor;
  const [lowest = "", highest = ""] =
    (metric === "mean_score_difference" && monitor.score_range) || [];
  const text = (/** @type {unknown} */ value) => String(value ?? "");
  return {
    ...{ metric, by, where, channels, start },
    threshold: text(monitor.threshold ?? usualLimit(metric)),
    lowest: text(lowest),
    highest: text(highest),
    version: text(monitor.version),
    role: monitor.role === "shadow" ? "shadow" : "",
    name: text(monitor.name),
    webhook: text(monitor.webhook),
    stale_after_hours: text(monitor.stale_after_hours),
  };
}

/** @type {(model: Model, metric: string) => boolean} A classifier trained here scores from 0 to 1. */
const asksRange = (model, metric) =>
  metric === "mean_score_difference" && (model.kind === "external" || model.task === "regression");

/** @type {(model: Model, values: Json) => Json} What is tested. */
function ruleOf(model, { metric, threshold, by, where, version, role, lowest, highest }) {
  const range = lowest === "" ? null : [Number(lowest), Number(highest)];
  return {
    metric,
    threshold: numberOf(threshold),
    by: by.length ? by : knownColumns(model),
    where,
    version: numberOf(version),
    role: role || "served",
    ...(metric === "mean_score_difference" && {
      score_range: asksRange(model, metric) ? range : [0, 1],
    }),
  };
}

/** @param {{model: Model, monitor?: Json, others?: Json[], onSaved: (saved: Json) => void}} props */
export function MonitorForm({ model, monitor, others = [], onSaved }) {
  const initial = fieldsOf(model, monitor);
  const form = useForm(`monitor:${model.name}:${monitor?.id ?? "new"}`, initial);
  const { values, bind, set } = form;
  const { metric } = values;
  const offered = useLoad((api) => api.get("channels")).data;
  const rule = ruleOf(model, values);
  const isSame = (/** @type {Json} */ other) =>
    JSON.stringify(ruleOf(model, fieldsOf(model, other))) === JSON.stringify(rule);
  const starts = !monitor || !isSame(monitor);

  function question() {
    const { lowest, highest } = values;
    if (asksRange(model, metric) && (lowest === "") !== (highest === "")) {
      throw new FieldError(
        lowest === "" ? "lowest" : "highest",
        "Give both ends of the scale, or neither",
      );
    }
    if (others.some(isSame)) {
      return {
        title: "Add the same rule again?",
        body: "A monitor already tests it, so each gap would raise two alerts.",
        action: "Add it",
        danger: false,
      };
    }
    if (!monitor || !starts) return null;
    const closes =
      monitor.state === "firing" ? " Its alert is closed, though the gap may remain." : "";
    return {
      title: "Change the rule?",
      body: `The test starts afresh, without the evidence that it has gathered.${closes}`,
      action: "Change the rule",
    };
  }
  /** @param {Api} api */
  async function save(api) {
    const body = {
      ...(starts && { ...rule, start: values.start }),
      name: values.name.trim() || null,
      channels: values.channels,
      // Setting a webhook again revives one whose receiver had asked for no more.
      webhook: values.webhook.trim() || null,
      stale_after_hours: numberOf(values.stale_after_hours),
    };
    onSaved(
      await (monitor
        ? api.patch(path`monitors/${monitor.id}`, body)
        : api.post("monitors", { model: model.name, ...body })),
    );
    form.reset();
    return monitor ? "Saved." : "Added.";
  }
  /** @param {string} next */
  const choose = (next) =>
    set({
      metric: next,
      threshold: kindOf(next) === kindOf(metric) ? values.threshold : usualLimit(next),
    });
  const channels = [...new Set([...(offered?.channels ?? []), ...initial.channels])];
  const known = knownColumns(model);
  /** @type {string[]} */
  const grouped = rule.by;
  const columns = [
    ...model.segments,
    ...known.filter((one) => !grouped.includes(one) || valuesIn(values.where, one).length),
  ];
  const needsOutcomes = ["tpr", "fpr", "fnr", "mean_error"].includes(METRICS[metric].rate);
  const hasUsual = model.task === "regression";
  return html`
    <${Form} form=${form} submit=${monitor ? "Save changes" : "Add monitor"} onSubmit=${save} confirm=${question}>
      <div class=${hasUsual ? "fields wide" : "fields"}>
        <${Field} label="Figure" options=${metricChoices(model)} hint=${needsOutcomes && "It needs outcomes."} ...${bind("metric")} onChange=${choose} />
        <${Field} label=${METRICS[metric].ratio ? "Alert below" : "Alert above"} type="number" min="0" step="any" required=${!hasUsual}
          max=${usualLimit(metric) ? 1 : undefined} placeholder=${hasUsual ? "The usual limit" : undefined} hint=${limitHint(metric)} ...${bind("threshold")} />
        ${
          asksRange(model, metric) &&
          html`
          <${Field} label="Lowest possible score" type="number" step="any" path="score_range" hint="Blank if there is none." ...${bind("lowest")} />
          <${Field} label="Highest possible score" type="number" step="any" ...${bind("highest")} />`
        }
        <${Grouping} model=${model} ...${bind("by")} />
        <${Source} model=${model} state=${form} />
        <${Where} model=${model} columns=${columns} ...${bind("where")} />
      </div>
      ${starts && html`<${Radios} label="Where to start" options=${STARTS} ...${bind("start")} />`}
      ${channels.length > 0 && html`<${Checks} label="Channels to tell" options=${channels} ...${bind("channels")} />`}
      <div class="fields wide">
        <${Field} label="Name" maxlength="200" hint="Optional. Alerts carry it." ...${bind("name")} />
        ${(offered?.webhooks || initial.webhook) && html`<${Field} label="Webhook" type="url" hint="Optional. Alerts are posted to this address." ...${bind("webhook")} />`}
        <${Field} label="Hours of silence to allow" type="number" min="0" step="any" ...${bind("stale_after_hours")}
          hint="Optional. After so long without a decision, it says so, but raises no alert." />
      </div>
      ${offered && !channels.length && !offered.webhooks && html`<p class="soft small">Alerts will show only here. Whoever runs the service can add channels, such as email or Slack, with FAGTB_CHANNELS.</p>`}
    <//>`;
}
