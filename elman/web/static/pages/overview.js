// The first page: held and failed topics, the chart of retentions, the rankings and the latest audit lines.

import { get } from "../core/api.js";
import { el, fill } from "../core/dom.js";
import { SECOND } from "../core/format.js";
import { live, onPlan } from "../core/live.js";
import { href } from "../core/route.js";
import { needsSomeone } from "../parts/holds.js";
import { card, empty, loaded, noPlanYet } from "../parts/notices.js";
import { picture } from "../chart/picture.js";
import { standouts } from "../parts/standouts.js";
import { timeline } from "../parts/timeline.js";

const NO_TOPICS = "Topics named received.TENANT.STREAM, events.TENANT.STREAM or others.TENANT appear here by themselves.";

function latest(signal) {
  const lines = loaded({
    load: () => get("admin/audit", { order: "desc", limit: 5 }),
    render: (page) => timeline(page, "elman has changed nothing yet.", true),
    everyMs: 15 * SECOND,
    signal,
  });
  return card("Latest changes", el("a", { href: href("audit") }, "The whole audit log"), lines);
}

export function overviewPage(route, signal) {
  const [urgent, chart, rankings] = [el("div", { class: "stack dated" }), picture(), el("div")];
  const nothing = () => (live.plan ? empty(NO_TOPICS, el("a", { href: href("kafka-topics") }, "See what Kafka has")) : noPlanYet());
  onPlan(() => {
    const items = live.plan?.items ?? [];
    fill(urgent, items.length ? needsSomeone(items) : card(null, null, nothing()));
    chart.hidden = !items.length;
    if (items.length) chart.show(items);
    // The rankings are the costliest request, so they wait until the plan has been read.
    if (items.length && !rankings.firstChild) rankings.append(standouts(signal));
  }, signal);
  return [el("h1", { class: "unseen" }, "Overview"), urgent, chart, rankings, latest(signal)];
}
