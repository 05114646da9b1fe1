// The topics that stand out in the cluster: by unread records near expiry, by lag and by size.

import { get, now } from "../core/api.js";
import { el, muted } from "../core/dom.js";
import { HOUR, MINUTE, count, number, roughly, size } from "../core/format.js";
import { topicLink } from "../core/route.js";
import { card, empty, loaded, warnings } from "./notices.js";

const TOP = 5;

function ranking(title, items, nothing, describe) {
  const entry = (item) => {
    const [figure, detail] = describe(item);
    return el("li", {}, el("div", {}, topicLink(item.topic), el("p", {}, muted(detail))), el("b", {}, figure));
  };
  return card(title, null, items.length ? el("ol", { class: "ranking" }, items.slice(0, TOP).map(entry)) : empty(nothing));
}

function expiry({ expiresAtMs, group, unread }) {
  const left = expiresAtMs - now();
  const figure = el("span", { class: left < HOUR && "word failed" }, left > 0 ? `in ${roughly(left)}` : "due now");
  return [figure, [el("bdi", {}, group), `, ${number(unread)} unread`]];
}

function render(overview) {
  const none = (words) => (overview.warnings.length ? "None in what could be read." : words);
  const sums = `${count(overview.topics, "topic")}, ${number(overview.managed)} managed, with ${count(overview.records, "record")}`;
  const bytes = overview.bytes == null ? "" : ` and ${size(overview.bytes)} in one replica`;
  return el(
    "div",
    { class: "stack tight" },
    warnings(overview.warnings),
    el(
      "div",
      { class: "columns three" },
      ranking("Unread, closest to expiry", overview.closestToExpiry, none("No unread record is due to expire."), expiry),
      ranking("Most lag", overview.mostLag, none("No group is behind."), (item) => [number(item.lag), el("bdi", {}, item.group)]),
      ranking("Largest", overview.mostBytes, none("No topic has a size to show."), (item) => [size(item.bytes), count(item.records, "record")]),
    ),
    el("p", { class: "muted" }, `${sums}${bytes}. Measured at most once a minute.`),
  );
}

export function standouts(signal) {
  return loaded({ load: () => get("admin/overview"), render, everyMs: MINUTE, signal });
}
