// Adjusted topics: each one's baseline, its cause, and what will end it.

import { el } from "../core/dom.js";
import { count, duration, number, time } from "../core/format.js";
import { href, topicLink } from "../core/route.js";
import { card } from "./notices.js";
import { adjustedAs, inForce } from "./states.js";
import { table } from "./tables.js";

const MOST_ROWS = 6;

const text = (words) => el("bdi", {}, words);

export function adjustmentFacts(item) {
  const adjustment = inForce(item);
  if (!adjustment) return [];
  return [
    ["Adjusted", `${adjustedAs(adjustment)} since ${time(adjustment.sinceMs).slice(0, 16)} UTC`],
    ["Baseline", duration(adjustment.baselineMs)],
    ["Cause", text(adjustment.cause)],
    ["Ends", text(adjustment.ends)],
  ];
}

/** Frozen extensions come first, since their unread records are expiring. */
export function adjustedTopics(items) {
  const adjusted = items.filter(inForce).sort((a, b) => b.adjustment.frozen - a.adjustment.frozen);
  if (!adjusted.length) return null;
  const all = el("a", { href: href("topics", "", { state: "adjusted" }) }, `Showing ${number(MOST_ROWS)}. See all ${count(adjusted.length, "topic")}`);
  const columns = [
    { title: "Topic", kind: "lead", cell: (item) => topicLink(item.topic) },
    { title: "Retention", cell: ({ adjustment }) => `${adjustedAs(adjustment)} ${adjustment.frozen ? "at" : "to"} ${duration(adjustment.retentionMs)}` },
    { title: "Baseline", cell: ({ adjustment }) => duration(adjustment.baselineMs) },
    { title: "Cause", kind: "text", cell: ({ adjustment }) => text(adjustment.cause) },
    { title: "Ends", kind: "text", cell: ({ adjustment }) => text(adjustment.ends) },
  ];
  return card("Adjusted topics", adjusted.length > MOST_ROWS && all, table("Adjusted topics", columns, adjusted.slice(0, MOST_ROWS)));
}
