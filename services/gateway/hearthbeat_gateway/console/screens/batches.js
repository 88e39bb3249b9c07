// Batches of devices from a factory, for staff.

import { Problem, creator, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment } from "../core/time.js";
import { KINDS } from "../ui/device-kinds.js";
import { askToDelete } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { button, card, copyable, iconButton, note, page, row, rows } from "../ui/parts.js";
import { Pages } from "../ui/remote.js";
import { showInFleet } from "./fleet.js";

const HEADING = /^(serials?( ?(numbers?|no\.?))?|s\/?n)$/i;

const counted = (size) => (size === 1 ? "1 device" : `${size.toLocaleString("en")} devices`);

/** Read the serials from a column that was pasted from a spreadsheet. */
function serialsIn(text) {
  const lines = text.split(/[\r\n]+/).map((line) => line.trim()).filter(Boolean);
  const several = lines.find((line) => /[\t;]|,(?!\d+E\+)/.test(line));
  if (several) throw new Problem({ field: "serials", detail: `“${several}” has several values. Put one serial on each line.` });
  return HEADING.test(lines[0]) ? lines.slice(1) : lines;
}

export function batchesScreen({ signal }) {
  const batches = new Pages("/batches");
  const create = creator("/batches?format=csv", { parse: (text) => text });
  const issued = [];
  signal.addEventListener("abort", () => issued.forEach(({ url }) => URL.revokeObjectURL(url)));

  const form = new Form(async ({ model, kind, serials }) => {
    const wanted = { model, kind, serials: serialsIn(serials) };
    try {
      const { made, from } = await create(wanted);
      const name = `${from.model}-${from.serials[0]}.csv`.replace(/[^\w.-]+/g, "-");
      issued.unshift({ ...from, name, url: URL.createObjectURL(new Blob([made], { type: "text/csv" })), saved: false });
      scrollTo(0, 0);
    } catch (problem) {
      const serial = problem.status === 422 && wanted.serials[/^serials\[(\d+)/.exec(problem.field)?.[1]];
      if (serial) problem.message = `The serial “${serial}” ${problem.message}`;
      throw problem;
    } finally {
      await batches.reload();
    }
  });

  function issuedCard(batch) {
    const { url, name, model, serials } = batch;
    return card({ key: url, title: `Made ${counted(serials.length)} of ${model}` },
      h("div.stack",
        note("warn", "Their passwords and claim codes are here only until you leave this page."),
        h("div.actions", h("a.button.primary", { href: url, download: name, onclick: () => (batch.saved = true) }, "Download CSV")),
        h("p", "This draws their labels, with QR codes:"),
        copyable("the command", `hearthbeat batch labels ./${name} --console-url ${location.origin}`)));
  }

  function batchRow({ id, model, kind, size, createdAt }) {
    const text = "Its devices can never connect again, and their serials are free. This works only while none has been claimed.";
    const forget = () => askToDelete(`this batch of ${model}`, text, async () => {
      await remove(`/batches/${id}`);
      await batches.reload();
    });
    return row({ key: id, shape: "list", title: model, detail: [`${counted(size)} · ${KINDS[kind].label} · ${moment(createdAt)} · `, h("code", id)] },
      button("Devices", () => showInFleet({ batch: id }), { kind: "small", name: `Devices of ${id}` }),
      iconButton("close", `Delete ${id}`, forget));
  }

  const kinds = Object.entries(KINDS).map(([kind, { label }]) => [kind, label]);
  return {
    unsaved: () => form.busy || issued.some(({ saved }) => !saved),
    view: () => page({ title: "Batches", lead: "Devices made before they have a home. A customer claims one with the code on its label.", narrow: true },
      issued.map(issuedCard),
      card({ key: "new", title: "New batch" }, form.view({ submit: "Make batch" },
        form.input("model", "Model", { placeholder: "Plug Mini" }),
        form.select("kind", "Kind", kinds, { initial: "node" }),
        form.lines("serials", "Serials", undefined, "One on each line, up to 10,000. You can paste a spreadsheet's column."))),
      card({ key: "made", title: "Made so far" }, batches.view((items) => rows(items.map(batchRow), "No batches yet.")))),
  };
}
