// @ts-nocheck
// Which logged rows a tab looks at.

import { path } from "../../old/api.js";
import { sensitiveNames } from "../../old/format.js";
import { useForm } from "../../old/state.js";
import { Card, Empty, Field, html } from "../../old/ui.js";

const DAY = 86_400_000;

export function groupings(model) {
  const names = sensitiveNames(model);
  return names.length > 1 ? [["", names.join(" × ")], ...names] : [["", names[0]]];
}

export function useFilters(model, more = {}) {
  const [form, bind] = useForm({ by: "", version: "", since: "", last: "", where: "", ...more });
  const shadow = form.version.startsWith("shadow");
  const query = {
    model: model.name,
    by: form.by,
    version: form.version.replace("shadow", ""),
    role: shadow ? "shadow" : "",
    since: form.since,
    // People mean the last day to count; the API's window ends before `until`.
    until: form.last && new Date(Date.parse(form.last) + DAY).toISOString(),
    where: form.where.includes(":") && !form.where.endsWith(":") ? form.where : "",
  };
  return { form, bind, query };
}

export function Filters({ model, bind, children }) {
  const versions = [["", "All served"], ...model.versions.map((number) => [number, `Version ${number}`]), ["shadow", "Shadows"]];
  return html`
    <${Card}>
      <div class="fields" role="group" aria-label="Filters">
        <${Field} label="Groups" options=${groupings(model)} ...${bind("by")} />
        ${children}
        <${Field} label="First day" type="date" max="9999-01-01" ...${bind("since")} />
        <${Field} label="Last day" type="date" max="9999-01-01" ...${bind("last")} />
        ${model.versions.length > 1 && html`<${Field} label="Decisions of" options=${versions} ...${bind("version")} />`}
        ${model.segments.length > 0 && html`<${Field} label="Segment" placeholder="${model.segments[0]}:value" ...${bind("where")} />`}
      </div>
    <//>`;
}

export function NoDecisions({ model }) {
  const trained = model.kind === "trained";
  return html`
    <${Empty} title="No logged decisions here" action=${trained && "Try a record"} href=${path`#/models/${model.name}/use`}>
      Widen the filters, or send records with their groups to <code>POST /models/${model.name}/${trained ? "predict" : "log"}</code>.
    <//>`;
}
