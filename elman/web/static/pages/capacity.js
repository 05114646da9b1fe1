// The disks with their forecasts, the retention that they afford, and who fills them.

import { get } from "../core/api.js";
import { button, el, fill, muted } from "../core/dom.js";
import { DAY, MINUTE, count, percent, roughly, size, time } from "../core/format.js";
import { live, onRisks } from "../core/live.js";
import { rememberQuery, topicLink } from "../core/route.js";
import { diskCard, perDay, tenantName } from "../parts/disk.js";
import { card, empty, heading, loaded, warnings } from "../parts/notices.js";
import { riskList } from "../parts/risks.js";
import { pages, remotePages, table } from "../parts/tables.js";

const DISKS_PER_PAGE = 6;
const MOST_RISKS = 4;
const LONGEST_DAYS = 3650;
const LISTS = new Map([
  ["tenant", { label: "Tenants", title: "Tenant", name: (item) => tenantName(item.tenant) }],
  ["topic", { label: "Topics", title: "Topic", name: (item) => topicLink(item.topic) }],
]);

function afforded({ affordDays, diskAtRatio: diskAt, disks }) {
  const seen = disks.filter((disk) => !disk.error);
  const [who, limit] = [seen.length < disks.length ? "The disks in sight" : "These disks", `${percent(diskAt)} (disk_at)`];
  if (!seen.length) return ["What the disks afford is unknown", "No disk is in sight."];
  if (affordDays == null) return ["What the disks afford is unknown", "elman has measured no writes that a retention would expire."];
  if (!affordDays) return [`${who} afford no retention`, `Even with the shortest retention, a disk would reach ${limit}.`];
  const days = affordDays < 1 ? roughly(affordDays * DAY) : count(Number(affordDays.toFixed(affordDays < 100 ? 1 : 0)), "day");
  const meaning = `At today's write rates, every topic could keep its records for that long before the first disk reaches ${limit}.`;
  return [`${who} afford ${affordDays > LONGEST_DAYS ? "more than 10 years" : days}`, meaning];
}

/** Unseen disks come first, then those that will be full soonest, then the fullest. */
function byUrgency(a, b) {
  const fullAt = (disk) => disk.fullAtMs ?? Number.MAX_SAFE_INTEGER;
  return Boolean(b.error) - Boolean(a.error) || fullAt(a) - fullAt(b) || b.usedBytes / b.totalBytes - a.usedBytes / a.totalBytes || 0;
}

function largest(query, signal) {
  const by = () => (LISTS.has(query.by) ? query.by : "tenant");
  const tabs = el("div", { class: "tabs" });

  function render({ items, disks }) {
    if (!items.length) return empty("No size is in sight.");
    const all = disks.reduce((sum, disk) => sum + (disk.logBytes ?? 0), 0);
    const share = ({ bytes }) => Math.min(1, bytes / all);
    const bar = (item) => el("div", { class: "share" }, el("i", { vars: { width: (100 * share(item)).toFixed(1) } }), muted(percent(share(item))));
    const { title, name } = LISTS.get(by());
    const columns = [
      { title, kind: "lead", cell: name },
      all > 0 && { title: "Share of Kafka's bytes", kind: "chart", cell: bar },
      { title: "Size", kind: "number", cell: (item) => size(item.bytes) },
      { title: "Written a day", kind: "number", cell: (item) => perDay(item.bytesPerDay) },
    ];
    return table("Largest", columns.filter(Boolean), items);
  }

  const list = remotePages({ path: "admin/usage", query: () => ({ by: by(), limit: 15 }), render, everyMs: MINUTE, signal });
  const choose = (one) => () => {
    query.by = one;
    rememberQuery({ by: one });
    showTabs();
    list.restart();
  };
  const showTabs = () => fill(tabs, [...LISTS].map(([one, { label }]) => button(label, choose(one), { "aria-pressed": String(one === by()) })));
  showTabs();
  return Object.assign(card("Largest", muted("Over all replicas"), tabs, list), { refresh: list.refresh });
}

export function capacityPage({ query }, signal) {
  let usage;
  const risks = el("div", { class: "dated of-risks" });
  const disks = pages(DISKS_PER_PAGE, (some) => el("div", { class: "stack" }, some.map((disk) => diskCard(disk, usage))), "disks", "disks");
  disks.classList.add("dated");

  function render(answer) {
    usage = answer;
    disks.show(usage.disks.toSorted(byUrgency));
    const [title, meaning] = afforded(usage);
    return [warnings(usage.warnings), card(title, muted(`Measured at ${time(usage.measuredAtMs).slice(11)}`), el("p", {}, meaning))];
  }

  const summary = loaded({ load: () => get("admin/usage", { limit: 1 }), render, everyMs: MINUTE, signal });
  const users = largest(query, signal);
  onRisks(() => {
    const filling = live.risks?.items.filter((risk) => risk.topic == null).slice(0, MOST_RISKS) ?? [];
    fill(risks, filling.length > 0 && card(null, null, riskList(filling, { linked: false })));
    if (usage) [summary, users].forEach((part) => part.refresh());
  }, signal);
  return [heading("Capacity"), risks, summary, disks, users];
}
