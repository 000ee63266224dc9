// Pages that use the frame alone, against the real service. They stand in for a folder's own.

import {
  Action,
  BarChart,
  Card,
  Conditional,
  Disparities,
  Field,
  Form,
  Groups,
  groupName,
  Heading,
  html,
  LineChart,
  Loaded,
  More,
  path,
  percent,
  pointOf,
  ReportVerdict,
  Table,
  useForm,
  useLoad,
  usePaged,
  useQuery,
} from "../../../service/dashboard/static/frame/index.js";

/** @import { Api } from "../../../service/dashboard/static/frame/index.js" */
/** @import { Column, Json, Model, Report, Route } from "../../../service/dashboard/static/frame/types.js" */

function Declare() {
  const form = useForm("declare", { name: "", edges: "", yes: "1", no: "0" });
  const { name, edges, yes, no } = form.values;
  const sensitive = [{ column: "age", bins: edges.split(",") }];
  const definition = { positive_label: yes, negative_labels: [no], sensitive };
  const declare = (/** @type {Api} */ api) =>
    api.put(path`models/${name}`, definition).then(() => "Declared.");
  return html`
    <${Heading} title="Declare" />
    <${Form} form=${form} submit="Declare" onSubmit=${declare}>
      <${Field} label="Name" required rule="Use letters, digits, dots and dashes." ...${form.bind("name")} />
      <${Field} label="Edges" path="bins" ...${form.bind("edges")} />
      <${Field} label="Yes" path="positive_label" ...${form.bind("yes")} />
      <${Field} label="No" path="negative_labels" ...${form.bind("no")} />
    <//>`;
}

/** @param {{model: Model}} props */
function Send({ model }) {
  const form = useForm("send", { file: /** @type {File | null} */ (null) });
  const send = (/** @type {Api} */ api) =>
    api
      .post(path`models/${model.name}/log`, form.values.file ?? {}, { query: { colour: "é" } })
      .then(() => "Sent.");
  const save = (/** @type {Api} */ api) =>
    api.download("fairness/audit", { model: model.name, format: "csv" });
  return html`
    <${Form} form=${form} submit="Send" onSubmit=${send}>
      <${Field} label="File" type="file" required ...${form.bind("file")} />
    <//>
    <div><${Action} onClick=${save}>Download<//></div>`;
}

function Tables() {
  const state = usePaged("datasets", { shade: "dark" }, { size: 3, every: 200 });
  const question = { title: "Delete it?", body: "It is gone for good.", action: "Delete" };
  /** @type {(table: Json) => (api: Api) => Promise<unknown>} */
  const remove = (table) => (api) =>
    api.delete(path`datasets/${table.name === "stuck" ? "absent" : table.id}`);
  /** @type {Column<Json>[]} */
  const columns = [
    ["Name", (table) => table.name],
    [
      "Actions",
      (table) =>
        html`<${Action} confirm=${question} onClick=${remove(table)}>Delete ${table.name}<//>`,
    ],
  ];
  const list = (/** @type {Json} */ { items }) => html`
    <${Table} label="Tables" columns=${columns} rows=${items} />
    <${More} state=${state} />
    <${Field} label="Remark" ...${form.bind("remark")} />`;
  const form = useForm("remark", { remark: "" });
  return html`<${Heading} title="Tables" /><${Loaded} state=${state}>${list}<//>`;
}

/** @param {{model: Model}} props */
function Standing({ model }) {
  const { values, bind } = useQuery({ by: "", given: "", min_share: "", interval: "month" });
  const state = useLoad((api) => api.get("fairness", { model: model.name, ...values }), [values]);
  /** @param {Report} report */
  function view(report) {
    /** @type {Json[]} */
    const periods = report.series;
    const series = report.groups.map(({ group }) => ({
      name: groupName(group),
      points: periods.map(({ start, groups }) => {
        const own = groups.find(
          (/** @type {Json} */ one) => groupName(one.group) === groupName(group),
        );
        return pointOf(Date.parse(start), own?.selection_rate);
      }),
    }));
    const bars = report.groups.map(({ group, rows }) => ({
      name: groupName(group),
      value: rows / report.rows,
    }));
    return html`
      <${ReportVerdict} report=${report} />
      <${Groups} report=${report} /><${Conditional} report=${report} /><${Disparities} report=${report} />
      <${Card} title="Over time">
        <${LineChart} label="Rates" series=${series} x=${{ title: "Month", time: "month" }}
          y=${{ title: "Selection rate", format: percent }} limit=${{ value: 0.5, name: "Half" }} />
        <${BarChart} label="Shares" title="Share" bars=${bars} format=${percent} />
      <//>`;
  }
  return html`
    <${Field} label="By" options=${[["", "All"], ...model.sensitive.filter((one) => typeof one === "string")]} ...${bind("by")} />
    <${Loaded} state=${state}>${view}<//>`;
}

/** @type {Route[]} */
export const pages = [
  { path: "declare", title: "Declare", menu: 1, scopes: ["train"], view: Declare },
  { path: "tables", title: "Tables", menu: 2, scopes: ["train"], view: Tables },
];

/** @type {Route[]} */
export const tabs = [
  { path: "standing", title: "Standing", menu: 1, scopes: ["read"], keeps: ["by"], view: Standing },
  { path: "send", title: "Send", menu: 2, scopes: ["predict"], keeps: ["by"], view: Send },
];
