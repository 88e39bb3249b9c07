// Zigbee2MQTT's own publishing and receiving, zigbee-herdsman and the converters, with one device
// at a time. Each line of input is an order in JSON, and gets one line in answer.
const clock = require("./clock.js");
const fs = require("node:fs");
const readline = require("node:readline");
const { EventEmitter } = require("node:events");

process.env.ZIGBEE2MQTT_DATA = process.argv[2];
const configuration = { version: 5, serial: { port: "/dev/null", adapter: "zstack" }, advanced: { log_output: [] } };
fs.writeFileSync(`${process.argv[2]}/configuration.yaml`, JSON.stringify(configuration));

const { Zcl } = require("zigbee-herdsman");
const { Adapter } = require("zigbee-herdsman/dist/adapter/adapter.js");
const { Device } = require("zigbee-herdsman/dist/controller/model/device.js");
const Database = require("zigbee-herdsman/dist/controller/database.js").default;
const transactions = require("zigbee-herdsman/dist/controller/helpers/zclTransactionSequenceNumber.js").default;
const converters = require("zigbee-herdsman-converters");
const definitions = require("zigbee-herdsman-converters/devices/index").default;
const { Controller } = require("zigbee2mqtt/dist/controller.js");
const Entity = require("zigbee2mqtt/dist/model/device.js").default;
const logger = require("zigbee2mqtt/dist/util/logger.js").default;
const settings = require("zigbee2mqtt/dist/util/settings.js");
const { Firmware, HUE } = require("./firmware.js");

const MAINS = "Mains (single phase)";
const COORDINATOR = "0x0000000000000001";
const CLUSTERS = [0, 1, 6, 8, 0x101, 0x102, 0x201, 0x300, 0x500, 0xef00, HUE];
const nothing = async () => {};

let controller, publishing, entity, firmware;
let joined = 1;
// Since the last answer: what was published, and what the device's own frames converted to.
let published = [];
let said = [];

const radio = Object.assign(new EventEmitter(), {
  hasZdoMessageOverhead: true,
  start: async () => "resumed",
  supportsBackup: async () => false,
  getCoordinatorIEEE: async () => COORDINATOR,
  getCoordinatorVersion: async () => ({ type: "stand-in", meta: {} }),
  getNetworkParameters: async () => ({ panID: 1, extendedPanID: COORDINATOR, channel: 11, nwkUpdateID: 0 }),
  sendZdo: async (_, __, cluster) => [0, cluster === 5 ? { endpointList: [] } : undefined],
  sendZclFrameToAll: nothing,
  sendZclFrameToGroup: nothing,
  async sendZclFrameToEndpoint(_, __, endpoint, frame) {
    frame.toBuffer(); // A real adapter would throw for a frame that cannot be written.
    return firmware.hear(endpoint, frame);
  },
});

function deliver(endpoint, frame) {
  const data = frame.toBuffer();
  const message = {
    clusterID: frame.cluster.ID, address: entity.zh.networkAddress, header: Zcl.Header.fromBuffer(data),
    data, endpoint, linkquality: 100, groupID: 0, wasBroadcast: false, destinationEndpoint: 1,
  };
  radio.emit("zclPayload", message);
  return message;
}

async function start() {
  Adapter.create = async () => radio;
  Database.prototype.write = Entity.prototype.ensureInSettings = () => {};
  controller = new Controller(nothing, nothing);
  logger.debug = logger.info = logger.warning = () => {};
  logger.error = (text, namespace = "z2m") => {
    const line = { level: "error", message: `${namespace}: ${text}`, namespace };
    published.push(["bridge/logging", JSON.stringify(line)]);
  };
  // Zigbee2MQTT logs these and goes on.
  process.on("unhandledRejection", (error) => logger.error(error));
  controller.mqtt.publish = async (topic, payload) => published.push([topic, payload]);
  await controller.zigbee.start(new AbortController().signal);
  const [receiving] = [...controller.extensions].filter((it) => it.constructor.name === "Receive");
  [publishing] = [...controller.extensions].filter((it) => it.constructor.name === "Publish");
  receiving.publishEntityState = (from, payload) => {
    said.push({ ...payload });
    return controller.publishEntityState(from, payload);
  };
  await Promise.all([receiving.start(), publishing.start()]);
}

/** Replaces the device with one of this definition, and gives its entry in `bridge/devices`. */
async function join(index, strict) {
  entity?.zh.removeFromDatabase(true);
  controller.zigbee.deviceLookup.clear();
  controller.state.clear();
  converters.clearGlobalStore();
  clock.reset();
  // Some converters drop an answer whose number repeats one of the device's last five messages.
  // Left running, the counter would make that depend on the trials before this one.
  while (transactions.next() !== 127);
  settings.get().advanced.cache_state = !strict;
  settings.get().device_options = strict ? { optimistic: false } : {};

  const definition = converters.prepareDefinition(definitions[index]);
  const print = definition.fingerprint?.[0] ?? {};
  const modelID = print.modelID ?? definition.zigbeeModel?.[0];
  const ieee = `0x${(++joined).toString(16).padStart(16, "0")}`;
  settings.get().devices = { [ieee]: { friendly_name: ieee } };
  const device = Device.create("Router", ieee, joined, print.manufacturerID, print.manufacturerName ?? definition.vendor, MAINS, modelID, "SUCCESSFUL");
  // It has whichever endpoints its converters look for.
  const existing = device.getEndpoint.bind(device);
  const create = (id) => {
    device.getEndpoint = existing;
    const endpoint = Object.assign(device.createEndpoint(id), { inputClusters: CLUSTERS });
    device.getEndpoint = onDemand;
    return endpoint;
  };
  const onDemand = (id) => existing(id) ?? (id ? create(id) : undefined);
  create(1);
  Object.values(definition.endpoint?.(device) ?? {}).forEach(onDemand);
  entity = Object.assign(controller.zigbee.resolveEntity(ieee), { definition, _definitionModelID: modelID });
  firmware = new Firmware(device, deliver);
  const event = { type: "start", data: { device, options: entity.options, state: {}, deviceExposesChanged() {} } };
  Promise.resolve(definition.onEvent?.(event)).catch(nothing);
  await clock.settle();

  const exposes = entity.exposes();
  firmware.isLamp = exposes.some((expose) => expose.type === "light");
  const { model, vendor, description } = definition;
  return {
    ieee_address: ieee, friendly_name: ieee, type: "Router", power_source: MAINS,
    definition: { model, vendor, description, exposes },
    endpoints: { 1: { configured_reportings: firmware.isLamp ? [] : [{ attribute: "any" }] } },
  };
}

/** Each way in which the device might tell of an alarm: its zone, or a data point. */
function alarms() {
  const zone = entity.definition.fromZigbee.some((it) => it.cluster === "ssIasZone");
  const points = (entity.definition.meta?.tuyaDatapoints ?? []).filter(([, name]) => /smoke|gas|monox|leak|battery_low/.test(name));
  const point = (dp, value) => () => firmware.reportDataPoints(1, [{ dp, datatype: 4, data: Buffer.from([value]) }]);
  return [
    ...(zone ? [1, 0, 2, 0, 8, 0].map((bits) => () => firmware.reportZone(1, bits)) : []),
    ...points.flatMap(([dp]) => [point(dp, 0), point(dp, 1)]),
  ];
}

async function carryOut(order) {
  if (order.list) return { models: definitions.map((it) => it.model) };
  const answer = {};
  if ("join" in order) Object.assign(answer, { entry: await join(order.join, order.strict), alarms: alarms().length });
  await clock.runTo(order.ms ?? 0);
  if (order.topic) publishing.onMQTTMessage(order);
  if ("alarm" in order) alarms()[order.alarm]();
  await clock.settle();
  Object.assign(answer, { published, said, strange: firmware.strangeCommands, due: clock.nextDue() });
  [published, said] = [[], []];
  return answer;
}

(async () => {
  await start();
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const answer = await carryOut(JSON.parse(line));
    process.stdout.write(`${JSON.stringify(answer, (_, it) => (typeof it === "bigint" ? Number(it) : it))}\n`);
  }
})().catch((error) => {
  console.error(error);
  process.exit(1);
});
