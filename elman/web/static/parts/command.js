// A shell command, with a button that copies it.

import { button, el } from "../core/dom.js";
import { toast } from "../dialogs/forms.js";

export function command(line) {
  const text = el("code", {}, line);

  async function copy() {
    try {
      await navigator.clipboard.writeText(line);
      toast("The command is copied.");
    } catch {
      // A page on plain HTTP has no clipboard, unless it is on loopback.
      getSelection().selectAllChildren(text);
      toast("The browser does not let this page copy. The command is selected, so copy it with the keyboard.");
    }
  }

  return el("div", { class: "command" }, text, button("Copy", copy, { "aria-label": `Copy ${line}` }));
}
