// The audit log of all nodes.

import { get } from "../core/api.js";
import { el } from "../core/dom.js";
import { live } from "../core/live.js";
import { rememberQuery } from "../core/route.js";
import { field, form, input, select } from "../dialogs/forms.js";
import { card, heading } from "../parts/notices.js";
import { ACTIONS, history } from "../parts/timeline.js";

/** A topic's full name means that topic alone. It may be a deleted one, which only the log still knows. */
async function isFullName(text) {
  if (!/^[\w.-]+$/.test(text)) return false;
  if (live.plan?.items.some((item) => item.topic === text)) return true;
  if (!text.includes(".")) return false;
  const { items } = await get("admin/audit", { topic: text, search: text, order: "desc", limit: 1 });
  return items.length > 0;
}

export function auditPage({ query }, signal) {
  const topic = input({ type: "search", value: query.topic, maxlength: 249, placeholder: "acme fire, or events.*.dns" });
  const action = select([["", "Any"], ...[...ACTIONS].map(([name, [words]]) => [name, words])], query.action, { onchange: submit });
  const filters = async () => ({
    [query.topic && (await isFullName(query.topic)) ? "topic" : "search"]: query.topic,
    action: query.action,
    summaries: query.action === "summary",
  });
  const lines = history(filters, () => (query.topic || query.action ? "No line matches." : "The audit log has no line yet."), signal);

  function submit() {
    const news = { topic: topic.value.trim(), action: action.value };
    Object.assign(query, news);
    rememberQuery(news);
    lines.restart();
  }

  const controls = form({ class: "filters" }, submit, field("Topic", topic), field("Action", action), el("button", {}, "Search"));
  return [heading("Audit log"), card(null, null, controls, lines)];
}
