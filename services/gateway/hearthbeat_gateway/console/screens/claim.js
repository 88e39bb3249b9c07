// Claiming a device by the code on its label: typed in a home, or brought by the QR code's link.

import { creator, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { LAST_HOME_KEY, home } from "../core/home.js";
import { Form } from "../ui/form.js";
import { card, page } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { toast } from "../ui/toast.js";
import { newHomeCard } from "./homes.js";

const TITLE = "Claim a device";
const LEAD = "Switch it on first. One that has had an owner must have been switched on in the last few minutes.";

const printed = (code) => code.toUpperCase().match(/.{1,4}/g).join("-");

/** `homeOf` gives the id of the home that the form's values name. */
function claimForm(homeOf, signal) {
  const creators = new Map();
  return new Form(async (values) => {
    const homeId = homeOf(values);
    if (!creators.has(homeId)) creators.set(homeId, creator(`/properties/${homeId}/claims`));
    const claimCode = values.claimCode.split("#/claim/").at(-1);
    const { made } = await creators.get(homeId)({ claimCode, name: values.name.trim() || null });
    if (signal.aborted) return;
    if (home?.id === homeId) home.keep("devices", made);
    toast(`${made.name} is yours.`);
    // Replacing this history entry keeps the claim code out of the browser's history.
    location.replace(`#/homes/${homeId}/devices/${made.id}`);
  }, { closes: true });
}

const fields = (form, code) => [
  form.input("claimCode", "Claim code", { initial: code, placeholder: "XXXX-XXXX-XXXX-XXXX-XXXX", autocapitalize: "characters", spellcheck: "false" }),
  form.input("name", "Name", { required: false, placeholder: "Garage plug", hint: "Without one, it goes by its model and serial." }),
];

export function claimScreen({ signal }) {
  const form = claimForm(() => home.id, signal);
  return {
    view: () => page({ title: TITLE, lead: LEAD, back: ["Devices", home.href("devices")], narrow: true },
      card({}, form.view({ submit: "Claim device" }, fields(form)))),
  };
}

export function claimLinkScreen({ id: code, signal }) {
  const homes = new Remote(async () => (await get("/properties?order=name&pageSize=1000")).items.filter(({ may }) => may.includes("manage")));
  const form = claimForm(({ homeId }) => homeId, signal);
  const firstHome = newHomeCard(() => homes.reload());

  function choice(items) {
    const initial = (items.find(({ id }) => id === localStorage.getItem(LAST_HOME_KEY)) ?? items[0]).id;
    return card({}, form.view({ submit: "Claim device" },
      form.select("homeId", "Home", items.map(({ id, name }) => [id, name]), { initial }),
      fields(form, printed(code))));
  }

  return {
    view: () => page({ title: TITLE, lead: LEAD, narrow: true },
      homes.view((items) => items.length ? choice(items) : [h("p", "First, make a home for it."), firstHome()])),
  };
}
