// Fields, and the dialog in which every change is confirmed.

import { ApiError } from "../core/api.js";
import { button, el, fill, muted } from "../core/dom.js";
import { SECOND, sentence } from "../core/format.js";
import { whyNoChanges } from "../core/live.js";
import { refreshAll } from "../core/poll.js";
import { notice } from "../parts/notices.js";

const TOAST_MS = 10 * SECOND;
let toastTimer;

export function field(label, control) {
  return el("label", { class: "field" }, el("span", {}, label), control);
}

export function input(attributes) {
  return el("input", { autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...attributes });
}

/** `options` are `[value, label]`. */
export function select(options, chosen, attributes = {}) {
  const option = ([value, label]) => el("option", { value, selected: value === chosen }, label);
  return el("select", attributes, options.map(option));
}

/** A script submits the form, because the content security policy forbids native submission. */
export function form(attributes, submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return el("form", { ...attributes, onsubmit }, content);
}

/** A button that only a caller with the right to make changes can press. */
export function changeButton(label, onclick, attributes = {}) {
  return button(label, onclick, { ...attributes, disabled: Boolean(whyNoChanges()), title: whyNoChanges() });
}

export function toast(text) {
  const node = document.querySelector("#toast");
  fill(node, el("p", {}, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(node), TOAST_MS);
}

/**
 * `act` makes the change and returns what to tell the admin. If it fails, the dialog stays and says why.
 * Where data is at stake, `danger` leaves the focus on Cancel. Returns the button that confirms.
 */
export function dialog({ title, content, confirm, danger = false, act }) {
  const problem = el("div", { role: "alert" });
  const go = el("button", { class: danger ? "danger" : "primary" }, confirm);
  const cancel = button("Cancel", () => node.close(), { autofocus: danger });

  const status = el("p", { role: "status" });
  // The browser obeys a second Esc even if the dialog refuses to be cancelled, so the key itself is stopped.
  const holdEscape = (event) => event.key === "Escape" && event.preventDefault();

  function setBusy(isBusy) {
    [node.ariaBusy, cancel.disabled] = [isBusy ? "true" : null, isBusy];
    fill(status, isBusy && muted("Under way. It can no longer be cancelled."));
    (isBusy ? addEventListener : removeEventListener)("keydown", holdEscape);
  }

  async function submit() {
    if (node.ariaBusy) return;
    setBusy(true);
    fill(problem);
    try {
      toast(await act());
      node.close();
      refreshAll();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fill(problem, notice("bad", sentence(error.message)));
      if (!node.open) toast(sentence(error.message));
    } finally {
      setBusy(false);
    }
  }

  const node = el(
    "dialog",
    { "aria-labelledby": "dialog-title", oncancel: (event) => node.ariaBusy && event.preventDefault(), onclose: () => node.remove() },
    form({}, submit, el("h2", { id: "dialog-title" }, title), content, problem, el("footer", {}, status, cancel, go)),
  );
  document.body.append(node);
  node.showModal();
  return go;
}

/** Call this when a dialog's question changes, so that a click or key meant for the old one does not answer it. */
export function backToCancel(go) {
  go.disabled = true;
  setTimeout(() => go.previousElementSibling.focus());
  setTimeout(() => (go.disabled = false), SECOND);
}
