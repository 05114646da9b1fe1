// Tables and their pages. No list puts more than one page into the document.

import { get } from "../core/api.js";
import { button, el, fill } from "../core/dom.js";
import { number } from "../core/format.js";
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

/** Each step is `[label, go]`. A step with no `go` stays focusable, so that the keyboard focus is not lost. */
export function pager(text, ...steps) {
  if (!steps.some(([, go]) => go)) return null;
  const step = ([label, go]) => button(label, go || null, { "aria-disabled": !go && "true" });
  return el("div", { class: "pager" }, el("span", { class: "muted" }, text), steps.map(step));
}

/** Pages through a list in memory. `node.show(items)` stays on its page, and `show(items, 0)` goes to the first. */
export function pages(perPage, render, noun = "") {
  const node = el("div");
  let items = [];
  let page = 0;
  node.show = (given, wanted = page) => {
    items = given;
    page = Math.max(0, Math.min(wanted, Math.ceil(items.length / perPage) - 1));
    const [start, end] = [page * perPage, Math.min(items.length, (page + 1) * perPage)];
    const turn = (by) => () => node.show(items, page + by);
    const place = `${number(start + 1)}–${number(end)} of ${number(items.length)} ${noun}`;
    fill(node, render(items.slice(start, end)), pager(place, ["Previous", page > 0 && turn(-1)], ["Next", end < items.length && turn(1)]));
  };
  return node;
}

/** Pages through a list of the API by its cursors. Call `node.restart()` when `query()` has changed. */
export function remotePages({ path, query, render, labels = ["Previous", "Next"], everyMs, signal }) {
  let cursors = [];
  let next = null;
  const go = (where) => () => {
    if (node.ariaBusy) return;
    cursors = where();
    node.reload();
  };
  const node = loaded({
    load: async () => get(path, { ...(await query()), cursor: cursors.at(-1) }),
    render(page) {
      next = page.next;
      const back = [labels[0], cursors.length > 0 && go(() => cursors.slice(0, -1))];
      return [render(page), pager(`Page ${cursors.length + 1}`, back, [labels[1], next && go(() => [...cursors, next])])];
    },
    everyMs,
    signal,
  });
  node.restart = () => {
    cursors = [];
    node.reload();
  };
  return node;
}
