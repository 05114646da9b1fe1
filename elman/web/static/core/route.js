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

/** Puts a page's filters in the address, so that it can be reloaded or shared. This adds no history entry. */
export function rememberQuery(query) {
  const { section, item } = currentRoute();
  history.replaceState(null, "", href(section, item, query));
}

/** Lets a name wrap after its dots. */
export function breakable(name) {
  return name.split(/(?<=\.)/).map((part, index) => [index > 0 && el("wbr"), part]);
}

export function topicLink(topic) {
  return el("a", { class: "name", href: href("topics", topic) }, breakable(topic));
}
