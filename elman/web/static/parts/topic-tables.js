// A topic's partitions and configs. Each `node.show(detail)` takes the API's description of the topic.

import { el, muted } from "../core/dom.js";
import { UNKNOWN, duration, number, size } from "../core/format.js";
import { empty } from "./notices.js";
import { badge } from "./states.js";
import { pages, table } from "./tables.js";

function listing(label, columns, rowsOf, nothing) {
  const list = pages(50, (rows) => (rows.length ? table(label, columns, rows) : empty(nothing)));
  const node = el("div", {}, list);
  node.show = (detail) => list.show(rowsOf(detail));
  return node;
}

function figure(title, key, format = number) {
  return { title, kind: "number", cell: (row) => format(row[key]) };
}

function inSync({ inSync, replicas }) {
  const brokers = inSync.join(", ") || "none";
  return inSync.length < replicas.length ? badge("drift", `only ${brokers}`) : brokers;
}

export function partitionTable() {
  const columns = [
    { title: "Partition", cell: (row) => row.index },
    { title: "Leader", cell: (row) => row.leader ?? badge("failed", "offline") },
    { title: "Replicas", cell: (row) => row.replicas.join(", ") },
    { title: "In sync", cell: inSync },
    figure("Earliest", "earliestOffset"),
    figure("Last stable", "lastStableOffset"),
    figure("Latest", "latestOffset"),
    figure("Size", "bytes", size),
  ];
  return listing("Partitions", columns, (detail) => detail.partitionStates, "The partitions could not be read.");
}

function setting({ key, value, sensitive }) {
  if (sensitive) return muted("hidden");
  const readable = /^\d{4,15}$/.test(value) && (key.endsWith(".ms") ? duration : key.endsWith(".bytes") && size);
  return [value ?? UNKNOWN, readable && muted(` (${readable(Number(value))})`)];
}

export function configTable() {
  const columns = [
    { title: "Key", kind: "lead", cell: (row) => el(row.default ? "span" : "b", {}, row.key) },
    { title: "Value", kind: "text", cell: setting },
    { title: "Source", cell: (row) => (row.default ? muted("inherited") : "set on the topic") },
  ];
  return listing("Configs", columns, (detail) => detail.configs.toSorted((a, b) => a.default - b.default), "The configs could not be read.");
}
