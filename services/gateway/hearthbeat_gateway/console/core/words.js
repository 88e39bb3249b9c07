// The API's names in plain words.

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `hub_offline` becomes "Hub offline". Text that is already a sentence stays as it is. */
export const plain = (name) => capitalised(/\s/.test(name) ? name : name.replaceAll("_", " "));

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const either = (label, yes, no) => ({ label, type: "boolean", yes, no });
const power = (label) => ({ ...either(label, "On", "Off"), toggles: true });
const number = (label, unit, range) => ({ label, type: "number", unit, range });
const word = (label, words) => ({ label, type: "string", words });

/** `range` is what a slider offers: least, most and step. The platform may accept more. */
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
  "sensor.occupancy": either("Occupancy", "Occupied", "Vacant"),
  "sensor.open": either("Contact", "Open", "Closed"),
  "sensor.temperature": number("Temperature", " °C"),
  "sensor.humidity": number("Humidity", "%"),
  "sensor.battery": number("Battery", "%"),
  "speaker.playing": either("Playback", "Playing", "Quiet"),
  "speaker.volume": number("Volume", "%"),
  "security.mode": word("Security", ["home", "away", "off"]),
};

export const capabilityOf = (field) => field.split(".")[0];

/** A field that is not listed takes its type from a value that it has had. */
export function describeField(field, sample) {
  const label = plain(field.slice(field.indexOf(".") + 1));
  if (field in FIELDS) return FIELDS[field];
  if (typeof sample === "boolean") return either(label, "Yes", "No");
  return typeof sample === "number" ? number(label, "") : word(label);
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

export const NOT_EXECUTABLE = {
  awaiting_receipt: "The hub has not confirmed this version yet.",
  no_hub: "This home has no hub to run it.",
  missing_thing: "It uses a thing or a room that is gone.",
  too_large: "It no longer fits on the hub.",
  security_consent: "It changes the alarm, and an owner has not allowed this version.",
  cloud_state: "It tests a connector's thing, which the hub cannot see.",
  phone_presence: "It depends on a phone's presence, which the hub cannot see.",
};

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
