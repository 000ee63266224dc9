// The parts that a page is laid out with.

import { useState } from "preact/hooks";
import { html } from "./html.js";
import { useQuery } from "./location.js";

/** @import { Column, Content, Tone } from "./types.js" */

/**
 * A page has one, at level 1. A model's tab is under the model's, so it starts at level 2.
 * @param {{title: Content, about?: Content, level?: number, children?: Content}} props
 */
export const Heading = ({ title, about, level = 1, children }) => html`
  <div class="heading">
    <div><${`h${level}`}>${title}<//>${about && html`<p class="soft">${about}</p>`}</div>
    ${children && html`<div class="row">${children}</div>`}
  </div>`;

/** @param {{title?: Content, about?: Content, aside?: Content, children?: Content}} props */
export const Card = ({ title, about, aside, children }) => html`
  <section class="card">
    ${title && html`<${Heading} title=${title} about=${about} level=${2}>${aside}<//>`}${children}
  </section>`;

/** @param {{title: string, action?: string | false, href?: string, children?: Content}} props */
export const Empty = ({ title, action, href, children }) => html`
  <section class="card empty">
    <h2>${title}</h2>
    <p>${children}</p>
    ${action && html`<a class="button primary" href=${href}>${action}</a>`}
  </section>`;

/** @param {{tone?: Tone, children: Content}} props A remark that is not the page's verdict. */
export const Note = ({ tone = "info", children }) =>
  html`<div class="note ${tone}">${children}</div>`;

/**
 * A part that opens on request, and is drawn only then. Whether it is open is in the URL.
 * @param {{name: string, title: Content, children: Content}} props
 */
export function Fold({ name, title, children }) {
  const { values, set } = useQuery({ open: /** @type {string[]} */ ([]) });
  const isOpen = values.open.includes(name);
  function toggle(/** @type {Event} */ event) {
    event.preventDefault();
    set({ open: isOpen ? values.open.filter((one) => one !== name) : [...values.open, name] });
  }
  return html`
    <details open=${isOpen}>
      <summary onClick=${toggle}>${title}</summary>
      ${isOpen && html`<div class="stack">${children}</div>`}
    </details>`;
}

/**
 * The first column names its row. A row keeps its state, such as an error, under `rowKey`.
 * @template T
 * @param {object} props
 * @param {string} props.label Unique on the page.
 * @param {(Column<T> | false | null | undefined)[]} props.columns
 * @param {T[]} props.rows
 * @param {(row: T) => unknown} [props.rowKey] By default its `id`, or else all that it holds.
 * @param {(row: T) => boolean} [props.muted] Rows to show faintly.
 */
export function Table({ label, columns: given, rows, rowKey, muted }) {
  const columns = given.flatMap((column) => (column ? [column] : []));
  const keyOf = rowKey ?? ((/** @type {any} */ row) => row?.id ?? JSON.stringify(row));
  /** @type {(row: T) => Content} */
  const cells = (row) =>
    columns.map(([header, cell, kind], at) =>
      at
        ? html`<td class=${kind} data-label=${header}>${cell(row)}</td>`
        : html`<th scope="row">${cell(row)}</th>`,
    );
  return html`
    <div class="scroll" tabindex="0" role="region" aria-label=${label}>
      <table class=${columns.length > 3 ? "wide" : undefined}>
        <thead><tr>${columns.map(([header, , kind]) => html`<th scope="col" class=${kind}>${header}</th>`)}</tr></thead>
        <tbody>
          ${rows.map((row) => html`<tr key=${keyOf(row)} class=${muted?.(row) ? "soft" : undefined}>${cells(row)}</tr>`)}
        </tbody>
      </table>
    </div>`;
}

/**
 * Named values; those that are null are left out. `large` suits a few headline figures.
 * @param {{items: ([name: string, value: Content] | false | null)[], large?: boolean}} props
 */
export const Facts = ({ items, large }) => html`
  <dl class=${large ? "facts large" : "facts"}>
    ${items.map((item) => item && item[1] != null && html`<div><dt>${item[0]}</dt><dd>${item[1]}</dd></div>`)}
  </dl>`;

/** @param {{label: string, text: string}} props Text to copy, such as a command or a secret. */
export function Code({ label, text }) {
  const [copied, setCopied] = useState("");
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setCopied(text),
      () => {},
    );
  return html`
    <div class="code">
      <pre tabindex="0" role="group" aria-label=${label}>${text}</pre>
      ${
        navigator.clipboard &&
        html`<button type="button" onClick=${copy}>${copied === text ? "Copied" : "Copy"}<span class="unseen"> ${label}</span></button>`
      }
    </div>`;
}

/** @param {{label: string, links: [href: string, text: Content, current?: boolean][], kind?: string}} props */
export const Links = ({ label, links, kind = "tabs" }) => html`
  <nav class=${kind} aria-label=${label}>
    ${links.map(([href, text, current]) => html`<a href=${href} aria-current=${current ? "page" : undefined}>${text}</a>`)}
  </nav>`;
