// A thing's past readings: one field by day, week or month, with its status beneath.

import { get, getAll, request, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { describeField, isSetting, readingsOf, valueText } from "../core/fields.js";
import { home } from "../core/home.js";
import { DAY_MS, clock, dayAndMonth, duration, every, moment, weekday } from "../core/time.js";
import { plain } from "../core/words.js";
import { graph, placed } from "./graph.js";
import { icon } from "./icons.js";
import { button, card } from "./parts.js";
import { Remote } from "./remote.js";
import { legend, statusStrip } from "./timeline.js";

const PRESS = "button.action";
// Every time zone's offset is a whole number of quarter hours.
const QUARTER_MS = 900_000;
const isMidnight = (at) => clock(at) === "00:00";

const PERIODS = [
  { name: "Day", length: DAY_MS, points: 288, marked: (at) => /^(00|06|12|18):00/.test(clock(at)), mark: clock },
  { name: "Week", length: 7 * DAY_MS, points: 169, marked: isMidnight, mark: weekday },
  { name: "Month", length: 30 * DAY_MS, points: 181, marked: (at) => weekday(at) === "Mon" && isMidnight(at), mark: dayAndMonth },
];

/** The fields to offer. Those that change by themselves come first, and the thing's own settings last. */
function fieldsOf(thing) {
  const fields = readingsOf(thing).filter((field) => field !== PRESS);
  const rank = (field) => (isSetting(field) ? 3 : /battery|linkquality/i.test(field) ? 2 : field.startsWith("sensor.") ? 0 : 1);
  const known = fields.filter((field) => field in thing.state || !isSetting(field));
  return [...(thing.capabilities.includes("button") ? [PRESS] : []), ...known.sort((a, b) => rank(a) - rank(b))];
}

const labelOf = (field, thing) => (field === PRESS ? "Presses" : describeField(field, thing.state[field], thing).label);

function kindOf(field, { items }) {
  if (field === PRESS) return "press";
  return { boolean: "boolean", number: "number" }[typeof items.at(-1)?.value] ?? "text";
}

function marksIn({ marked }, from, until) {
  const marks = [];
  for (let at = Math.ceil(from / QUARTER_MS) * QUARTER_MS; at < until; at += QUARTER_MS) if (marked(at)) marks.push(at);
  return marks;
}

const presses = (count) => `${count} ${count === 1 ? "press" : "presses"}`;

function summary(kind, { items, bucketSeconds }, say) {
  if (!items.length) return kind === "press" ? "No presses in this time." : "No readings in this time.";
  if (kind === "press") return `${presses(items.reduce((sum, { count }) => sum + count, 0))}.`;
  const measured = items.filter(({ mean }) => mean !== null);
  const [low, high] = [Math.min(...measured.map(({ min }) => min)), Math.max(...measured.map(({ max }) => max))];
  if (kind === "number") return low === high ? `${say(low)} throughout.` : `Lowest ${say(low)}, highest ${say(high)}.`;
  if (kind === "boolean" && low === high) return `${say(Boolean(low))} throughout.`;
  const last = kind === "boolean" && items.findLast(({ max }) => max);
  return last ? `Latest “${say(true)}”: ${moment(last.at)} to ${clock(Math.min(Date.parse(last.at) + bucketSeconds * 1000, Date.now()))}.` : `Last: ${say(items.at(-1).value)}.`;
}

function bucketText(kind, bucket, seconds, say) {
  if (kind === "press") return `${presses(bucket.count)}, last ${plain(bucket.value)}`;
  if (bucket.mean === null || bucket.min === bucket.max) return say(bucket.value);
  if (kind === "number") return `${say(bucket.mean)} (${say(bucket.min)} to ${say(bucket.max)})`;
  return `${say(true)} for ${Math.round(bucket.mean * 100) || "under 1"}% of ${duration(seconds)}`;
}

function pointedText(kind, { items, gaps, bucketSeconds }, at, say) {
  const bucket = items.findLast((each) => Date.parse(each.at) <= at && at < Date.parse(each.at) + bucketSeconds * 1000);
  const inGap = gaps.some(({ start, end }) => Date.parse(start) <= at && at < Date.parse(end));
  const nothing = kind === "press" && !inGap ? "no presses" : "nothing known";
  return `${moment(bucket?.at ?? at)}: ${bucket ? bucketText(kind, bucket, bucketSeconds, say) : nothing}`;
}

/** The readings card of the thing at `path`. `subject` returns the thing as it is now. */
export function readingsCard(path, signal, subject) {
  let [chosen, period, back, pointed] = [null, PERIODS[0], 0, null];
  let [remote, readAt, readOf] = [];

  async function read() {
    const [thing, shown] = [subject(), period];
    const field = chosen ?? fieldsOf(thing)[0];
    const until = Date.now() - back * shown.length;
    const times = { since: new Date(until - shown.length).toISOString(), until: back && new Date(until).toISOString() };
    [readAt, readOf] = [Date.now(), thing.stateUpdatedAt];
    const [readings, history] = await Promise.all([
      get(withQuery(`${path}/readings`, { field, ...times, points: shown.points })),
      getAll(`${path}/history`, { since: times.since }),
    ]);
    const [from, end] = [readings.since, readings.until].map(Date.parse);
    return { field, times, readings, history, from, end, mark: shown.mark, marks: marksIn(shown, from, end) };
  }

  const reload = () => subject() && remote?.reload();
  const change = (what) => (event) => {
    what(event);
    pointed = null;
    return reload();
  };
  const isBehind = () => Date.now() - readAt >= (subject()?.stateUpdatedAt === readOf ? 60_000 : 5000 * (period.length / DAY_MS));
  every(2000, signal, () => !back && pointed === null && isBehind() && reload());
  home.on("resumed", signal, reload);

  async function download({ field, times }) {
    const answer = await request("GET", withQuery(`${path}/readings`, { field, ...times, format: "csv" }));
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement("a"), { href, download: `${subject().name} ${field}.csv` }).click();
    URL.revokeObjectURL(href);
  }

  function drawn(found, thing) {
    const { field, readings, history, from, end, marks, mark } = found;
    const kind = kindOf(field, readings);
    const say = (value) => valueText(field, value, thing);
    const width = readings.bucketSeconds * 1000 || end - from;
    const last = Math.max(Math.ceil((end - from) / width) - 1, 0);
    const timeOf = (index) => Math.min(from + (index + 0.5) * width, end - 1);
    const at = pointed === null ? null : timeOf(pointed);
    const { axis, picture } = graph(kind, readings, marks, say, at);
    const point = ({ clientX, currentTarget }) => {
      const box = currentTarget.getBoundingClientRect();
      pointed = Math.min(Math.max(Math.floor(((clientX - box.left) / box.width) * (last + 1)), 0), last);
    };
    // A slider over the picture gives the keyboard, a finger and a screen reader each bucket in turn.
    const slider = h("input", {
      type: "range", min: 0, max: last, value: pointed ?? last,
      "aria-label": `${labelOf(field, thing)} over time`,
      "aria-valuetext": pointedText(kind, readings, at ?? timeOf(last), say),
      oninput: ({ target }) => (pointed = target.valueAsNumber),
      onpointermove: point,
      onpointerleave: ({ pointerType }) => pointerType === "mouse" && (pointed = null),
      onblur: () => (pointed = null),
    });
    const labelled = marks.map((each) => [(each - from) / (end - from), mark(each)]).filter(([share]) => share > 0.03 && share < 0.96);
    return [
      h("p.graph-says", at === null ? summary(kind, readings, say) : pointedText(kind, readings, at, say)),
      h("div.graph", { class: kind },
        axis,
        h("div.graph-picture", picture, slider),
        h("span.graph-label", { "aria-hidden": true }, "Status"),
        h("div.graph-status", statusStrip(history, end - from, end)),
        h("div.graph-marks", { "aria-hidden": true }, labelled.map(([share, text]) => placed("span", "left", share, text)))),
      h("div.graph-foot",
        h("div", legend(history), h("p.graph-note", kind === "number" && "The line is the mean, and the band its range. ", readings.gaps.length > 0 && "Nothing was known in the shaded times.")),
        button("CSV", () => download(found), { name: "Download these readings as CSV" })),
    ];
  }

  return () => {
    const thing = subject();
    const fields = fieldsOf(thing);
    if (!fields.length) return null;
    remote ??= new Remote(read);
    const field = (chosen ??= fields[0]);
    const choice = (each) =>
      h("button.button", { type: "button", "aria-pressed": each === period, onclick: change(() => ([period, back] = [each, 0])) }, each.name);
    const step = (name, by) => {
      const onclick = change(() => (back = Math.max(back + by, 0)));
      return h("button.button", { type: "button", "aria-label": name, title: name, "aria-disabled": back + by < 0, onclick }, icon("back"));
    };
    const lead = remote.value && `${moment(remote.value.from)} to ${remote.value.times.until ? moment(remote.value.end) : "now"}`;
    return card({ title: "Readings", lead },
      h("div.graph-choices",
        h("select", { "aria-label": "Reading to show", value: field, onchange: change(({ target }) => (chosen = target.value)) },
          fields.map((each) => h("option", { key: each, value: each }, labelOf(each, thing)))),
        h("div.joined", { role: "group", "aria-label": "Period" }, PERIODS.map(choice)),
        h("div.joined.graph-steps", step("Earlier", 1), step("Later", -1))),
      remote.view((found) => drawn(found, thing)));
  };
}
