// The topics that need an admin: held cuts and failures.

import { el, muted } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { whyNoChanges } from "../core/live.js";
import { href, topicLink } from "../core/route.js";
import { askToAccept } from "../dialogs/accept.js";
import { askToExempt } from "../dialogs/exempt.js";
import { changeButton } from "../dialogs/forms.js";
import { loss, unreadAtRisk } from "./loss.js";
import { age } from "./notices.js";
import { riskWith, toneOf } from "./risks.js";
import { badge, change, inWords } from "./states.js";

const MOST_HOLDS = 4;
const MOST_FAILURES = 4;

export function actions({ topic, state }) {
  return el(
    "div",
    { class: "actions" },
    changeButton("Exempt…", () => askToExempt(topic), { "aria-label": `Exempt ${topic}` }),
    state === "held" && changeButton("Accept loss…", () => askToAccept(topic), { class: "risky", "aria-label": `Accept loss in ${topic}` }),
  );
}

/** The daemon's note gives the loss, the groups and the cause. The card shows the first two already. */
function cause({ hold, notes }) {
  const note = notes[0] ?? "";
  if (hold === "unread") return `It waits for the consumers that are behind.${note.match(/.*\.( Once they catch up .*)/s)?.[1] ?? ""}`;
  return note.match(/\. (It waits .*)/s)?.[1] ?? note;
}

/** A hold stops elman's cut, but not Kafka's deleting by the retention that the topic has. */
function meanwhile({ topic }) {
  const [lost, expiring] = ["unread_lost", "unread_expiring"].map((risk) => riskWith({ topic, risk }));
  const words = lost ? "unread records have been deleted here already" : "unread records are close to expiry even without the cut";
  return (lost ?? expiring) && el("p", { class: `meanwhile ${toneOf(lost ?? expiring)}` }, `Waiting is not safe: ${words}.`);
}

function holdCard(item) {
  return el(
    "article",
    { class: "card hold held" },
    el("header", {}, el("h3", {}, topicLink(item.topic)), badge("held", inWords(item.hold))),
    el("p", { class: "cut" }, change(item), item.measuredAtMs && muted("measured ", age(item.measuredAtMs))),
    el("div", {}, loss(item.impact), meanwhile(item)),
    el("footer", {}, el("p", { class: "muted" }, cause(item)), actions(item)),
  );
}

function failureCard(item) {
  const head = el("header", {}, el("h3", {}, topicLink(item.topic)), badge("failed"));
  return el("article", { class: "card hold failed" }, head, el("p", {}, item.error));
}

function group({ title, state, items, most, render, aside }) {
  if (!items.length) return null;
  const all = items.length > most && el("a", { href: href("topics", "", { state }) }, `Showing ${number(most)}. See all ${count(items.length, "topic")}`);
  const head = el("header", { class: "heading" }, el("h2", {}, title), aside, all);
  return el("section", { class: "stack tight", "aria-label": title }, head, el("div", { class: "columns" }, items.slice(0, most).map(render)));
}

/** The holds with the most unread records at stake come first, then those with the most records. */
export function needsSomeone(items) {
  const stake = (item) => item.impact?.recordsWithinHour ?? 0;
  const held = items.filter((item) => item.state === "held");
  held.sort((a, b) => unreadAtRisk(b.impact) - unreadAtRisk(a.impact) || stake(b) - stake(a));
  const failed = items.filter((item) => item.state === "failed");
  return [
    group({ title: "Held cuts", state: "held", items: held, most: MOST_HOLDS, render: holdCard, aside: whyNoChanges() && muted(whyNoChanges()) }),
    group({ title: "Failures", state: "failed", items: failed, most: MOST_FAILURES, render: failureCard }),
  ];
}
