// Server-sent events, read with fetch because EventSource cannot send a bearer token.

import { request } from "./api.js";

// The gateway pings every 15 s, so a longer silence is a dead connection.
const SILENCE_MS = 40_000;
const RETRY_MS = { first: 500, longest: 10_000 };

async function readEvents(response, onBytes, onEvent) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    onBytes();
    const blocks = (rest + part.value).split(/\r?\n\r?\n/);
    rest = blocks.pop();
    for (const block of blocks) {
      const lines = block.split(/\r?\n/);
      const field = (name) => lines.find((line) => line.startsWith(name))?.slice(name.length).trim();
      if (field("event:")) onEvent(field("event:"), JSON.parse(field("data:") || "{}"));
    }
  }
}

/** Follow a stream until `signal` aborts. Events between connections are lost: catch up in `onOpen`. */
export async function follow(path, signal, { onOpen, onEvent, onLost }) {
  let delay = RETRY_MS.first;
  while (!signal.aborted) {
    const attempt = new AbortController();
    let watchdog;
    const alive = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => attempt.abort(), SILENCE_MS);
    };
    alive();
    let problem;
    try {
      const either = AbortSignal.any([signal, attempt.signal]);
      const response = await request("GET", path, { signal: either });
      const opened = onOpen(either).then(() => (delay = RETRY_MS.first));
      await Promise.all([readEvents(response, alive, onEvent), opened]);
    } catch (error) {
      problem = error;
    }
    clearTimeout(watchdog);
    attempt.abort();
    if (signal.aborted) return;
    onLost(problem);
    await new Promise((resolve) => setTimeout(resolve, delay * (1 + Math.random() / 2)));
    delay = Math.min(delay * 2, RETRY_MS.longest);
  }
}
