// The API's names in plain words.

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `hub_offline` becomes "Hub offline". Text that is already a sentence stays as it is. */
export const plain = (name) => capitalised(/\s/.test(name) ? name : name.replaceAll("_", " "));

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const anyCase = new Intl.Collator(undefined, { sensitivity: "accent" });
export const sameName = (one, other) => anyCase.compare(one.trim(), other.trim()) === 0;

const ENTRIES = { when: "Trigger", only: "Condition", do: "Step" };

/** The API's path of a field as people see it: `do[0].set` is "Step 1", and `timeZone` "Time zone". */
export function fieldName(path) {
  const [, list, index] = /^(when|only|do)\[(\d+)\]/.exec(path) ?? [];
  return list ? `${ENTRIES[list]} ${Number(index) + 1}` : spaced(path);
}

export const spaced = (name) => plain(name.replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (capital) => `_${capital.toLowerCase()}`));

export const CAUSES = {
  manual: "By hand",
  voice: "By voice",
  screen: "From a screen",
  ai: "By an assistant",
  time: "By the clock",
  sun: "By the sun",
  state: "By a change of state",
  button: "By a button",
  presence: "By presence",
  every: "By its schedule",
  change: "By a change of a reading",
  template: "By a template",
  status: "By a thing going offline or returning",
  start: "By the hub's start",
  mqtt: "By an MQTT message",
  event: "By a Home Assistant event",
};
