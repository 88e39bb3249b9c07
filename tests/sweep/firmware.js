// A healthy device. It obeys the standard clusters, Tuya's data points and Hue's state, keeps any
// attribute that is written, and answers every read. Lamps are silent, and all else reports.
const { Zcl } = require("zigbee-herdsman");
const { ColorXY } = require("zigbee-herdsman-converters/lib/color");

const HUE = 0xfc03;
const TUYA_LEVEL = 0xf000;
const REPORT_MS = 200;
const TRAVEL_MS = 2000;
const AT_FIRST = {
  currentLevel: 254, colorMode: 2, colorTemperature: 370, currentX: 30138, currentY: 26909,
  lockState: 2, currentPositionLiftPercentage: 50, systemMode: 4, localTemp: 1900,
  occupiedHeatingSetpoint: 1800, occupiedCoolingSetpoint: 2600, batteryPercentageRemaining: 180,
  batteryVoltage: 30, measuredValue: 2000,
};

// What each command does to the attributes of its own cluster.
const EFFECTS = {
  on: () => ({ onOff: 1 }),
  off: () => ({ onOff: 0 }),
  offWithEffect: () => ({ onOff: 0 }),
  moveToLevel: (p) => ({ currentLevel: p.level }),
  moveToLevelWithOnOff: (p) => ({ currentLevel: Math.max(p.level, 1) }),
  moveToColorTemp: (p) => ({ colorMode: 2, colorTemperature: p.colortemp }),
  moveToColor: (p) => ({ colorMode: 1, currentX: p.colorx, currentY: p.colory }),
  moveToHueAndSaturation: (p) => hueAndSaturation(p.hue / 254, p.saturation),
  enhancedMoveToHueAndSaturation: (p) => hueAndSaturation(p.enhancehue / 65535, p.saturation),
  lockDoor: () => ({ lockState: 1 }),
  unlockDoor: () => ({ lockState: 2 }),
  upOpen: () => ({ currentPositionLiftPercentage: 0 }),
  downClose: () => ({ currentPositionLiftPercentage: 100 }),
  goToLiftPercentage: (p) => ({ currentPositionLiftPercentage: p.percentageliftvalue }),
  goToTiltPercentage: (p) => ({ currentPositionTiltPercentage: p.percentagetiltvalue }),
  triggerEffect: () => ({}),
  startWarning: () => ({}),
  danfossSetpointCommand: (p) => ({ occupiedHeatingSetpoint: p.setpoint }),
  dataQuery: () => ({}),
  mcuSyncTime: () => ({}),
};

function hueAndSaturation(turn, currentSaturation) {
  const [currentHue, enhancedCurrentHue] = [254, 65535].map((full) => Math.round(turn * full));
  return { colorMode: 0, currentHue, enhancedCurrentHue, currentSaturation };
}

class Firmware {
  /** `deliver(endpoint, frame)` puts a frame on the air. */
  constructor(device, deliver) {
    this.device = device;
    this.deliver = deliver;
    this.attributes = new Map();
    this.sequence = 0;
    this.strangeCommands = 0;
  }

  /** Acts on a frame, and gives the answer. */
  hear(endpoint, request) {
    const { cluster, command, payload, header } = request;
    const answer = (type, name, body) =>
      this.deliver(endpoint, this.frame(type, name, cluster.ID, body, header));
    if (header.isGlobal && command.name === "read") {
      const values = payload.map(({ attrId }) => this.read(endpoint, request, attrId));
      return answer(Zcl.FrameType.GLOBAL, "readRsp", values);
    }
    if (header.isGlobal && command.name.startsWith("write")) {
      this.keep(endpoint, cluster, payload, header.manufacturerCode);
      return answer(Zcl.FrameType.GLOBAL, "writeRsp", [{ status: 0 }]);
    }
    if (header.isSpecific) this.obey(endpoint, cluster, command.name, payload);
    if (/lockDoor$/.test(command.name)) return answer(Zcl.FrameType.SPECIFIC, `${command.name}Rsp`, { status: 0 });
    return answer(Zcl.FrameType.GLOBAL, "defaultRsp", { cmdId: command.ID, statusCode: 0 });
  }

  obey(endpoint, cluster, command, payload) {
    if (payload.dpValues) {
      setTimeout(() => this.reportDataPoints(endpoint, payload.dpValues), REPORT_MS);
    } else if (cluster.name === "closuresWindowCovering" && command in EFFECTS) {
      setTimeout(() => this.change(endpoint, cluster, EFFECTS[command](payload)), TRAVEL_MS);
    } else if (command === "moveToLevelTuya") {
      this.keep(endpoint, cluster, [{ attrId: TUYA_LEVEL, dataType: Zcl.DataType.UINT16, attrData: payload.level }]);
      this.obey(endpoint, cluster, "moveToLevelWithOnOff", { level: Math.round(payload.level * 0.254) });
    } else if (command in EFFECTS) {
      this.change(endpoint, cluster, EFFECTS[command](payload));
      if (command === "moveToLevelWithOnOff") this.obey(endpoint, Zcl.Clusters.genOnOff, payload.level ? "on" : "off", {});
    } else {
      this.strangeCommands += 1;
    }
  }

  change(endpoint, cluster, changes) {
    const values = Object.entries(changes).map(([name, attrData]) => {
      const { ID: attrId, type: dataType } = cluster.attributes[name];
      return { attrId, dataType, attrData };
    });
    if (values.length) this.keep(endpoint, cluster, values);
  }

  read(endpoint, { cluster, header }, attrId) {
    if (cluster.ID === HUE) return { attrId, status: 0, dataType: Zcl.DataType.OCTET_STR, attrData: this.hueState(endpoint) };
    const kept = this.attributes.get(`${endpoint}/${cluster.ID}/${attrId}`);
    if (kept) return { ...kept, status: 0 };
    const known = Zcl.Utils.getClusterAttribute(cluster, attrId, header.manufacturerCode);
    const dataType = known?.type ?? Zcl.DataType.UINT8;
    return { attrId, status: 0, dataType, attrData: AT_FIRST[known?.name] ?? blank(dataType, known?.name) };
  }

  /** In white mode a Hue bulb gives the mireds and an xy. In colour mode it gives only the xy. */
  hueState(endpoint) {
    const value = (cluster, name) => {
      const { ID, attributes } = Zcl.Clusters[cluster];
      return this.attributes.get(`${endpoint}/${ID}/${attributes[name].ID}`)?.attrData ?? AT_FIRST[name] ?? 0;
    };
    const [mode, mireds, x, y] = ["colorMode", "colorTemperature", "currentX", "currentY"].map((name) => value("lightingColorCtrl", name));
    const white = ColorXY.fromMireds(mireds);
    const words = mode === 2 ? [mireds, white.x * 65535, white.y * 65535] : [x, y];
    const head = [mode === 2 ? 0x0f : 0x0b, 0, value("genOnOff", "onOff"), value("genLevelCtrl", "currentLevel")];
    return Buffer.concat([Buffer.from(head), Buffer.from(Uint16Array.from(words).buffer)]);
  }

  keep(endpoint, cluster, values, manufacturerCode) {
    for (const value of values) this.attributes.set(`${endpoint}/${cluster.ID}/${value.attrId}`, value);
    if (this.isLamp) return;
    const frame = this.frame(Zcl.FrameType.GLOBAL, "report", cluster.ID, values, { manufacturerCode });
    setTimeout(() => this.deliver(endpoint, frame), REPORT_MS);
  }

  reportDataPoints(endpoint, dpValues) {
    this.deliver(endpoint, this.frame(Zcl.FrameType.SPECIFIC, "dataReport", "manuSpecificTuya", { seq: this.sequence, dpValues }));
  }

  reportZone(endpoint, zonestatus) {
    const body = { zonestatus, extendedstatus: 0, zoneID: 0, delay: 0 };
    this.deliver(endpoint, this.frame(Zcl.FrameType.SPECIFIC, "statusChangeNotification", "ssIasZone", body));
  }

  frame(type, command, cluster, body, header = {}) {
    const number = header.transactionSequenceNumber ?? ++this.sequence % 256;
    const toClient = Zcl.Direction.SERVER_TO_CLIENT;
    return Zcl.Frame.create(type, toClient, true, header.manufacturerCode, number, command, cluster, body, this.device.customClusters);
  }
}

function blank(dataType, name = "") {
  const type = Zcl.DataType[dataType];
  if (/CHAR_STR/.test(type)) return "";
  if (/OCTET_STR/.test(type)) return Buffer.alloc(0);
  if (/(56|64)$/.test(type)) return 0n;
  return /multiplier|divisor/i.test(name) ? 1 : 0;
}

module.exports = { Firmware, HUE };
