// More devices for the Zigbee2MQTT peer: every Nth model, and more of the rarer kinds.
const definitions = require("zigbee-herdsman-converters/devices/index").default;
const { prepareDefinition } = require("zigbee-herdsman-converters");

const every = Number(process.env.EVERY_NTH_MODEL);
let rare = 0;

function exposesOf(definition) {
  const { exposes } = prepareDefinition(definition);
  return Array.isArray(exposes) ? exposes : exposes({ isDummyDevice: true }, {});
}

const isRare = (it) => ["fan", "lock", "cover", "climate"].includes(it.type);
const hasRange = (it) => /^(occupied|current)_heating_setpoint$/.test(it.name) && it.value_min !== undefined;

// One thermostat with no range for its setpoint stops Zigbee2MQTT from announcing anything, and
// one whose exposes depend on the device may get no range from the stand-in.
function canBeAnnounced(definition) {
  const climates = exposesOf(definition).filter((it) => it.type === "climate");
  const isFixed = Array.isArray(prepareDefinition(definition).exposes);
  return climates.every((it) => isFixed && it.features.some(hasRange));
}

module.exports = definitions
  .filter((it) => it.zigbeeModel?.length && canBeAnnounced(it))
  .filter((it, n) => n % every === 0 || (exposesOf(it).some(isRare) && rare++ % Math.ceil(every / 4) === 0))
  .map((it, n) => ({ name: `model ${n}`, model: it.zigbeeModel[0], vendor: it.vendor, power: "Battery", clusters: [0], attrs: {} }));
