// @ts-nocheck
// The parts that pages are built from. Preact writes every value as text, never as markup.

import htm from "htm";
import { h } from "preact";
import { useId } from "preact/hooks";
import { decimal, sentence } from "./format.js";
import { useAction } from "./state.js";

export const html = htm.bind(h);

const STATUSES = {
  within: ["good", "✓ Within"], breach: ["bad", "✕ Breach"], inconclusive: ["unsure", "? Inconclusive"],
  undefined: ["", "– Undefined"], stable: ["good", "✓ Stable"], shifted: ["bad", "✕ Shifted"],
  ok: ["good", "✓ OK"], firing: ["bad", "✕ Firing"], resolved: ["good", "✓ Resolved"], no_data: ["", "– No data"],
  queued: ["", "… Queued"], running: ["info", "… Running"], succeeded: ["good", "✓ Succeeded"],
  failed: ["bad", "✕ Failed"], canceled: ["", "– Canceled"], met: ["good", "✓ Goal met"],
  missed: ["bad", "✕ Goal missed"], trivial: ["bad", "✕ Trivial model"],
  unconfirmed: ["unsure", "? Goal unconfirmed"], live: ["info", "● Live"], canary: ["info", "◐ Canary"], shadow: ["", "○ Shadow"],
};
const ADVICE = {
  403: "Sign out, and use a key that has that scope.",
  404: "It may have been deleted. Choose it again from its list.",
  412: "Someone else has just changed it. Reload the page, then try again.",
  503: "Nothing was lost. Try again in a moment.",
};

export const Badge = ({ status }) => html`<span class="badge ${STATUSES[status][0]}">${STATUSES[status][1]}</span>`;

export const Verdict = ({ status, children }) => html`
  <p class="note ${STATUSES[status][0] || "info"}"><strong>${STATUSES[status][1]}.</strong> ${children}</p>`;

export const Heading = ({ title, about, level = "h1", children }) => html`
  <div class="row spread">
    <div><${level}>${title}<//>${about && html`<p class="soft ${level === "h1" ? "" : "small"}">${about}</p>`}</div>
    ${children && html`<div class="row">${children}</div>`}
  </div>`;

export const Card = ({ title, about, aside, children }) => html`
  <section class="card">
    ${title && html`<${Heading} title=${title} about=${about} level="h2">${aside}<//>`}${children}
  </section>`;

export const Empty = ({ title, action, href, children }) => html`
  <section class="card empty">
    <h2>${title}</h2><p>${children}</p>${action && html`<a class="button primary" href=${href}>${action}</a>`}
  </section>`;

export const Failure = ({ error }) =>
  error && html`<p class="note bad" role="alert">${sentence(error.message)} ${ADVICE[error.status]}</p>`;

export const Warnings = ({ items }) =>
  items?.length > 0 && html`
    <div class="note unsure"><strong>Worth a look</strong><ul>${items.map((text) => html`<li>${text}</li>`)}</ul></div>`;

export function Loaded({ state, children }) {
  if (state.error) return html`<${Failure} error=${state.error} />`;
  return "data" in state ? children(state.data) : html`<p class="soft" role="status">Loading…</p>`;
}

// `columns` is a list of [header, row => cell]; the first names its row.
export const Table = ({ label, columns, rows }) => html`
  <div class="scroll" tabindex="0" role="region" aria-label=${label}>
    <table>
      <thead><tr>${columns.map(([header]) => html`<th scope="col">${header}</th>`)}</tr></thead>
      <tbody>${rows.map((row) => html`
        <tr>${columns.map(([header, cell], at) => (at ? html`<td data-label=${header}>${cell(row)}</td>` : html`<th scope="row">${cell(row)}</th>`))}</tr>`)}
      </tbody>
    </table>
  </div>`;

export const Estimate = ({ of, format = decimal }) =>
  of.value == null
    ? html`<span class="soft" title=${of.reason}>–<span class="unseen">undefined: ${of.reason}</span></span>`
    : html`<span class="estimate">${format(of.value)}${of.low != null && html`<small>${format(of.low)} to ${format(of.high)}</small>`}</span>`;

// An input, or a select when it has `options`: values, or [value, text] pairs.
export function Field({ label, hint, options, value, onChange, ...attributes }) {
  const id = useId();
  const props = {
    id,
    "aria-describedby": hint && `${id}-hint`,
    onInput: ({ target }) => onChange(target.files ? target.files[0] : target.value),
    ...(attributes.type === "file" ? {} : { value }),
    ...attributes,
  };
  const choices = options?.map((option) => (Array.isArray(option) ? option : [option, option]));
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      ${choices
        ? html`<select ...${props}>${choices.map(([one, text]) => html`<option value=${one}>${text}</option>`)}</select>`
        : html`<input ...${props} />`}
      ${hint && html`<span id="${id}-hint" class="soft small">${hint}</span>`}
    </div>`;
}

export const Check = ({ label, value, onChange }) => html`
  <label class="check"><input type="checkbox" checked=${value} onChange=${(event) => onChange(event.target.checked)} />${label}</label>`;

export const Checks = ({ label, options, value, onChange }) => html`
  <fieldset>
    <legend>${label}</legend>
    <div class="row">${options.map((option) => html`
      <${Check} key=${option} label=${option} value=${value.includes(option)}
        onChange=${(on) => onChange(options.filter((one) => (one === option ? on : value.includes(one))))} />`)}
    </div>
  </fieldset>`;

export function Form({ submit, onSubmit, children }) {
  const action = useAction();
  return html`
    <form class="stack" onSubmit=${(event) => (event.preventDefault(), action.run(onSubmit))}>
      ${children}
      <${Failure} error=${action.error} />
      <div class="row">
        <button class="primary" aria-disabled=${action.busy ?? false}>${submit}</button>
        <span class="soft" role="status">${action.busy ? "Working…" : action.result}</span>
      </div>
    </form>`;
}

// A button that does something on the server, after asking `confirm` if that is given.
export function Action({ onClick, confirm: question, children, ...attributes }) {
  const action = useAction();
  const click = () => (!question || confirm(question)) && action.run(onClick);
  return html`
    <button type="button" aria-disabled=${action.busy ?? false} onClick=${click} ...${attributes}>${children}</button>
    <${Failure} error=${action.error} />`;
}

export const Links = ({ links, current, ...attributes }) => html`
  <nav ...${attributes}>${links.map(([href, text]) => html`
    <a href=${href} aria-current=${href === current ? "page" : undefined}>${text}</a>`)}
  </nav>`;
