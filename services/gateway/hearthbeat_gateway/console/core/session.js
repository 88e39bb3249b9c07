// Who is signed in.

import { get, keepToken, post, signedIn } from "./api.js";

export const session = { user: null, linkProblem: null };

export async function signIn(path, credentials) {
  keepToken((await post(path, credentials)).token);
  session.user = await get("/users/me");
}

/** Use the code of a sign-in link if the address holds one, and otherwise the stored token. */
export async function resume() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) {
    history.replaceState(null, "", "#/");
    await signIn("/sessions/link", { code }).catch((problem) => (session.linkProblem = problem));
  }
  if (signedIn()) session.user ??= await get("/users/me");
}
