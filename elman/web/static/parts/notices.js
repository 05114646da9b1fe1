// Cards, and the notices that they show while loading, when empty or after an error.

import { ApiError, now } from "../core/api.js";
import { button, el, fill } from "../core/dom.js";
import { SECOND, roughly, sentence } from "../core/format.js";
import { live, onRecovery } from "../core/live.js";
import { poll } from "../core/poll.js";

const RETRY_MS = 5 * SECOND;

export function heading(title, ...aside) {
  return el("header", { class: "heading" }, el("h1", {}, title), aside);
}

export function card(title, aside, ...content) {
  return el("section", { class: "card" }, title && el("header", {}, el("h2", {}, title), aside), content);
}

export function facts(pairs) {
  const pair = ([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value));
  return el("dl", { class: "facts" }, pairs.filter(Boolean).map(pair));
}

export function empty(text, ...more) {
  return el("div", { class: "empty" }, el("p", {}, text), more);
}

export function loading() {
  return el("div", { class: "empty loading" }, "Loading…");
}

export function notice(tone, ...content) {
  return el("p", { class: `notice ${tone}` }, content);
}

export function warnings(texts) {
  return texts.map((text) => notice("warn", text));
}

/** Shows text that the daemon or an admin wrote. */
export function note(text) {
  return el("p", { class: "note" }, el("bdi", {}, text));
}

/** One of a hold's notes ends with shell commands. The console has buttons for those, so it folds the commands away. */
export function holdNotes(texts) {
  const parts = texts.map((text) => text.match(/^(.*?) ?(To go ahead: .*)?$/s));
  const folded = (commands) => el("details", {}, el("summary", {}, "On the command line"), note(commands));
  return [parts.map(([, story]) => story && note(story)), parts.map(([, , commands]) => commands && folded(commands))];
}

/** How long ago something was. `showAges` writes the words, so that what surrounds them need not be drawn again. */
export function age(atMs) {
  return el("span", { "data-since": atMs });
}

export function showAges() {
  for (const node of document.querySelectorAll("[data-since]")) fill(node, `${roughly(now() - Number(node.dataset.since))} ago`);
}

export function noPlanYet() {
  return live.trouble ? empty("The topics cannot be read, so their state is unknown.") : loading();
}

/**
 * A node that shows what `load` gives, through `render`. After a failure the last answer stays, with its age, and it
 * soon tries again. `onGone` is called after a 404.
 * `node.refresh()` reads again. `node.reload()` starts afresh, and drops any answer that is still on its way.
 */
export function loaded({ load, render, onGone, everyMs = Infinity, signal }) {
  const [problem, body] = [el("div"), el("div", { class: "dated" })];
  const node = el("div", {}, problem, body);
  let readAtMs = null;
  let failure = null;
  let turn = 0;

  async function work() {
    const mine = turn;
    const answer = await load().catch((error) => error);
    if (mine !== turn || signal.aborted) return;
    if (answer instanceof ApiError) return fail(answer);
    if (answer instanceof Error) throw answer;
    [readAtMs, failure] = [now(), null];
    fill(problem);
    fill(body, render(answer));
    node.ariaBusy = null;
  }

  function fail(error) {
    const keeps = readAtMs != null && error.status !== 404;
    const dated = keeps && [" What follows was read ", age(readAtMs), "."];
    failure = error;
    fill(problem, notice("bad", el("span", {}, sentence(error.message), dated), button("Try again", () => ask())));
    showAges();
    if (!keeps) fill(body);
    if (error.status === 404) onGone?.();
    node.ariaBusy = null;
  }

  // A request that was sent during the outage may be slow to fail, so its answer is dropped.
  function recover() {
    if (failure?.mayPass) {
      fill(problem);
      if (readAtMs == null) fill(body, loading());
      node.ariaBusy = "true";
    }
    turn += 1;
    ask();
  }

  fill(body, loading());
  const ask = poll(work, () => (failure?.mayPass ? Math.min(everyMs, RETRY_MS) : everyMs), signal);
  onRecovery(recover, signal);
  node.refresh = ask;
  node.reload = () => {
    [turn, readAtMs, node.ariaBusy] = [turn + 1, null, "true"];
    ask();
  };
  return node;
}
