// Starting an exemption.

import { ApiError, call, getAll, now } from "../core/api.js";
import { el, fill, muted } from "../core/dom.js";
import { DAY, HOUR, MINUTE, count, time } from "../core/format.js";
import { matcher } from "../core/glob.js";
import { live } from "../core/live.js";
import { backToCancel, dialog, field, input, select } from "./forms.js";
import { notice } from "../parts/notices.js";

const SPANS = [
  [4 * HOUR, "4 hours"],
  [DAY, "24 hours"],
  [2 * DAY, "48 hours"],
  [7 * DAY, "7 days"],
  [30 * DAY, "30 days"],
  [90 * DAY, "90 days"],
];

/** Returns the plan's items that match the pattern, or null while there is no plan. */
export function topicsOf(pattern) {
  const matches = matcher(pattern);
  return live.plan?.items.filter((item) => matches(item.topic)) ?? null;
}

function inForce({ pattern, principal, expiresAtMs, reason }) {
  return notice("warn", [el("bdi", {}, principal), ` has exempted ${pattern} until ${time(expiresAtMs)} UTC: `, el("bdi", {}, reason)]);
}

export function askToExempt(topic = "") {
  const reach = el("p", { class: "muted", "aria-live": "polite" });
  const pattern = input({ value: topic, required: true, maxlength: 249, placeholder: "events.acme.*", oninput: startOver });
  const span = select(SPANS, 2 * DAY, { onchange: startOver });
  const reason = el("textarea", { required: true, maxlength: 1000, rows: 2, autofocus: Boolean(topic) });

  const replaced = el("div", { class: "stack" });
  let mayShorten = [];
  let mayMatchNothing = false;

  function startOver() {
    [mayShorten, mayMatchNothing, go.textContent, go.className] = [[], false, "Exempt", "primary"];
    fill(replaced);
    const topics = pattern.value.trim() && topicsOf(pattern.value.trim());
    fill(reach, topics ? `Matches ${count(topics.length, "managed topic")}.` : "A name, or a pattern with * and ?.");
  }

  async function askToShorten(body, refusal) {
    const { items } = refusal.status === 409 ? await getAll("admin/exemptions") : { items: [] };
    const longer = items.filter((one) => one.pattern === body.pattern && one.expiresAtMs > now() + body.forMs - MINUTE);
    if (!longer.length) throw refusal;
    [mayShorten, go.textContent, go.className] = [longer.map((one) => one.id), "Shorten it", "danger"];
    fill(replaced, longer.map(inForce));
    backToCancel(go);
    throw new ApiError(409, "Nothing has changed yet. Yours would take its place, and end sooner");
  }

  function askIfMeant(text) {
    [mayMatchNothing, go.textContent] = [true, "Exempt anyway"];
    backToCancel(go);
    throw new ApiError(409, `Nothing has changed yet. No managed topic matches ${text}, so check its spelling`);
  }

  async function act() {
    if (!mayMatchNothing && topicsOf(pattern.value.trim())?.length === 0) askIfMeant(pattern.value.trim());
    const body = { pattern: pattern.value.trim(), forMs: Number(span.value), reason: reason.value, mayShorten };
    const added = await call("POST", "admin/exemptions", { body }).catch((refusal) => askToShorten(body, refusal));
    return [`${added.pattern} is exempt until ${time(added.expiresAtMs)} UTC.`, ...added.warnings].join(" ");
  }

  const meaning = muted("elman leaves the retention alone for that long. Afterwards the policy applies again, and may cut it with no question.");
  const content = [field("Topics", pattern), reach, field("For", span), field("Reason, for the audit log", reason), el("p", {}, meaning), replaced];
  const go = dialog({ title: "Exempt from the policy", content, confirm: "Exempt", act });
  startOver();
}
