// The live nodes, their leases and Kafka's brokers; and one node with its settings.

import { get, getAll, now } from "../core/api.js";
import { el, fill, muted } from "../core/dom.js";
import { MINUTE, SECOND, UNKNOWN, roughly, time } from "../core/format.js";
import { live, onPlan } from "../core/live.js";
import { href } from "../core/route.js";
import { card, empty, facts, heading, loaded, warnings } from "../parts/notices.js";
import { badge } from "../parts/states.js";
import { table } from "../parts/tables.js";

const ago = (atMs) => `${roughly(now() - atMs)} ago`;
const nodeLink = (id) => el("a", { class: "name", href: href("nodes", id) }, id);

const NODES = [
  { title: "Node", kind: "lead", cell: (node) => [nodeLink(node.id), node.id === live.cluster?.nodeId && el("span", { class: "tag" }, "this one")] },
  { title: "Role", cell: (node) => node.roles.join(", ") },
  { title: "State", cell: (node) => (node.ready ? badge("ok", "ready") : badge("failed", "not ready")) },
  { title: "Group", cell: (node) => node.group },
  { title: "Policy", cell: (node) => el("code", {}, node.policyHash) },
  { title: "Version", cell: (node) => node.version },
  { title: "Last sweep", cell: (node) => (node.lastSweep ? ago(node.lastSweep.atMs) : UNKNOWN) },
  { title: "Seen", cell: (node) => ago(node.seenAtMs) },
];
const LEASES = [
  { title: "Group", kind: "lead", cell: (lease) => lease.group },
  { title: "Holder", cell: (lease) => nodeLink(lease.holder) },
  { title: "Epoch", kind: "number", cell: (lease) => lease.epoch },
  { title: "Runs until", kind: "number", cell: (lease) => time(lease.expiresAtMs).slice(11) },
];
const BROKERS = [
  { title: "Id", cell: (broker) => broker.id },
  { title: "Address", kind: "text", cell: (broker) => `${broker.host}:${broker.port}` },
  { title: "Rack", cell: (broker) => broker.rack ?? UNKNOWN },
];
const SETTINGS = [
  { title: "Key", kind: "lead", cell: ([key]) => key },
  { title: "Value", kind: "text", cell: ([, value]) => value || muted("not set") },
];

export function nodesPage(route, signal) {
  const list = (path, render) => loaded({ load: () => getAll(path), render, everyMs: 10 * SECOND, signal });
  const nodes = list("admin/nodes", (page) => [warnings(page.warnings), table("Nodes", NODES, page.items)]);
  const leases = list("admin/leases", (page) => (page.items.length ? table("Leases", LEASES, page.items) : empty("No group has an elected leader.")));
  const brokers = el("div", { class: "dated" });
  onPlan(() => fill(brokers, live.cluster ? table("Brokers", BROKERS, live.cluster.brokers) : empty("Kafka has not answered yet.")), signal);
  return [heading("Nodes"), card(null, null, nodes), el("div", { class: "columns" }, card("Leases", null, leases), card("Kafka brokers", null, brokers))];
}

function describe(node) {
  const pairs = [
    ...NODES.slice(1).map((column) => [column.title, column.cell(node)]),
    ["Started", time(node.startedAtMs)],
    ["Host", node.host],
    ["Lanes", node.lanes.join(", ")],
    ["Admin address", node.adminAddress ?? UNKNOWN],
    ["Metrics address", node.metricsAddress ?? UNKNOWN],
  ];
  const settings = card("Settings", muted("Secrets are left out."), table("Settings", SETTINGS, Object.entries(node.settings)));
  return el("div", { class: "stack" }, card(null, null, facts(pairs)), settings);
}

export function nodePage({ item: id }, signal) {
  const load = () => get(`admin/nodes/${encodeURIComponent(id)}`);
  return [heading(id, el("a", { href: href("nodes") }, "All nodes")), loaded({ load, render: describe, everyMs: MINUTE, signal })];
}
