// A slider that tells a drag or a tap from a scroll. On a touch screen the browser moves the thumb
// as soon as a finger lands on the track, and reports a change even if the page then scrolls.

import { h } from "../core/dom.js";

// A finger that lands this soon after a flicked page last moved is only stopping it.
const COASTING_MS = 100;
// How far a tap may wander up or down.
const TAP_PX = 8;

/** The slider whose touch is part of a scroll, until the finger lifts. */
let scrolledFrom = null;
/** Where the pointer landed, and the furthest that it has been to either side. */
let stroke = null;
let flicked = false;
let coastedAt = -Infinity;

addEventListener("pointercancel", () => (flicked = true));
addEventListener("scrollend", () => (flicked = false));
addEventListener("scroll", ({ timeStamp }) => flicked && (coastedAt = timeStamp));

for (const end of ["touchend", "touchcancel"]) {
  // `scrolledFrom` is cleared a moment later, because the slider's own `change` follows this event.
  addEventListener(end, ({ touches }) => touches.length || setTimeout(() => (scrolledFrom = null)), { passive: true });
}

/**
 * Whether a stroke was meant to scroll. The browser does not scroll for a very short one, or one that starts
 * sideways and curves.
 */
const meantAsScroll = ({ pointerType, clientY }) =>
  pointerType !== "mouse" && Math.abs(clientY - stroke.y) > Math.max(stroke.sideways, TAP_PX);

/** `move` gets each value on the way, and then either `choose` gets the last or `abandon` is called. */
export function slider({ range: [min, max, step], value, text, move, choose, abandon }, props) {
  const meant = (handler) => ({ target }) => target !== scrolledFrom && handler(target.valueAsNumber);
  const giveUp = ({ target, pointerType }) => {
    if (pointerType !== "mouse") scrolledFrom = target;
    abandon();
  };
  const handlers = {
    onpointerdown: ({ target, timeStamp, pointerType, clientX, clientY }) => {
      stroke = { x: clientX, y: clientY, sideways: 0 };
      scrolledFrom = pointerType === "touch" && timeStamp - coastedAt < COASTING_MS ? target : null;
    },
    onpointermove: ({ clientX }) => stroke && (stroke.sideways = Math.max(stroke.sideways, Math.abs(clientX - stroke.x))),
    oninput: meant(move),
    onchange: meant(choose),
    // A slider that is dragged back to where it began fires no change.
    onpointerup: (event) => (meantAsScroll(event) ? giveUp : meant(choose))(event),
    onpointercancel: giveUp,
  };
  return h("div.slider",
    h("input", { ...props, ...handlers, type: "range", min, max, step, value: value ?? min, "aria-valuetext": text }),
    h("span.muted", { "aria-hidden": true }, text));
}
