// Charts of one value a row. Each is a table with a drawn column, so it wraps, prints and is read out.

import { decimal } from "./format.js";
import { html } from "./html.js";
import { Estimate } from "./verdicts.js";

/** @import { Column, Content, Figure, Format } from "./types.js" */

/**
 * @typedef {object} Row
 * @property {Content} name
 * @property {Content} [about]
 * @property {Figure} figure
 * @property {boolean} [muted]
 */

/**
 * @typedef {object} Common
 * @property {string} label Unique on the page.
 * @property {string} [heading] Of the names.
 * @property {string} title Of the values.
 * @property {Format} [format]
 * @property {boolean} [fromZero] False for a scale on which zero means nothing, such as 300 to 850.
 * @property {number} [max] The scale reaches at least so far.
 * @property {{value: number, name: string}} [limit] Drawn as a dashed line.
 * @property {Column<any>[]} [columns] More, after the drawing.
 */

/** @param {Common & {rows: Row[], bars?: boolean}} props Each figure as a dot on its interval. */
export function IntervalChart(props) {
  const {
    label,
    heading = "Name",
    title,
    rows,
    format = decimal,
    max,
    limit,
    columns = [],
    bars,
    fromZero = true,
  } = props;
  // The wide intervals of small groups run off the scale, so as not to squeeze the others.
  const ends = rows.flatMap(({ figure, muted }) =>
    muted ? [figure?.value] : [figure?.value, figure?.low, figure?.high],
  );
  const values = [...ends, max, limit?.value].filter((value) => value != null);
  if (fromZero || !values.length) values.push(0);
  // The scale ends on round numbers.
  const step = 10 ** Math.floor(Math.log10((Math.max(...values) - Math.min(...values)) / 2 || 1));
  const least = step * Math.floor(Math.min(...values) / step + 1e-9);
  const most = step * Math.ceil(Math.max(...values) / step - 1e-9);
  const at = (/** @type {number} */ value) =>
    Math.min(Math.max((100 * (value - least)) / (most - least || 1), 0), 100);
  /** @type {(kind: string, from: number, to?: number) => Content} */
  const mark = (kind, from, to = from) =>
    html`<i class=${kind} style=${{ left: `${at(Math.min(from, to))}%`, width: `${Math.abs(at(to) - at(from))}%` }}></i>`;
  /** @param {Figure} figure */
  const drawn = ({ value, low, high }) =>
    value != null && [
      bars && mark(value < 0 ? "bar negative" : "bar", 0, value),
      low != null && high != null && mark("range", low, high),
      !bars && mark("dot", value),
    ];
  return html`
    <div class="scroll" tabindex="0" role="region" aria-label=${label}>
      <table class="plotted">
        <thead>
          <tr>
            <th scope="col">${heading}</th>
            <th scope="col" class="number">${title}</th>
            <td class="plot" aria-hidden="true">
              <div class="scale"><span>${format(least)}</span>${limit && html`<span>┆ ${limit.name}</span>`}<span>${format(most)}</span></div>
            </td>
            ${columns.map(([header, , kind]) => html`<th scope="col" class=${kind}>${header}</th>`)}
          </tr>
        </thead>
        <tbody>
          ${rows.map(
            (row) => html`
            <tr class=${row.muted ? "soft" : undefined}>
              <th scope="row">${row.name}${row.about && html`<small>${row.about}</small>`}</th>
              <td class="number"><${Estimate} of=${row.figure} format=${format} /></td>
              <td class="plot" aria-hidden="true">
                <div class="track">${least <= 0 && most >= 0 && mark("zero", 0)}${limit && mark("limit", limit.value)}${row.figure && drawn(row.figure)}</div>
              </td>
              ${columns.map(([header, cell, kind]) => html`<td class=${kind} data-label=${header}>${cell(row)}</td>`)}
            </tr>`,
          )}
        </tbody>
      </table>
    </div>`;
}

/** @param {Common & {bars: ({name: Content, about?: Content} & Figure)[]}} props Bars from zero. */
export const BarChart = ({ bars, ...common }) =>
  html`<${IntervalChart} bars rows=${bars.map((bar) => ({ ...bar, figure: bar }))} ...${common} />`;
