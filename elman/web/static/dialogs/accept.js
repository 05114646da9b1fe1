// Accepting the loss of one held topic.

import { ApiError, call, get, topicPath } from "../core/api.js";
import { el, fill } from "../core/dom.js";
import { duration, sentence } from "../core/format.js";
import { refreshAll } from "../core/poll.js";
import { breakable } from "../core/route.js";
import { backToCancel, dialog } from "./forms.js";
import { loss } from "../parts/loss.js";
import { notice } from "../parts/notices.js";
import { why } from "../parts/states.js";

/** Returns the topic's plan item after the sweep. A cut that differs from the one that was shown stays held. */
async function accept(topic, { currentMs, targetMs, hold, impact }) {
  const body = { topics: [topic], acceptLoss: true, shown: { [topic]: { currentMs, targetMs, hold, impact } } };
  const swept = await call("POST", "admin/sweeps", { body });
  const item = swept.items.find((one) => one.topic === topic);
  if (item) return item;
  throw new ApiError(409, `The cut was not confirmed: ${swept.warnings.join(" ")}`);
}

function terms({ currentMs, targetMs, hold, impact, notes }) {
  return [
    el("p", {}, "Its retention goes from ", el("b", {}, duration(currentMs)), " to ", el("b", {}, duration(targetMs)), " now."),
    loss(impact),
    hold === "impact_unknown" && notice("warn", notes[0]),
    notice("bad", "Kafka then deletes the older records. They cannot be brought back."),
  ];
}

/** The dialog measures the loss again first, because the numbers on the page can be minutes old. */
export async function askToAccept(topic) {
  const content = el("div", { class: "stack", "aria-live": "polite" });
  fill(content, el("p", { class: "loading" }, "Measuring the loss…"));
  const title = ["Cut ", breakable(topic), "?"];
  let shown;

  async function act() {
    const item = await accept(topic, shown);
    if (item.state === "corrected") return `${topic} now keeps ${duration(item.targetMs)}.`;
    if (item.state === "ok" || item.state === "skipped") return `${topic} no longer needed the cut.`;
    if (item.state !== "held") throw new ApiError(409, `The cut was not confirmed: it is in the state ${item.state} (${why(item)})`);
    shown = item;
    fill(content, terms(item));
    backToCancel(go);
    throw new ApiError(409, "Nothing was cut, because this is no longer the cut that was shown. Above is what would happen now");
  }

  const go = dialog({ title, content, confirm: "Accept the loss", danger: true, act });
  go.disabled = true;
  try {
    const { decision } = await get(topicPath(topic), { groups: false });
    shown = decision;
    go.disabled = decision?.state !== "held";
    fill(content, go.disabled ? notice("warn", "This topic is no longer held, so there is nothing to accept.") : terms(decision));
    if (go.disabled) refreshAll();
  } catch (error) {
    fill(content, notice("bad", `The loss could not be measured. ${sentence(error.message)}`));
  }
}
