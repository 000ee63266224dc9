// Making models and putting them into service.

import { VersionTab } from "./card.js";
import { DataPage, DatasetPage } from "./data.js";
import { ImportPage } from "./import.js";
import { JobPage } from "./job.js";
import { JobsPage } from "./jobs.js";
import { RolloutTab } from "./rollout.js";
import { ScorePage } from "./scoring.js";
import { TrainPage } from "./train.js";
import { TryPage, UseTab } from "./use.js";
import { VersionsTab } from "./versions.js";

/** @import { Model, Route, Scope } from "../frame/types.js" */

/** @type {Scope[]} */
const SEES_MODELS = ["train", "read"];

/** @param {Model} model */
const when = (model) => model.kind === "trained";

/** @type {Route[]} */
export const pages = [
  { path: "data", title: "Data", menu: 40, scopes: ["train"], view: DataPage },
  { path: "data/:id", title: "Table", scopes: ["train"], view: DatasetPage },
  { path: "train", title: "Train", menu: 45, scopes: ["train"], view: TrainPage },
  { path: "import", title: "Import a model", scopes: ["train"], view: ImportPage },
  { path: "score", title: "Score a table", scopes: ["train"], view: ScorePage },
  { path: "jobs", title: "Jobs", menu: 50, scopes: ["train"], view: JobsPage },
  { path: "jobs/:id", title: "Job", scopes: ["train"], view: JobPage },
  {
    path: "try",
    title: "Try a model",
    menu: 5,
    scopes: ["predict"],
    unless: SEES_MODELS,
    view: TryPage,
  },
];

/** @type {Route[]} */
export const tabs = [
  { path: "versions", title: "Versions", menu: 50, scopes: SEES_MODELS, when, view: VersionsTab },
  { path: "versions/:version", title: "Version", scopes: SEES_MODELS, when, view: VersionTab },
  { path: "rollout", title: "Rollout", menu: 60, scopes: SEES_MODELS, when, view: RolloutTab },
  { path: "use", title: "Use", menu: 70, scopes: SEES_MODELS, when, view: UseTab },
];
