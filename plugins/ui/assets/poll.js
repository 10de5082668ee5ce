// Repeats a task gently: one round at a time, and none while the page is hidden.

const SHORTEST_PAUSE = 4_000;
const LONGEST_PAUSE = 20_000;
/** A daemon that is slow to answer is left alone for this many times as long. */
const REST_FACTOR = 4;

/**
 * @param {(signal: AbortSignal) => Promise<void>} task It must drop its result once the signal is aborted.
 * @returns {AbortController} Ends the polling.
 */
export function poll(task) {
  const controller = new AbortController();
  const { signal } = controller;
  let timer = 0;
  let running = false;

  async function round() {
    clearTimeout(timer);
    if (running || document.hidden || signal.aborted) return;
    running = true;
    const began = performance.now();
    try {
      await task(signal);
    } finally {
      running = false;
      const rest = REST_FACTOR * (performance.now() - began);
      timer = setTimeout(round, Math.min(Math.max(rest, SHORTEST_PAUSE), LONGEST_PAUSE));
    }
  }

  document.addEventListener("visibilitychange", round, { signal });
  round();
  return controller;
}
