// Every risk, the most urgent first. The overview shows only the first few.

import { el } from "../core/dom.js";
import { SECOND, count, time } from "../core/format.js";
import { card, empty, heading, warnings } from "../parts/notices.js";
import { riskList } from "../parts/risks.js";
import { remotePages } from "../parts/tables.js";

function render(page) {
  const { warning, notice } = page.summary;
  const sums = `${count(warning, "warning")} and ${count(notice, "notice")}, as of ${time(page.measuredAtMs)}.`;
  const none = !page.total && empty(page.warnings.length ? "elman finds no risk in what it can see." : "elman finds no risk in the managed topics or on the disks.");
  return [warnings(page.warnings), el("p", { class: "muted sums" }, sums), none || riskList(page.items)];
}

export function risksPage(route, signal) {
  const list = remotePages({ path: "admin/risks", query: () => ({ limit: 25 }), render, everyMs: 15 * SECOND, signal });
  return [heading("Risks"), card(null, null, list)];
}
