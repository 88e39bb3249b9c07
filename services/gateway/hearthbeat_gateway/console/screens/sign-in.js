// Signing in, asking for a new password, and asking for an account.

import { get, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { leaveForProvider } from "../core/provider.js";
import { session, signIn } from "../core/session.js";
import { Form } from "../ui/form.js";
import { emailInput, gate } from "../ui/gate.js";
import { button, note } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";

export const signInOptions = () => new Remote(() => get("/sign-in-options", undefined, { token: null }));

export function signInScreen(enter) {
  const options = signInOptions();
  let shown = signingIn;
  let mailed = null;
  const link = (label, view) => button(label, () => ([shown, mailed] = [view, null]), { kind: "small" });
  const back = () => link("Back to sign in", signingIn);

  const signInForm = new Form(async (credentials) => {
    await signIn("/sessions", credentials);
    await enter();
  });
  const resetForm = new Form(async ({ email }) => {
    await post("/password-resets", { email }, { token: null });
    mailed = `If ${email} has an account, a link is on its way there. It works for an hour.`;
  });
  const signUpForm = new Form(async ({ email }) => {
    const { code } = await post("/sign-ups", { email }, { token: null });
    if (code) location.hash = `#sign-up=${code}`;
    else mailed = `A message is on its way to ${email}. Open its link to go on.`;
  });

  function signingIn() {
    const { provider, signUp } = options.value ?? {};
    return gate({
      title: "Sign in",
      below: ["First time here? Open the link that ", h("code", "hearthbeat up"), " printed, then set a password under Account."],
    },
    session.notice && note("warn", session.notice),
    signInForm.view({ submit: "Sign in", beside: provider && button(`Continue with ${provider}`, () => leaveForProvider()) },
      emailInput(signInForm),
      signInForm.input("password", "Password", { type: "password", autocomplete: "current-password" })),
    // Both links appear at once, so that neither takes the other's place under a finger.
    (options.value || options.problem) && h("div.actions", link("Forgot your password?", forgetting), signUp && link("Create an account", signingUp)));
  }

  const askingForm = (form, submit) =>
    mailed ? h("div", { role: "status" }, note("good", mailed)) : form.view({ submit }, emailInput(form));

  function forgetting() {
    return gate({ title: "Forgot your password?" },
      options.view(({ mail }) => mail
        ? askingForm(resetForm, "Send a link")
        : note("info", "Ask this platform's staff. They can give you a link to choose a new one.")),
      h("div.actions", back()));
  }

  function signingUp() {
    return gate({ title: "Create an account" }, askingForm(signUpForm, "Continue"), h("div.actions", back()));
  }

  return () => shown();
}
