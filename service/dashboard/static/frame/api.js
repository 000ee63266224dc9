// Calls to the service. Routes are relative, so the dashboard also works under a proxy's prefix.
// Pages get an `Api` only from a load, a form or an action, which shows the warnings it gathers.

import { withQuery } from "./location.js";
import { session, storedKey } from "./session.js";

/** @import { Json } from "./types.js" */

/**
 * @typedef {object} Options
 * @property {Record<string, unknown>} [query]
 * @property {Record<string, string>} [headers]
 */
/** @typedef {Json | File | FormData} Body An object is sent as JSON. */

const TAKES_IDEMPOTENCY_KEY =
  /^(jobs(\/scoring|\/comparison)?|models\/[^/]+\/(log|predict|versions))$/;
const PASSING = [0, 408, 429, 502, 503, 504];

/** The keys of requests that may have been carried out, though no answer said so. */
const unanswered = new Map();

export class ApiError extends Error {
  /**
   * @param {number} status 0 when the service was not reached.
   * @param {Json} [problem]
   */
  constructor(status, problem = {}) {
    super(typeof problem.detail === "string" ? problem.detail : "");
    this.status = status;
    /** The end of the problem's type, such as "not-deployed". */
    this.kind = String(problem.type ?? "").replace(/.*:/, "");
    this.passing = PASSING.includes(status);
  }
}

export class Api {
  /** @type {string[]} */
  warnings = [];
  /** Whether a request may have changed something. */
  wrote = false;

  /** @param {(share: number) => void} [onProgress] Told how much of a file has been sent. */
  constructor(onProgress) {
    this.onProgress = onProgress;
  }

  /** @type {(route: string, query?: Options["query"], options?: Options) => Promise<any>} */
  get = (route, query, options) => this.#json("GET", route, undefined, { query, ...options });

  /** @type {(route: string, body?: Body, options?: Options) => Promise<any>} */
  post = (route, body, options) => this.#json("POST", route, body, options);

  /** @type {(route: string, body: Body, options?: Options) => Promise<any>} */
  put = (route, body, options) => this.#json("PUT", route, body, options);

  /** @type {(route: string, body: Body, options?: Options) => Promise<any>} */
  patch = (route, body, options) => this.#json("PATCH", route, body, options);

  /** @type {(route: string, options?: Options) => Promise<any>} */
  delete = (route, options) => this.#json("DELETE", route, undefined, options);

  /**
   * Every item of a list.
   * @param {string} route
   * @param {Options["query"]} [query]
   * @param {number} [most] Stop at so many; `more` then says whether others follow.
   * @returns {Promise<{items: any[], more: boolean}>}
   */
  async list(route, query = {}, most = Infinity) {
    const items = [];
    let cursor = null;
    do {
      const limit = Math.min(most - items.length, 1000);
      /** @type {Json} */
      const page = await this.get(route, { ...query, cursor, limit });
      items.push(...page.items);
      cursor = page.next_cursor;
    } while (cursor && items.length < most);
    return { items, more: Boolean(cursor) };
  }

  /**
   * Saves a file, under the service's name for it unless one is given. A link could carry no key.
   * @param {string} route
   * @param {Options["query"]} [query]
   * @param {string} [filename]
   */
  async download(route, query, filename) {
    const reply = await this.#send("GET", route, undefined, { query });
    this.#noteHeader(reply);
    const named = reply.getResponseHeader("Content-Disposition")?.match(/filename="([^"]+)"/);
    saveFile(reply.response, filename ?? named?.[1] ?? route.replaceAll("/", "-"));
  }

  /** @type {(method: string, route: string, body?: Body, options?: Options) => Promise<any>} */
  async #json(method, route, body, options) {
    const reply = await this.#send(method, route, body, options);
    const text = await reply.response.text();
    const answer = text ? JSON.parse(text) : null;
    // A JSON answer repeats the header's warnings, uncut.
    if (Array.isArray(answer?.warnings)) this.warnings.push(...answer.warnings);
    else this.#noteHeader(reply);
    return answer;
  }

  /** @param {XMLHttpRequest} reply */
  #noteHeader(reply) {
    const escaped = /\\(?:x(\w{2})|u(\w{4})|U(\w{8}))/g;
    const text = reply
      .getResponseHeader("Fagtb-Warning")
      ?.replace(escaped, (whole) => String.fromCodePoint(Number.parseInt(whole.slice(2), 16)));
    if (text) this.warnings.push(text);
  }

  /**
   * XMLHttpRequest, since fetch cannot say how far an upload is.
   * @param {string} method
   * @param {string} route
   * @param {Body} [body]
   * @param {Options} [options]
   */
  async #send(method, route, body, { query, headers: given } = {}) {
    const [url, key, headers] = [withQuery(route, query), storedKey(), { ...given }];
    const isFile = body instanceof Blob || body instanceof FormData;
    const signature = method === "POST" && TAKES_IDEMPOTENCY_KEY.test(route) && sign(url, body);
    if (key) headers.Authorization ??= `Bearer ${key}`;
    if (body && !isFile) headers["Content-Type"] = "application/json";
    if (signature) {
      if (!unanswered.has(signature)) unanswered.set(signature, randomKey());
      headers["Idempotency-Key"] = unanswered.get(signature);
    }
    this.wrote ||= method !== "GET";

    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "blob";
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    if (isFile) request.upload.onprogress = (sent) => this.onProgress?.(sent.loaded / sent.total);
    await new Promise((resolve) => {
      request.onloadend = resolve;
      request.send(isFile ? body : body && JSON.stringify(body));
    });

    const { status } = request;
    if (!PASSING.includes(status)) unanswered.delete(signature);
    if (status >= 200 && status < 300) return request;
    if (status === 401 && !given?.Authorization && key === storedKey()) {
      session.set({ identity: null, refused: true });
    }
    throw new ApiError(status, await new Response(request.response).json().catch(() => ({})));
  }
}

/**
 * Equal for two requests that ask the same.
 * @param {string} url
 * @param {Body} [body]
 */
const sign = (url, body) =>
  JSON.stringify([url, body instanceof FormData ? [...body] : body], (_, value) =>
    value instanceof File ? [value.name, value.size, value.lastModified] : value,
  );

// crypto.randomUUID is absent from pages that are served over plain HTTP.
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * @param {Blob} blob
 * @param {string} filename
 */
export function saveFile(blob, filename) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
