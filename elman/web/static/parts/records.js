// A partition's records. Each is shown as the stored text, because parsing it would round large numbers.

import { get, topicPath } from "../core/api.js";
import { el, muted } from "../core/dom.js";
import { count, size, time } from "../core/format.js";
import { currentRoute, numberInQuery, rememberQuery } from "../core/route.js";
import { currentToken } from "../core/token.js";
import { field, form, input, select } from "../dialogs/forms.js";
import { empty, loaded, notice } from "./notices.js";
import { signInButton } from "../dialogs/sign-in.js";
import { pager } from "./tables.js";

const PAGE = 20;
const PLACE_KEYS = ["partition", "start", "offset", "before", "timestamp", "cursor"];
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

function record({ offset, timestampAtMs, key, headers, omittedHeaders, value }) {
  const header = (one) => el("span", {}, muted("header "), el("bdi", {}, one.key), ": ", payload(one.value));
  const head = [el("b", {}, `#${offset}`), muted(time(timestampAtMs)), el("span", {}, muted("key "), payload(key)), headers.map(header)];
  const omitted = omittedHeaders > 0 && muted(`and ${count(omittedHeaders, "more header")}`);
  return el("li", {}, el("header", {}, head, omitted), el("pre", {}, payload(value)));
}

/** The place that the address names. Each of its keys is one of `PLACE_KEYS`. */
function placeInAddress() {
  const [partition = 0, offset, before, timestamp] = ["partition", "offset", "before", "timestamp"].map(numberInQuery);
  const { start, cursor } = currentRoute().query;
  const given = Object.entries({ offset, before, timestamp, cursor, start: start === "oldest" ? start : null }).find(([, value]) => value != null);
  return { partition, ...Object.fromEntries(given ? [given] : []) };
}

function hidden({ openTransactionOffset }) {
  const words = `A transaction is open since offset ${openTransactionOffset}. Until it ends, it hides every record from there on.`;
  return openTransactionOffset != null && notice("warn", words);
}

/** `partitions()` gives the number of the topic's partitions, as last read. */
export function records(topic, partitions, signal) {
  let place = placeInAddress();
  let shown;

  async function load() {
    if (!currentToken()) return null;
    const { partition, start, ...position } = place;
    const newest = (!start && !Object.keys(position).length) || null;
    return get(`${topicPath(topic)}/partitions/${partition}/records`, { limit: PAGE, newest, ...position });
  }

  function moveTo(wanted) {
    place = wanted;
    rememberQuery({ ...Object.fromEntries(PLACE_KEYS.map((key) => [key, ""])), ...place });
    list.reload();
  }

  const go = (position) => () => list.ariaBusy || moveTo({ partition: place.partition, ...position() });
  const [earlier, later] = [go(() => ({ before: shown.previous })), go(() => (shown.items.length ? { offset: shown.items.at(-1).offset + 1 } : { cursor: shown.next }))];

  function render(page) {
    if (!page) return empty("The contents of records are shown only with a token.", signInButton());
    shown = page;
    const content = page.items.length ? el("ol", { class: "records" }, page.items.map(record)) : empty("There is no committed record here.");
    return [hidden(page), content, pager(`Partition ${place.partition}`, ["Earlier", page.previous != null && earlier], ["Later", page.next && later])];
  }

  const partition = input({ type: "number", min: 0, value: place.partition, required: true, onfocus: () => (partition.max = (partitions() ?? 2 ** 31) - 1) });
  const places = {
    offset: input({ type: "number", min: 0, value: place.offset, required: true }),
    time: input({ type: "datetime-local", step: 1, value: place.timestamp != null && time(place.timestamp).replace(" ", "T"), required: true }),
  };
  const fields = { offset: field("Offset", places.offset), time: field("Time, in UTC", places.time) };
  const start = select(STARTS, place.start ?? (place.offset != null ? "offset" : place.timestamp != null ? "time" : "newest"), { onchange: showFields });

  function showFields() {
    for (const name of Object.keys(fields)) fields[name].hidden = places[name].disabled = start.value !== name;
  }

  function submit() {
    const positions = {
      oldest: { start: "oldest" },
      offset: { offset: places.offset.valueAsNumber },
      time: { timestamp: Math.max(0, Date.parse(`${places.time.value}Z`)) },
    };
    moveTo({ partition: partition.valueAsNumber, ...positions[start.value] });
  }

  showFields();
  const list = loaded({ load, render, signal });
  const controls = [field("Partition", partition), field("Start at", start), Object.values(fields), el("button", {}, "Show")];
  return [form({ class: "filters" }, submit, controls), list];
}
