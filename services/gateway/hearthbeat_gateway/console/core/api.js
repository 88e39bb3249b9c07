// The public HTTP API, and the token that opens it.

import { redraw } from "./dom.js";
import { sameName } from "./words.js";

export const TOKEN_KEY = "hearthbeat.token";
// A command or a refresh waits for its devices, and a read does not.
const PATIENCE_MS = { read: 30_000, write: 180_000 };

/** An RFC 9457 problem. Status 0 means that no answer came. */
export class Problem extends Error {
  constructor({ status, reason, detail, field }) {
    super(detail);
    Object.assign(this, { status, reason, field });
  }

  /** True if the request may have been carried out in spite of this error. */
  get inDoubt() {
    return this.status === 0 || this.status >= 500;
  }
}

export const storedToken = () => localStorage.getItem(TOKEN_KEY);

function unanswered() {
  throw new Problem({ status: 0, detail: "Hearthbeat is not answering." });
}

/** A refused token raises `tokenrefused` on the window. A null `token` sends none. */
export async function request(method, path, { body, signal, key, token = storedToken() } = {}) {
  const headers = {};
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  if (key) headers["Idempotency-Key"] = key;

  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) }).catch(unanswered);
  if (response.ok) return response;
  if (response.status === 401 && token && token === storedToken()) dispatchEvent(new Event("tokenrefused"));
  // A proxy's error page is not JSON.
  const unexplained = { detail: `The server answered ${response.status}.` };
  throw new Problem({ ...(await response.json().catch(() => unexplained)), status: response.status });
}

const caller = (method) => async (path, body, { parse = JSON.parse, ...options } = {}) => {
  try {
    const signal = AbortSignal.timeout(method === "GET" ? PATIENCE_MS.read : PATIENCE_MS.write);
    const response = await request(method, path, { body, signal, ...options });
    return response.status === 204 ? null : await response.text().then(parse).catch(unanswered);
  } finally {
    redraw();
  }
};

export const get = caller("GET");
export const post = caller("POST");
export const put = caller("PUT");
export const patch = caller("PATCH");
export const remove = caller("DELETE");

/**
 * Returns a function that creates one resource at `path`, however often its answer is lost. It gives
 * `{ made, from }`: the resource, and the body that made it, which may be that of an earlier call.
 */
export function creator(path, options) {
  let pending = null;
  return async function create(body) {
    // `randomUUID` needs HTTPS.
    const attempt = (pending ??= { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") });
    try {
      const made = await post(path, attempt.body, { ...options, key: attempt.key });
      pending = null;
      return { made, from: attempt.body };
    } catch (problem) {
      // Only a refusal of the body itself proves that no earlier try made the resource.
      if (![409, 413, 422].includes(problem.status)) throw problem;
      pending = null;
      if (attempt.body === body || problem.reason === "outcome_unknown") throw problem;
      return create(body);
    }
  };
}

/** Like `creator`, but a changed name after a lost answer makes a second resource. It returns only the resource. */
export function namedCreator(path) {
  const create = creator(path);
  return async function createNamed(body) {
    const { made, from } = await create(body);
    return sameName(from.name, body.name) ? made : createNamed(body);
  };
}

/** Empty parameters are left out. */
export function withQuery(path, parameters) {
  return `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
}

/** A whole list as one page. It has a `nextPageToken` only if reading stopped at `most` items. */
export async function getAll(path, parameters = {}, { most = Infinity, ...options } = {}) {
  const page = (pageToken) => get(withQuery(path, { ...parameters, pageSize: 1000, pageToken }), undefined, options);
  const whole = await page();
  while (whole.nextPageToken && whole.items.length < most) {
    const next = await page(whole.nextPageToken);
    whole.items.push(...next.items);
    whole.nextPageToken = next.nextPageToken;
  }
  return whole;
}
