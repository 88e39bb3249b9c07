// A pretend clock for the converters' sleeps and polls, in place of Node's own.
const START = Date.now();
let now = 0;
let timers = new Set();

function schedule(action, ms = 0, args = [], repeats = false) {
  const timer = {
    due: now + Math.max(ms, 1),
    fire() {
      if (repeats) timers.add(timer.refresh());
      action(...args);
    },
    refresh: () => Object.assign(timer, { due: now + Math.max(ms, 1) }),
    unref: () => timer,
  };
  timers.add(timer);
  return timer;
}

globalThis.setTimeout = (action, ms, ...args) => schedule(action, ms, args);
globalThis.setInterval = (action, ms, ...args) => schedule(action, ms, args, true);
globalThis.clearTimeout = globalThis.clearInterval = (timer) => timers.delete(timer);
Date.now = () => START + now;

const next = () => [...timers].reduce((a, b) => (a && a.due <= b.due ? a : b), undefined);
// Nothing waits for real I/O, so one turn of the event loop finishes every promise that can finish.
const settle = () => new Promise(setImmediate);

async function runTo(ms) {
  for (let timer; (timer = next()) && timer.due <= ms; await settle()) {
    timers.delete(timer);
    now = timer.due;
    timer.fire();
  }
  now = Math.max(now, ms);
}

function reset() {
  timers = new Set();
  now = 0;
}

module.exports = { runTo, settle, reset, nextDue: () => next()?.due ?? null };
