// The managed topics. The plan is searched here in the page, so typing asks the daemon for nothing.

import { button, el, fill, muted } from "../core/dom.js";
import { UNLIMITED, count, number } from "../core/format.js";
import { isPattern, matcher } from "../core/glob.js";
import { live, onPlan } from "../core/live.js";
import { href, rememberQuery, topicLink } from "../core/route.js";
import { field, input, select } from "../dialogs/forms.js";
import { card, empty, heading, noPlanYet } from "../parts/notices.js";
import { tenantOf } from "../chart/picture.js";
import { axis, scaleFor } from "../chart/scale.js";
import { STATES, badge, change, inForce, retentionOf, why } from "../parts/states.js";
import { pages, table } from "../parts/tables.js";
import { topicTrack } from "../chart/track.js";

const ADJUSTED = "adjusted";
const ORDERS = new Map([
  ["state", (item) => STATES.indexOf(item.state)],
  ["topic", (item) => item.topic],
  ["retention", (item) => (retentionOf(item) === UNLIMITED ? Infinity : (retentionOf(item) ?? -1))],
]);

function wordTest(word) {
  if (isPattern(word)) return matcher(word);
  const lower = word.toLowerCase();
  return (name) => name.toLowerCase().includes(lower);
}

function find(items, { q = "", state, tenant, rule, sort, reverse }) {
  const tests = q.split(/\s+/).filter(Boolean).map(wordTest);
  const fits = (wanted, value) => !wanted || wanted === value;
  const found = items.filter(
    (item) => (state === ADJUSTED ? inForce(item) : fits(state, item.state)) && fits(tenant, tenantOf(item)) && fits(rule, item.rule) && tests.every((test) => test(item.topic)),
  );
  const key = ORDERS.get(sort) ?? ORDERS.get("state");
  return found.sort((a, b) => ((key(a) > key(b)) - (key(a) < key(b))) * (reverse ? -1 : 1));
}

export function topicsPage({ query }, signal) {
  let scale;

  function set(news) {
    Object.assign(query, news);
    rememberQuery(news);
    show(0);
  }

  function sortable(title, cell, kind) {
    const sort = title.toLowerCase();
    const isActive = () => sort === (query.sort ?? "state");
    const head = button(title, () => set({ sort, reverse: isActive() && !query.reverse ? "1" : "" }));
    return { title, cell, kind, head, sort: isActive() && (query.reverse ? "descending" : "ascending") };
  }

  function render(items) {
    if (!live.plan) return noPlanYet();
    if (!items.length) return empty("No managed topic matches.", el("a", { href: href("kafka-topics", "", { q: query.q }) }, "Look among all topics"));
    const columns = [
      sortable("Topic", (item) => topicLink(item.topic), "lead"),
      sortable("State", (item) => [badge(item.state), muted(" ", why(item))], "text"),
      sortable("Retention", (item) => [change(item), item.inherited && muted(" inherited")]),
      { title: "Rule", kind: "rule", cell: (item) => item.rule },
      { title: "Bounds", kind: "chart", head: [el("span", { class: "unseen" }, "Bounds"), axis(scale)], cell: (item) => topicTrack(scale, item) },
    ];
    return table("Managed topics", columns, items);
  }

  const [list, found, chips] = [pages(50, render, "topics"), el("p", { class: "muted", role: "status" }), el("div", { class: "actions" })];

  function show(page) {
    const all = live.plan?.items ?? [];
    const items = find(all, query);
    const chip = (name) => query[name] && button(`${name} ${query[name]} ×`, () => set({ [name]: "" }), { "aria-label": `Remove the filter ${name} ${query[name]}` });
    fill(chips, ["tenant", "rule"].map(chip));
    fill(found, live.plan && (items.length < all.length ? `${number(items.length)} of ` : "") + count(all.length, "topic"));
    list.show(items, page);
  }

  onPlan(() => {
    scale = scaleFor(live.plan?.items ?? []);
    show();
  }, signal);
  list.classList.add("dated");
  const search = input({ type: "search", value: query.q, maxlength: 249, placeholder: "acme fire, or events.*.dns", oninput: () => set({ q: search.value }) });
  const state = select([["", "Any"], ...[...STATES, ADJUSTED].map((one) => [one, one])], query.state, { onchange: () => set({ state: state.value }) });
  return [
    heading("Managed topics", el("a", { href: href("kafka-topics") }, "All topics in Kafka")),
    card(null, null, el("div", { class: "filters" }, field("Search", search), field("State", state), chips, found), list),
  ];
}
