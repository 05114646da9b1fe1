// Addresses: `#/section/item?filters`. They stay in the fragment, so the daemon serves one page.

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

/** Keeps a page's filters in the address, for a reload or a colleague, with no new history entry. */
export function rememberQuery(query) {
  const { section, item } = currentRoute();
  history.replaceState(null, "", href(section, item, query));
}

/** A name that may wrap after its dots. */
export function breakable(name) {
  return name.split(/(?<=\.)/).map((part, index) => [index > 0 && el("wbr"), part]);
}

export function topicLink(topic) {
  return el("a", { class: "name", href: href("topics", topic) }, breakable(topic));
}
