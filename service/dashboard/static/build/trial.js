// Trying one record. Nothing is logged.

import { useState } from "preact/hooks";
import {
  amount,
  Card,
  Check,
  decimal,
  Facts,
  Field,
  Form,
  html,
  Note,
  path,
  useForm,
  Warnings,
} from "../frame/index.js";
import { bindEntry, entryOf, NumberField } from "./fields.js";
import { Reasons } from "./reasons.js";

/** @import { Api } from "../frame/index.js" */
/** @import { Content, Json } from "../frame/types.js" */

/** @param {{reply: Json, card?: Json, isStale: boolean}} props */
function Answer({
  reply: {
    predictions: [prediction],
    warnings,
  },
  card,
  isStale,
}) {
  const { decision, score, version } = prediction;
  const side =
    card?.threshold != null &&
    `${score >= card.threshold ? "At or above" : "Below"} the cut-off of ${decimal(card.threshold)}`;
  const isFavourable = String(decision) === String(card?.positive_label);
  const meaning = card && `The ${isFavourable ? "favourable" : "adverse"} value of ${card.label}`;
  const unit = card?.exposure && `For each unit of ${card.exposure}`;
  const items = [
    decision != null && ["Decision", html`${String(decision)}<small>${meaning}</small>`],
    [
      decision == null ? "Prediction" : "Score",
      html`${(decision == null ? amount : decimal)(score)}<small>${side || unit}</small>`,
    ],
    ["Version", version],
  ];
  return html`
    <div role="status" class="stack">
      ${isStale && html`<${Note} tone="unsure"><strong>Out of date.</strong> The record or the version has changed since; score it again.<//>`}
      <div class=${isStale ? "stale" : undefined}><${Facts} large items=${items} /></div>
    </div>
    <${Warnings} items=${warnings} />
    ${!isStale && html`<${Reasons} prediction=${prediction} card=${card} />`}`;
}

/**
 * @param {object} props
 * @param {string} props.name
 * @param {string} props.version Empty for whichever the deployment chooses.
 * @param {Json[]} props.inputs
 * @param {Json} [props.card] A key that may only predict cannot read it.
 * @param {Content} props.children The choice of version.
 */
export function Trial({ name, version, inputs, card, children }) {
  const form = useForm(`trial:${name}`, /** @type {Json} */ ({ record: {}, explain: true }));
  const [last, setLast] = useState(/** @type {Json | null} */ (null));
  const record = Object.fromEntries(
    inputs.map(({ name: input, type }) => {
      const text = entryOf(form.values.record, input) ?? "";
      return [input, type === "number" ? (text === "" ? null : Number(text)) : text || null];
    }),
  );
  const explain = form.values.explain && card?.has_reasons !== false;
  const asked = JSON.stringify([version, record]);
  /** @param {Api} api */
  async function score(api) {
    const reply = await api.post(
      path`models/${name}/predict`,
      { records: [record] },
      { query: { version, explain, log: false } },
    );
    setLast({ reply, card, asked });
  }
  /** @param {Json} input */
  function field({ name: input, type, categories, range }) {
    const bound = { key: input, label: input, path: input, ...bindEntry(form, "record", input) };
    if (type === "number")
      return html`<${NumberField} hint=${range && `Seen: ${amount(range[0])} to ${amount(range[1])}`} ...${bound} />`;
    return html`<${Field} options=${categories?.length ? [["", "Missing"], ...categories] : undefined} ...${bound} />`;
  }
  const clear = form.changed && html`<button type="button" onClick=${form.reset}>Clear</button>`;
  return html`
    <div class="halves tops">
      <${Card} title="Try a record" about="It is not logged. An empty field is a missing value." aside=${children}>
        <${Form} submit="Score" onSubmit=${score} buttons=${clear}>
          <div class="fields">${inputs.map(field)}</div>
          ${!card && html`<${Check} label="With reasons" ...${form.bind("explain")} />`}
        <//>
      <//>
      <${Card} title="Result">
        ${last ? html`<${Answer} ...${last} isStale=${last.asked !== asked} />` : html`<p class="soft">Fill in a record and score it.</p>`}
        ${card?.has_reasons === false && html`<p class="soft">Reasons cannot be worked out from this kind of model.</p>`}
      <//>
    </div>`;
}
