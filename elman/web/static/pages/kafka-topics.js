// Every topic in Kafka, managed or not. The daemon describes only the page that is shown.

import { el, muted } from "../core/dom.js";
import { UNKNOWN, duration, number, size } from "../core/format.js";
import { href, rememberQuery, topicLink } from "../core/route.js";
import { field, form, input } from "../dialogs/forms.js";
import { card, empty, heading } from "../parts/notices.js";
import { badge } from "../parts/states.js";
import { remotePages, table } from "../parts/tables.js";

function state(row) {
  if (row.error) return [badge("failed"), muted(" ", row.error)];
  return row.state ? badge(row.state) : muted(row.rule ? "not swept yet" : "not managed");
}

const COLUMNS = [
  { title: "Topic", kind: "lead", cell: (row) => topicLink(row.topic) },
  { title: "State", kind: "text", cell: state },
  { title: "Retention", cell: (row) => [duration(row.retentionMs), row.inherited && muted(" inherited")] },
  { title: "Cleanup", cell: (row) => row.cleanupPolicy ?? UNKNOWN },
  { title: "Partitions", kind: "number", cell: (row) => number(row.partitions) },
  { title: "Replicas", kind: "number", cell: (row) => number(row.replicationFactor) },
  { title: "Size", kind: "number", cell: (row) => size(row.bytes) },
];

export function kafkaTopicsPage({ query }, signal) {
  let words = query.q ?? (query.prefix && `${query.prefix}*`);
  const search = input({ type: "search", value: words, maxlength: 249, placeholder: "acme fire, events.*.dns, or _* for internal topics" });
  const list = remotePages({
    path: "admin/topics",
    query: () => ({ search: words, limit: 50 }),
    render: (page) => (page.items.length ? table("All topics", COLUMNS, page.items) : empty("No topic that Kafka shows elman matches.")),
    signal,
  });

  function submit() {
    words = search.value.trim();
    rememberQuery({ q: words, prefix: "" });
    list.restart();
  }

  return [
    heading("All topics in Kafka", el("a", { href: href("topics") }, "Managed topics")),
    card(null, null, form({ class: "filters" }, submit, field("Search", search), el("button", {}, "Search")), list),
  ];
}
