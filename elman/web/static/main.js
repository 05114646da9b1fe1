// The entry point. It shows the page that the address names, and starts the polling.

import { el } from "./core/dom.js";
import { live, onLive, startLive } from "./core/live.js";
import { currentRoute } from "./core/route.js";
import { auditPage } from "./pages/audit.js";
import { capacityPage } from "./pages/capacity.js";
import { exemptionsPage } from "./pages/exemptions.js";
import { kafkaTopicsPage } from "./pages/kafka-topics.js";
import { nodePage, nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { reportPage } from "./pages/report.js";
import { risksPage } from "./pages/risks.js";
import { topicPage } from "./pages/topic.js";
import { topicsPage } from "./pages/topics.js";
import { showFrame } from "./parts/frame.js";
import { empty } from "./parts/notices.js";
import { signInPage } from "./dialogs/sign-in.js";

// Each section of the address has a page for its list, and may have a page for one item.
const PAGES = new Map([
  ["", [overviewPage]],
  ["risks", [risksPage]],
  ["topics", [topicsPage, topicPage]],
  ["kafka-topics", [kafkaTopicsPage]],
  ["capacity", [capacityPage]],
  ["exemptions", [exemptionsPage]],
  ["audit", [auditPage]],
  ["report", [reportPage]],
  ["nodes", [nodesPage, nodePage]],
]);

const main = document.querySelector("main");
let visit = new AbortController();
let locked = false;

function noSuchPage() {
  return empty("There is no such page.", el("a", { href: "#/" }, "Go to the overview"));
}

function openPage() {
  visit.abort();
  visit = new AbortController();
  const route = currentRoute();
  const page = locked ? signInPage : (PAGES.get(route.section)?.[route.item ? 1 : 0] ?? noSuchPage);
  document.querySelector("#page").replaceChildren(el("div", { class: "stack" }, page(route, visit.signal)));
  showFrame();
}

onLive(() => {
  if (locked === (live.trouble?.kind === "locked")) return showFrame();
  locked = !locked;
  openPage();
});
addEventListener("hashchange", () => {
  openPage();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
document.querySelector("#skip").addEventListener("click", () => main.focus());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (locked || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  const search = () => document.querySelector("input[type=search]");
  if (search()) return search().focus();
  addEventListener("hashchange", () => search()?.focus(), { once: true });
  location.hash = "#/topics";
});

openPage();
startLive();
