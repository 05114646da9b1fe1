// Calls to the admin API. Paths are relative, so a proxy may serve the console under any folder.

import { SECOND } from "./format.js";
import { currentToken, setToken } from "./token.js";

const READ_WAIT_MS = 30 * SECOND;
const WRITE_WAIT_MS = 120 * SECOND;
export const LARGEST_PAGE = 1000;
export const NO_ANSWER = 0;
export const UNKNOWN_TOKEN = "This node does not know that token.";

let skewMs = 0;
export let tokenRefused = false;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may work a moment later. */
  get mayPass() {
    return this.status === NO_ANSWER || this.status >= 500;
  }
}

/** Returns the daemon's time, so that ages are right even if this computer's clock is wrong. */
export function now() {
  return Date.now() + skewMs;
}

export function queryOf(values) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

async function exchange(method, path, { body, token, isSlow, asFile }) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  if (token) headers.Authorization = `Bearer ${token.replace(/[^!-~]/g, "?")}`; // fetch throws on other characters.
  const signal = AbortSignal.timeout(method === "GET" && !isSlow ? READ_WAIT_MS : WRITE_WAIT_MS);
  try {
    const answer = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" });
    return { answer, json: await (asFile && answer.ok ? answer.blob() : answer.json()) };
  } catch (error) {
    const causes = { TimeoutError: "The daemon took too long to answer", SyntaxError: "Something other than elman answered, such as a proxy that cannot reach it" };
    const doubt = method === "GET" ? "" : ". The change may have been made; look before you try again";
    throw new ApiError(NO_ANSWER, (causes[error.name] ?? "The daemon did not answer") + doubt);
  }
}

/** `isSlow` waits as long as for a write. With `asFile`, the answer is a Blob. */
export async function call(method, path, { query = {}, token = currentToken(), ...how } = {}) {
  const { answer, json } = await exchange(method, path + queryOf(query), { token, ...how });
  const skew = Date.parse(answer.headers.get("Date")) - Date.now();
  skewMs = Math.abs(skew) > 5 * SECOND ? skew : 0;
  if (answer.ok) return json;
  if (answer.status === 401) {
    if (token && token === currentToken()) {
      setToken(null); // Sending it again would only count as more failed logins.
      tokenRefused = true;
    }
    throw new ApiError(401, token ? UNKNOWN_TOKEN : "That needs a token, so sign in first");
  }
  throw new ApiError(answer.status, json?.error ?? `The daemon answered with status ${answer.status}`);
}

export function forgetRefusal() {
  tokenRefused = false;
}

export function get(path, query) {
  return call("GET", path, { query });
}

/** Reads every page of a list. Returns the last page's fields with the items of all pages. */
export async function getAll(path, query = {}) {
  const items = [];
  let page;
  do {
    page = await get(path, { ...query, limit: LARGEST_PAGE, cursor: page?.next });
    items.push(...page.items);
  } while (page.next);
  return { ...page, items };
}

export function topicPath(topic) {
  return `admin/topics/${encodeURIComponent(topic)}`;
}
