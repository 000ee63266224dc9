// One model, and its tabs.

import { call, path } from "../api.js";
import { sensitiveNames } from "../format.js";
import { useLoad } from "../state.js";
import { Heading, Links, Loaded, html } from "../ui.js";
import { FairnessTab } from "./fairness.js";
import { whereServed } from "./models.js";
import { MonitorsTab } from "./monitors.js";
import { ScoresTab } from "./scores.js";
import { TrialTab } from "./trial.js";
import { VersionTab } from "./version.js";
import { VersionsTab } from "./versions.js";

const TABS = {
  fairness: { text: "Fairness", content: FairnessTab },
  scores: { text: "Scores and segments", content: ScoresTab },
  monitors: { text: "Monitors", content: MonitorsTab },
  versions: { text: "Versions", content: VersionsTab, trainedOnly: true },
  try: { text: "Try a record", content: TrialTab, trainedOnly: true },
};

export function ModelPage({ name, tab, version }) {
  const state = useLoad(() => call(path`models/${name}`), [name, tab]);
  function page(model) {
    const tabs = Object.keys(TABS).filter((one) => model.kind === "trained" || !TABS[one].trainedOnly);
    const shown = tabs.includes(tab) ? tab : "fairness";
    const link = (one) => path`#/models/${name}/${one}`;
    const label = model.positive_label == null ? "scores only" : `positive label ${model.positive_label}`;
    return html`
      <${Heading} title=${name} about="${whereServed(model)} · ${label} · groups by ${sensitiveNames(model).join(", ")}" />
      <${Links} class="tabs" aria-label="Views of this model" links=${tabs.map((one) => [link(one), TABS[one].text])} current=${link(shown)} />
      <${version ? VersionTab : TABS[shown].content} model=${model} version=${version} onChange=${state.reload} />`;
  }
  return html`<${Loaded} state=${state}>${page}<//>`;
}
