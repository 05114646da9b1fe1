// One log directory: how full its disk is, whose bytes those are, and its forecast.

import { forecast } from "../chart/forecast.js";
import { el, muted } from "../core/dom.js";
import { count, percent, sentence, size } from "../core/format.js";
import { href } from "../core/route.js";
import { riskBadge, riskWith, toneOf } from "./risks.js";
import { badge } from "./states.js";

const MOST_TENANTS = 5;

export function tenantName(tenant) {
  return tenant == null ? "Topics in no lane" : el("a", { class: "name", href: href("topics", "", { tenant }) }, tenant);
}

export function perDay(bytes) {
  return bytes == null ? muted("unknown") : size(bytes);
}

function sum(items, key) {
  return items.some((item) => item[key] == null) ? null : items.reduce((total, item) => total + item[key], 0);
}

/** The parts add up to the whole disk. Only those that are Kafka's have a `bytesPerDay`. */
function partsOf({ tenants, totalBytes, usedBytes, logBytes }) {
  const rest = tenants.slice(MOST_TENANTS);
  return [
    ...tenants.slice(0, MOST_TENANTS).map((item, index) => ({ ...item, kind: `rank${index}`, name: tenantName(item.tenant) })),
    rest.length > 0 && { kind: "rest", name: count(rest.length, "more tenant"), bytes: sum(rest, "bytes"), bytesPerDay: sum(rest, "bytesPerDay") },
    usedBytes > logBytes && { kind: "other", name: "Other files on the volume", bytes: usedBytes - logBytes },
    { kind: "free", name: "Free", bytes: totalBytes - usedBytes },
  ].filter(Boolean);
}

function contents(disk, diskAt) {
  const parts = partsOf(disk);
  const piece = ({ kind, bytes }) => el("i", { class: `part ${kind}`, vars: { width: ((100 * bytes) / disk.totalBytes).toFixed(2) } });
  const rate = ({ bytesPerDay }) => (bytesPerDay === undefined ? "" : bytesPerDay === null ? "rate unknown" : `${size(bytesPerDay)} a day`);
  const entry = (part) => el("li", {}, el("i", { class: `part ${part.kind}` }), el("span", {}, part.name), el("b", {}, size(part.bytes)), muted(rate(part)));
  return el(
    "div",
    {},
    el("h3", {}, `${size(disk.usedBytes)} of ${size(disk.totalBytes)} used`),
    el("div", { class: "gauge", "aria-hidden": "true" }, parts.map(piece), el("i", { class: "limit", vars: { at: 100 * diskAt } })),
    el("ul", { class: "parts" }, parts.map(entry)),
  );
}

function frame({ broker, path }, aside, ...content) {
  const title = el("h2", {}, `Broker ${broker} `, path && muted(el("bdi", {}, path)));
  return el("article", { class: "card disk" }, el("header", {}, title, aside), content);
}

export function diskCard(disk, { diskAtRatio: diskAt }) {
  if (disk.error) return frame(disk, badge("held", "cannot be seen"), el("p", {}, "Its use and its forecast are unknown: ", el("bdi", {}, sentence(disk.error))));
  const risk = riskWith({ broker: disk.broker, path: disk.path });
  const state = el("p", { class: "outlook" }, risk && riskBadge(risk), el("b", {}, `${percent(disk.usedBytes / disk.totalBytes)} full, ${disk.outlook}`));
  const unrated = disk.unratedBytes > 0 && ` It leaves out the growth of ${size(disk.unratedBytes)} whose rate is unknown.`;
  const basis = el("p", { class: "key" }, "The forecast counts only Kafka's topics, each growing until its retention is reached.", unrated);
  const future = el("div", {}, el("h3", {}, "Forecast at today's write rates"), forecast(disk, diskAt, risk ? toneOf(risk) : "busy"), basis);
  return frame(disk, state, el("div", { class: "columns" }, contents(disk, diskAt), future));
}
