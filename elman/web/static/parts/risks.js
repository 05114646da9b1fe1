// Risks: what is wrong, what to do next, and where to look.

import { now } from "../core/api.js";
import { el } from "../core/dom.js";
import { HOUR, count, sentence } from "../core/format.js";
import { live } from "../core/live.js";
import { href } from "../core/route.js";
import { command } from "./command.js";
import { card } from "./notices.js";
import { badge, inWords } from "./states.js";

const MOST_WARNINGS = 4;
const MOST_NOTICES = 3;
const KINDS = new Map([
  ["unread_expiring", { label: "unread expiring", summary: "Unread records are close to expiry." }],
  ["unread_lost", { label: "unread lost", summary: "Records were deleted before they were read." }],
  ["disk_filling", { label: "disk filling", summary: "A disk is running out of room." }],
  ["size_limit", { label: "size limit", summary: "A size limit has no room for the minimum retention." }],
  ["overdue", { label: "overdue", summary: "Records may outlive the maximum retention." }],
]);
/** Each tone is drawn with the shape of this topic state. */
const SHAPES = { bad: "failed", warn: "held", idle: "skipped" };

export function kindOf(code) {
  return KINDS.get(code) ?? { label: inWords(code), summary: "" };
}

export function isWarning(risk) {
  return risk.level === "warning";
}

/** A warning is red if its harm is done or due within the hour. A notice is grey, and so is no risk. */
export function toneOf(risk) {
  if (!risk || !isWarning(risk)) return "idle";
  return risk.risk === "unread_lost" || (risk.dueAtMs != null && risk.dueAtMs - now() < HOUR) ? "bad" : "warn";
}

/** Returns the most urgent known risk that has all these fields. Other parts take their colour from it, as the verdict does. */
export function riskWith(fields) {
  return live.risks?.items.find((risk) => Object.entries(fields).every(([name, value]) => risk[name] === value));
}

export function riskBadge(risk, label = kindOf(risk.risk).label) {
  return badge(SHAPES[toneOf(risk)], label);
}

function nextStep({ advice, command: line }) {
  return el("div", { class: "advice" }, el("p", {}, el("bdi", {}, line ? `${advice}:` : sentence(advice))), line && command(line));
}

function link({ topic }) {
  if (topic == null) return el("a", { href: href("capacity") }, "See the disks");
  return el("a", { href: href("topics", topic), "aria-label": `See the topic ${topic}` }, "See the topic");
}

/** Pass `linked: false` on the page that the links would lead to. */
export function riskList(risks, { linked = true } = {}) {
  const entry = (risk) =>
    el(
      "li",
      { class: toneOf(risk) },
      el("div", { class: "kind" }, riskBadge(risk), !isWarning(risk) && el("span", { class: "unseen" }, "a notice")),
      el("div", {}, el("p", { class: "headline" }, el("bdi", {}, risk.headline)), nextStep(risk)),
      linked && link(risk),
    );
  return el("ol", { class: "risks" }, risks.map(entry));
}

function firstOf(level, title, most) {
  const total = live.risks?.summary[level];
  if (!total) return null;
  const shown = live.risks.items.filter((risk) => risk.level === level).slice(0, most);
  const words = `Showing ${shown.length} of ${count(total, level)}. See all ${count(live.risks.total, "risk")}`;
  return card(title, total > shown.length && el("a", { href: href("risks") }, words), riskList(shown));
}

export function firstWarnings() {
  return firstOf("warning", "Risks", MOST_WARNINGS);
}

export function firstNotices() {
  return firstOf("notice", "Notices", MOST_NOTICES);
}
