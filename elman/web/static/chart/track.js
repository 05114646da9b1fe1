// One line of the chart: a rule's bounds, with the mark of one topic or the marks of many.

import { el } from "../core/dom.js";
import { UNLIMITED, bounds, count, duration } from "../core/format.js";
import { STATES, change, retentionOf, shape } from "../parts/states.js";

/** Topics are grouped into bins of this width, in percent of the axis. The topics of a bin share a mark. */
const BIN = 3;

function span(kind, from, to) {
  return el("i", { class: kind, vars: { at: Math.min(from, to), width: Math.abs(to - from).toFixed(2) } });
}

function track(scale, rule, label, ...marks) {
  const band = span("band", scale.place(rule.minMs), rule.maxMs === UNLIMITED ? 100 : scale.place(rule.maxMs));
  const optimal = rule.optimalMs != null && el("i", { class: "optimal", vars: { at: scale.place(rule.optimalMs) } });
  const words = `${label}; ${bounds(rule)}`;
  return el("div", { class: "track", role: "img", "aria-label": words, title: words }, band, optimal, marks);
}

export function topicTrack(scale, item) {
  const value = retentionOf(item);
  if (value == null) return track(scale, item, "retention unknown");
  const [from, to] = [scale.place(item.currentMs), scale.place(item.targetMs ?? value)];
  const move = from !== to && span(`move ${item.state} ${to < from ? "down" : "up"}`, from, to);
  const mark = el("span", { class: "mark", vars: { at: scale.place(value) } }, shape(item.state));
  return track(scale, item, `${item.state}, ${change(item)}`, move, mark);
}

function ordinal(ms) {
  return ms === UNLIMITED ? Infinity : ms;
}

function crowd(state, items) {
  const values = items.map((item) => ordinal(retentionOf(item))).sort((a, b) => a - b || 0);
  const ends = new Set([values[0], values.at(-1)].map((ms) => duration(ms === Infinity ? UNLIMITED : ms)));
  const node = shape(state, { size: `${Math.min(22, 8 + 4 * Math.log10(items.length)).toFixed(0)}px` });
  node.title = `${count(items.length, "topic")} ${state} at ${[...ends].join(" to ")}`;
  return node;
}

/** Draws many topics of one rule. A mark never spans a bound, and has a shape for each state among its topics. */
export function crowdTrack(scale, items) {
  const [rule] = items;
  const side = (ms) => (ordinal(ms) < rule.minMs ? "below" : ordinal(ms) > ordinal(rule.maxMs) ? "above" : "within");
  const binOf = (item) => `${side(retentionOf(item))} ${Math.round(scale.place(retentionOf(item)) / BIN)}`;
  const bins = Map.groupBy(items.filter((item) => retentionOf(item) != null), binOf);
  const marks = [...bins.values()].map((bin) => {
    const at = (bin.reduce((sum, item) => sum + scale.place(retentionOf(item)), 0) / bin.length).toFixed(1);
    const byState = Map.groupBy(bin, (item) => item.state);
    const shapes = STATES.filter((state) => byState.has(state)).map((state) => crowd(state, byState.get(state)));
    return el("span", { class: "mark", vars: { at } }, shapes);
  });
  return track(scale, rule, count(items.length, "topic"), marks);
}
