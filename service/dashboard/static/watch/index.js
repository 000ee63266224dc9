// Watching models in service.

import { can } from "../frame/index.js";
import { AlertPage } from "./alert.js";
import { AlertsPage } from "./alerts.js";
import { AuditPage } from "./audit.js";
import { CausesTab } from "./causes.js";
import { DecisionTab } from "./decision.js";
import { DecisionsTab } from "./decisions.js";
import { DeclarePage } from "./declare.js";
import { FairnessTab } from "./fairness.js";
import { FILTERS as keeps } from "./filters.js";
import { HomePage } from "./home.js";
import { MonitorsTab } from "./monitors.js";
import { mayRetrain, RetrainTab } from "./retrain.js";
import { UploadPage, UploadTab } from "./upload.js";

/** @import { Route } from "../frame/types.js" */

/** @type {Route[]} */
export const pages = [
  { path: "models", title: "Models", menu: 10, scopes: ["train", "read"], view: HomePage },
  { path: "alerts", title: "Alerts", menu: 20, scopes: ["read"], view: AlertsPage },
  { path: "alerts/:id", title: "Alert", scopes: ["read"], view: AlertPage },
  { path: "audit", title: "Audit a file", scopes: ["train"], view: AuditPage },
  { path: "declare", title: "Watch a model", scopes: ["train"], view: DeclarePage },
  {
    path: "upload",
    title: "Add to a log",
    menu: 65,
    scopes: ["predict"],
    unless: ["train", "read"],
    view: UploadPage,
  },
];

/** @type {Route[]} */
export const tabs = [
  { path: "fairness", title: "Fairness", menu: 10, scopes: ["read"], keeps, view: FairnessTab },
  { path: "causes", title: "Causes and drift", menu: 20, scopes: ["read"], keeps, view: CausesTab },
  { path: "monitors", title: "Monitors", menu: 30, scopes: ["read"], view: MonitorsTab },
  {
    path: "log",
    title: "Decisions",
    menu: 40,
    scopes: ["audit"],
    keeps: ["where", "since", "last"],
    view: DecisionsTab,
  },
  { path: "log/:id", title: "Decision", scopes: ["audit"], view: DecisionTab },
  {
    path: "upload",
    title: "Add to the log",
    menu: 75,
    scopes: ["predict", "train"],
    when: ({ kind }) => kind === "external" || can("predict"),
    view: UploadTab,
  },
  {
    path: "retrain",
    title: "Retrain",
    menu: 80,
    scopes: ["train"],
    when: mayRetrain,
    view: RetrainTab,
  },
];
