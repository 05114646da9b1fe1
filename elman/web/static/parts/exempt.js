// Starting and ending an exemption.

import { call } from "../core/api.js";
import { el, fill, muted } from "../core/dom.js";
import { DAY, HOUR, UNLIMITED, count, time } from "../core/format.js";
import { matcher } from "../core/glob.js";
import { live } from "../core/live.js";
import { dialog, field, input, select } from "./forms.js";
import { notice } from "./notices.js";

const SPANS = [
  [4 * HOUR, "4 hours"],
  [DAY, "24 hours"],
  [2 * DAY, "48 hours"],
  [7 * DAY, "7 days"],
  [30 * DAY, "30 days"],
  [90 * DAY, "90 days"],
];

/** Null while the plan is unknown. */
export function topicsOf(pattern) {
  const matches = matcher(pattern);
  return live.plan?.items.filter((item) => matches(item.topic)) ?? null;
}

export function askToExempt(topic = "") {
  const reach = el("p", { class: "muted", "aria-live": "polite" });
  const pattern = input({ value: topic, required: true, maxlength: 249, placeholder: "events.acme.*", oninput: showReach });
  const span = select(SPANS, 2 * DAY);
  const reason = el("textarea", { required: true, maxlength: 1000, rows: 2, autofocus: Boolean(topic) });

  function showReach() {
    const topics = pattern.value.trim() && topicsOf(pattern.value.trim());
    fill(reach, topics ? `Matches ${count(topics.length, "managed topic")}.` : "A name, or a pattern with * and ?.");
  }

  async function act() {
    const body = { pattern: pattern.value.trim(), forMs: Number(span.value), reason: reason.value };
    const added = await call("POST", "admin/exemptions", { body });
    return [`${added.pattern} is exempt until ${time(added.expiresAtMs)} UTC.`, ...added.warnings].join(" ");
  }

  showReach();
  const meaning = muted("elman leaves the retention alone for that long. Afterwards the policy applies again, and may cut it with no question.");
  const content = [field("Topics", pattern), reach, field("For", span), field("Reason, for the audit log", reason), el("p", {}, meaning)];
  dialog({ title: "Exempt from the policy", content, confirm: "Exempt", act });
}

function isAboveMax({ currentMs, maxMs }) {
  return maxMs !== UNLIMITED && (currentMs === UNLIMITED || currentMs > maxMs);
}

export function askToEnd({ id, pattern }) {
  const above = topicsOf(pattern)?.filter((item) => item.reason === "exempt" && isAboveMax(item));
  const which = above ? `${count(above.length, "topic is", "topics are")} above max.` : "Some topics may be above max.";
  const risk = above?.length !== 0 && notice("bad", `${which} Unless the guard holds it, the cut follows with no further question, and deletes records.`);

  async function act() {
    const { warnings } = await call("DELETE", "admin/exemptions", { query: { id } });
    return [`The exemption of ${pattern} has ended.`, ...warnings].join(" ");
  }

  const content = [el("p", {}, "The policy applies to its topics from the next sweep."), risk];
  dialog({ title: `End the exemption of ${pattern}?`, content, confirm: "End the exemption", danger: true, act });
}
