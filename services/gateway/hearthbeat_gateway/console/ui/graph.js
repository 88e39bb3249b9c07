// Buckets of readings as a picture. It stretches to any width, so its labels are not part of it.

import { h } from "../core/dom.js";

const [WIDTH, HEIGHT] = [1000, 100];
// The least width of a mark, so that a leak of one second can still be seen in a month's graph.
const NARROWEST = 4;
const MOST_LANES = 6;

/** Round numbers for an axis that covers `low` to `high` in about four steps. */
function steps(low, high, smallest = 0) {
  const rough = Math.max((high - low || Math.abs(high) || 1) / 4, smallest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => power * times >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: count + 1 }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

/**
 * The parts of each bucket that lie in no gap. A bucket that is wholly in a gap still shows its readings, as
 * a point.
 */
export function knownParts({ items, gaps, bucketSeconds, until }) {
  const spans = gaps.map(({ start, end }) => [Date.parse(start), Date.parse(end)]);
  return items.flatMap((bucket, index) => {
    const at = Date.parse(bucket.at);
    const end = Math.min(at + bucketSeconds * 1000, Date.parse(items[index + 1]?.at ?? until), Date.now());
    const parts = [];
    let start = at;
    for (const [from, to] of spans.filter(([from, to]) => from < end && to > at)) {
      if (start < from) parts.push({ ...bucket, start, end: from });
      start = to;
    }
    if (start < end) parts.push({ ...bucket, start, end });
    return parts.length ? parts : [{ ...bucket, start: at, end: at }];
  });
}

/** Group the parts into runs that have no gap in them. */
function unbroken(parts) {
  const runs = [];
  parts.forEach((part, index) => (index && part.start - parts[index - 1].end <= 1 ? runs.at(-1).push(part) : runs.push([part])));
  return runs;
}

function numbers(parts, x, label) {
  parts = parts.filter(({ mean }) => mean !== null);
  const ticks = steps(Math.min(...parts.map(({ min }) => min)), Math.max(...parts.map(({ max }) => max)));
  const y = (value) => HEIGHT - (HEIGHT * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const edge = (run, key) => run.flatMap((part) => [part.start, part.end].map((at) => `${x(at)} ${y(part[key]).toFixed(2)}`));
  const middles = (run) => [
    `${x(run[0].start)} ${y(run[0].mean)}`,
    ...run.map((part) => `${x((part.start + part.end) / 2)} ${y(part.mean).toFixed(2)}`),
    `${x(run.at(-1).end)} ${y(run.at(-1).mean)}`,
  ];
  const runs = unbroken(parts);
  return {
    ticks: ticks.map((tick) => [y(tick), label(tick)]),
    shapes: [
      h("path.range", { d: runs.map((run) => `M${[...edge(run, "max"), ...edge(run, "min").reverse()].join("L")}Z`).join("") }),
      h("path.mean", { d: runs.map((run) => `M${middles(run).join("L")}`).join("") }),
    ],
  };
}

function block(part, x, top, height) {
  const width = Math.max(x(part.end) - x(part.start), NARROWEST);
  return `M${Math.min(x(part.start), WIDTH - width)} ${top}h${width}v${height}h${-width}Z`;
}

/** A lane for each value. `has` says whether a part belongs in a value's lane. */
function lanes(values, parts, x, label, has) {
  const height = HEIGHT / values.length;
  const lane = (value, index) => parts.filter((part) => has(part, value)).map((part) => block(part, x, (index + 0.2) * height, 0.6 * height));
  return {
    ticks: values.map((value, index) => [(index + 0.5) * height, label(value)]),
    shapes: values.map((value, index) => h("path.block", { class: value === false && "faint", d: lane(value, index).join("") })),
  };
}

function texts(parts, x, label) {
  const latest = [...new Set(parts.map(({ value }) => value).reverse())];
  const named = latest.slice(0, latest.length > MOST_LANES ? MOST_LANES - 1 : MOST_LANES).sort();
  const values = named.length < latest.length ? [...named, null] : named;
  const has = (part, value) => (value === null ? !named.includes(part.value) : part.value === value);
  return lanes(values, parts, x, (value) => (value === null ? "Other" : label(value)), has);
}

function counts(parts, x) {
  const ticks = steps(0, Math.max(...parts.map(({ count }) => count)), 1);
  const y = (count) => HEIGHT - (HEIGHT * count) / ticks.at(-1);
  return {
    ticks: ticks.map((tick) => [y(tick), String(tick)]),
    shapes: h("path.block", { d: parts.map((part) => block(part, x, y(part.count), HEIGHT - y(part.count))).join("") }),
  };
}

const KINDS = {
  number: numbers,
  boolean: (parts, x, label) => lanes([true, false], parts, x, label, (part, value) => (value ? part.max : !part.min)),
  text: texts,
  press: counts,
};

/** The console allows no `style` attribute, but a script may place an element. */
export const placed = (selector, side, share, ...content) =>
  h(selector, { key: share, created: (element) => (element.style[side] = `${share * 100}%`) }, content);

/** `marks` are the times to draw a line at. Gives the axis of values and the picture. */
export function graph(kind, readings, marks, label, pointed) {
  const [from, until] = [readings.since, readings.until].map(Date.parse);
  const x = (at) => Number(((WIDTH * (at - from)) / (until - from)).toFixed(2));
  const parts = knownParts(readings);
  const { ticks, shapes } = parts.length ? KINDS[kind](parts, x, label) : { ticks: [], shapes: null };
  const gap = ({ start, end }) => {
    const [left, right] = [start, end].map(Date.parse).map(x);
    return h("rect.nothing", { x: left, width: Math.max(right - left, 1), height: HEIGHT });
  };
  return {
    axis: h("div.graph-axis", { "aria-hidden": true }, ticks.map(([y, text]) => placed("span", "top", y / HEIGHT, text))),
    picture: h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
      readings.gaps.map(gap),
      h("path.grid", { d: [...ticks.map(([y]) => `M0 ${y}H${WIDTH}`), ...marks.map((at) => `M${x(at)} 0V${HEIGHT}`)].join("") }),
      shapes,
      pointed && h("path.pointer", { d: `M${x(pointed)} 0V${HEIGHT}` })),
  };
}
