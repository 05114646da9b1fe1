// Cards, and the notices that they show while loading, when empty or after an error.

import { ApiError, now } from "../core/api.js";
import { button, el, fill } from "../core/dom.js";
import { roughly, sentence } from "../core/format.js";
import { live } from "../core/live.js";
import { poll } from "../core/poll.js";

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

/** A hold's notes end with shell commands. The console has buttons for those, so it folds the commands away. */
export function holdNotes(texts) {
  const text = texts.join(" ");
  const [, story = text, commands] = text.match(/^(.*) (To go ahead: .*)$/s) ?? [];
  return [story && note(story), commands && el("details", {}, el("summary", {}, "On the command line"), note(commands))];
}

export function noPlanYet() {
  return live.trouble ? empty("The topics cannot be read, so their state is unknown.") : loading();
}

/**
 * A node that shows what `load` gives, through `render`. After a failure the last answer stays, with its age.
 * `node.refresh()` reads again. `node.reload()` starts afresh, and drops any answer that is still on its way.
 */
export function loaded({ load, render, everyMs = Infinity, signal }) {
  const [problem, body] = [el("div"), el("div", { class: "dated" })];
  const node = el("div", {}, problem, body);
  let readAtMs = null;
  let turn = 0;

  async function work() {
    const mine = turn;
    const answer = await load().catch((error) => error);
    if (mine !== turn || signal.aborted) return;
    if (answer instanceof ApiError) return fail(answer);
    if (answer instanceof Error) throw answer;
    readAtMs = now();
    fill(problem);
    fill(body, render(answer));
    node.ariaBusy = null;
  }

  function fail(error) {
    const keeps = readAtMs != null && error.status !== 404;
    const age = keeps && ` What follows was read ${roughly(now() - readAtMs)} ago.`;
    fill(problem, notice("bad", el("span", {}, sentence(error.message), age), button("Try again", () => ask())));
    if (!keeps) fill(body);
    node.ariaBusy = null;
  }

  fill(body, loading());
  const ask = poll(work, () => everyMs, signal);
  node.refresh = ask;
  node.reload = () => {
    [turn, readAtMs, node.ariaBusy] = [turn + 1, null, "true"];
    ask();
  };
  return node;
}
