// Polling: one run at a time, less often when a run is slow, and never in a hidden tab.

const REST_PER_WORK = 4;
const LONGEST_EXTRA_REST_MS = 5000;
const wakeUps = new EventTarget();

/** Makes every poll run at once. Call it after a change or a sign-in. */
export function refreshAll() {
  wakeUps.dispatchEvent(new Event("wake"));
}

/** Runs `work(asked)` now and after each `pauseMs()`. Returns a function that asks for a run at once. */
export function poll(work, pauseMs, signal) {
  let timer;
  let running = false;
  let asked = false;
  let due = false;

  async function run() {
    clearTimeout(timer);
    due = true;
    if (running || document.hidden || signal?.aborted) return;
    const [started, wasAsked] = [performance.now(), asked];
    [running, asked, due] = [true, false, false];
    try {
      await work(wasAsked);
    } finally {
      running = false;
      const rest = Math.min(LONGEST_EXTRA_REST_MS, REST_PER_WORK * (performance.now() - started));
      if (asked || pauseMs() < Infinity) timer = setTimeout(run, asked ? 0 : Math.max(pauseMs(), rest));
    }
  }

  function ask() {
    asked = true;
    run();
  }

  wakeUps.addEventListener("wake", ask, { signal });
  document.addEventListener("visibilitychange", () => due && run(), { signal });
  run();
  return ask;
}
