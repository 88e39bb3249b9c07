// A slider that tells a drag or a tap from a scroll. On a touch screen the browser moves the thumb
// as soon as a finger lands on the track, and reports a change even if the page then scrolls.

import { h } from "../core/dom.js";

// A finger that lands this soon after a flicked page last moved is only stopping it.
const COASTING_MS = 100;

/** The slider whose touch is part of a scroll, until the finger lifts. */
let scrolledFrom = null;
let flicked = false;
let coastedAt = -Infinity;

addEventListener("pointercancel", () => (flicked = true));
addEventListener("scrollend", () => (flicked = false));
addEventListener("scroll", ({ timeStamp }) => flicked && (coastedAt = timeStamp));

for (const end of ["touchend", "touchcancel"]) {
  // The slider's own `change` follows this event.
  addEventListener(end, ({ touches }) => touches.length || setTimeout(() => (scrolledFrom = null)), { passive: true });
}

/** `move` gets each value on the way, and then either `choose` gets the last or `abandon` is called. */
export function slider({ range: [min, max, step], value, text, move, choose, abandon }, props) {
  const meant = (handler) => ({ target }) => target !== scrolledFrom && handler(target.valueAsNumber);
  const handlers = {
    onpointerdown: ({ target, timeStamp, pointerType }) => {
      scrolledFrom = pointerType === "touch" && timeStamp - coastedAt < COASTING_MS ? target : null;
    },
    oninput: meant(move),
    onchange: meant(choose),
    // A slider that is dragged back to where it began fires no change.
    onpointerup: meant(choose),
    onpointercancel: ({ target, pointerType }) => {
      if (pointerType !== "mouse") scrolledFrom = target;
      abandon();
    },
  };
  return h("div.slider",
    h("input", { ...props, ...handlers, type: "range", min, max, step, value: value ?? min, "aria-valuetext": text }),
    h("span.muted", { "aria-hidden": true }, text));
}
