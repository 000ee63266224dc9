// Watching models in service.

import { AlertsPage } from "./old/alerts.js";
import { FairnessTab } from "./old/fairness.js";
import { ModelsPage } from "./old/models.js";
import { MonitorsTab } from "./old/monitors.js";
import { ScoresTab } from "./old/scores.js";

/** @import { Route } from "../frame/types.js" */

/** @type {Route[]} */
export const pages = [
  { path: "models", title: "Models", menu: 10, scopes: ["train", "read"], view: ModelsPage },
  { path: "alerts", title: "Alerts", menu: 20, scopes: ["read"], view: AlertsPage },
];

/** @type {Route[]} */
export const tabs = [
  { path: "fairness", title: "Fairness", menu: 10, scopes: ["read"], view: FairnessTab },
  { path: "causes", title: "Causes", menu: 20, scopes: ["read"], view: ScoresTab },
  { path: "monitors", title: "Monitors", menu: 30, scopes: ["read"], view: MonitorsTab },
];
