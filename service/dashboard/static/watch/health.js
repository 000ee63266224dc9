// Whether a monitor's silence can be trusted. Every page that relies on one asks here.

import { Badge, html, plural } from "../frame/index.js";

/** @import { Json } from "../frame/types.js" */

/** @param {Json} monitor Why it could miss a gap, if it could. */
export function blindnessOf({
  state,
  fault,
  partial,
  waiting_since,
  last_row_at,
  stale_after_hours,
}) {
  if (fault) return "Cannot do all its work";
  if (waiting_since) return "Waiting for outcomes";
  if (partial) return "Judges only some groups";
  const silence = (Date.now() - Date.parse(last_row_at)) / 3_600_000;
  const isStale = state === "no_data" && stale_after_hours && silence > stale_after_hours;
  return isStale ? "No recent decisions" : null;
}

/** @param {{monitor: Json}} props */
export function MonitorBadges({ monitor }) {
  const { state, checked_at, caught_up, overall } = monitor;
  const blindness = blindnessOf(monitor);
  const blind = blindness && html`<${Badge} tone="unsure">${blindness}<//>`;
  if (state === "firing") return html`<${Badge} status="firing" /> ${blind}`;
  if (blind) return blind;
  if (!checked_at) return html`<${Badge} tone="plain">Waiting for a worker<//>`;
  if (!caught_up) return html`<${Badge} tone="plain">Reading the log<//>`;
  // The test follows recent rows, and needs more evidence than a report.
  if (state === "ok" && overall?.verdict === "breach") {
    return html`<${Badge} tone="unsure">No alert, but in breach overall<//>`;
  }
  return html`<${Badge} status=${state} />`;
}

/** @param {Json[]} monitors Of one model. */
export function monitorReservations(monitors) {
  const blind = monitors.filter(blindnessOf);
  const why = [...new Set(blind.map(blindnessOf))].join("; ").toLowerCase();
  return blind.length ? [`${plural(blind.length, "monitor")} could miss a gap: ${why}.`] : [];
}
