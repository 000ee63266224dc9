// Looking after the service: keys, erasure, a log's values, deletion, and the record of it all.

import { ChangesPage } from "./changes.js";
import { ErasurePage } from "./erasure.js";
import { KeysPage } from "./keys.js";
import { ManageTab } from "./manage.js";

/** @import { Route } from "../frame/types.js" */

/** @type {Route[]} */
export const pages = [
  { path: "changes", title: "Changes", menu: 70, scopes: ["read"], view: ChangesPage },
  { path: "admin", title: "Admin", menu: 80, scopes: ["admin"], view: KeysPage },
  { path: "admin/erasure", title: "Erasure", scopes: ["admin"], view: ErasurePage },
];

/** @type {Route[]} */
export const tabs = [
  { path: "manage", title: "Manage", menu: 90, scopes: ["train", "read"], view: ManageTab },
];
