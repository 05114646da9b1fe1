// The audit log of all nodes.

import { el } from "../core/dom.js";
import { isPattern } from "../core/glob.js";
import { rememberQuery } from "../core/route.js";
import { field, form, input, select } from "../dialogs/forms.js";
import { card, heading } from "../parts/notices.js";
import { ACTIONS, history } from "../parts/timeline.js";

export function auditPage({ query }, signal) {
  const topic = input({ type: "search", value: query.topic, maxlength: 247, placeholder: "acme, or events.*.dns" });
  const action = select([["", "Any"], ...[...ACTIONS].map(([name, [words]]) => [name, words])], query.action, { onchange: submit });
  const filters = () => ({ topic: query.topic && (isPattern(query.topic) ? query.topic : `*${query.topic}*`), action: query.action });
  const lines = history(filters, () => (query.topic || query.action ? "No line matches." : "The audit log has no line yet."), signal);

  function submit() {
    rememberQuery(Object.assign(query, { topic: topic.value.trim(), action: action.value }));
    lines.restart();
  }

  const controls = form({ class: "filters" }, submit, field("Topic", topic), field("Action", action), el("button", {}, "Search"));
  return [heading("Audit log"), card(null, null, controls, lines)];
}
