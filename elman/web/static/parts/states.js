// A topic's state: its shape, its colour and its words.

import { el } from "../core/dom.js";
import { duration, number } from "../core/format.js";

/** The most urgent state comes first. */
export const STATES = ["failed", "held", "drift", "corrected", "ok", "skipped"];

const WORDS = new Map(
  Object.entries({
    below_min: "below min",
    above_max: "above max",
    new_topic: "new topic",
    segment_above_max: "segment.ms above its cap",
    lagging_consumer: "a consumer is behind",
    disk_pressure: "a disk is filling",
    restored: "back to its baseline",
    impact_unknown: "impact unknown",
    unread: "unread records",
    unconfirmed: "unconfirmed cut",
  }),
);

export function inWords(code) {
  return WORDS.get(code) ?? code.replaceAll("_", " ");
}

export function shape(state, vars) {
  return el("i", { class: `shape ${state}`, vars, "aria-hidden": "true" });
}

export function badge(state, label = state) {
  return el("span", { class: `badge ${state}` }, shape(state), label);
}

export function tally(state, topics) {
  return el("span", { class: "tally" }, shape(state), el("b", {}, number(topics)), ` ${state}`);
}

/** Returns the topic's adjustment, unless it has none or the one that it has is only due. */
export function inForce({ adjustment }) {
  return adjustment?.sinceMs == null ? null : adjustment;
}

export function adjustedAs({ reason, frozen }) {
  return reason === "disk_pressure" ? "shrunk" : frozen ? "frozen" : "extended";
}

function withBaseline(adjustment) {
  const from = `from ${duration(adjustment.baselineMs)}`;
  return adjustment.frozen ? `extended ${from} and frozen` : `${adjustedAs(adjustment)} ${from}`;
}

export function why(item) {
  const adjusted = inForce(item) && item.targetMs == null && withBaseline(item.adjustment);
  return item.error ?? [...[item.hold, item.reason].filter(Boolean).map(inWords), adjusted].filter(Boolean).join(", ");
}

/** Returns the topic's retention after the sweep. */
export function retentionOf(item) {
  return item.state === "corrected" ? (item.targetMs ?? item.currentMs) : item.currentMs;
}

export function change(item) {
  const target = item.targetMs == null ? "" : ` → ${duration(item.targetMs)}`;
  return duration(item.currentMs) + target;
}
