// The report on retention. It goes through the whole history, so it is made only when someone asks.

import { ApiError, call } from "../core/api.js";
import { button, el, fill, muted } from "../core/dom.js";
import { DAY, HOUR, MINUTE, SECOND, configValue, duration, number, sentence, time } from "../core/format.js";
import { live, onPlan } from "../core/live.js";
import { rememberQuery, topicLink } from "../core/route.js";
import { field, form, input, toast } from "../dialogs/forms.js";
import { card, empty, heading, loading, notice, warnings } from "../parts/notices.js";
import { badge } from "../parts/states.js";
import { pages, table } from "../parts/tables.js";
import { ACTIONS } from "../parts/timeline.js";

const TONES = { pass: "ok", fail: "failed", unknown: "held" };
const FILES = [["HTML", ".html"], ["CSV", ".csv"], ["JSON", ""]];
const EVENT_LISTS = ["exemptions", "holds", "adjustments", "changes", "losses"];
const MOST_STEPS = 5;

/** It rounds down, as the report's own sentences do. */
function lasting(ms) {
  const step = ms >= DAY ? HOUR : ms >= HOUR ? MINUTE : SECOND;
  return ms < SECOND ? "under 1s" : duration(ms - (ms % step));
}

function steps(texts) {
  const distinct = texts.filter((text, index) => text !== texts[index - 1]);
  if (distinct.length > MOST_STEPS) distinct.splice(2, distinct.length - 4, "…");
  return distinct.join(" → ") || "unknown";
}

function retention({ retentionMs }) {
  return retentionMs == null ? "?" : duration(retentionMs);
}

function outOfBounds({ timeline, belowMinMs, aboveMaxMs }) {
  const times = [belowMinMs && `${lasting(belowMinMs)} below`, aboveMaxMs && `${lasting(aboveMaxMs)} above`].filter(Boolean);
  return times.join(", ") || muted(timeline.length ? "none seen" : "unknown");
}

function oldest({ oldestRecordAgeMs, lostUnread }) {
  return oldestRecordAgeMs == null ? muted(lostUnread == null ? "unknown" : "none noted") : lasting(oldestRecordAgeMs);
}

function eventLine({ atMs, untilMs, action, what, by, why }) {
  const words = [action === "observed" ? "Changed" : (ACTIONS.get(action)?.[0] ?? action), what.replaceAll(" -> ", " → "), untilMs && `until ${time(untilMs)}`];
  return el("li", {}, muted(time(atMs)), " ", words.filter(Boolean).join(" "), by && [", by ", el("bdi", {}, by)], why && [": ", el("bdi", {}, why)]);
}

function spanLine(span) {
  const keys = Object.entries(span.config).map(([key, value]) => `, ${key} ${configValue(key, value)}`);
  return el("li", {}, muted(time(span.fromMs)), ` ${retention(span)}, rule ${span.rule} (${duration(span.minMs)}..${duration(span.maxMs)})`, keys);
}

function details(item) {
  const events = EVENT_LISTS.flatMap((name) => item[name]).sort((a, b) => a.atMs - b.atMs);
  const omitted = Object.entries(item.omitted).map(([name, more]) => `${number(more)} of its ${name}`);
  const list = (title, lines) => lines.length > 0 && [el("h3", {}, title), el("ul", {}, lines)];
  return el(
    "details",
    { class: "evidence" },
    el("summary", {}, "Details"),
    list("Why it does not pass", item.reasons.map((reason) => el("li", {}, reason))),
    list("Settings over time", item.timeline.map(spanLine)),
    list("What happened", events.map(eventLine)),
    omitted.length > 0 && muted(`Left out: ${omitted.join(", ")}. The audit log has them.`),
  );
}

function topicTable(items) {
  const columns = [
    { title: "Topic", kind: "lead", cell: (item) => [topicLink(item.topic), details(item)] },
    { title: "Verdict", cell: (item) => badge(TONES[item.verdict], item.verdict) },
    { title: "Bounds", cell: (item) => steps(item.timeline.map((span) => `${duration(span.minMs)}..${duration(span.maxMs)}`)) },
    { title: "Retention", kind: "text", cell: (item) => steps(item.timeline.map(retention)) },
    { title: "Out of bounds", cell: outOfBounds },
    { title: "Oldest record", kind: "number", cell: oldest },
    { title: "Lost unread", kind: "number", cell: (item) => (item.lostUnread == null ? muted("unknown") : number(item.lostUnread)) },
  ];
  return table("Topics in the report", columns, items);
}

function gapList(gaps) {
  return el("ul", {}, gaps.map(({ fromMs, toMs }) => el("li", {}, `${time(fromMs)} to ${time(toMs)} `, muted(`(${lasting(toMs - fromMs)})`))));
}

async function download(report, suffix) {
  const query = { tenant: report.tenant, since: report.fromMs, until: report.toMs };
  try {
    const link = URL.createObjectURL(await call("GET", `admin/report${suffix}`, { query, isSlow: true, asFile: true }));
    const name = ["elman-report", report.tenant, time(report.toMs - 1).slice(0, 10)].filter(Boolean).join("-");
    el("a", { href: link, download: name + (suffix || ".json") }).click();
    setTimeout(() => URL.revokeObjectURL(link), 60 * SECOND);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    toast(sentence(error.message));
  }
}

function render(report) {
  const [topics, gaps] = [pages(50, topicTable, "topics"), pages(20, gapList, "periods", "periods")];
  topics.show(report.items);
  gaps.show(report.unwatched);
  const files = el("div", { class: "actions" }, FILES.map(([label, suffix]) => button(`Save as ${label}`, () => download(report, suffix))));
  const whose = report.tenant ? `Tenant ${report.tenant}` : "All tenants";
  return [
    card(`${whose}, ${time(report.fromMs)} to ${time(report.toMs)} UTC`, files, notice(TONES[report.verdict], report.headline), warnings(report.warnings), report.items.length > 0 && topics),
    card("When no node watched", null, report.unwatched.length ? gaps : empty("A node watched for the whole period.")),
  ];
}

export function reportPage({ query }, signal) {
  const tenants = el("datalist", { id: "tenants" });
  const tenant = input({ value: query.tenant, maxlength: 249, pattern: "[A-Za-z0-9_\\-]+", placeholder: "All", list: "tenants" });
  const [from, to] = [input({ type: "date", min: "1970-01-01", value: query.from }), input({ type: "date", min: "1970-01-01", value: query.to })];
  const result = el("div", { class: "stack" }, card(null, null, empty("Were records kept at least the minimum, and no longer than the maximum?", muted("With no dates, the report covers the last 30 days."))));
  let turn = 0;

  function submit() {
    rememberQuery({ tenant: tenant.value, from: from.value, to: to.value, made: "1", page: "", periods: "" });
    make();
  }

  async function make() {
    const mine = ++turn;
    result.replaceChildren(card(null, null, loading()));
    const period = { since: from.value && Date.parse(from.value), until: to.value && Date.parse(to.value) + DAY };
    const answer = await call("GET", "admin/report", { query: { tenant: tenant.value, ...period }, isSlow: true }).catch((error) => error);
    if (mine !== turn || signal.aborted) return;
    if (answer instanceof Error && !(answer instanceof ApiError)) throw answer;
    result.replaceChildren(...(answer instanceof ApiError ? [notice("bad", sentence(answer.message))] : render(answer)));
  }

  onPlan(() => {
    const names = new Set(live.plan?.items.map((item) => item.tenant).filter(Boolean));
    fill(tenants, [...names].sort().map((value) => el("option", { value })));
  }, signal);
  const controls = form({ class: "filters" }, submit, field("Tenant", tenant), tenants, field("First day (UTC)", from), field("Last day", to), el("button", { class: "primary" }, "Make the report"));
  if (query.made || query.tenant || query.from || query.to) make();
  return [heading("Report"), card(null, null, controls), result];
}
