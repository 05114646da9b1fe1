// What surrounds every page: the links, who is signed in, the verdict, and the node's name.

import { now } from "../core/api.js";
import { button, el, fill, muted } from "../core/dom.js";
import { count, duration, roughly } from "../core/format.js";
import { areRisksInDoubt, isStale, live } from "../core/live.js";
import { currentRoute, href } from "../core/route.js";
import { currentToken, setToken } from "../core/token.js";
import { showAges, warnings } from "./notices.js";
import { signInButton } from "../dialogs/sign-in.js";
import { verdict } from "./verdict.js";

const SIGNS = { good: "✓", warn: "!", bad: "×", busy: "→", info: "i", idle: "…" };
const [sign, title, detail, age, more] = [
  el("span", { class: "sign", "aria-hidden": "true" }),
  el("p", { class: "title", role: "status" }),
  el("p", { class: "detail" }),
  el("p", { class: "age" }),
  el("div", { class: "more" }),
];
const banner = document.querySelector("#verdict");
banner.append(sign, el("div", { class: "words" }, title, detail), age, more);

function showVerdict(section) {
  const said = verdict();
  banner.className = `${said.tone} ${section ? "brief" : ""}`;
  fill(sign, SIGNS[said.tone]);
  fill(title, section ? el("a", { href: href("") }, said.title) : said.title);
  fill(detail, said.detail);
  fill(age, live.plan && !live.trouble && `Swept ${roughly(now() - live.plan.sweptAtMs)} ago`);
  fill(more, said.cause && el("p", { class: "cause" }, said.cause), !section && warnings(said.warnings ?? []));
  return said.title;
}

function identity() {
  const access = live.rights?.access;
  const dryRun = live.rights?.dryRun && el("span", { class: "tag" }, "dry run");
  const readOnly = el("span", { class: "tag" }, "read-only");
  if (!currentToken()) return [dryRun, readOnly, signInButton()];
  return [dryRun, access?.role === "read" && readOnly, muted(access?.token), button("Sign out", () => setToken(null))];
}

function about({ version, nodeId, roles, clusterId, brokers, intervalMs }) {
  const kafka = `Kafka cluster ${clusterId}, ${count(brokers.length, "broker")}`;
  return [`elman ${version} on ${nodeId} (${roles.join(", ")})`, kafka, `a sweep every ${duration(intervalMs)}`, "times are UTC"].join(" · ");
}

export function showFrame() {
  const { section, item } = currentRoute();
  const locked = live.trouble?.kind === "locked";
  for (const link of document.querySelectorAll("#top nav a")) {
    link.ariaCurrent = link.hash === href(section.replace("kafka-", "")) ? "page" : null;
  }
  banner.hidden = locked;
  document.body.classList.toggle("outdated", Boolean(live.trouble) || isStale());
  document.body.classList.toggle("risks-outdated", areRisksInDoubt());
  const words = [locked ? "A token is needed" : showVerdict(section), item || section, "elman"].filter(Boolean).join(" · ");
  if (document.title !== words) document.title = words;
  fill(document.querySelector("#identity"), !locked && identity());
  fill(document.querySelector("#about"), live.cluster && about(live.cluster));
  queueMicrotask(showAges); // By then the page has drawn what it makes of the same news.
}
