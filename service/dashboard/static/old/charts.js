// @ts-nocheck
// Charts, drawn by Chart.js. Series differ by dashes and markers as well as by colour.

import { useEffect, useRef } from "preact/hooks";
import { html } from "./ui.js";

// The Okabe-Ito palette, which stays distinct under colour blindness.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b07c00", "#56b4e9", "#444444"];
const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3]];
const MARKERS = ["circle", "rectRot", "triangle", "rect", "star"];
export const MOST_SERIES = 8;

Object.assign(Chart.defaults, { color: "#556174", borderColor: "#e8ebf1", animation: false, maintainAspectRatio: false });
Chart.defaults.font.family = getComputedStyle(document.documentElement).fontFamily;

// Draws what a point carries beyond x and y: `low`..`high`, `left`..`right`, and a `tag`.
const whiskers = {
  id: "whiskers",
  beforeDatasetsDraw({ ctx, data, scales: { x, y } }) {
    ctx.save();
    for (const { data: points, borderColor, whiskered } of data.datasets) {
      for (const point of whiskered ? points : []) {
        const [across, up] = [x.getPixelForValue(point.x), y.getPixelForValue(point.y)];
        ctx.beginPath();
        ctx.moveTo(across, y.getPixelForValue(point.low ?? point.y));
        ctx.lineTo(across, y.getPixelForValue(point.high ?? point.y));
        ctx.moveTo(x.getPixelForValue(point.left ?? point.x), up);
        ctx.lineTo(x.getPixelForValue(point.right ?? point.x), up);
        Object.assign(ctx, { strokeStyle: `${borderColor}88`, lineWidth: 1.5, fillStyle: "#17202e" }).stroke();
        ctx.font = `600 12px ${Chart.defaults.font.family}`;
        if (point.tag) ctx.fillText(point.tag, across + 7, up - 7);
      }
    }
    ctx.restore();
  },
};

function Canvas({ label, config }) {
  const canvas = useRef();
  useEffect(() => {
    const chart = new Chart(canvas.current, { ...config, plugins: [whiskers] });
    return () => chart.destroy();
  }, [JSON.stringify(config)]);
  return html`<div class="chart"><canvas ref=${canvas} role="img" aria-label=${label}></canvas></div>`;
}

function styled(at) {
  const colour = COLOURS[at % COLOURS.length];
  return {
    borderColor: colour, backgroundColor: colour, borderWidth: 2,
    borderDash: DASHES[at % DASHES.length], pointStyle: MARKERS[at % MARKERS.length],
  };
}

function extent(points, keys) {
  const values = points.flatMap((point) => keys.map((key) => point[key])).filter((value) => value != null);
  return { suggestedMin: Math.min(...values), suggestedMax: Math.max(...values) };
}

function axis({ title, format, ticks, ...settings }) {
  return {
    type: "linear",
    title: { display: Boolean(title), text: title },
    ticks: { maxRotation: 0, maxTicksLimit: 7, autoSkipPadding: 14, ...(format && { callback: (value) => format(value) }), ...ticks },
    ...settings,
  };
}

function band(points, at) {
  const edge = (key) => ({
    data: points.map((point) => ({ x: point.x, y: point[key] })),
    borderWidth: 0, pointRadius: 0, pointHitRadius: 0, backgroundColor: `${COLOURS[at % COLOURS.length]}26`,
  });
  return [edge("low"), { ...edge("high"), fill: "-1" }];
}

// `series` is a list of {name, points}. Intervals are bands on long lines, else whiskers.
export function LineChart({ label, series, x, y, limit, joined = true }) {
  const points = series.flatMap((one) => one.points);
  const across = extent(points, ["x", "left", "right"]);
  const datasets = series.flatMap(({ name, points: own }, at) => {
    const banded = joined && own.length > 6;
    const pointRadius = own.length > 60 ? 0 : joined ? 3 : 6;
    const line = { label: name, data: own, showLine: joined, pointRadius, whiskered: !banded, ...styled(at) };
    return [line, ...(banded && own.some((point) => point.low != null) ? band(own, at) : [])];
  });
  const xAxis = { ...across, ...x };
  if (limit) {
    const data = [xAxis.min ?? across.suggestedMin, xAxis.max ?? across.suggestedMax].map((at) => ({ x: at, y: limit.value }));
    datasets.push({ label: limit.name, data, borderColor: "#17202e", borderWidth: 1, borderDash: [4, 4], pointRadius: 0, pointStyle: "line" });
  }
  const describe = ({ dataset, raw }) => {
    const interval = raw.low == null ? "" : ` (${y.format(raw.low)} to ${y.format(raw.high)})`;
    return `${raw.tag ?? dataset.label}: ${y.format(raw.y)}${interval}`;
  };
  const options = {
    scales: { x: axis(xAxis), y: axis({ ...extent(points, ["y", "low", "high"]), ...y }) },
    interaction: { mode: "nearest", intersect: false },
    plugins: {
      legend: { position: "bottom", onClick: null, labels: { usePointStyle: true, boxHeight: 8, filter: (item) => item.text } },
      tooltip: {
        filter: (item) => item.dataset.label,
        callbacks: { title: (items) => items.slice(0, 1).map(({ raw }) => (x.format ?? String)(raw.x)), label: describe },
      },
    },
  };
  return html`<${Canvas} label=${label} config=${{ type: "line", data: { datasets }, options }} />`;
}

const shortened = (name) => (name.length > 22 ? `${name.slice(0, 21)}…` : name);

// `bars` is a list of {name, value}.
export function BarChart({ label, bars, x }) {
  const backgroundColor = bars.map(({ value }) => COLOURS[value < 0 ? 1 : 0]);
  const datasets = [{ data: bars.map((bar) => bar.value), backgroundColor, borderRadius: 3, maxBarThickness: 18 }];
  const scales = { x: axis(x), y: { grid: { display: false }, ticks: { autoSkip: false } } };
  const options = { indexAxis: "y", scales, plugins: { legend: { display: false } } };
  const spoken = `${label}: ${bars.map(({ name, value }) => `${name} ${x.format(value)}`).join(", ")}`;
  return html`<${Canvas} label=${spoken} config=${{ type: "bar", data: { labels: bars.map((bar) => shortened(bar.name)), datasets }, options }} />`;
}

export const pointOf = (x, { value, low, high }) => ({ x, y: value, low, high });
