// A topic's log as a line of time, from its oldest record to now, and a group's place on it. Positions are percentages.

import { el } from "../core/dom.js";
import { SECOND, roughly } from "../core/format.js";

/** Lost records have no known age, so they are drawn in the room before this position. */
const START = 7;
/** A cut that lies further back than this many times the log's age is left off, or the log would be too short to read. */
const REACH = 3;

function span(kind, from, to) {
  return el("i", { class: kind, vars: { at: from, width: (to - from).toFixed(2) } });
}

/** `cuts` are `{kind, ms}`: the ages at which a retention cuts. `oldestAtMs` is null if no record has a known age. */
export function logScale(oldestAtMs, nowMs, cuts) {
  const ageMs = oldestAtMs == null ? null : Math.max(SECOND, nowMs - oldestAtMs);
  const drawn = ageMs == null ? [] : cuts.filter(({ ms }) => ms <= REACH * ageMs);
  const spanMs = Math.max(ageMs ?? SECOND, ...drawn.map(({ ms }) => ms));
  const place = (atMs) => Number((100 - (100 - START) * Math.min(1, Math.max(0, nowMs - atMs) / spanMs)).toFixed(2));
  return { ageMs, spanMs, place, start: ageMs == null ? START : place(nowMs - ageMs), cuts: drawn.map((cut) => ({ ...cut, at: place(nowMs - cut.ms) })) };
}

export function logAxis({ ageMs, spanMs }) {
  const tick = (share) => el("span", { vars: { at: 100 - (100 - START) * share } }, share ? `${roughly(spanMs * share)} ago` : "now");
  return el("div", { class: "axis", "aria-hidden": "true" }, (ageMs == null ? [0] : [1, 0.5, 0]).map(tick));
}

/** `tones` has the tone of the group's `unread` records and that of its `lost` ones. */
export function groupTrack(scale, { unread, lost, undated, oldestUnreadAtMs }, tones, words) {
  const isPlaced = !unread || (!undated && oldestUnreadAtMs != null && scale.ageMs != null);
  const at = !unread ? 100 : isPlaced ? Math.max(scale.start, scale.place(oldestUnreadAtMs)) : scale.start;
  return el(
    "div",
    { class: "track", role: "img", "aria-label": words, title: words },
    lost > 0 && span(`stretch lost ${tones.lost}`, scale.start - START, scale.start - 0.5),
    span("stretch read", scale.start, 100),
    unread > 0 && span(`stretch ${isPlaced ? "unread" : "undated"} ${tones.unread}`, at, 100),
    scale.cuts.map((cut) => el("i", { class: `cut ${cut.kind}`, vars: { at: cut.at } })),
    isPlaced && el("i", { class: `mark position ${tones.unread}`, vars: { at } }),
  );
}
