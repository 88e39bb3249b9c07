// The real oidc-provider, with one client. Whatever is typed as the login is the account:
// `SUBJECT ADDRESS`, then ` unverified` if the provider does not vouch for the address.

import Provider from "oidc-provider";

const [port, wayBack] = process.argv.slice(2);

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "hearthbeat", client_secret: "the-client-secret", redirect_uris: [wayBack] }],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"] },
  findAccount(_, login) {
    const [, email, unverified] = login.split(" ");
    return { accountId: login, claims: () => ({ sub: login, email, email_verified: !unverified }) };
  },
  // The subject must stay the same when the address changes, and only this hook can make it so.
  subjectTypes: ["pairwise"],
  pairwiseIdentifier: (_, login) => login.split(" ")[0],
}).listen(Number(port), "127.0.0.1");
