// Every device on the platform, for staff. The server counts and searches; only a page is read.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { go, remember } from "../core/router.js";
import { ago, every } from "../core/time.js";
import { KINDS } from "../ui/device-kinds.js";
import { groupSize, groupsCard, offlineShare } from "../ui/fleet-groups.js";
import { icon } from "../ui/icons.js";
import { button, card, note, page, row, rows } from "../ui/parts.js";
import { Remote, Search } from "../ui/remote.js";
import { concern, LOOKS, status } from "../ui/status.js";
import { seen } from "./devices.js";

const POLL_MS = 10_000;
const STATUSES = ["online", "offline", "not_heard_from"];
const TRAITS = [
  { name: "firmware", label: "Firmware", field: "byFirmware", unnamed: "Not stated" },
  { name: "model", label: "Model", field: "byModel", unnamed: "No model" },
  { name: "batch", label: "Batch", field: "byBatch", unnamed: "No batch" },
];

/** Open the fleet with a filter, such as `{ batch: id }`. */
export function showInFleet(filter) {
  go("/fleet");
  remember("/fleet", { filter: { search: "", status: "", ...filter } });
}

export function fleetScreen({ signal }) {
  const fleet = new Search("/fleet", { status: "" });
  const { filter } = fleet;
  every(POLL_MS, signal, () => fleet.reload());
  const homes = new Map();
  const cards = TRAITS.map(({ name, label, unnamed }) => groupsCard(`By ${label.toLowerCase()}`, unnamed, (value) => choose(name, value)));

  function choose(name, value) {
    filter[name] = value;
    return fleet.show(1);
  }

  function homeName(id) {
    if (!homes.has(id)) homes.set(id, new Remote(() => get(`/properties/${id}`)));
    return homes.get(id).value?.name;
  }

  function fleetRow(device) {
    const { id, name, propertyId, serial, firmware } = device;
    const detail = [
      propertyId ? homeName(propertyId) : "Unclaimed",
      device.model ?? KINDS[device.kind].label,
      serial && !name.includes(serial) && serial,
      firmware && `firmware ${firmware}`,
      seen(device),
    ].filter(Boolean).join(" · ");
    const href = propertyId ? `#/homes/${propertyId}/devices/${id}` : `#/stock/${id}`;
    return row({ key: id, shape: "device", title: name, href, detail }, concern(device), status(device.status));
  }

  function tile(wanted, { label, tone, shape }, number) {
    return h("button.tile", { type: "button", "aria-pressed": filter.status === wanted, onclick: () => choose("status", wanted) },
      h("span.tile-label", { class: tone }, icon(shape), label), h("strong", number.toLocaleString("en")));
  }

  function tiles({ total, counts }) {
    const label = TRAITS.some(({ name }) => filter[name]) ? "All of these" : "All devices";
    return h("div.tiles", { role: "group", "aria-label": "Show by status" },
      tile("", { label, tone: "quiet", shape: "device" }, total),
      STATUSES.map((each) => tile(each, LOOKS[each], counts[each])));
  }

  function filters(selected) {
    const chosen = TRAITS.filter(({ name }) => filter[name]);
    return chosen.length > 0 && h("div.actions.fleet-filters",
      chosen.map(({ name, label }) => button(`${label} ${filter[name]}`, () => choose(name, ""), { shape: "close", name: `Clear ${label.toLowerCase()} ${filter[name]}` })),
      selected?.total > 0 && h("span.muted", `${groupSize(selected)} · ${offlineShare(selected)}`));
  }

  function view() {
    const { value } = fleet;
    const groups = value ? TRAITS.map(({ field }, index) => cards[index](value[field])) : [];
    return page({ title: "Fleet", lead: value?.asOf && `Every device on the platform, counted ${ago(value.asOf)}.` },
      filters(value?.selected),
      value && tiles(value.selected),
      groups.some(Boolean) && h("div.fleet-groups", groups),
      card({},
        fleet.box("Search devices", "Serial, name, home or email"),
        value?.homesLeftOut && note("info", "So many homes or customers match that the devices of some are left out. Type more of the name or the email."),
        fleet.view((items) => rows(items.map(fleetRow), "No device matches."))));
  }
  return { view };
}
