// @ts-nocheck
// Calls to the service. Paths are relative, so the dashboard also works under a proxy's prefix.

const KEY = "fagtb-key";

export const storedKey = () => sessionStorage.getItem(KEY);
export const storeKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

// Escapes what is put into a path or a link: path`models/${name}`.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value].flat().filter((one) => one != null && one !== "").map((one) => [name, one]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

async function send(route, { method = "GET", query, json, body, headers = {} } = {}) {
  if (storedKey()) headers.Authorization = `Bearer ${storedKey()}`;
  if (json) headers["Content-Type"] = "application/json";
  const request = { method, headers, body: json ? JSON.stringify(json) : body };
  const response = await fetch(route + queryString(query), request).catch(() => {
    throw new Error("The service cannot be reached. Check that it is running, then try again.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("key-needed"));
  const problem = await response.json().catch(() => ({}));
  const error = new Error(problem.detail ?? `The service answered ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

export async function call(route, options) {
  const response = await send(route, options);
  return response.status === 204 ? null : response.json();
}

export async function listAll(route, query = {}) {
  const items = [];
  let cursor = null;
  do {
    const page = await call(route, { query: { ...query, cursor } });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

// A plain link could not carry the key.
export async function download(route, query, filename) {
  const href = URL.createObjectURL(await (await send(route, { query })).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// For a part of a page that the user's key may not be allowed to see.
export function unlessForbidden(error) {
  if (error.status === 403) return null;
  throw error;
}
