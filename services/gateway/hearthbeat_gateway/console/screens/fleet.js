// Every device on the platform, for staff. The server counts and searches; only a page is read.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, every } from "../core/time.js";
import { icon } from "../ui/icons.js";
import { card, page, rows } from "../ui/parts.js";
import { Remote, Search } from "../ui/remote.js";
import { LOOKS } from "../ui/status.js";
import { deviceRow } from "./devices.js";

const POLL_MS = 10_000;
const STATUSES = ["online", "offline", "not_heard_from"];

export function fleetScreen({ signal }) {
  const fleet = new Search("/fleet", { status: "" });
  const { filter } = fleet;
  every(POLL_MS, signal, () => fleet.reload());
  const homes = new Map();

  function fleetRow(device) {
    const id = device.propertyId;
    if (!homes.has(id)) homes.set(id, new Remote(() => get(`/properties/${id}`)));
    return deviceRow(device, homes.get(id).value?.name);
  }

  function tile(status, { label, tone, shape }, number) {
    const onclick = () => {
      filter.status = status;
      return fleet.show(1);
    };
    return h("button.tile", { type: "button", "aria-pressed": filter.status === status, onclick },
      h("span.tile-label", { class: tone }, icon(shape), label), h("strong", number.toLocaleString("en")));
  }

  function tiles({ counts }) {
    const numbers = STATUSES.map((status) => counts[status] ?? 0);
    return h("div.tiles", { role: "group", "aria-label": "Show by status" },
      tile("", { label: "All devices", tone: "quiet", shape: "device" }, numbers.reduce((a, b) => a + b)),
      STATUSES.map((status, index) => tile(status, LOOKS[status], numbers[index])));
  }

  return {
    view: () => page({ title: "Fleet", lead: fleet.value?.asOf && `Every home's devices, counted ${ago(fleet.value.asOf)}.` },
      fleet.value && tiles(fleet.value),
      card({},
        fleet.box("Search devices", "Name, device id or home id"),
        fleet.view((items) => rows(items.map(fleetRow), "No device matches.")))),
  };
}
