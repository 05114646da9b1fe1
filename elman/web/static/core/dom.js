// Builds DOM nodes. A string always becomes a text node, so nothing from Kafka can become markup.

const shown = new WeakMap();

function nodes(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

/** Attributes such as `onclick` become listeners, and `vars` become CSS variables. False and null are left out. */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "vars") Object.entries(value).forEach(([key, one]) => node.style.setProperty(`--${key}`, one));
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...nodes(children));
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function button(label, onclick, attributes = {}) {
  return el("button", { type: "button", onclick, ...attributes }, label);
}

export function muted(...children) {
  return el("span", { class: "muted" }, children);
}

const FOCUSABLE = "a, button, summary, input, select";

function keyOf(node) {
  return node.getAttribute("data-key") ?? node.getAttribute("href") ?? node.getAttribute("aria-label") ?? node.textContent;
}

/**
 * Replaces a node's content, unless it would look the same: a poll must not take away a selection.
 * The keyboard's focus moves to the same control in the new content.
 */
export function fill(slot, ...children) {
  const draft = el("div", {}, children);
  if (shown.get(slot)?.isEqualNode(draft)) return;
  shown.set(slot, draft.cloneNode(true));
  const focused = slot.contains(document.activeElement) && document.activeElement;
  const alike = () => [...slot.querySelectorAll(FOCUSABLE)].filter((one) => keyOf(one) === keyOf(focused));
  const place = focused && alike().indexOf(focused);
  slot.replaceChildren(...draft.childNodes);
  if (focused) (alike()[place] ?? slot.closest("dialog, main"))?.focus({ preventScroll: true });
}
