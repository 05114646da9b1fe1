// What a cut would lose, who would lose it, and what the disk would get back.

import { el, muted } from "../core/dom.js";
import { amount, count, groupName, number, size } from "../core/format.js";
import { facts } from "./notices.js";

const MOST_GROUPS = 5;

export function unreadAtRisk(impact) {
  return Math.max(0, ...(impact?.groups ?? []).map((group) => group.atRisk));
}

/** Kafka removes only whole segments, so the bytes that a loss frees are a range. */
export function freed({ freedMinBytes, freedMaxBytes }) {
  if (freedMaxBytes == null) return "an unknown amount of disk";
  if (!freedMaxBytes) return "nothing on the brokers' disks";
  if (!freedMinBytes) return `at most ${size(freedMaxBytes)} per replica, and maybe nothing`;
  return `about ${[...new Set([size(freedMinBytes), size(freedMaxBytes)])].join(" to ")} per replica`;
}

function whatIsFreed(impact) {
  const words = freed(impact);
  return el("span", { title: "Kafka deletes only whole segments." }, words[0].toUpperCase() + words.slice(1));
}

export function whatIsLost({ records, recordsWithinHour, undatedRecords, atMost }) {
  const about = atMost ? "Up to" : "About";
  if (undatedRecords) return [el("b", {}, `Up to ${count(recordsWithinHour + undatedRecords, "record")}`), ": one stamped in the future hides their age"];
  if (!recordsWithinHour && !records) return "No record within the next hour";
  if (!records) return [el("b", {}, `${about} ${count(recordsWithinHour, "record")}`), " within the hour"];
  const later = recordsWithinHour > records && muted(`, ${number(recordsWithinHour)} within the hour`);
  return [el("b", {}, `${about} ${count(records, "record")}`), " at once", later];
}

function loser({ group, unread, atRisk, vanished }, { undatedRecords, atMost }) {
  const spared = undatedRecords ? "may lose any of them" : "loses none within the hour";
  const loss = atRisk
    ? [" loses ", el("b", {}, amount(atRisk, atMost)), ` of its ${amount(unread, atMost)} unread`]
    : ` has ${amount(unread, atMost)} unread, and ${spared}`;
  return el("li", {}, el("bdi", { class: "name" }, groupName(group)), loss, vanished && muted(" (gone from Kafka)"));
}

function whoLoses(impact) {
  const { groups } = impact;
  if (!groups.length) return "No group that elman watches is behind";
  const worst = groups.toSorted((a, b) => b.atRisk - a.atRisk || b.unread - a.unread);
  const rest = worst.length - MOST_GROUPS;
  return el("ul", {}, worst.slice(0, MOST_GROUPS).map((group) => loser(group, impact)), rest > 0 && el("li", {}, muted(`and ${count(rest, "more group")}`)));
}

export function loss(impact) {
  return facts([
    ["Would be lost", impact ? whatIsLost(impact) : el("b", {}, "Unknown: it could not be measured")],
    ["By whom", impact ? whoLoses(impact) : "Unknown: any consumer may lose unread records"],
    impact?.records > 0 && ["Would free", whatIsFreed(impact)],
  ]);
}
