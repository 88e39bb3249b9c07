// More devices for the Zigbee2MQTT peer: every Nth model, and more of the rarer kinds.
const definitions = require("zigbee-herdsman-converters/devices/index").default;
const { prepareDefinition } = require("zigbee-herdsman-converters");

const every = Number(process.env.EVERY_NTH_MODEL);
const isRare = ({ exposes }) => Array.isArray(exposes) && exposes.some((it) => ["fan", "lock", "cover", "climate"].includes(it.type));
let rare = 0;

module.exports = definitions
  .filter((it) => it.zigbeeModel?.length)
  .filter((it, n) => n % every === 0 || (isRare(prepareDefinition(it)) && rare++ % Math.ceil(every / 4) === 0))
  .map((it, n) => ({ name: `model ${n}`, model: it.zigbeeModel[0], vendor: it.vendor, power: "Battery", clusters: [0], attrs: {} }));
