// Making models and putting them into service.

import { DatasetPage } from "./old/dataset.js";
import { DatasetsPage } from "./old/datasets.js";
import { JobPage, JobsPage } from "./old/jobs.js";
import { TrialTab } from "./old/trial.js";
import { VersionTab } from "./old/version.js";
import { VersionsTab } from "./old/versions.js";

/** @import { Model, Route } from "../frame/types.js" */

/** @param {Model} model */
const when = (model) => model.kind === "trained";

/** @type {Route[]} */
export const pages = [
  { path: "data", title: "Data", menu: 40, scopes: ["train"], view: DatasetsPage },
  { path: "data/:id", title: "Table", scopes: ["train"], view: DatasetPage },
  { path: "jobs", title: "Jobs", menu: 50, scopes: ["train"], view: JobsPage },
  { path: "jobs/:id", title: "Job", scopes: ["train"], view: JobPage },
];

/** @type {Route[]} */
export const tabs = [
  {
    path: "versions",
    title: "Versions",
    menu: 50,
    scopes: ["train", "read"],
    when,
    view: VersionsTab,
  },
  {
    path: "versions/:version",
    title: "Version",
    scopes: ["train", "read"],
    when,
    view: VersionTab,
  },
  { path: "use", title: "Use", menu: 70, scopes: ["predict"], when, view: TrialTab },
];
