// The chart's time axis. It is logarithmic, with a separate position for unlimited. Positions are percentages.

import { el } from "../core/dom.js";
import { DAY, HOUR, MINUTE, UNLIMITED, YEAR, duration } from "../core/format.js";

const TICKS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY, 30 * DAY, 90 * DAY, YEAR, 10 * YEAR];
const [START, END, BEYOND] = [4, 85, 95];
const TICK_GAP = 4;
const WIDE_TICK_GAP = 9;

/** A scale that fits these topics and their bounds. A value beyond the outermost tick is drawn on that tick. */
export function scaleFor(items) {
  let [least, most] = [Infinity, 0];
  for (const item of items) {
    for (const ms of [item.currentMs, item.targetMs, item.minMs, item.maxMs]) {
      if (ms != null && ms !== UNLIMITED) [least, most] = [Math.min(least, ms), Math.max(most, ms)];
    }
  }
  const low = TICKS.findLast((tick) => tick < Math.min(least, DAY)) ?? TICKS[0];
  const high = TICKS.find((tick) => tick > Math.max(most, DAY)) ?? TICKS.at(-1);

  function place(ms) {
    if (ms === UNLIMITED) return BEYOND;
    const share = Math.log(Math.min(high, Math.max(low, ms)) / low) / Math.log(high / low);
    return Number((START + share * (END - START)).toFixed(2));
  }

  function label(ms) {
    const sign = ms === low && least < low ? "≤" : ms === high && most > high ? "≥" : "";
    return sign + (ms >= YEAR ? `${ms / YEAR}y` : duration(ms));
  }

  const ticks = [];
  for (const ms of TICKS.filter((tick) => low <= tick && tick <= high)) {
    const clearOf = (tick, gap) => !tick || place(ms) - tick.at >= gap;
    const minor = !clearOf(ticks.findLast((tick) => !tick.minor), WIDE_TICK_GAP);
    if (clearOf(ticks.at(-1), TICK_GAP)) ticks.push({ at: place(ms), label: label(ms), minor });
  }
  return { place, ticks: [...ticks, { at: BEYOND, label: "∞" }] };
}

/** A narrow axis leaves out the minor ticks. */
export function axis(scale) {
  const tick = ({ at, label, minor }) => el("span", { class: minor && "minor", vars: { at } }, label);
  return el("div", { class: "axis", "aria-hidden": "true" }, scale.ticks.map(tick));
}

export function gridLines(scale) {
  return el("div", { class: "lines" }, scale.ticks.map(({ at }) => el("i", { vars: { at } })));
}
