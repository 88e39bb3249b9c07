// The public HTTP API, and the token that opens it.

import { redraw } from "./dom.js";

const TOKEN_KEY = "hearthbeat.token";

/** An RFC 9457 problem. Status 0 means that no answer came. */
export class Problem extends Error {
  constructor({ status, reason, detail, field }) {
    super(detail);
    Object.assign(this, { status, reason, field });
  }
}

export const signedIn = () => localStorage.getItem(TOKEN_KEY) !== null;

export function keepToken(token) {
  localStorage.setItem(TOKEN_KEY, token);
}

/** Loading the page again leaves nothing of this user's in memory. */
export function forgetToken() {
  localStorage.removeItem(TOKEN_KEY);
  location.reload();
}

export async function request(method, path, { body, signal } = {}) {
  const headers = {};
  const opensSession = method === "POST" && path.startsWith("/sessions");
  if (!opensSession) headers.Authorization = `Bearer ${localStorage.getItem(TOKEN_KEY)}`;
  if (body) headers["Content-Type"] = "application/json";

  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) }).catch(
    () => {
      throw new Problem({ status: 0, detail: "Hearthbeat is not answering." });
    },
  );
  if (response.ok) return response;
  if (response.status === 401 && !opensSession) forgetToken();
  // A proxy's error page is not JSON.
  const unexplained = { detail: `The server answered ${response.status}.` };
  throw new Problem({ ...(await response.json().catch(() => unexplained)), status: response.status });
}

const caller = (method) => async (path, body) => {
  try {
    const response = await request(method, path, { body });
    return response.status === 204 ? null : await response.json();
  } finally {
    redraw();
  }
};

export const get = caller("GET");
export const post = caller("POST");
export const put = caller("PUT");
export const patch = caller("PATCH");
export const remove = caller("DELETE");

/** Empty parameters are left out. */
export function withQuery(path, parameters) {
  return `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
}

/** A whole list as one page. It has a `nextPageToken` only if reading stopped at `most` items. */
export async function getAll(path, parameters = {}, most = Infinity) {
  const page = (pageToken) => get(withQuery(path, { ...parameters, pageSize: 1000, pageToken }));
  const whole = await page();
  while (whole.nextPageToken && whole.items.length < most) {
    const next = await page(whole.nextPageToken);
    whole.items.push(...next.items);
    whole.nextPageToken = next.nextPageToken;
  }
  return whole;
}
