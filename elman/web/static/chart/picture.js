// The chart of retentions against their bounds. It has a line for each topic, or for each tenant if there are many.

import { el, fill, muted } from "../core/dom.js";
import { number } from "../core/format.js";
import { href, topicLink } from "../core/route.js";
import { card } from "../parts/notices.js";
import { axis, gridLines, scaleFor } from "./scale.js";
import { STATES, adjustedAs, change, inForce, shape, tally, why } from "../parts/states.js";
import { pages } from "../parts/tables.js";
import { crowdTrack, topicTrack } from "./track.js";

const MOST_TOPIC_LINES = 40;
const LINES_PER_PAGE = 15;
const MOST_RULE_LINES = 3;

/** The tenant filter's word for topics outside the lanes. No tenant can have this name. */
export const NO_TENANT = "(no tenant)";

export function tenantOf(item) {
  return item.tenant ?? NO_TENANT;
}

function line(label, track, value) {
  return el("div", { class: "line" }, el("div", { class: "label" }, label), track, el("div", { class: "value" }, value));
}

function plot(scale, ...groups) {
  return el("div", { class: "plot" }, el("div", { class: "line scale" }, axis(scale)), el("div", { class: "body" }, gridLines(scale), groups));
}

function tenantLink(tenant, rule) {
  return el("a", { href: href("topics", "", { tenant, rule }) }, tenant);
}

function topicLines(scale, items) {
  const tenants = [...Map.groupBy(items, tenantOf)].sort(([a], [b]) => a.localeCompare(b));
  const word = (item) => {
    if (item.state === "ok") return inForce(item) && adjustedAs(item.adjustment);
    return item.state === "skipped" ? why(item) : item.state;
  };
  const value = (item) => [change(item), word(item) && el("span", { class: `word ${item.state}` }, word(item))];
  const topicLine = (item) => line(topicLink(item.topic), topicTrack(scale, item), value(item));
  const group = ([tenant, topics]) => el("div", { class: "tenant" }, el("h3", {}, tenantLink(tenant)), topics.map(topicLine));
  return plot(scale, tenants.map(group));
}

function crowdsBy(items, keyOf) {
  return [...Map.groupBy(items, keyOf).values()].map((topics) => {
    const byState = Map.groupBy(topics, (item) => item.state);
    return { topics, counts: STATES.map((state) => byState.get(state)?.length ?? 0) };
  });
}

function byUrgency(a, b) {
  const [failed, held, drift] = b.counts.map((topics, index) => topics - a.counts[index]);
  return failed || held || drift || tenantOf(a.topics[0]).localeCompare(tenantOf(b.topics[0]));
}

function crowdLine(scale, { topics, counts }, label) {
  const { rule } = topics[0];
  const tallies = STATES.map((state, index) => counts[index] > 0 && tally(state, counts[index]));
  return line([label, rule !== "default" && muted(` rule ${rule}`)], crowdTrack(scale, topics), tallies);
}

function legend(items) {
  const byState = Map.groupBy(items, (item) => item.state);
  const entry = (state) =>
    el("a", { href: href("topics", "", { state }), class: !byState.has(state) && "none" }, tally(state, byState.get(state)?.length ?? 0));
  return el("div", { class: "legend" }, STATES.map(entry));
}

function key(crowded) {
  const entry = (sample, text) => el("span", {}, sample, text);
  return [
    entry(el("i", { class: "band" }), "min to max"),
    entry(el("i", { class: "optimal" }), "optimal"),
    crowded ? entry([shape("ok", { size: "7px" }), shape("ok", { size: "14px" })], "few, many topics") : entry(el("i", { class: "move down held" }), "the correction"),
    el("span", {}, "∞ unlimited"),
    el("span", {}, crowded ? "Logarithmic scale. Tenants that need you come first." : "Logarithmic scale."),
  ];
}

/** Returns a node whose `show(items)` draws the chart. */
export function picture() {
  let scale;
  let totals;
  const tenantLine = (crowd) => crowdLine(scale, crowd, tenantLink(tenantOf(crowd.topics[0]), crowd.topics[0].rule));
  const crowds = pages(LINES_PER_PAGE, (some) => plot(scale, totals(), el("div", { class: "tenant" }, some.map(tenantLine))), "lines");
  const [counts, singles, explained] = [el("div"), el("div"), el("p", { class: "key" })];
  const node = card("Retention against the policy", counts, singles, crowds, explained);
  node.classList.add("picture", "dated");

  node.show = (items) => {
    const crowded = items.length > MOST_TOPIC_LINES;
    scale = scaleFor(items);
    node.classList.toggle("crowded", crowded);
    [singles.hidden, crowds.hidden] = [crowded, !crowded];
    fill(counts, legend(items));
    fill(explained, key(crowded));
    fill(singles, !crowded && topicLines(scale, items));
    if (!crowded) return;
    const rules = crowdsBy(items, (item) => item.rule).sort((a, b) => b.topics.length - a.topics.length);
    const total = (crowd) => crowdLine(scale, crowd, el("b", {}, `All ${number(crowd.topics.length)}`));
    totals = () => el("div", { class: "tenant totals" }, rules.slice(0, MOST_RULE_LINES).map(total));
    crowds.show(crowdsBy(items, (item) => `${tenantOf(item)} ${item.rule}`).sort(byUrgency));
  };
  return node;
}
