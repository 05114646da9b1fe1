// What a cut would lose, and who would lose it.

import { el, muted } from "../core/dom.js";
import { count, number, size } from "../core/format.js";
import { facts } from "./notices.js";

const MOST_GROUPS = 5;

export function unreadAtRisk(impact) {
  return Math.max(0, ...(impact?.groups ?? []).map((group) => group.atRisk));
}

function whatIsLost({ records, bytes, recordsWithinHour, undatedRecords }) {
  if (undatedRecords) return [el("b", {}, `Up to ${count(recordsWithinHour + undatedRecords, "record")}`), ": one stamped in the future hides their age"];
  if (!recordsWithinHour && !records) return "No record within the next hour";
  if (!records) return [el("b", {}, `About ${count(recordsWithinHour, "record")}`), " within the hour"];
  const later = recordsWithinHour > records && muted(`, ${number(recordsWithinHour)} within the hour`);
  return [el("b", {}, `About ${count(records, "record")}`), bytes ? [" ", el("span", { class: "whole" }, `(${size(bytes)})`)] : "", " at once", later];
}

function loser({ group, unread, atRisk, vanished }, undated) {
  const spared = undated ? "may lose any of them" : "loses none within the hour";
  const loss = atRisk
    ? [" loses ", el("b", {}, number(atRisk)), ` of its ${number(unread)} unread`]
    : ` has ${number(unread)} unread, and ${spared}`;
  return el("li", {}, el("bdi", { class: "name" }, group), loss, vanished && muted(" (gone from Kafka)"));
}

function whoLoses({ groups, undatedRecords }) {
  if (!groups.length) return "No group that elman can see is behind";
  const worst = groups.toSorted((a, b) => b.atRisk - a.atRisk || b.unread - a.unread);
  const rest = worst.length - MOST_GROUPS;
  return el("ul", {}, worst.slice(0, MOST_GROUPS).map((group) => loser(group, undatedRecords)), rest > 0 && el("li", {}, muted(`and ${count(rest, "more group")}`)));
}

export function loss(impact) {
  return facts([
    ["Would be lost", impact ? whatIsLost(impact) : el("b", {}, "Unknown: it could not be measured")],
    ["By whom", impact ? whoLoses(impact) : "Unknown: any consumer may lose unread records"],
  ]);
}
