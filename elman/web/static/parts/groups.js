// A topic's consumer groups: where each stands in the log, what it has yet to read and has lost, and its commits.

import { groupTrack, logAxis, logScale } from "../chart/log-line.js";
import { LARGEST_PAGE, get } from "../core/api.js";
import { el, fill, muted } from "../core/dom.js";
import { MINUTE, UNKNOWN, UNLIMITED, amount, duration, groupName, number, roughly, time } from "../core/format.js";
import { field, select } from "../dialogs/forms.js";
import { card, empty, loaded, note, warnings } from "./notices.js";
import { riskWith, toneOf } from "./risks.js";
import { pages, table } from "./tables.js";

const GROUPS_PER_PAGE = 10;
const COMMITS = { missing: "no commit", before_start: "before the log's start", past_end: "past the log's end" };

function cutsOf({ retentionMs, cleanupPolicy, decision }) {
  if (!cleanupPolicy?.includes("delete")) return [];
  const isDue = ["held", "drift"].includes(decision?.state);
  const cuts = [
    { kind: "present", ms: retentionMs, words: "retention cuts at" },
    { kind: "due", ms: isDue ? decision.targetMs : null, words: "the correction would cut at" },
  ];
  return cuts.filter(({ ms }) => ms != null && ms !== UNLIMITED);
}

function expiry({ unread, expiresAtMs, undated }, nowMs) {
  if (!unread) return null;
  if (expiresAtMs == null) return undated ? "it is unknown when they expire" : null;
  return expiresAtMs > nowMs ? `the first expires in ${roughly(expiresAtMs - nowMs)}${undated ? " or sooner" : ""}` : "the first may expire at any moment";
}

function groupLine(scale, lag, nowMs) {
  const { topic, group, unread, lost, atMost, oldestUnreadAtMs, undated, notes } = lag;
  const risks = { unread: riskWith({ topic, group, risk: "unread_expiring" }), lost: riskWith({ topic, group, risk: "unread_lost" }) };
  const tones = { unread: toneOf(risks.unread) === "idle" ? "busy" : toneOf(risks.unread), lost: toneOf(risks.lost) };
  const isDated = !undated && oldestUnreadAtMs != null;
  const place = !unread ? "at the log's end" : isDated ? `at most ${roughly(nowMs - oldestUnreadAtMs)} behind` : "at an unknown time";
  const counts = [el("b", {}, `${amount(unread, atMost)} unread`), lost > 0 && el("b", { class: `word ${tones.lost}` }, `${amount(lost, atMost)} lost`)];
  return el(
    "div",
    { class: "line" },
    el("div", { class: "label" }, el("bdi", { class: "name" }, groupName(group))),
    groupTrack(scale, lag, tones, place),
    el("div", { class: "value" }, counts, el("p", {}, muted(expiry(lag, nowMs)))),
    notes.length > 0 && el("p", { class: "remarks muted" }, notes.join(" · ")),
  );
}

function key(scale, cuts, lags) {
  const entry = (kind, text) => el("span", {}, el("i", { class: kind }), text);
  const cut = ({ kind, ms, words }) =>
    scale.cuts.some((drawn) => drawn.kind === kind) ? entry(`cut ${kind}`, `${words} ${duration(ms)}`) : el("span", {}, `${words} ${duration(ms)}, off this line`);
  return el(
    "p",
    { class: "key" },
    entry("stretch read", "read"),
    entry("stretch unread busy", "unread, from the partition furthest behind"),
    lags.some((lag) => lag.undated) && entry("stretch undated busy", "unread, of unknown age"),
    lags.some((lag) => lag.lost) && entry("stretch lost idle", "lost, not to scale"),
    cuts.map(cut),
  );
}

/** Returns a node whose `show(lags)` offers each group's commits. It stays open, and on its group, through a poll. */
function commits() {
  let lags = [];
  const chosen = () => lags.find((lag) => lag.group === group.value);
  const commit = (row) => [row.committed != null && el("span", {}, number(row.committed)), row.commit in COMMITS && el("span", { class: "tag" }, COMMITS[row.commit])];
  const columns = [
    { title: "Partition", cell: (row) => row.partition },
    { title: "Commit", kind: "text", cell: commit },
    { title: "Earliest", kind: "number", cell: (row) => number(row.earliestOffset) },
    { title: "Latest", kind: "number", cell: (row) => number(row.latestOffset) },
    { title: "Unread", kind: "number", cell: (row) => amount(row.unread, chosen().atMost) },
    { title: "Lost", kind: "number", cell: (row) => (row.committed == null ? UNKNOWN : amount(row.lost, chosen().atMost)) },
  ];
  const list = pages(25, (rows) => table("Commits", columns, rows), "partitions", "commits");
  const group = select([], null, { onchange: () => list.show(chosen().partitions, 0) });
  const node = el("details", { hidden: true }, el("summary", {}, "Each partition's commit"), el("div", { class: "filters" }, field("Group", group)), list);
  node.show = (given) => {
    const before = group.value;
    [lags, node.hidden] = [given, !given.length];
    fill(group, lags.map((lag) => lag.group).sort().map((name) => el("option", { value: name }, groupName(name))));
    group.value = (lags.find((lag) => lag.group === before) ?? lags[0])?.group ?? "";
    list.show(chosen()?.partitions ?? []);
  };
  return node;
}

/** `detail()` gives the topic as last read. Call `node.redraw()` when that or the risks have changed. */
export function groupsCard(topic, detail, signal) {
  let answer;

  function plot(lags) {
    if (!lags.length) return null;
    const cuts = cutsOf(detail());
    const scale = logScale(answer.oldestRecordAtMs, answer.measuredAtMs, cuts);
    const lines = lags.map((lag) => groupLine(scale, lag, answer.measuredAtMs));
    return [el("div", { class: "plot" }, el("div", { class: "line scale" }, logAxis(scale)), lines), key(scale, cuts, lags)];
  }

  function render(page) {
    answer = page;
    node.redraw();
    const oldest = page.oldestRecordAtMs != null && `The oldest record is ${roughly(page.measuredAtMs - page.oldestRecordAtMs)} old. `;
    fill(measured, oldest, `Measured at ${time(page.measuredAtMs).slice(11)}.`);
    offsets.show(page.items);
    const none = page.warnings.length ? "None in what could be read." : "No consumer group that elman watches reads this topic.";
    const more = page.next && note(`These are the ${number(page.items.length)} most urgent of ${number(page.total)} groups. To list all: elman lag ${topic}`);
    return [warnings(page.warnings), more, !page.items.length && empty(none)];
  }

  const [chart, offsets, measured] = [pages(GROUPS_PER_PAGE, plot, "groups", "groups"), commits(), muted()];
  // The daemon measures afresh for each request, so this asks rarely.
  const status = loaded({ load: () => get("admin/lag", { topic, limit: LARGEST_PAGE }), render, everyMs: MINUTE, signal });
  const node = card("Consumer groups", measured, status, el("div", { class: "dated" }, chart, offsets));
  node.classList.add("groups");
  node.redraw = () => answer && chart.show(answer.items);
  node.refresh = status.refresh;
  return node;
}
