// The console's addresses have the form `#/section/item?filters`, so the daemon needs to serve only one page.

import { queryOf } from "./api.js";
import { el } from "./dom.js";
import { decoded } from "./token.js";

export function currentRoute() {
  const [, section, item, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  return { section, item: decoded(item), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(section, item = "", query = {}) {
  return `#/${section}${item && `/${encodeURIComponent(item)}`}${queryOf(query)}`;
}

/**
 * Puts these values in the address, beside the others, so that the page can be reloaded, shared or gone back to.
 * An empty value is taken out. This adds no history entry.
 */
export function rememberQuery(news, state = history.state) {
  const { section, item, query } = currentRoute();
  history.replaceState(state, "", href(section, item, { ...query, ...news }));
}

/** Returns a whole number from the address, or undefined if it has none by that name. */
export function numberInQuery(name) {
  const text = currentRoute().query[name];
  return /^\d{1,16}$/.test(text) ? Number(text) : undefined;
}

/** Lets a name wrap after its dots. */
export function breakable(name) {
  return name.split(/(?<=\.)/).map((part, index) => [index > 0 && el("wbr"), part]);
}

export function topicLink(topic) {
  return el("a", { class: "name", href: href("topics", topic) }, breakable(topic));
}
