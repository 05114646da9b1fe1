// The exemptions in force.

import { getAll, now } from "../core/api.js";
import { el, fill, muted } from "../core/dom.js";
import { SECOND, count, roughly, time } from "../core/format.js";
import { onPlan, whyNoChanges } from "../core/live.js";
import { breakable, href } from "../core/route.js";
import { askToEnd } from "../dialogs/end-exemption.js";
import { askToExempt, topicsOf } from "../dialogs/exempt.js";
import { changeButton } from "../dialogs/forms.js";
import { card, empty, heading, loaded, warnings } from "../parts/notices.js";
import { pages, table } from "../parts/tables.js";

function topics({ pattern }) {
  const matched = topicsOf(pattern);
  const link = el("a", { class: "name", href: href("topics", "", { q: pattern }) }, breakable(pattern));
  return [link, matched && el("p", {}, muted(count(matched.length, "topic")))];
}

const COLUMNS = [
  { title: "Topics", kind: "lead", cell: topics },
  { title: "Reason", kind: "text", cell: (row) => el("bdi", {}, row.reason) },
  { title: "By", cell: (row) => [el("bdi", {}, row.principal), el("p", {}, muted(time(row.createdAtMs)))] },
  { title: "Ends", cell: (row) => [`in ${roughly(row.expiresAtMs - now())}`, el("p", {}, muted(time(row.expiresAtMs)))] },
  {
    title: "Action",
    kind: "number",
    cell: (row) => changeButton("End…", () => askToEnd(row), { "aria-label": `End the exemption of ${row.pattern}`, "data-key": row.id }),
  },
];

export function exemptionsPage(route, signal) {
  const list = pages(50, (rows) => (rows.length ? table("Exemptions", COLUMNS, rows) : empty(none)));
  const buttons = el("div", { class: "actions" });
  let exemptions;
  let none;

  function render(page) {
    exemptions = page.items.toSorted((a, b) => a.expiresAtMs - b.expiresAtMs);
    none = page.warnings.length ? "No exemption is known to be in force." : "No exemption is in force.";
    list.show(exemptions);
    return warnings(page.warnings);
  }

  onPlan(() => {
    fill(buttons, whyNoChanges() && muted(whyNoChanges()), changeButton("Add an exemption…", () => askToExempt(), { class: "primary" }));
    if (exemptions) list.show(exemptions);
  }, signal);
  const status = loaded({ load: () => getAll("admin/exemptions"), render, everyMs: 15 * SECOND, signal });
  return [heading("Exemptions", buttons), card(null, null, status, list)];
}
