// What every page shares: whether the daemon and Kafka answer, who the caller is, the plan and the risks.

import { ApiError, LARGEST_PAGE, NO_ANSWER, forgetRefusal, get, getAll, now, tokenRefused } from "./api.js";
import { MINUTE, SECOND } from "./format.js";
import { poll, refreshAll } from "./poll.js";
import { currentToken, tokenEvents } from "./token.js";

const KEEP_PER_PAGE_MS = 6 * SECOND;
const MOST_RISKS = 100;
/** The daemon answers from a look that is up to a minute old, and the next look can take a while. */
const RISKS_STALE_MS = 3 * MINUTE;
const TROUBLES = { [NO_ANSWER]: "gone", 401: "locked", 502: "kafka", 503: "unready" };

/**
 * `trouble` is null or `{kind, message}`, and `risksError` says why the last request for the risks failed. The other fields
 * keep the last values that were read, however old, but `rights` is null from a change of token until the daemon's answer.
 * `risks` counts all risks, and lists only the most urgent.
 */
export const live = { trouble: null, rights: null, cluster: null, plan: null, nodes: null, risks: null, risksError: null, readAtMs: null };

const events = new EventTarget();
let planReadAtMs = 0;
let askForRisks;

function publish(news) {
  const hasRecovered = news.trouble === null && live.trouble && live.trouble.kind !== "locked";
  Object.assign(live, news, hasRecovered && { risksError: null });
  events.dispatchEvent(new Event("change"));
  if (hasRecovered) events.dispatchEvent(new Event("recover"));
}

/** Calls the listener when the daemon and Kafka answer again. */
export function onRecovery(listener, signal) {
  events.addEventListener("recover", listener, { signal });
}

export function onLive(listener, signal) {
  events.addEventListener("change", listener, { signal });
}

function onChange(state, listener, signal) {
  let last = state();
  onLive(() => {
    const before = last;
    last = state();
    if (last.some((value, index) => value !== before[index])) listener();
  }, signal);
  listener();
}

/** Calls the listener now, and whenever the plan, the kind of trouble or the caller's right to write changes. */
export function onPlan(listener, signal) {
  onChange(() => [live.plan?.items, live.trouble?.kind, whyNoChanges()], listener, signal);
}

/** Calls the listener now, and whenever the daemon has taken a new look for risks. */
export function onRisks(listener, signal) {
  onChange(() => [live.risks?.measuredAtMs], listener, signal);
}

/** Returns why the caller may not make changes, or null if they may. */
export function whyNoChanges() {
  if (live.trouble?.kind === "gone") return "Nothing can be changed while the daemon does not answer.";
  if (!currentToken()) return "Read-only: changes need a write token.";
  if (!live.rights) return "Checking the token…";
  if (live.rights.access.role === "read") return "Read-only: this token may not make changes.";
  return live.rights.dryRun ? "Read-only: this node is in a dry run." : null;
}

export function isStale() {
  const limitMs = Math.max(MINUTE, 3 * (live.cluster?.intervalMs ?? 0));
  return Boolean(live.plan) && now() - live.plan.sweptAtMs > limitMs;
}

/** Whether the last request for the risks failed, or its answer is old. This is false until the first answer. */
export function areRisksInDoubt() {
  return Boolean(live.risksError) || (Boolean(live.risks) && now() - live.risks.measuredAtMs > RISKS_STALE_MS);
}

/** A plan of several pages is read again only when its counts change, or it has grown old. */
async function readPlan(asked) {
  const kept = live.plan;
  const pages = Math.ceil((kept?.total ?? 0) / LARGEST_PAGE);
  if (pages > 1 && !asked && now() - planReadAtMs < pages * KEEP_PER_PAGE_MS) {
    const head = await get("admin/plan", { limit: 1 });
    if (JSON.stringify(head.summary) === JSON.stringify(kept.summary)) return { ...head, items: kept.items };
  }
  const plan = await getAll("admin/plan");
  planReadAtMs = now();
  return plan;
}

function troubleOf(error) {
  if (!(error instanceof ApiError)) throw error;
  return { kind: TROUBLES[error.status] ?? "refused", message: error.message };
}

/** This has a poll of its own, so that a slow look for risks does not hold up the plan. */
async function readRisks() {
  if (!live.cluster || tokenRefused) return;
  try {
    const risks = await get("admin/risks", { limit: MOST_RISKS });
    if (live.cluster) publish({ risks, risksError: null });
  } catch (error) {
    const { kind, message } = troubleOf(error);
    if (kind !== "locked") publish({ risksError: message });
  }
}

/** This has a poll of its own too, since it needs no Kafka. `look` tells of any trouble. */
async function readRights() {
  const token = currentToken();
  const rights = tokenRefused ? {} : await get("admin/access").catch(troubleOf);
  if (token !== currentToken() || !rights.access) return;
  publish(live.trouble?.kind === "locked" ? { rights, trouble: null } : { rights });
}

async function look(asked) {
  if (tokenRefused) return publish({ trouble: { kind: "locked" } });
  try {
    const unready = await get("ready").then(() => null, troubleOf);
    if (unready?.kind === "gone") return publish({ trouble: unready });
    // Show this at once, because the next request takes a while when Kafka does not answer.
    if (unready && !live.trouble) publish({ trouble: unready });
    publish({ cluster: await get("admin/cluster") });
    askForRisks();
    const [plan, nodes] = await Promise.all([readPlan(asked), getAll("admin/nodes").catch(troubleOf)]);
    publish({ plan, nodes: nodes.items ? nodes : null, trouble: unready, readAtMs: now() });
  } catch (error) {
    const trouble = troubleOf(error);
    publish(trouble.kind === "locked" ? { trouble, cluster: null, plan: null, nodes: null, risks: null } : { trouble });
  }
}

function pauseMs() {
  if (live.trouble?.kind === "locked") return Infinity;
  return Math.min(10 * SECOND, Math.max(3 * SECOND, live.cluster?.intervalMs ?? 0));
}

export function startLive() {
  tokenEvents.addEventListener("change", () => {
    forgetRefusal();
    publish({ rights: null });
    queueMicrotask(refreshAll);
  });
  askForRisks = poll(readRisks, () => Infinity);
  poll(readRights, pauseMs);
  poll(look, pauseMs);
  // Redraw each second, so that the ages on the page keep growing while the daemon does not answer.
  const tick = () => document.hidden || publish({});
  setInterval(tick, SECOND);
  document.addEventListener("visibilitychange", tick);
}
