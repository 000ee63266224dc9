// All that a page is written with.

export { Action, useAction } from "./actions.js";
export { Api, ApiError, saveFile } from "./api.js";
export { BarChart, IntervalChart } from "./bars.js";
export * from "./controls.js";
export * from "./figures.js";
export * from "./format.js";
export { Form, useForm } from "./forms.js";
export { html } from "./html.js";
export * from "./layout.js";
export * from "./lines.js";
export * from "./loading.js";
export { navigate, path, useQuery, withQuery } from "./location.js";
export { explain, Failure, FieldError } from "./problems.js";
export * from "./report.js";
export { can, isOpen } from "./session.js";
export * from "./verdicts.js";
export { usePlaced, Warnings } from "./warnings.js";
