// Asking for a key, and showing whose it is.

import { useState } from "preact/hooks";
import { ApiError } from "./api.js";
import { Field } from "./controls.js";
import { actorName, listed } from "./format.js";
import { Form } from "./forms.js";
import { html } from "./html.js";
import { Card, Heading, Note } from "./layout.js";
import { FieldError } from "./problems.js";
import { isOpen, session, signOut, storedKey, storeKey } from "./session.js";

/** @import { Api } from "./api.js" */

/**
 * @param {Api} api
 * @param {string} key
 */
export async function signIn(api, key) {
  const identity = await api.get("whoami", {}, { headers: { Authorization: `Bearer ${key}` } });
  storeKey(key);
  session.set({ identity, refused: false });
}

export function SignIn() {
  const [key, setKey] = useState("");
  const submit = (/** @type {Api} */ api) =>
    signIn(api, key.trim()).catch((error) => {
      throw error instanceof ApiError && error.status === 401
        ? new FieldError("key", error.message)
        : error;
    });
  return html`
    <div class="narrow stack">
      <${Heading} title="Sign in" about="This service needs an API key. Its administrator can make you one." />
      ${
        storedKey() &&
        html`
        <${Note} tone="unsure">
          <p role="alert">
            The key that you signed in with has been revoked, or is no longer known. Sign in with
            ${" "}another to go on where you were; what you typed is kept.
          </p>
        <//>`
      }
      <${Card}>
        <${Form} submit="Sign in" onSubmit=${submit}>
          <${Field} label="API key" name="key" type="password" required autocomplete="off" value=${key} onChange=${setKey}
            pattern="\\s*[!-~]+\\s*" rule="A key has no spaces or accents." hint="It is kept in this tab only." />
        <//>
      <//>
    </div>`;
}

export function Identity() {
  const { identity } = session.use();
  if (!identity) return null;
  if (isOpen()) return html`<p class="who soft">No key is needed yet</p>`;
  const scopes = identity.scopes.includes("admin") ? ["admin"] : identity.scopes;
  return html`
    <div class="who row">
      <p title=${identity.actor}>
        <span class="unseen">Signed in as </span>${actorName(identity.actor)}
        ${" "}<small>${listed(scopes)} key</small>
      </p>
      <button type="button" onClick=${signOut}>Sign out</button>
    </div>`;
}
