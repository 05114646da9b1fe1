// A partition's records. Each is shown as the stored text, because parsing it would round large numbers.

import { get, topicPath } from "../core/api.js";
import { el, muted } from "../core/dom.js";
import { size, time } from "../core/format.js";
import { currentToken } from "../core/token.js";
import { field, form, input, select } from "../dialogs/forms.js";
import { empty, loaded } from "./notices.js";
import { signInButton } from "../dialogs/sign-in.js";
import { pager } from "./tables.js";

const PAGE = 20;
const STARTS = [
  ["newest", "The newest"],
  ["oldest", "The oldest"],
  ["offset", "An offset"],
  ["time", "A time"],
];

function payload(value) {
  if (!value) return muted("null");
  const remarks = [value.encoding === "base64" && "base64", value.truncated && `the start of ${size(value.bytes)}`, !value.bytes && "empty"];
  return [el("bdi", {}, value.data), remarks.map((remark) => remark && el("span", { class: "tag" }, remark))];
}

function record({ offset, timestampAtMs, key, headers, value }) {
  const header = (one) => el("span", {}, muted("header "), el("bdi", {}, one.key), ": ", payload(one.value));
  const head = [el("b", {}, `#${offset}`), muted(time(timestampAtMs)), el("span", {}, muted("key "), payload(key)), headers.map(header)];
  return el("li", {}, el("header", {}, head), el("pre", {}, payload(value)));
}

/** `partitions()` gives the topic's partitions, as last read. */
export function records(topic, partitions, signal) {
  let wanted = { index: 0, start: "newest" };
  let shown = {};

  async function load() {
    if (!currentToken()) return null;
    const { index, start, ...place } = wanted;
    const { partitionStates } = start === "newest" ? await get(topicPath(topic)) : { partitionStates: partitions() };
    const { earliestOffset, lastStableOffset } = partitionStates[index] ?? {};
    if (start === "newest" && lastStableOffset != null) place.offset = Math.max(earliestOffset, lastStableOffset - PAGE);
    const page = await get(`${topicPath(topic)}/partitions/${index}/records`, { limit: PAGE, ...place });
    return { ...page, earliest: earliestOffset ?? 0, first: place.offset ?? page.items[0]?.offset };
  }

  const go = (place) => () => {
    wanted = { index: wanted.index, ...place() };
    list.reload();
  };

  function render(page) {
    if (!page) return empty("The contents of records are shown only with a token.", signInButton());
    shown = page;
    const earlier = page.first > page.earliest && go(() => ({ offset: Math.max(shown.earliest, shown.first - PAGE) }));
    const later = page.next && go(() => ({ cursor: shown.next }));
    const content = page.items.length ? el("ol", { class: "records" }, page.items.map(record)) : empty("There is no committed record here.");
    return [content, pager(`Partition ${wanted.index}`, ["Earlier", earlier], ["Later", later])];
  }

  const index = input({ type: "number", min: 0, max: partitions().length - 1, value: 0, required: true });
  const places = { offset: input({ type: "number", min: 0, required: true }), time: input({ type: "datetime-local", required: true }) };
  const fields = { offset: field("Offset", places.offset), time: field("Time, in UTC", places.time) };
  const start = select(STARTS, "newest", { onchange: showFields });

  function showFields() {
    for (const name of Object.keys(fields)) fields[name].hidden = places[name].disabled = start.value !== name;
  }

  function submit() {
    wanted = { index: index.valueAsNumber, start: start.value };
    if (start.value === "offset") wanted.offset = places.offset.valueAsNumber;
    if (start.value === "time") wanted.timestamp = Math.max(0, Date.parse(`${places.time.value}Z`));
    list.reload();
  }

  showFields();
  const list = loaded({ load, render, signal });
  const controls = [field("Partition", index), field("Start at", start), Object.values(fields), el("button", {}, "Show")];
  return [form({ class: "filters" }, submit, controls), list];
}
