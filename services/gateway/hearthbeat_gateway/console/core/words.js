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

const spaced = (name) => plain(name.replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (capital) => `_${capital.toLowerCase()}`));

const either = (label, yes, no) => ({ label, type: "boolean", yes, no });
const power = (label) => ({ ...either(label, "On", "Off"), toggles: true });
const number = (label, unit, range) => ({ label, type: "number", unit, range });
const word = (label, words) => ({ label, type: "string", words });

/** `range` and `words` are what a control offers for a thing that declares no limits of its own. */
export const FIELDS = {
  "light.on": power("Light"),
  "light.brightness": number("Brightness", "%", [1, 100, 1]),
  "light.colorTemp": number("White tone", " K", [2000, 6500, 50]),
  "light.color": { label: "Colour", type: "color" },
  "switch.on": power("Switch"),
  "fan.on": power("Fan"),
  "lock.locked": either("Lock", "Locked", "Unlocked"),
  "lock.jammed": either("Jam", "Jammed", "Not jammed"),
  "cover.position": number("Position", "% open", [0, 100, 1]),
  "thermostat.target": number("Target", " °C", [5, 35, 0.5]),
  "thermostat.mode": word("Mode", ["off", "heat", "cool", "auto"]),
  "coffee_machine.power": either("Coffee machine", "On", "Off"),
  "coffee_machine.status": word("Status", ["off", "heating", "ready"]),
  "sensor.leak": either("Leak", "Leak", "Dry"),
  "sensor.smoke": either("Smoke", "Smoke", "No smoke"),
  "sensor.carbonMonoxide": either("Carbon monoxide", "Carbon monoxide found", "No carbon monoxide"),
  "sensor.gas": either("Gas", "Gas found", "No gas"),
  "sensor.occupancy": either("Occupancy", "Occupied", "Vacant"),
  "sensor.open": either("Contact", "Open", "Closed"),
  "sensor.temperature": number("Temperature", " °C"),
  "sensor.humidity": number("Humidity", "%"),
  "sensor.battery": number("Battery", "%"),
  "sensor.batteryLow": either("Battery state", "Low battery", "Battery fine"),
  "speaker.playing": either("Playback", "Playing", "Quiet"),
  "speaker.volume": number("Volume", "%"),
  "security.mode": word("Security", ["home", "away", "off"]),
};

export const capabilityOf = (field) => field.split(".")[0];

/** A field that is not listed takes its type from a value that it has had. */
export function describeField(field, sample) {
  const label = spaced(field.slice(field.indexOf(".") + 1));
  if (field in FIELDS) return FIELDS[field];
  if (typeof sample === "boolean") return either(label, "Yes", "No");
  return typeof sample === "number" ? number(label, "") : word(label);
}

/** A field as this thing can be set. `limit` is what the thing itself declares, if anything. */
export function settingOf(thing, field) {
  const usual = describeField(field);
  const limit = thing?.limits?.[field] ?? {};
  if (!usual.range) return { ...usual, limit, words: limit.choices ?? usual.words };
  const [least, most, step] = usual.range;
  const range = [limit.min ?? least, limit.max ?? most, limit.step ?? step];
  if (step < 1) return { ...usual, limit, range };
  // The other fields take whole numbers only, and a share has fixed ends.
  const [floor, ceiling] = usual.unit.startsWith("%") ? [least, most] : [1000, 20000];
  return { ...usual, limit, range: [Math.max(Math.ceil(range[0]), floor), Math.min(Math.floor(range[1]), ceiling), Math.ceil(range[2])] };
}

export function valueText(field, value) {
  const { yes = "Yes", no = "No", unit = "" } = describeField(field, value);
  if (typeof value === "boolean") return value ? yes : no;
  return typeof value === "number" ? `${Number(value.toFixed(2))}${unit}` : plain(value);
}

/** A `set` as a phrase: "on, brightness 80%". */
export function setText(set) {
  const parts = Object.entries(set).map(([field, value]) => {
    const { type, label } = describeField(field, value);
    const text = valueText(field, value);
    return type === "boolean" ? text.toLowerCase() : `${label.toLowerCase()} ${text}`;
  });
  return parts.join(", ");
}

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
};

export const STEP_KINDS = {
  thing: "Set a thing",
  room: "Set a room",
  wait: "Wait",
  notify: "Notify the household",
  say: "Say something",
  music: "Music",
  security: "Set the alarm",
  routine: "Run another routine",
};
