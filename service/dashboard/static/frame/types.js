// The shapes that pages share. The service's objects name only what the frame relies on.

/** @typedef {Record<string, any>} Json An object from the service. */
/** @typedef {import("preact").ComponentChildren} Content */
/** @typedef {"admin" | "train" | "predict" | "audit" | "read"} Scope */
/** @typedef {"good" | "bad" | "unsure" | "info" | "plain"} Tone */
/** @typedef {(value: number) => string} Format */
/** @typedef {Record<string, string>} GroupLabel */

/**
 * @typedef {object} Figure A value with its 95% interval, or the reason why it is undefined.
 * @property {number | null} value
 * @property {number | null} [low]
 * @property {number | null} [high]
 * @property {string | null} [reason]
 */

/** @typedef {Json & Figure & {verdict: string, threshold: number}} Disparity */
/** @typedef {Json & {group: GroupLabel, rows: number}} Group */

/**
 * @typedef {Json & {rows: number, by: string[], groups: Group[],
 *   metrics: Record<string, Disparity>}} Report
 */

/**
 * @typedef {Json & {name: string, kind: "trained" | "external", versions: number[],
 *   task: "classification" | "regression", sensitive: (string | Json)[], segments: string[],
 *   deployment: Json}} Model
 */

/**
 * @typedef {object} Route A page, or a tab of a model.
 * @property {string} path Such as "data/:id". The view gets each `:name` as a property, and a
 *   tab's view gets `model` too.
 * @property {string} title
 * @property {Scope[]} scopes The key needs one of these.
 * @property {(props: any) => Content} view
 * @property {number} [menu] Its place among the links, lowest first. Without it, it has no link.
 * @property {(model: Model) => boolean} [when] Whether a tab suits this model.
 * @property {Scope[]} [unless] A key with one of these gets no link to it.
 * @property {string[]} [keeps] Query parameters that its link takes along from the present URL.
 */

/**
 * @template T
 * @typedef {[header: string, cell: (row: T) => Content, kind?: "number" | "words"]} Column
 */

/**
 * @template T
 * @typedef {object} Values What controls are tied to: a form's draft, or the URL's query.
 * @property {T} values
 * @property {(changes: Partial<T>) => void} set
 * @property {(name: keyof T & string) => Binding} bind The properties of one control.
 * @property {() => void} reset
 * @property {boolean} changed Whether anything differs from the initial values.
 */

/** @typedef {{name: string, value: any, onChange: (value: any) => void}} Binding */

export {};
