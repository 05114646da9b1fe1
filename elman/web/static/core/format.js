// Numbers, sizes and times, spelled as the command line spells them.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const YEAR = 365 * DAY;
export const UNLIMITED = -1;
export const UNKNOWN = "–";

const UNITS = Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 });
const NUMBERS = new Intl.NumberFormat("en");

export function number(value) {
  return value == null ? UNKNOWN : NUMBERS.format(value);
}

export function count(value, one, many = `${one}s`) {
  return `${number(value)} ${value === 1 ? one : many}`;
}

/** A count on a compacted topic is an upper limit, because its offsets have gaps. */
export function amount(value, atMost) {
  return `${atMost && value ? "up to " : ""}${number(value)}`;
}

/** Only a whole is 100%. */
export function percent(share) {
  return `${Math.min(Math.round(share * 100), share >= 1 ? 100 : 99)}%`;
}

export function size(bytes) {
  if (bytes == null) return UNKNOWN;
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/** Formats a duration exactly, unless it is too large for a JavaScript number to hold exactly. */
export function duration(ms) {
  if (ms == null) return UNKNOWN;
  if (ms === UNLIMITED) return "unlimited";
  if (ms > Number.MAX_SAFE_INTEGER) return `about ${number(Math.round(ms / YEAR))}y`;
  let text = "";
  for (const [name, unit] of UNITS) {
    if (ms >= unit) text += `${Math.floor(ms / unit)}${name}`;
    ms %= unit;
  }
  return text || "0s";
}

/** Formats a rounded duration, for ages and waits. */
export function roughly(ms) {
  const step = ms >= 10 * DAY ? DAY : ms >= 10 * HOUR ? HOUR : ms >= MINUTE ? MINUTE : SECOND;
  return duration(Math.round(Math.max(0, ms) / step) * step);
}

/** `2026-01-31 12:00:00`, in UTC. A producer can stamp a record with a time that `Date` cannot show. */
export function time(atMs) {
  if (atMs == null) return UNKNOWN;
  const date = new Date(atMs);
  return date.getUTCFullYear() <= 9999 ? date.toISOString().slice(0, 19).replace("T", " ") : `${atMs} ms`;
}

export function bounds({ minMs, optimalMs, maxMs }) {
  const optimal = optimalMs == null ? "" : `optimal ${duration(optimalMs)}, `;
  return `min ${duration(minMs)}, ${optimal}max ${duration(maxMs)}`;
}

export function configValue(key, value) {
  if (value == null) return "default";
  return ["retention.ms", "segment.ms"].includes(key) && /^-?\d+$/.test(value) ? duration(Number(value)) : value;
}

export function sentence(text) {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

/** Kafka lets the empty group id commit offsets. */
export function groupName(group) {
  return group || '""';
}
