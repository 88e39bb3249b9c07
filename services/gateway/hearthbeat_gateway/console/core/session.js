// Who is signed in. A lost sign-in leaves `user` and the visit in memory, so that the same person
// can sign in again and find what they were typing.

import { TOKEN_KEY, get, post, remove, storedToken } from "./api.js";
import { redraw } from "./dom.js";

const SIGN_OUT_PATIENCE_MS = 3000;
const SIGN_OUT_RETRY_MS = 10_000;

/** `notice` is a message for the sign-in screen. The session raises `left` with `{ forGood }` when a sign-in ends. */
export const session = Object.assign(new EventTarget(), { user: null, notice: null });

export async function signIn(path, credentials) {
  session.notice = null;
  localStorage.setItem(TOKEN_KEY, (await post(path, credentials, { token: null })).token);
}

/** The user whose token is stored, or null. */
export async function identify() {
  if (!storedToken()) return null;
  return get("/users/me").catch((problem) => {
    if (problem.status !== 401) throw problem;
    return null;
  });
}

export function leave({ forGood, notice = null }) {
  localStorage.removeItem(TOKEN_KEY);
  session.notice = notice;
  session.dispatchEvent(new CustomEvent("left", { detail: { forGood } }));
  redraw();
}

/** End the token, and return whether the platform answered. If it did not, this is retried while the page is open. */
async function revoke(token) {
  const signal = AbortSignal.timeout(SIGN_OUT_PATIENCE_MS);
  const answered = await remove("/sessions/current", undefined, { token, signal }).then(() => true, (problem) => !problem.inDoubt);
  if (!answered) setTimeout(revoke, SIGN_OUT_RETRY_MS, token);
  return answered;
}

export async function signOut() {
  const token = storedToken();
  localStorage.removeItem(TOKEN_KEY);
  const unheard = "You are signed out of this browser. Hearthbeat did not answer, so this page will tell it when it can.";
  leave({ forGood: true, notice: (await revoke(token)) ? null : unheard });
}

addEventListener("tokenrefused", () => leave({ forGood: false, notice: "Your sign-in has ended. Sign in again to go on." }));
