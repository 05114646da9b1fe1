// One topic: its risks, the decision and its rule, its groups, then partitions, configs, records or history.

import { get, topicPath } from "../core/api.js";
import { button, el, fill, muted } from "../core/dom.js";
import { MINUTE, SECOND, UNKNOWN, count, duration, sentence, size } from "../core/format.js";
import { live, onPlan, onRisks, whyNoChanges } from "../core/live.js";
import { breakable, currentRoute, href, rememberQuery } from "../core/route.js";
import { adjustmentFacts } from "../parts/adjustments.js";
import { groupsCard } from "../parts/groups.js";
import { actions } from "../parts/holds.js";
import { loss } from "../parts/loss.js";
import { card, empty, facts, heading, holdNotes, loaded, note, notice, warnings } from "../parts/notices.js";
import { records } from "../parts/records.js";
import { riskList } from "../parts/risks.js";
import { axis, scaleFor } from "../chart/scale.js";
import { badge, why } from "../parts/states.js";
import { remotePages } from "../parts/tables.js";
import { history } from "../parts/timeline.js";
import { configTable, partitionTable } from "../parts/topic-tables.js";
import { topicTrack } from "../chart/track.js";

const TABS = ["partitions", "configs", "records", "history"];

function decisionCard({ decision, bounds: limits, why: origin, lastGoodMs }) {
  if (!decision) return card("Decision", null, el("p", {}, sentence(`Not managed: ${origin}`)));
  const item = { ...decision, ...limits };
  const scale = scaleFor([item]);
  const due = decision.targetMs != null && `${decision.state === "held" ? "a cut to" : "set to"} ${duration(decision.targetMs)}`;
  const segment = decision.segment && `${duration(decision.segment.currentMs)} → ${duration(decision.segment.targetMs)}`;
  return card(
    "Decision",
    null,
    el("div", { class: "single" }, axis(scale), topicTrack(scale, item)),
    facts([
      ["State", [badge(decision.state), " ", why(decision) || (decision.state === "ok" && "within bounds, so it is left")]],
      due && ["Due", due],
      segment && ["segment.ms", segment],
      ["Last good", lastGoodMs == null ? "not known" : duration(lastGoodMs)],
      ...adjustmentFacts(decision),
    ]),
    (decision.state === "held" || decision.impact?.recordsWithinHour > 0) && loss(decision.impact),
    decision.state === "held" ? holdNotes(decision.notes) : decision.notes.map(note),
  );
}

/** The rule and its bounds, each with the place where it is configured. */
function ruleFacts({ rule, why: match, bounds, origins }) {
  if (!rule) return [];
  const origin = origins.topics ?? origins.tenants ?? origins.lanes;
  const bound = (name, label) => bounds[`${name}Ms`] != null && [label, [duration(bounds[`${name}Ms`]), muted(` (${origins[name]})`)]];
  return [["Rule", [rule, muted(`: ${match}`, origin !== "default" && ` (${origin})`)]], bound("min", "Min"), bound("optimal", "Optimal"), bound("max", "Max")];
}

function factsCard(detail) {
  const layout = detail.partitions == null ? UNKNOWN : `${count(detail.partitions, "partition")}, ${count(detail.replicationFactor, "replica")}`;
  const pairs = [
    ["Retention", [el("b", {}, duration(detail.retentionMs)), detail.inherited && muted(" inherited from the broker")]],
    ...ruleFacts(detail),
    detail.tenant && ["Tenant", detail.tenant],
    ["Cleanup", detail.cleanupPolicy ?? UNKNOWN],
    ["Layout", layout],
    ["Size", size(detail.bytes)],
  ];
  return card("Topic", null, facts(pairs));
}

function risksOf(topic, signal) {
  const render = ({ items }) => items.length > 0 && riskList(items, { linked: false });
  const list = remotePages({ path: "admin/risks", query: () => ({ topic, limit: 5 }), render, key: "risks", everyMs: MINUTE, signal });
  const node = card(null, null, list);
  node.classList.add("own-risks");
  node.refresh = list.refresh;
  return node;
}

/** `detail()` gives the topic as last read. Call `node.redraw()` when that has changed. */
function tabsCard(topic, detail, signal) {
  const [tabs, panel] = [el("div", { class: "tabs" }), el("div")];
  const node = el("section", { class: "card" }, tabs, panel);
  let content;
  let visit;

  function open(tab) {
    visit?.abort();
    visit = new AbortController();
    const until = AbortSignal.any([signal, visit.signal]);
    const panels = {
      partitions: partitionTable,
      configs: configTable,
      records: () => records(topic, () => detail().partitions, until),
      history: () => history(() => ({ topic }), () => "The audit log has no line about this topic.", until),
    };
    const choose = (one) => () => {
      rememberQuery({ tab: one, page: "", "page-cursor": "" });
      open(one);
    };
    fill(tabs, TABS.map((one) => button(one[0].toUpperCase() + one.slice(1), choose(one), { "aria-pressed": String(one === tab) })));
    panel.replaceChildren(el("div", {}, (content = panels[tab]())));
    node.redraw();
  }

  node.redraw = () => content.show?.(detail());
  const { tab } = currentRoute().query;
  open(TABS.includes(tab) ? tab : TABS[0]);
  return node;
}

export function topicPage({ item: topic }, signal) {
  const [buttons, above, below] = [el("div", { class: "actions" }), el("div"), el("div", { class: "stack" })];
  let detail;
  let parts;

  function showButtons() {
    fill(buttons, detail?.decision && [whyNoChanges() && muted(whyNoChanges()), actions(detail.decision)]);
  }

  function openParts() {
    const life = new AbortController();
    const until = AbortSignal.any([signal, life.signal]);
    parts = { life, risks: risksOf(topic, until), groups: groupsCard(topic, () => detail, until), tabs: tabsCard(topic, () => detail, until) };
    above.replaceChildren(parts.risks);
    below.replaceChildren(parts.groups, parts.tabs);
  }

  function render(answer) {
    detail = answer;
    if (!parts) openParts();
    parts.groups.redraw();
    parts.tabs.redraw();
    showButtons();
    const cards = el("div", { class: "columns" }, decisionCard(detail), factsCard(detail));
    return [detail.error && notice("bad", detail.error), warnings(detail.warnings), cards];
  }

  function onGone() {
    parts?.life.abort();
    [detail, parts] = [null, null];
    above.replaceChildren();
    below.replaceChildren(card(null, null, empty("The audit log keeps the history of a deleted topic.", el("a", { href: href("audit", "", { topic }) }, "Look there"))));
    showButtons();
  }

  const summary = loaded({ load: () => get(topicPath(topic), { groups: false }), render, onGone, everyMs: 30 * SECOND, signal });
  // Describing a topic is costly, so it is polled rarely. It is also read again when its item in the plan changes.
  let planned;
  onPlan(() => {
    const item = live.plan?.items.find((one) => one.topic === topic);
    const latest = item && `${item.state} ${item.currentMs}`;
    if (planned && planned !== latest) summary.refresh();
    planned = latest;
    showButtons();
  }, signal);
  // The groups are measured again when this topic's risks change, so that the two agree.
  let known;
  onRisks(() => {
    const latest = live.risks && JSON.stringify(live.risks.items.filter((risk) => risk.topic === topic).map(({ risk, group }) => [risk, group]));
    if (known && known !== latest) parts?.groups.refresh();
    known = latest;
    parts?.groups.redraw();
    parts?.risks.refresh();
  }, signal);
  return [heading(breakable(topic), buttons), above, summary, below];
}
