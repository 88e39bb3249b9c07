// Each kind of device, and how to give it its credentials.
//
// `steps` gets the credentials with the broker's `host`, `port` and `tls`, and the same for a plain
// port if there is one beside TLS. A step is a warning, or a sentence with either text to paste or
// the fields of a form.

const WLED_LONGEST_HOST = 32;

const signedUrl = ({ url, username, password }) => url.replace("://", `://${username}:${password}@`);

const connection = (m) => [
  ["Broker", m.host], ["Port", m.port], ["Username", m.username], ["Password", m.password], ["Client ID", m.clientId],
];

/** The setup step for firmware that cannot use TLS. `who` is its name. */
const withoutTls = (who, plain, paste) => plain
  ? { say: `${who} cannot use TLS. Use this instead, which is not encrypted:`, paste: paste(plain) }
  : { warn: `${who} cannot use TLS, and this platform has no plain MQTT port. Ask its operator to open one.` };

const backlog = (m) => [
  `Backlog MqttHost ${m.host}`, `MqttPort ${m.port}`, `MqttClient ${m.clientId}`, `MqttUser ${m.username}`,
  `MqttPassword ${m.password}`, `FullTopic ${m.topicPrefix}/%prefix%/`, ...(m.tls ? ["SetOption103 1"] : []),
].join("; ");

const esphomeYaml = (m) => [
  "mqtt:", `broker: "${m.host}"`, `port: ${m.port}`, `client_id: "${m.clientId}"`, `username: "${m.username}"`,
  `password: "${m.password}"`, `topic_prefix: "${m.topicPrefix}"`, "discovery: false", "discover_ip: false",
  "reboot_timeout: 0s", ...(m.tls ? ["certificate_authority: !secret mqtt_ca"] : []),
].join("\n  ");

const ownFirmware = (label, about, habit) => ({
  label,
  about,
  steps: (m) => [
    { say: `Connect with MQTT 3.1.1${m.tls ? " over TLS" : ""}:`, fields: connection(m) },
    { say: habit, fields: [["Availability topic", `${m.topicPrefix}/availability`], ["Telemetry topic", `${m.topicPrefix}/telemetry`]] },
  ],
});

export const KINDS = {
  hub: {
    label: "Hub",
    about: "Reaches your things and runs routines",
    steps: (m) => [{
      say: "Run this on a machine in the home. Change the last address if Zigbee2MQTT's broker is elsewhere or needs a password.",
      paste: `hearthbeat hub --data ~/hearthbeat-hub \\\n  --platform ${signedUrl(m)} \\\n  --zigbee2mqtt mqtt://localhost:1883`,
    }, {
      say: "For other things, add these options, or put one in place of --zigbee2mqtt. Home Assistant also needs a long-lived access token in HEARTHBEAT_HOME_ASSISTANT_TOKEN.",
      fields: [["Tasmota, ESPHome, Shelly", "--mqtt mqtt://localhost:1883"], ["Home Assistant", "--home-assistant http://localhost:8123"]],
    }],
  },
  tasmota: {
    label: "Tasmota",
    about: "Plugs, switches and bulbs",
    steps: (m, plain) => [
      { say: "Paste this into the Console of the device's web page. It restarts and connects.", paste: backlog(m) },
      m.tls && withoutTls("Most Tasmota builds, and every stock one for the ESP8266,", plain, backlog),
    ],
  },
  esphome: {
    label: "ESPHome",
    about: "Any node with the MQTT component",
    steps: (m, plain) => [
      { say: "Add this to the node's YAML, and install it.", paste: esphomeYaml(m) },
      m.tls && withoutTls("An ESP8266", plain, esphomeYaml),
      { say: "If nothing uses its native API, remove the api: section, or it restarts every 15 minutes." },
    ],
  },
  shelly: {
    label: "Shelly",
    about: "Gen2 and later",
    steps: (m) => [{
      say: `On the device's web page open Settings, then MQTT. Enable it${m.tls ? " with TLS" : ""}, fill these in, save and reboot.`,
      fields: [["MQTT prefix", m.topicPrefix], ["Server", `${m.host}:${m.port}`], ["Client ID", m.clientId], ["Username", m.username], ["Password", m.password]],
    }],
  },
  wled: {
    label: "WLED",
    about: "LED strips",
    steps: (usual, plain) => {
      const m = plain || usual;
      return [
        m.tls && withoutTls("WLED"),
        {
          say: "Open Config, then Sync Interfaces. Enable MQTT, fill these in, empty the Group Topic, save and reboot.",
          fields: [...connection(m), ["Device Topic", m.topicPrefix]],
        },
        plain && { say: "WLED cannot use TLS, so this port is not encrypted." },
        m.host.length > WLED_LONGEST_HOST &&
          { warn: `WLED cuts a broker's name at ${WLED_LONGEST_HOST} characters, and this one has ${m.host.length}. Give it the IP address or a shorter name.` },
      ];
    },
  },
  generic: ownFirmware("Heartbeat device", "Your own firmware, reporting regularly",
    "Publish “online” when it connects, with “offline” as its will, and a JSON object as telemetry every 90 seconds."),
  node: ownFirmware("Connected node", "Your own firmware, staying connected",
    "Publish “online” when it connects, with “offline” as its will. Then it only has to stay connected. It may also list things of its own, as a hub does."),
  battery: ownFirmware("Battery device", "Sleeps, and reports at least daily",
    "Publish a JSON object as telemetry whenever it wakes. It may disconnect in between."),
  relay: {
    label: "Relay",
    about: "Speaks for older hub boards",
    steps: (m) => [{
      say: "Run this on the boards' network. The mapping is a JSON list of {address, platform_device_id, voice_enabled}.",
      paste: `hearthbeat relay --mapping boards.json \\\n  --platform ${signedUrl(m)}`,
    }],
  },
};
