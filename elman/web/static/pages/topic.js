// One topic: its risks, the decision and its rule, its groups, then partitions, configs, records or history.

import { get, topicPath } from "../core/api.js";
import { button, el, fill, muted } from "../core/dom.js";
import { MINUTE, SECOND, UNKNOWN, bounds, count, duration, sentence, size } from "../core/format.js";
import { live, onPlan, onRisks, whyNoChanges } from "../core/live.js";
import { breakable, rememberQuery } from "../core/route.js";
import { adjustmentFacts } from "../parts/adjustments.js";
import { groupsCard } from "../parts/groups.js";
import { actions } from "../parts/holds.js";
import { loss } from "../parts/loss.js";
import { card, facts, heading, holdNotes, loaded, note, notice, warnings } from "../parts/notices.js";
import { records } from "../parts/records.js";
import { riskList } from "../parts/risks.js";
import { axis, scaleFor } from "../chart/scale.js";
import { badge, why } from "../parts/states.js";
import { remotePages } from "../parts/tables.js";
import { history } from "../parts/timeline.js";
import { configTable, partitionTable } from "../parts/topic-tables.js";
import { topicTrack } from "../chart/track.js";

const TABS = ["partitions", "configs", "records", "history"];

function decisionCard({ decision, bounds: limits, why: origin }) {
  if (!decision) return card("Decision", null, el("p", {}, sentence(`Not managed: ${origin}`)));
  const item = { ...decision, ...limits };
  const scale = scaleFor([item]);
  const due = decision.targetMs != null && `${decision.state === "held" ? "a cut to" : "set to"} ${duration(decision.targetMs)}`;
  const segment = decision.segment && `${duration(decision.segment.currentMs)} → ${duration(decision.segment.targetMs)}`;
  return card(
    "Decision",
    null,
    el("div", { class: "single" }, axis(scale), topicTrack(scale, item)),
    facts([["State", [badge(decision.state), " ", why(decision)]], due && ["Due", due], segment && ["segment.ms", segment], ...adjustmentFacts(decision)]),
    (decision.state === "held" || decision.impact?.recordsWithinHour > 0) && loss(decision.impact),
    decision.state === "held" ? holdNotes(decision.notes) : decision.notes.map(note),
  );
}

function factsCard(detail) {
  const layout = detail.partitions == null ? UNKNOWN : `${count(detail.partitions, "partition")}, ${count(detail.replicationFactor, "replica")}`;
  const pairs = [
    ["Retention", [el("b", {}, duration(detail.retentionMs)), detail.inherited && muted(" inherited from the broker")]],
    detail.rule && ["Rule", [detail.rule, muted(`: ${detail.why}`)]],
    detail.bounds && ["Bounds", bounds(detail.bounds)],
    detail.tenant && ["Tenant", detail.tenant],
    ["Cleanup", detail.cleanupPolicy ?? UNKNOWN],
    ["Layout", layout],
    ["Size", size(detail.bytes)],
  ];
  return card("Topic", null, facts(pairs));
}

function risksOf(topic, signal) {
  const render = ({ items }) => items.length > 0 && riskList(items, { linked: false });
  const list = remotePages({ path: "admin/risks", query: () => ({ topic, limit: 5 }), render, everyMs: MINUTE, signal });
  const node = card(null, null, list);
  node.classList.add("own-risks");
  node.refresh = list.refresh;
  return node;
}

export function topicPage({ item: topic, query }, signal) {
  const tables = { partitions: partitionTable(), configs: configTable() };
  const [buttons, tabs, panel] = [el("div", { class: "actions" }), el("div", { class: "tabs" }), el("div")];
  const below = el("section", { class: "card", hidden: true }, tabs, panel);
  const [aboveSummary, belowSummary] = [el("div"), el("div")];
  let risks;
  let groups;
  let detail;
  let visit;

  function open(tab) {
    visit?.abort();
    visit = new AbortController();
    const until = AbortSignal.any([signal, visit.signal]);
    const panels = {
      records: () => records(topic, () => detail.partitionStates, until),
      history: () => history(() => ({ topic }), () => "The audit log has no line about this topic.", until),
    };
    const choose = (one) => () => {
      rememberQuery({ tab: one });
      open(one);
    };
    fill(tabs, TABS.map((one) => button(one[0].toUpperCase() + one.slice(1), choose(one), { "aria-pressed": String(one === tab) })));
    panel.replaceChildren(el("div", {}, tables[tab] ?? panels[tab]()));
  }

  function showButtons() {
    fill(buttons, detail?.decision && [whyNoChanges() && muted(whyNoChanges()), actions(detail.decision)]);
  }

  function render(answer) {
    detail = answer;
    Object.values(tables).forEach((table) => table.show(detail));
    if (!visit) {
      open(TABS.includes(query.tab) ? query.tab : TABS[0]);
      aboveSummary.append((risks = risksOf(topic, signal)));
      belowSummary.append((groups = groupsCard(topic, () => detail, signal)));
    }
    groups.redraw();
    below.hidden = false;
    showButtons();
    const cards = el("div", { class: "columns" }, decisionCard(detail), factsCard(detail));
    return [detail.error && notice("bad", detail.error), warnings(detail.warnings), cards];
  }

  const summary = loaded({ load: () => get(topicPath(topic)), render, everyMs: 30 * SECOND, signal });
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
    if (known && known !== latest) groups?.refresh();
    known = latest;
    groups?.redraw();
    risks?.refresh();
  }, signal);
  return [heading(breakable(topic), buttons), aboveSummary, summary, belowSummary, below];
}
