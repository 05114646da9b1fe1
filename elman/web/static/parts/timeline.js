// Audit lines as a timeline, newest first.

import { el, muted } from "../core/dom.js";
import { SECOND, configValue, count, groupName, time } from "../core/format.js";
import { isPattern } from "../core/glob.js";
import { href, topicLink } from "../core/route.js";
import { freed } from "./loss.js";
import { empty, holdNotes, note, warnings } from "./notices.js";
import { kindOf } from "./risks.js";
import { badge, inWords, shape } from "./states.js";
import { remotePages } from "./tables.js";

/** For each action: its label, and the topic state whose icon it is shown with. */
export const ACTIONS = new Map([
  ["correct", ["Corrected", "corrected"]],
  ["adjust", ["Adjusted", "corrected"]],
  ["hold", ["Held", "held"]],
  ["risk", ["Warning began", "held"]],
  ["risk_end", ["Warning ended", "skipped"]],
  ["lost", ["Unread records lost", "failed"]],
  ["observed", ["Changed by someone else", "ok"]],
  ["appeared", ["Topic appeared", "ok"]],
  ["deleted", ["Topic deleted", "skipped"]],
  ["revert", ["Reverted", "corrected"]],
  ["exempt_add", ["Exempted", "skipped"]],
  ["exempt_remove", ["Exemption ended", "skipped"]],
  ["exempt_expire", ["Exemption expired", "skipped"]],
  ["reload", ["Configuration reloaded", "ok"]],
  ["config_set", ["Config set", "corrected"]],
  ["config_reset", ["Config reset", "corrected"]],
  ["topic_create", ["Topic created", "corrected"]],
  ["partitions_create", ["Partitions added", "corrected"]],
  ["records_delete", ["Records deleted", "corrected"]],
  ["start", ["Recording began", "ok"]],
  ["summary", ["Daily summary", "skipped"]],
]);
const OF_RISKS = ["risk", "risk_end", "lost"];

function changes({ before, after, inheritedKeys }) {
  const keys = Object.keys({ ...before, ...after });
  const one = (key) => {
    const sides = [before, after].filter((side) => Object.hasOwn(side, key)).map((side) => configValue(key, side[key]));
    if (inheritedKeys.includes(key)) sides[0] += " (inherited)";
    return (keys.length === 1 && key === "retention.ms" ? "" : `${key} `) + sides.join(" → ");
  };
  return keys.map(one).join(", ");
}

function subject(topic) {
  return isPattern(topic) ? el("a", { class: "name", href: href("topics", "", { q: topic }) }, topic) : topicLink(topic);
}

function aboutChange({ action, hold, reason, impact, principal }, doubtful) {
  const [expires, frees] = action === "hold" || doubtful ? ["would expire", "would free"] : ["expires", "frees"];
  const records = impact?.records;
  return [
    ...[hold, reason].filter(Boolean).map(inWords),
    records && `${expires} ${impact.atMost ? "up to" : "about"} ${count(records, "record")}`,
    records && impact.freedMaxBytes != null && `${frees} ${freed(impact)}`,
    principal && `by ${principal}`,
  ];
}

function aboutRisk({ action, reason, group, dueAtMs }) {
  if (action === "lost") return [];
  return [kindOf(reason).label, group != null && ["group ", el("bdi", {}, groupName(group))], dueAtMs && `due at ${time(dueAtMs).slice(0, 16)}`];
}

function entry(line, brief) {
  const [words, state] = ACTIONS.get(line.action) ?? [line.action, "ok"];
  const doubtful = line.outcome && line.outcome !== "applied";
  const disk = line.broker != null && el("a", { class: "name", href: href("capacity") }, `broker ${line.broker}`);
  // Only the note says how much was lost, and whether a warning ended because its harm was done.
  const hasNote = line.note && (!brief || ["risk_end", "lost", "start"].includes(line.action));
  const details = [
    ...(OF_RISKS.includes(line.action) ? aboutRisk(line) : aboutChange(line, doubtful)),
    ...(brief ? [] : [line.rule && `rule ${line.rule}`, line.node && `on ${line.node}`, `id ${line.id}`]),
  ];
  const what = doubtful ? [badge("failed", line.outcome === "failed" ? "failed" : "outcome unknown"), el("b", {}, line.action)] : el("b", {}, words);
  return el(
    "li",
    {},
    el("time", { title: `${time(line.atMs)} UTC` }, time(line.atMs).slice(11)),
    shape(doubtful ? "failed" : state),
    el(
      "div",
      {},
      el("p", { class: "what" }, what, line.topic ? subject(line.topic) : disk, el("span", {}, changes(line))),
      el("p", {}, muted(details.filter(Boolean).map((detail, index) => [index > 0 && " · ", detail]))),
      line.error && note(line.error),
      hasNote && (line.action === "hold" ? holdNotes([line.note]) : note(line.note)),
    ),
  );
}

export function timeline(page, nothing, brief = false) {
  const days = Map.groupBy(page.items, (line) => time(line.atMs).slice(0, 10));
  const day = ([date, lines]) => [el("h3", { class: "day" }, `${date} UTC`), el("ol", { class: "timeline" }, lines.map((line) => entry(line, brief)))];
  const none = page.warnings.length ? "None among the lines that could be read." : nothing;
  return [warnings(page.warnings), days.size ? [...days].map(day) : empty(none)];
}

export function history(filters, nothing, signal) {
  return remotePages({
    path: "admin/audit",
    query: async () => ({ ...(await filters()), order: "desc", limit: 50 }),
    render: (page) => timeline(page, nothing()),
    labels: ["Newer", "Older"],
    everyMs: 15 * SECOND,
    signal,
  });
}
