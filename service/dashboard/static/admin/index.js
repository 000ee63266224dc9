// Looking after the service.

/** @import { Route } from "../frame/types.js" */

/** @type {Route[]} */
export const pages = [];

/** @type {Route[]} */
export const tabs = [];
