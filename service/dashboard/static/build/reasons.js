// Why one record got its score.

import { amount, BarChart, html, signed } from "../frame/index.js";

/** @import { Json } from "../frame/types.js" */

const MOST_BARS = 12;

/** @param {Json} reason */
function Reason({ feature, value, values = { [feature]: value }, code, text }) {
  const facts = Object.entries(values)
    .map(([name, own]) => `${name} is ${own ?? "missing"}`)
    .join("; ");
  return html`<li>${code ? html`<strong>${text ?? feature}</strong> <code>${code}</code><small>${facts}</small>` : facts}</li>`;
}

/** @param {{prediction: Json, card?: Json | null}} props `card` is a version's, or its model. */
export function Reasons({ prediction: { reasons, contributions, decision }, card }) {
  if (!contributions) return null;
  const all = Object.entries(contributions)
    .map(([name, value]) => ({ name, value }))
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  const rest = all.slice(MOST_BARS);
  const others = {
    name: `The other ${rest.length}`,
    value: rest.reduce((sum, { value }) => sum + value, 0),
  };
  const bars = [...all.slice(0, MOST_BARS), ...(rest.length ? [others] : [])];
  const towards = card?.positive_label == null ? "a higher score" : `“${card.positive_label}”`;
  const unit =
    decision != null
      ? "log-odds"
      : { log: "the logarithm of the score", identity: "the score's own units" }[
          String(card?.link)
        ];
  return html`
    ${
      reasons?.length > 0
        ? html`<h3>Principal reasons against</h3><ol>${reasons.map(Reason)}</ol>`
        : html`<p class="soft">There are no reasons to give, as the result is not an adverse one.</p>`
    }
    <h3>What moved the score</h3>
    <p class="soft small">To the right is towards ${towards}${unit && `, in ${unit}`}.</p>
    <${BarChart} label="Contributions" heading="Input" title="Contribution" bars=${bars}
      format=${(/** @type {number} */ value) => signed(value, decision == null ? amount : undefined)} />`;
}
