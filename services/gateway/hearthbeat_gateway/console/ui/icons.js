// Line icons on a grid of 24. They only decorate: the words are always beside them.

import { h } from "../core/dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const box = (x, y, width, height) =>
  `M${x + 2} ${y}h${width - 4}q2 0 2 2v${height - 4}q0 2-2 2h${4 - width}q-2 0-2-2v${4 - height}q0-2 2-2`;
const CIRCLE = ring(12, 12, 9);

const PATHS = {
  home: "M4 10.5 12 4l8 6.5V20h-5.5v-5.5h-5V20H4z",
  routine: "M13 3 5 13.5h6L10.5 21 19 10h-6z",
  device: `${box(3, 13, 18, 7)}M7 16.5h.01M11 16.5h.01M16 13V9M12.5 6a5 5 0 0 1 7 0`,
  bell: "M4.5 17h15L18 14.5V10a6 6 0 0 0-12 0v4.5zM10 20.5h4",
  settings: `M4 7h8M17 7h3M4 17h3M12 17h8${ring(14.5, 7, 2.5)}${ring(9.5, 17, 2.5)}`,
  fleet: box(4, 4, 6.5, 6.5) + box(13.5, 4, 6.5, 6.5) + box(4, 13.5, 6.5, 6.5) + box(13.5, 13.5, 6.5, 6.5),
  person: `${ring(12, 8, 3.5)}M5 20c0-7.5 14-7.5 14 0`,
  people: `${ring(9, 8.5, 3)}M3 19.5c0-6.5 12-6.5 12 0M16 5.5c3.5 1 3.5 5 0 6M18 15q3 1.2 3 4.5`,
  code: "m8 7-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  menu: "M4 7h16M4 12h16M4 17h16",
  swap: "m8 9 4-4 4 4M8 15l4 4 4-4",
  back: "m14 6-6 6 6 6",
  up: "m6 14 6-6 6 6",
  down: "m6 10 6 6 6-6",
  plus: "M12 5v14M5 12h14",
  close: "m6 6 12 12M18 6 6 18",
  edit: "m4 20 1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  copy: `${box(9, 9, 11, 11)}M5 15q-1-.5-1-2V6q0-2 2-2h7q1.5 0 2 1`,
  play: "M7 5v14l12-7z",
  refresh: "M19.5 14a7.75 7.75 0 1 1-1-6.5L20 9.5M20 4.5v5h-5",
  tick: "m5 12.5 4.5 4.5L19 7.5",
  good: `${CIRCLE}M8 12.5l3 3 5-6`,
  bad: `${CIRCLE}M9 9l6 6M15 9l-6 6`,
  unknown: `${CIRCLE}M9.5 9.5c.3-3 5-2.7 5 0 0 2-2.5 1.8-2.5 3.7M12 16.5h.01`,
  paused: `${CIRCLE}M10 9v6M14 9v6`,
  skipped: `${CIRCLE}M8 12h8`,
  clock: `${CIRCLE}M12 7v5l3 2`,
  info: `${CIRCLE}M12 11v5M12 8h.01`,
  sun: `${ring(12, 12, 4)}M12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.5 5.5l1 1M17.5 17.5l1 1M5.5 18.5l1-1M17.5 6.5l1-1`,
  calendar: `${box(4, 5, 16, 15)}M4 10h16M8 3v4M16 3v4`,
  speech: "M6 4h12q2 0 2 2v8q0 2-2 2h-7l-4 4v-4H6q-2 0-2-2V6q0-2 2-2",
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.2h.01",
  more: "M5 12h.01M12 12h.01M19 12h.01",
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  braces: "M9 4Q6 4 6 7v2q0 3-2.5 3Q6 12 6 15v2q0 3 3 3M15 4q3 0 3 3v2q0 3 2.5 3Q18 12 18 15v2q0 3-3 3",
  branch: "M12 21v-7L5 6M12 14l7-8M5 11V6h5M19 11V6h-5",
  list: "M9 7h11M9 12h11M9 17h11M4.5 7h.01M4.5 12h.01M4.5 17h.01",
  columns: "M8 4v16M5 17l3 3 3-3M16 4v16M13 17l3 3 3-3",
  hourglass: "M6 3h12M6 21h12M7.5 3c0 6 4.5 6 4.5 9s-4.5 3-4.5 9M16.5 3c0 6-4.5 6-4.5 9s4.5 3 4.5 9",
  stop: box(6, 6, 12, 12),
  bookmark: "M7 4h10v16l-5-4-5 4z",
  undo: "M8 5 4 9l4 4M4 9h10a5.5 5.5 0 0 1 0 11h-4",
  globe: `${CIRCLE}M3 12h18M12 3c-5 5-5 13 0 18M12 3c5 5 5 13 0 18`,
  variable: `M8 7h8a5 5 0 0 1 0 10H8A5 5 0 0 1 8 7${ring(16, 12, 2)}`,
  light: "M9 17c0-3-3-3.5-3-8a6 6 0 0 1 12 0c0 4.5-3 5-3 8zM10 20.5h4",
  switch: "M9 3v4M15 3v4M6 7h12v4a6 6 0 0 1-12 0zM12 17v4",
  fan: "M3 9h10a2.5 2.5 0 1 0-2.5-3M3 13h15a3 3 0 1 1-3 3.5M3 17h7",
  lock: `${box(5, 10.5, 14, 10)}M8 10.5V7.5a4 4 0 0 1 8 0v3M12 14.5v2`,
  cover: "M3 4h18M5 4v11h14V4M5 8h14M5 11.5h14M12 15v5",
  thermostat: "M9.5 13.5v-8a2.5 2.5 0 0 1 5 0v8a4.2 4.2 0 1 1-5 0M12 10v7",
  valve: "M12 3.5c3.5 4.5 6 7.5 6 11a6 6 0 0 1-12 0c0-3.5 2.5-6.5 6-11",
  sensor: `${ring(12, 12, 1.5)}M8 8a5.7 5.7 0 0 0 0 8M16 8a5.7 5.7 0 0 1 0 8M5 5a10 10 0 0 0 0 14M19 5a10 10 0 0 1 0 14`,
  button: box(4, 4, 16, 16) + ring(12, 12, 3.5),
  coffee_machine: "M4 10h13v5q0 5-5 5H9q-5 0-5-5zM17 11.5c5-.5 5 5.5-.5 5M8 4v3M13 4v3",
  speaker: `${box(6, 3, 12, 18)}${ring(12, 14.5, 3)}M12 7.5h.01`,
  security: "M12 3 5 6v6q0 6 7 9 7-3 7-9V6z",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}
