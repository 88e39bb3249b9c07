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
// One thermostat with no range for its setpoint stops Zigbee2MQTT from announcing anything.
const hasRange = (it) => /^(occupied|current)_heating_setpoint$/.test(it.name) && it.value_min !== undefined;
const canBeAnnounced = (it) => it.type !== "climate" || it.features.some(hasRange);

module.exports = definitions
  .filter((it) => it.zigbeeModel?.length && exposesOf(it).every(canBeAnnounced))
  .filter((it, n) => n % every === 0 || (exposesOf(it).some(isRare) && rare++ % Math.ceil(every / 4) === 0))
  .map((it, n) => ({ name: `model ${n}`, model: it.zigbeeModel[0], vendor: it.vendor, power: "Battery", clusters: [0], attrs: {} }));
