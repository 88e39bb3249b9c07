// What a one-time link opens: an invitation, a password reset, or the end of a sign-up.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { leaveForProvider } from "../core/provider.js";
import { identify, signIn, signOut } from "../core/session.js";
import { Form } from "../ui/form.js";
import { emailInput, gate, newPasswordInput } from "../ui/gate.js";
import { button, note } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { signInOptions } from "./sign-in.js";

const SCREENS = {
  invitation: invitationScreen,
  reset: passwordScreen("Choose a new password", "/password-resets/complete", "Save and sign in"),
  "sign-up": passwordScreen("Choose your password", "/sign-ups/complete", "Create account"),
};

/** The view for the link in the address, or null if it holds none. `goOn` takes the next address. */
export function linkView(goOn) {
  const [, purpose, code] = /^#([a-z-]+)=(.*)$/.exec(location.hash) ?? [];
  return Object.hasOwn(SCREENS, purpose) ? SCREENS[purpose](code, goOn) : null;
}

const wayOut = (goOn) => button("Not now", () => goOn("#/"), { kind: "small" });

function passwordScreen(title, path, submit) {
  return (code, goOn) => {
    const form = new Form(async ({ password }) => {
      await signIn(path, { code, password });
      await goOn("#/");
    });
    return () => gate({ title }, form.view({ submit, beside: wayOut(goOn) }, newPasswordInput(form)));
  };
}

function invitationScreen(code, goOn) {
  const options = signInOptions();
  const offer = new Remote(async () => ({ ...(await post("/invitations/preview", { code }, { token: null })), user: await identify() }));
  const goHome = () => goOn(`#/homes/${offer.value.propertyId}`);
  let hasAccount = false;

  const accept = new Form(() => post("/invitations/accept", { code }).then(goHome));
  const signUp = new Form((values) => signIn("/invitations/sign-up", { code, ...values }).then(goHome));
  const signInFirst = new Form((credentials) => signIn("/sessions", credentials).then(() => offer.reload()));

  async function useAnother() {
    await signOut();
    history.replaceState(null, "", `#invitation=${code}`);
    await offer.reload();
  }

  function ways({ email, user, propertyId }) {
    if (user) {
      return accept.view({ submit: "Accept", beside: button("Use another account", useAnother) },
        h("p.muted", `You are signed in as ${user.email}.`));
    }
    const provider = options.value?.provider;
    const trip = { invitation: code, hash: `#/homes/${propertyId}` };
    const beside = provider && button(`Continue with ${provider}`, () => leaveForProvider(trip));
    return hasAccount
      ? signInFirst.view({ submit: "Sign in", beside }, emailInput(signInFirst, { initial: email }),
        signInFirst.input("password", "Password", { type: "password", autocomplete: "current-password" }))
      : signUp.view({ submit: "Create account and accept", beside }, emailInput(signUp, { initial: email }), newPasswordInput(signUp));
  }

  const swap = () => button(hasAccount ? "I am new here" : "I have an account", () => (hasAccount = !hasAccount), { kind: "small" });
  return () => gate({ title: "Invitation" },
    offer.problem?.reason === "bad_link"
      ? note("warn", offer.problem.message)
      : offer.view((it) => [h("p", "You are invited to ", h("strong", it.name), `, as ${it.role}.`), ways(it)]),
    h("div.actions", offer.value && !offer.value.user && swap(), wayOut(goOn)));
}
