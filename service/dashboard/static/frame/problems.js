// The service's errors, as sentences about what is on the screen.

import { ApiError } from "./api.js";
import { sentence } from "./format.js";
import { html } from "./html.js";

/**
 * @typedef {object} Known A control, as errors find it.
 * @property {string} name
 * @property {string} label
 * @property {string[]} paths The service's names for it, such as "params.min_ratio".
 * @property {string} [rule] What to say when its text has the wrong form.
 */

/** A fault that a page finds by itself. With a control's name, it is shown beside that. */
export class FieldError extends Error {
  /**
   * @param {string | null} field
   * @param {string} message
   */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

const UNREACHED = "The service cannot be reached just now. Nothing that you typed is lost.";
/** @type {Record<number, string>} */
const BY_STATUS = {
  0: UNREACHED,
  412: "Someone else changed this a moment ago, so nothing was done. Check how it stands now, then try again.",
  502: UNREACHED,
  504: UNREACHED,
};
const WRONG_FORM = "This holds characters that are not allowed, or is too long";
/** @type {[RegExp, string][]} Pydantic's phrases, and what people would say. */
const PHRASES = [
  [/^Field required/, "Fill this in"],
  [/^(List|Dictionary) should have at least 1 item.*/, "Choose at least one"],
  [/^String should have at least 1 character.*/, "Fill this in"],
  [/, unable to parse [^,]*|, got a number with a fractional part| after validation/, ""],
  [/a valid integer/, "a whole number"],
  [/a valid (number|date)(time)?/, "a $1"],
  [/greater than or equal to/, "at least"],
  [/less than or equal to/, "at most"],
  [/^(Input|String|List|Dictionary|Value) should/, "This should"],
  [/, got ([[{].*|None)$/, ""],
  [/^this route needs a key with/, "This needs a key with"],
];
// A path may hold the names of a union's members, such as "function-after[check(), Binned]".
const PATH = String.raw`[a-z_](?:[\w.-]|\[[^:;]*\])*(?:, '[^']*')?`;
const BETWEEN_FAULTS = new RegExp(`; (?=${PATH}: )`);
// The service's names for fields. What is in quotes is the user's own text.
const NAMES = /'[^']*'|\b[a-z_]+ in spec\b|`?\b[a-z]+(?:[_.][a-z]+)+\b`?/g;
const FAULT = new RegExp(`^(${PATH}): (.*)$`, "s");

/** @param {string} message An estimator's faults come as "params: a=0: …; b=1: …". */
const withPaths = (message) =>
  message.startsWith("params: ")
    ? message.replace(/(?:^params: |(?<=; ))(\w+)=[^:;]*: /g, "params.$1: ")
    : message;

/**
 * The control that a path speaks of: the one whose own path covers most of it.
 * @param {string} path
 * @param {Known[]} controls
 */
function controlAt(path, controls) {
  const parts = `.${path.replace(/, '(.*)'$/, ".$1").replace(/\[(\d+)\]/g, ".$1")}.`;
  const fits = controls.flatMap((control) =>
    control.paths
      .filter((own) => parts.includes(`.${own}.`))
      .map((own) => ({ control, end: parts.lastIndexOf(`.${own}.`) + own.length, own })),
  );
  return fits.sort((a, b) => b.end - a.end || b.own.length - a.own.length)[0]?.control;
}

/**
 * @param {string} text
 * @param {Known[]} controls
 * @param {Known} [own]
 */
function reworded(text, controls, own) {
  if (text.startsWith("String should match pattern")) return sentence(own?.rule ?? WRONG_FORM);
  const plain = PHRASES.reduce((so, [phrase, better]) => so.replace(phrase, better), text);
  const named = plain.replace(NAMES, (word) => {
    const name = word.replace(/`| in spec/g, "");
    const control = controls.find(({ paths }) =>
      paths.some((one) => `.${one}`.endsWith(`.${name}`)),
    );
    return control ? `“${control.label}”` : word;
  });
  return sentence(named);
}

/**
 * An error as one message for each control at fault, and `rest` for what concerns none.
 * @param {unknown} error
 * @param {Known[]} [controls]
 * @returns {{fields: Record<string, string>, rest: string}}
 */
export function explain(error, controls = []) {
  if (error instanceof FieldError && controls.some(({ name }) => name === error.field)) {
    return { fields: { [String(error.field)]: sentence(error.message) }, rest: "" };
  }
  if (!(error instanceof ApiError)) {
    return { fields: {}, rest: sentence(error instanceof Error ? error.message : String(error)) };
  }
  if (BY_STATUS[error.status] || !error.message) {
    return { fields: {}, rest: BY_STATUS[error.status] ?? `The service answered ${error.status}.` };
  }
  const faults = withPaths(error.message)
    .split(BETWEEN_FAULTS)
    .map((fault) => {
      const [, path = "", text = fault] = fault.match(FAULT) ?? [];
      const first = path || (fault.match(/^[a-z]+(_[a-z]+)+/)?.[0] ?? "");
      return { path, text, control: controlAt(first, controls) };
    });
  /** @type {Record<string, string>} */
  const fields = {};
  const rest = new Set();
  for (const { path, text, control } of faults) {
    // A value that fits no member of a union is refused once by each; only one was meant.
    const isOtherMember = /^(Input should be a valid (string|dict|bool)|Extra inputs|Field req)/;
    if (isOtherMember.test(text) && /\.\d+\./.test(path) && faults.length > 1) {
      if (!faults.every((other) => isOtherMember.test(other.text))) continue;
    }
    if (control) fields[control.name] ??= reworded(text, controls, control);
    else rest.add(subjectOf(path) + reworded(text, controls));
  }
  return { fields, rest: [...rest].join(" ") };
}

/** @param {string} path Of something that has no control: a file's row, or a link's filter. */
function subjectOf(path) {
  const [, row, column] = path.match(/^records\[(\d+)\](.*)/) ?? [];
  if (row) return `Record ${Number(row) + 1}${column}: `;
  const name = path.split(".").findLast((part) => /^[a-z_]+$/.test(part));
  return name ? `${sentence(name.replaceAll("_", " ")).slice(0, -1)}: ` : "";
}

/** @param {{error: unknown}} props */
export const Failure = ({ error }) =>
  error ? html`<p class="note bad" role="alert">${explain(error).rest}</p>` : null;
