// Tables and their pages. No list puts more than one page into the document.

import { get } from "../core/api.js";
import { button, el, fill } from "../core/dom.js";
import { number } from "../core/format.js";
import { currentRoute, numberInQuery, rememberQuery } from "../core/route.js";
import { loaded } from "./notices.js";

/** A column is `{title, cell(row), kind, head}`. `kind` is a class, and `head` stands in for the title. */
export function table(label, columns, rows) {
  const head = (column) => el("th", { scope: "col", class: column.kind, "aria-sort": column.sort }, column.head ?? column.title);
  const cell = (column, row) => el("td", { class: column.kind, "data-label": column.title }, column.cell(row));
  return el(
    "table",
    { "aria-label": label },
    el("thead", {}, el("tr", {}, columns.map(head))),
    el("tbody", {}, rows.map((row) => el("tr", {}, columns.map((column) => cell(column, row))))),
  );
}

function showStart(list) {
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

/** Each step is `[label, go]`. A step with no `go` stays focusable, so that the keyboard focus is not lost. */
export function pager(text, ...steps) {
  if (!steps.some(([, go]) => go)) return null;
  const turn = (go) => (event) => {
    showStart(event.currentTarget.closest("details, .card, .stack"));
    go();
  };
  const step = ([label, go]) => button(label, go ? turn(go) : null, { "aria-disabled": !go && "true" });
  return el("div", { class: "pager" }, el("span", { class: "muted" }, text), steps.map(step));
}

/**
 * Pages through a list in memory. `node.show(items)` stays on its page, and `show(items, 0)` goes to the first.
 * The address has the page's number as `key`.
 */
export function pages(perPage, render, noun = "", key = "page") {
  const node = el("div");
  let items = [];
  let page = (numberInQuery(key) || 1) - 1;
  node.show = (given, wanted) => {
    if (wanted != null) rememberQuery({ [key]: wanted ? wanted + 1 : "" });
    [items, page] = [given, wanted ?? page];
    if (items.length) page = Math.min(page, Math.ceil(items.length / perPage) - 1); // An empty list may be yet to load.
    const start = items.length && page * perPage;
    const end = Math.min(items.length, start + perPage);
    const turn = (by) => () => node.show(items, page + by);
    const place = `${number(start + 1)}–${number(end)} of ${number(items.length)} ${noun}`;
    fill(node, render(items.slice(start, end)), pager(place, ["Previous", start > 0 && turn(-1)], ["Next", end < items.length && turn(1)]));
  };
  return node;
}

/**
 * Pages through a list of the API by its cursors. Call `node.restart()` when `query()` has changed.
 * The address has the page's number as `key`, and its cursor. The history entry has the cursors of the pages before.
 */
export function remotePages({ path, query, render, labels = ["Previous", "Next"], key = "page", everyMs, signal }) {
  const cursorKey = `${key}-cursor`;
  const cursor = currentRoute().query[cursorKey];
  const kept = history.state?.[key];
  let cursors = !cursor ? [] : kept?.at(-1) === cursor ? kept : [cursor];
  let page = cursor ? numberInQuery(key) || 2 : 1;
  let next = null;

  function moveTo(wanted, wantedCursors) {
    [page, cursors] = [wanted, wantedCursors];
    rememberQuery({ [key]: page > 1 ? page : "", [cursorKey]: cursors.at(-1) }, { ...history.state, [key]: cursors });
  }

  const go = (move) => () => {
    if (node.ariaBusy) return;
    move();
    node.reload();
  };
  const steps = {
    first: go(() => moveTo(1, [])),
    back: go(() => moveTo(page - 1, cursors.slice(0, -1))),
    on: go(() => moveTo(page + 1, [...cursors, next])),
  };

  async function load() {
    try {
      return await get(path, { ...(await query()), cursor: cursors.at(-1) });
    } catch (error) {
      if (error.status !== 400 || !error.message.startsWith("cursor") || !cursors.length || signal.aborted) throw error;
      moveTo(1, []); // The link was damaged.
      return load();
    }
  }

  function withPager(answer) {
    next = answer.next;
    const back = page > 2 && cursors.length === 1 ? ["First page", steps.first] : [labels[0], page > 1 && steps.back];
    return [render(answer), pager(`Page ${page}`, back, [labels[1], next && steps.on])];
  }

  const node = loaded({ load, render: withPager, everyMs, signal });
  node.restart = () => {
    moveTo(1, []);
    node.reload();
  };
  return node;
}
