// The trip to the OpenID Connect provider and back. What must outlive the page waits in this tab's
// own storage, which is what ties the provider's answer to the browser that asked.

import { Problem, post } from "./api.js";

const TRIP_KEY = "hearthbeat.provider";

/** `hash` is where to go on afterwards. `connect` adds the provider to the present account. */
export async function leaveForProvider({ hash = location.hash, connect = false, invitation } = {}) {
  const { url, attempt } = await post("/sessions/oidc/start", undefined, { token: null });
  sessionStorage.setItem(TRIP_KEY, JSON.stringify({ attempt, hash, connect, invitation }));
  location.assign(url);
}

export const backFromProvider = () => new URLSearchParams(location.search).has("state");

/** Takes the provider's answer out of the address. Gives the trip, and the `answer` to send. */
export function providerAnswer() {
  const { state, code } = Object.fromEntries(new URLSearchParams(location.search));
  const trip = JSON.parse(sessionStorage.getItem(TRIP_KEY));
  sessionStorage.removeItem(TRIP_KEY);
  history.replaceState(null, "", `/${trip?.hash ?? ""}`);
  if (!trip) throw new Problem({ status: 401, detail: "That sign-in began in another browser or tab. Start again." });
  if (!code) throw new Problem({ status: 401, detail: "The provider did not sign you in." });
  return { ...trip, answer: { attempt: trip.attempt, state, code } };
}
