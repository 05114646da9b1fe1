// The topics that stand out in the cluster: by unread records near expiry, by lag and by size.

import { get } from "../core/api.js";
import { el, muted } from "../core/dom.js";
import { MINUTE, amount, count, groupName, number, roughly, size, time } from "../core/format.js";
import { live } from "../core/live.js";
import { topicLink } from "../core/route.js";
import { card, empty, loaded } from "./notices.js";
import { riskWith, toneOf } from "./risks.js";

const TOP = 5;

function ranking(title, items, nothing, describe) {
  const entry = (item) => {
    const [figure, detail] = describe(item);
    return el("li", {}, el("div", {}, topicLink(item.topic), el("p", {}, muted(detail))), el("b", {}, figure));
  };
  return card(title, null, items.length ? el("ol", { class: "ranking" }, items.slice(0, TOP).map(entry)) : empty(nothing));
}

/** A figure is coloured only if it is a warning that the verdict counts. */
function marked({ topic, group }, risk, text) {
  const tone = toneOf(riskWith({ topic, group, risk }));
  return el("span", { class: tone !== "idle" && `word ${tone}` }, text);
}

function unwatched({ topic }) {
  return !live.plan?.items.some((item) => item.topic === topic) && "; not managed, so never counted as a risk";
}

function expiry(item, measuredAtMs) {
  const left = item.expiresAtMs - measuredAtMs;
  const figure = marked(item, "unread_expiring", left > 0 ? `in ${roughly(left)}` : "past retention");
  return [figure, [el("bdi", {}, groupName(item.group)), `, ${amount(item.unread, item.atMost)} unread`, unwatched(item)]];
}

function lag(item) {
  const lost = item.lost > 0 && [", ", marked(item, "unread_lost", `${amount(item.lost, item.atMost)} lost`), unwatched(item)];
  return [`${amount(item.lag, item.atMost)} unread`, [el("bdi", {}, groupName(item.group)), lost]];
}

function render(overview) {
  const isPartial = overview.warnings.length > 0;
  const none = (words) => (isPartial ? "None in what could be read." : words);
  const sums = `${count(overview.topics, "topic")}, ${number(overview.managed)} managed, with ${count(overview.records, "record")}`;
  const bytes = overview.bytes == null ? "" : ` and ${size(overview.bytes)} in one replica`;
  return el(
    "div",
    { class: "stack tight" },
    el(
      "div",
      { class: "columns three" },
      ranking("Unread, closest to expiry", overview.closestToExpiry, none("None, among the groups that elman watches."), (item) => expiry(item, overview.computedAtMs)),
      ranking("Most lag", overview.mostLag, none("No group that elman watches is behind."), lag),
      ranking("Largest", overview.mostBytes, none("No topic has a size to show."), (item) => [size(item.bytes), count(item.records, "record")]),
    ),
    el("p", { class: "muted" }, `${sums}${bytes}${isPartial ? ", as far as elman can see" : ""}. Measured at ${time(overview.computedAtMs).slice(11)}.`),
  );
}

export function standouts(signal) {
  return loaded({ load: () => get("admin/overview"), render, everyMs: 2 * MINUTE, signal });
}
