// The chart of a disk's forecast: the share that will be used, against the disk_at line. Positions are percentages.

import { el, svg } from "../core/dom.js";
import { DAY, HOUR, duration, percent, time } from "../core/format.js";

/** A disk that will be full within this time is drawn over one day, so that its curve can be read. */
const SOON_MS = 18 * HOUR;

export function forecast({ forecast: points, totalBytes, fullAtMs, outlook }, diskAt, tone) {
  const startMs = points[0].atMs;
  const isSoon = fullAtMs != null && fullAtMs - startMs < SOON_MS;
  const [spanMs, stepMs] = isSoon ? [DAY, 6 * HOUR] : [points.at(-1).atMs - startMs, DAY];
  const place = (atMs) => Number(((100 * (atMs - startMs)) / spanMs).toFixed(2));
  const fillsUp = fullAtMs != null && place(fullAtMs) <= 100;

  const drawn = [...points, ...(fillsUp ? [{ atMs: fullAtMs, usedBytes: totalBytes }] : [])].filter(({ atMs }) => place(atMs) <= 100);
  const corner = ({ atMs, usedBytes }) => `${place(atMs)},${(100 - (100 * usedBytes) / totalBytes).toFixed(2)}`;
  const curve = drawn.sort((a, b) => a.atMs - b.atMs).map(corner).join(" ");
  const area = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, svg("polygon", { points: `0,100 ${curve} 100,100` }), svg("polyline", { points: curve }));

  const level = (share, kind) => el("div", { class: `level ${kind}`, vars: { at: 100 * share } }, el("span", {}, percent(share)));
  const levels = [level(0, ""), Math.abs(diskAt - 0.5) > 0.12 && level(0.5, ""), diskAt < 0.9 && level(1, ""), level(diskAt, "limit")];
  const fullWords = fullAtMs != null && `full at ${time(fullAtMs).slice(11, 16)}\n${time(fullAtMs).slice(0, 10)}`;
  const full = fillsUp && el("div", { class: `full ${place(fullAtMs) > 50 ? "late" : ""}`, vars: { at: place(fullAtMs) } }, el("span", {}, fullWords));
  const tick = (_, index) => el("span", { vars: { at: place(startMs + index * stepMs) } }, index ? `+${duration(index * stepMs)}` : "now");
  const words = `${outlook}; ${percent(drawn.at(-1).usedBytes / totalBytes)} after ${duration(spanMs)}; disk_at is ${percent(diskAt)}`;
  return el(
    "div",
    { class: `forecast ${tone}`, role: "img", "aria-label": words },
    el("div", { class: "area" }, area, levels, full),
    el("div", { class: "axis" }, Array.from({ length: Math.floor(spanMs / stepMs) + 1 }, tick)),
  );
}
