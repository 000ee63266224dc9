// Line and scatter charts, drawn by Chart.js, each with its table. Series differ by dashes and
// markers as well as by colour, and many series get a small panel each.

import { useEffect, useRef } from "preact/hooks";
import { amount, day, moment, month } from "./format.js";
import { html } from "./html.js";
import { Fold, Table } from "./layout.js";
import { Estimate } from "./verdicts.js";

/** @import { Figure, Format, Json } from "./types.js" */

/**
 * @typedef {object} Point
 * @property {number} x Milliseconds, on an axis of time.
 * @property {number | null} y
 * @property {number | null} [low] With `high`, the interval of y.
 * @property {number | null} [high]
 * @property {number | null} [left] With `right`, the interval of x.
 * @property {number | null} [right]
 * @property {string} [tag] Written beside it.
 */
/** @typedef {{name: string, points: Point[]}} Series */
/**
 * @typedef {object} Axis
 * @property {string} title
 * @property {Format} [format]
 * @property {"hour" | "day" | "week" | "month"} [time] The period of each point, for dates.
 * @property {number} [min]
 * @property {number} [max]
 */
/**
 * @typedef {object} Plot
 * @property {string} label Unique on the page.
 * @property {Series[]} series
 * @property {Axis} x
 * @property {Axis} y
 * @property {{value: number, name: string, floor?: boolean} | null} [limit] A level line. A floor
 *   is named below it, clear of the values that keep to it.
 * @property {{value: number, name: string}[]} [marks] Upright lines, such as when a gap began.
 * @property {boolean} [joined] False for a scatter.
 */

const MOST_TOGETHER = 4;
const MOST_PANELS = 12;
const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3]];
const MARKERS = ["circle", "rectRot", "triangle", "rect"];
const REDRAW_ON = ["print", "(prefers-color-scheme: dark)"].map((query) => matchMedia(query));

/** @type {(x: number, figure?: Figure | null) => Point} */
export const pointOf = (x, figure) => ({
  x,
  y: figure?.value ?? null,
  low: figure?.low,
  high: figure?.high,
});

/** @type {(axis: Axis) => Format} */
const formatOf = ({ format, time }) =>
  format ?? (time ? { hour: moment, day, week: day, month }[time] : amount);

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @type {(points: Point[], keys: (keyof Point)[], more?: (number | undefined)[]) => Json} */
function extent(points, keys, more = []) {
  const values = [...points.flatMap((point) => keys.map((key) => point[key])), ...more];
  const numbers = values.filter((value) => typeof value === "number");
  return { suggestedMin: Math.min(...numbers), suggestedMax: Math.max(...numbers) };
}

/** @type {(axis: Axis, range: Json, small: boolean) => Json} */
function scale(axis, range, small) {
  const format = formatOf(axis);
  return {
    type: "linear",
    ...range,
    min: axis.min,
    max: axis.max,
    title: { display: !small && !axis.time, text: axis.title, color: colour("soft") },
    grid: { color: colour("grid") },
    border: { color: colour("line") },
    ticks: {
      color: colour("soft"),
      maxRotation: 0,
      maxTicksLimit: small ? 4 : 7,
      autoSkipPadding: 16,
      callback: (/** @type {number} */ value) =>
        axis.time === "hour" ? format(value).split(", ") : format(value),
    },
  };
}

/**
 * Ticks fall on the periods' own starts.
 * @param {Point[]} points
 */
function timeScale(points) {
  const times = [...new Set(points.map((point) => point.x))].sort((a, b) => a - b);
  const margin = times.length > 1 ? (times[1] - times[0]) / 2 : 1;
  const ticks = times.filter((_, at) => at % Math.ceil(times.length / 6) === 0);
  return {
    min: times[0] - margin,
    max: times[times.length - 1] + margin,
    afterBuildTicks: (/** @type {Json} */ built) => {
      built.ticks = ticks.map((value) => ({ value }));
    },
  };
}

/**
 * Draws what Chart.js has no element for: whiskers, tags, the limit and the marks.
 * @param {Plot} plot
 * @param {boolean} named Whether there is room to name the lines.
 */
const annotations = ({ limit, marks = [] }, named) => ({
  id: "annotations",
  afterDatasetsDraw(/** @type {Json} */ { ctx, data, chartArea: area, scales }) {
    const [x, y] = [scales.x, scales.y].map((axis) => axis.getPixelForValue.bind(axis));
    /** @type {(style: string, dash: number[], ...ends: number[]) => void} */
    function stroke(style, dash, ...ends) {
      Object.assign(ctx, { strokeStyle: style, lineWidth: 1.25 }).setLineDash(dash);
      ctx.beginPath();
      ctx.moveTo(...ends.slice(0, 2));
      ctx.lineTo(...ends.slice(2));
      ctx.stroke();
    }
    /** @type {(text: string, across: number, up: number) => void} */
    function write(text, across, up) {
      const width = ctx.measureText(text).width;
      const left = across + width + 6 > area.right ? across - width - 6 : across + 6;
      const at = [left, Math.max(up - 6, area.top + 11)];
      // A halo keeps it legible where a line crosses it.
      Object.assign(ctx, {
        strokeStyle: colour("card"),
        lineWidth: 4,
        lineJoin: "round",
      }).setLineDash([]);
      ctx.strokeText(text, ...at);
      ctx.fillText(text, ...at);
    }
    ctx.save();
    Object.assign(ctx, { fillStyle: colour("ink"), font: "600 12px system-ui, sans-serif" });
    for (const { data: points, borderColor, whiskered } of data.datasets) {
      for (const point of whiskered ? points : []) {
        if (point.y == null) continue;
        const [across, up, faint] = [x(point.x), y(point.y), `${borderColor}88`];
        const within = (/** @type {number} */ value) =>
          Math.min(Math.max(y(value), area.top), area.bottom);
        stroke(
          faint,
          [],
          across,
          within(point.low ?? point.y),
          across,
          within(point.high ?? point.y),
        );
        stroke(faint, [], x(point.left ?? point.x), up, x(point.right ?? point.x), up);
        if (point.tag) write(point.tag, across, up);
      }
    }
    if (limit) {
      stroke(colour("ink"), [4, 4], area.left, y(limit.value), area.right, y(limit.value));
      if (named) write(limit.name, area.left, y(limit.value) + (limit.floor ? 22 : 0));
    }
    for (const { value, name } of marks) {
      if (x(value) < area.left || x(value) > area.right) continue;
      stroke(colour("ink"), [2, 3], x(value), area.top, x(value), area.bottom);
      if (named) write(name, x(value), area.top);
    }
    ctx.restore();
  },
});

/** @type {(series: Series, at: number, joined: boolean) => Json[]} */
function datasetsOf({ name, points }, at, joined) {
  const own = colour(`series-${at % MOST_TOGETHER}`);
  const banded = joined && points.length > 6;
  const isAlone = (/** @type {number} */ index) =>
    points[index - 1]?.y == null && points[index + 1]?.y == null;
  const line = {
    label: name,
    data: points,
    showLine: joined,
    whiskered: !banded,
    pointRadius: points.map((_, index) =>
      !joined ? 6 : points.length <= 16 || isAlone(index) ? 2.5 : 0,
    ),
    pointStyle: MARKERS[at % MOST_TOGETHER],
    borderColor: own,
    backgroundColor: own,
    borderWidth: 2,
    borderDash: DASHES[at % MOST_TOGETHER],
  };
  /** @param {"low" | "high"} key */
  const edge = (key) => ({
    data: points.map((point) => ({ x: point.x, y: point[key] ?? null })),
    borderWidth: 0,
    pointRadius: 0,
    pointHitRadius: 0,
    backgroundColor: `${own}26`,
  });
  return banded ? [line, edge("low"), { ...edge("high"), fill: "-1" }] : [line];
}

/**
 * @param {Plot} plot
 * @param {Series[]} shown All of the plot's series, or one for a panel on the same scales.
 */
function configOf(plot, shown) {
  const { series, x, y, limit, marks = [], joined = true } = plot;
  const [points, small] = [series.flatMap((one) => one.points), shown.length < series.length];
  const across = extent(
    points,
    ["x", "left", "right"],
    marks.map((mark) => mark.value),
  );
  const describe = (/** @type {Json} */ { dataset, raw }) => {
    const interval =
      raw.low == null ? "" : ` (${formatOf(y)(raw.low)} to ${formatOf(y)(raw.high)})`;
    return `${raw.tag ?? dataset.label}: ${formatOf(y)(raw.y)}${interval}`;
  };
  const labels = {
    color: colour("ink"),
    usePointStyle: true,
    boxHeight: 8,
    filter: (/** @type {Json} */ item) => item.text,
  };
  const options = {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "nearest", intersect: false },
    scales: {
      x: { ...scale(x, across, small), ...(x.time && timeScale(points)) },
      y: scale(y, extent(points, ["y", "low", "high"], [limit?.value]), small),
    },
    plugins: {
      legend: { display: shown.length > 1, position: "bottom", onClick: null, labels },
      tooltip: {
        filter: (/** @type {Json} */ item) => item.dataset.label,
        callbacks: {
          title: (/** @type {Json[]} */ items) =>
            items.slice(0, 1).map(({ raw }) => formatOf(x)(raw.x)),
          label: describe,
        },
      },
    },
  };
  const datasets = shown.flatMap((one, at) => datasetsOf(one, at, joined));
  return { type: "line", data: { datasets }, options, plugins: [annotations(plot, !small)] };
}

/** @param {{plot: Plot, shown: Series[], label: string}} props */
function Canvas({ plot, shown, label }) {
  const canvas = useRef(null);
  useEffect(() => {
    const { Chart } = /** @type {Json} */ (globalThis);
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    let chart = new Chart(canvas.current, configOf(plot, shown));
    function redraw() {
      chart.destroy();
      chart = new Chart(canvas.current, configOf(plot, shown));
    }
    for (const medium of REDRAW_ON) medium.addEventListener("change", redraw);
    return () => {
      for (const medium of REDRAW_ON) medium.removeEventListener("change", redraw);
      chart.destroy();
    };
  }, [JSON.stringify(plot), label]);
  return html`<div class="chart"><canvas ref=${canvas} role="img" aria-label=${label}></canvas></div>`;
}

/** @param {Plot} plot */
function Figures({ label, series, x, y, joined = true }) {
  /** @type {(point?: Point) => unknown} */
  const up = (point) =>
    html`<${Estimate} of=${point && { ...point, value: point.y }} format=${formatOf(y)} />`;
  const places = [...new Set(series.flatMap((one) => one.points.map((point) => point.x)))];
  const isGrid = joined && series.some((one) => one.points.length > places.length / 2);
  const across = (/** @type {Point} */ { x: value, left: low, right: high }) =>
    html`<${Estimate} of=${{ value, low, high }} format=${formatOf(x)} />`;
  const columns = isGrid
    ? [
        [x.title, formatOf(x)],
        ...series.map(({ name, points }) => [
          name,
          (/** @type {number} */ at) => up(points.find((point) => point.x === at)),
          "number",
        ]),
      ]
    : [
        ["Name", (/** @type {Point} */ point) => point.tag],
        [x.title, across, "number"],
        [y.title, up, "number"],
      ];
  const rows = isGrid
    ? places.sort((a, b) => a - b)
    : series.flatMap(({ name, points }) => points.map((point) => ({ tag: name, ...point })));
  return html`<${Table} label="${label}, as a table" columns=${columns} rows=${rows} />`;
}

/**
 * Put the series that matter most first: past twelve, the others are only in the table.
 * @param {Plot & {table?: boolean}} props `table` is false where the page has the figures already.
 */
export function LineChart({ table = true, ...plot }) {
  const { label, series, y, limit, marks = [], joined = true } = plot;
  if (!series.some(({ points }) => points.some((point) => point.y != null))) {
    return html`<p class="soft">There is nothing to draw.</p>`;
  }
  const panel = (/** @type {Series} */ one) => html`
    <div key=${one.name}>
      <p class="small"><strong>${one.name}</strong></p>
      <${Canvas} plot=${plot} shown=${[one]} label="${label}: ${one.name}" />
    </div>`;
  const named = [
    limit && `The level line: ${limit.name}`,
    ...marks.map(({ name }) => `An upright line: ${name}`),
  ];
  const lines = named.map((text) => (text ? ` ${text}.` : "")).join("");
  const rest =
    series.length > MOST_PANELS
      ? ` The other ${series.length - MOST_PANELS} are in the table.`
      : "";
  return html`
    ${
      joined && series.length > MOST_TOGETHER
        ? html`
        <p class="soft small">${y.title}, on the same scales in every panel.${lines}${rest}</p>
        <div class="panels">${series.slice(0, MOST_PANELS).map(panel)}</div>`
        : html`<${Canvas} plot=${plot} shown=${series} label=${label} />`
    }
    ${
      table &&
      html`<${Fold} name=${label} title=${html`Figures<span class="unseen"> of ${label}</span> as a table`}><${Figures} ...${plot} /><//>`
    }`;
}
