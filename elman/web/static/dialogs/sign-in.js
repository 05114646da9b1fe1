// Asks for a token. The form fills the page if nothing can be read without one, and is a dialog otherwise.

import { UNKNOWN_TOKEN, call, tokenRefused } from "../core/api.js";
import { button, el, fill, muted } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { setToken } from "../core/token.js";
import { dialog, field, form, input } from "./forms.js";
import { card, notice } from "../parts/notices.js";

function tokenForm() {
  const secret = input({ type: "password", required: true });
  const where = ["It is in the file that a ", el("code", {}, "[token:NAME]"), " section names. Only this tab keeps it."];

  async function signIn() {
    const token = secret.value.trim();
    await call("GET", "admin/access", { token: token || " " });
    setToken(token);
    return "Signed in.";
  }

  return { content: [field("Token", secret), el("p", {}, muted(where))], signIn, secret };
}

export function signInButton() {
  return button("Sign in", () => {
    const { content, signIn } = tokenForm();
    dialog({ title: "Sign in", content, confirm: "Sign in", act: signIn });
  });
}

export function signInPage() {
  const { content, signIn, secret } = tokenForm();
  const problem = el("div", { role: "alert" }, tokenRefused && notice("bad", UNKNOWN_TOKEN));
  const submit = () => signIn().catch((error) => fill(problem, notice("bad", sentence(error.message))));
  const without = tokenRefused && button("Go on without a token", () => setToken(null));
  const buttons = el("footer", {}, without, el("button", { class: "primary" }, "Sign in"));
  queueMicrotask(() => secret.focus());
  return el("div", { class: "sign-in" }, card(null, null, form({}, submit, el("h1", {}, "A token is needed"), content, problem, buttons)));
}
