// Figures, times and names as people read them. Times are in UTC, as the service's days are.

/** @import { GroupLabel, Model } from "./types.js" */
/** @typedef {(value: number | null | undefined) => string} Lenient Gives a dash for no value. */

/** @type {(format: (value: number) => string) => Lenient} */
const orDash = (format) => (value) => (value == null ? "–" : format(value).replace(/^-/, "−"));

export const count = orDash((value) => Math.round(value).toLocaleString("en"));
export const percent = orDash((value) => `${(100 * value).toFixed(1)}%`);
export const points = orDash((value) => `${(100 * value).toFixed(1)} points`);
export const decimal = orDash((value) => value.toFixed(3));

/** For a value in any unit, such as a price or a score: four digits, or all the whole ones. */
export const amount = orDash((value) =>
  Math.abs(value) >= 1000
    ? count(value)
    : value.toLocaleString("en", { maximumSignificantDigits: 4 }),
);

/** @type {(value: number | null | undefined, format?: (value: number) => string) => string} */
export const signed = (value, format = decimal) =>
  value == null ? "–" : `${value < 0 ? "−" : "+"}${format(Math.abs(value))}`;

/** @type {(number: number, noun: string, nouns?: string) => string} */
export const plural = (number, noun, nouns = `${noun}s`) =>
  `${count(number)} ${number === 1 ? noun : nouns}`;

/** @type {(options: Intl.DateTimeFormatOptions, end?: string) => (time?: string | number | null) => string} */
function timeFormat(options, end = "") {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (time) => {
    const date = new Date(time ?? Number.NaN);
    return Number.isNaN(date.getTime()) ? "–" : format.format(date) + end;
  };
}

export const month = timeFormat({ month: "short", year: "numeric" });
export const day = timeFormat({ dateStyle: "medium" });
export const moment = timeFormat({ dateStyle: "medium", timeStyle: "short" }, " UTC");

/** @param {string} text Gains a capital, unless it starts with a name such as p-rule, and a stop. */
export function sentence(text) {
  const start = /^[a-z]+([ ,:]|$)/.test(text) ? text.charAt(0).toUpperCase() : text.charAt(0);
  return start + text.slice(1) + (!text || /[.?!…]$/.test(text) ? "" : ".");
}

/**
 * "a, b and c", or "a, b and 7 more".
 * @param {string[]} names
 */
export function listed(names, most = 6) {
  const shown =
    names.length > most ? [...names.slice(0, most - 1), `${names.length - most + 1} more`] : names;
  return new Intl.ListFormat("en-GB").format(shown);
}

/** @param {string} text One entry a line, since names and values may hold commas. */
export const linesOf = (text) => text.split("\n").flatMap((line) => line.trim() || []);

/** @param {GroupLabel | Record<string, string | null>} group Or a stratum. */
export const groupName = (group) =>
  Object.entries(group)
    // A bare 0, yes or 25-45 says nothing without its column.
    .map(([column, value]) => {
      if (value === null) return `${column} missing`;
      return /^([^\p{L}]*|true|false|yes|no)$/iu.test(value)
        ? `${column} ${bandName(value)}`
        : value;
    })
    .join(" / ");

/** @param {string} value A group's value, which may be a band such as ">=45". */
export const bandName = (value) =>
  value
    .replace(/^>=\s*(-?[\d.]+)$/, "$1 and over")
    .replace(/^<\s*(-?[\d.]+)$/, "under $1")
    .replace(/^\[(-?[\d.]+), (-?[\d.]+)\)$/, "$1 to under $2");

/** @type {(model: Pick<Model, "sensitive">) => string[]} Of a model, or of a version's card. */
export const sensitiveNames = ({ sensitive }) =>
  sensitive.map((entry) => (typeof entry === "string" ? entry : (entry.column ?? entry.name)));

/** @param {Pick<Model, "kind" | "deployment">} model */
export function whereServed({ kind, deployment: { live, canary, shadow } }) {
  if (kind === "external") return "Served elsewhere";
  if (!live) return "Not in service";
  const share = canary && `${amount(100 * canary.share)}%`;
  const answering = !canary
    ? `Version ${live} is live`
    : canary.share === 1
      ? `Version ${canary.version} answers all traffic, as a canary; version ${live} answers none`
      : `Version ${live} is live, with ${share} of traffic to version ${canary.version}`;
  return shadow ? `${answering}; version ${shadow} is in shadow` : answering;
}

/** @param {string} actor As changes are recorded: a key's name, then its id in brackets. */
export const actorName = (actor) =>
  ({ anonymous: "Someone without a key", FAGTB_ADMIN_KEY: "The operator" })[actor] ??
  actor.replace(/ \(\w+\)$/, "");
