// Ending an exemption, after showing what the next sweep would cut without it.

import { ApiError, call, get } from "../core/api.js";
import { el, fill, muted } from "../core/dom.js";
import { count, sentence } from "../core/format.js";
import { breakable } from "../core/route.js";
import { backToCancel, dialog } from "./forms.js";
import { whatIsLost } from "../parts/loss.js";
import { notice, warnings } from "../parts/notices.js";
import { change, inWords } from "../parts/states.js";

const MOST_TOPICS = 5;

const unheld = ({ cuts }) => cuts.filter((cut) => !cut.hold);
const countUnheld = ({ totalCuts, summary }) => totalCuts - summary.held;

function cutList(cuts, total) {
  const line = (cut) => {
    const loss = cut.impact ? whatIsLost(cut.impact) : "Unknown";
    return el("li", {}, el("span", { class: "name" }, breakable(cut.topic)), `: ${change(cut)}`, cut.hold && muted(` (${inWords(cut.hold)})`), el("p", {}, muted("Would be lost: "), loss));
  };
  const shown = cuts.slice(0, MOST_TOPICS);
  const rest = shown.length > 0 && total > shown.length && el("li", {}, muted(`and ${count(total - shown.length, "more topic")}`));
  return el("ul", { class: "cuts" }, shown.map(line), rest);
}

function consequences(ending) {
  const { cuts, totalCuts, stillExempt, otherPolicies, summary } = ending;
  const due = countUnheld(ending);
  return [
    due > 0 && [notice("bad", `The next sweep cuts ${count(due, "topic")} with no further question. What Kafka then deletes cannot be brought back.`), cutList(unheld(ending), due)],
    summary.held > 0 && [notice("warn", `The cut of ${count(summary.held, "topic")} would be held for now.`), cutList(cuts.filter((cut) => cut.hold), summary.held)],
    summary.failed > 0 && notice("bad", `${count(summary.failed, "topic")} could not be read, and may be cut.`),
    otherPolicies.length > 0 && notice("bad", `This is by this node's policy. Another is in force on ${otherPolicies.join(", ")}, which may cut more. Ask there too.`),
    !totalCuts && !summary.failed && !otherPolicies.length && el("p", {}, "As things are, no topic would be cut."),
    stillExempt > 0 && el("p", {}, `${count(stillExempt, "topic stays", "topics stay")} under another exemption.`),
    warnings(ending.warnings),
  ];
}

function cutsMore(latest, shown) {
  const known = new Set(unheld(shown).map((cut) => `${cut.topic} ${change(cut)}`));
  if (latest.otherPolicies.some((node) => !shown.otherPolicies.includes(node))) return true;
  return countUnheld(latest) > countUnheld(shown) || unheld(latest).some((cut) => !known.has(`${cut.topic} ${change(cut)}`));
}

export async function askToEnd({ id, pattern }) {
  const measured = el("div", { class: "stack", "aria-live": "polite" }, el("p", { class: "loading" }, "Measuring what that would cut…"));
  let shown;

  async function measure() {
    try {
      shown = await get(`admin/exemptions/${encodeURIComponent(id)}/ending`);
      fill(measured, consequences(shown));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      shown = null;
      const risk = error.status !== 404 && "What that would cut is unknown, and a cut may follow with no further question. ";
      fill(measured, notice("bad", risk, sentence(error.message)));
    }
  }

  async function act() {
    const before = shown;
    if (before) await measure();
    if (before && (!shown || cutsMore(shown, before))) {
      backToCancel(go);
      throw new ApiError(409, "Nothing has changed yet, because this is no longer what was shown");
    }
    const { warnings: told } = await call("DELETE", "admin/exemptions", { query: { id } });
    return [`The exemption of ${pattern} has ended.`, ...told].join(" ");
  }

  const content = [el("p", {}, "The policy applies to its topics from the next sweep."), measured];
  const go = dialog({ title: `End the exemption of ${pattern}?`, content, confirm: "End the exemption", danger: true, act });
  go.disabled = true;
  await measure();
  go.disabled = false;
}
