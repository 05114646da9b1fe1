// The first page: risks, held, failed and adjusted topics, the chart of retentions, notices, the rankings and the latest audit lines.

import { get } from "../core/api.js";
import { el, fill } from "../core/dom.js";
import { SECOND } from "../core/format.js";
import { live, onPlan, onRisks } from "../core/live.js";
import { href } from "../core/route.js";
import { adjustedTopics } from "../parts/adjustments.js";
import { needsSomeone } from "../parts/holds.js";
import { card, empty, loaded, noPlanYet } from "../parts/notices.js";
import { picture } from "../chart/picture.js";
import { firstNotices, firstWarnings } from "../parts/risks.js";
import { standouts } from "../parts/standouts.js";
import { timeline } from "../parts/timeline.js";

const NO_TOPICS = "Topics named received.TENANT.STREAM, events.TENANT.STREAM or others.TENANT appear here by themselves.";

function latest(signal) {
  const lines = loaded({
    load: () => get("admin/audit", { order: "desc", limit: 5, summaries: false }),
    render: (page) => timeline(page, "The audit log has no line yet.", true),
    everyMs: 15 * SECOND,
    signal,
  });
  return el("div", { class: "background" }, card("Latest events", el("a", { href: href("audit") }, "The whole audit log"), lines));
}

export function overviewPage(route, signal) {
  const [urgent, chart, rankings] = [el("div", { class: "stack dated" }), picture(), el("div", { class: "background" })];
  const [risks, notices] = [el("div", { class: "dated of-risks" }), el("div", { class: "dated of-risks" })];
  const nothing = () => (live.plan ? empty(NO_TOPICS, el("a", { href: href("kafka-topics") }, "See what Kafka has")) : noPlanYet());
  const showUrgent = () => fill(urgent, live.plan?.items.length ? [needsSomeone(live.plan.items), adjustedTopics(live.plan.items)] : card(null, null, nothing()));
  onRisks(() => {
    fill(risks, firstWarnings());
    fill(notices, firstNotices());
    showUrgent();
    // The rankings come from the same look as the risks, so they must not lag behind the verdict.
    rankings.firstChild?.refresh();
  }, signal);
  onPlan(() => {
    const items = live.plan?.items ?? [];
    showUrgent();
    chart.hidden = !items.length;
    if (items.length) chart.show(items);
    // The rankings are the costliest request, so they wait until the plan has been read.
    if (items.length && !rankings.firstChild) rankings.append(standouts(signal));
  }, signal);
  return [el("h1", { class: "unseen" }, "Overview"), risks, urgent, chart, notices, rankings, latest(signal)];
}
