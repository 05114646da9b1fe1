// The bearer token. It is kept for as long as this tab is open, and is sent only in the Authorization header.

const KEY = "elman.token.v1";
const PREFIX = "#token=";

export const tokenEvents = new EventTarget();
let token = stored((storage) => storage.getItem(KEY));

/** A browser may forbid storage. The token then lasts until the next reload. */
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export function currentToken() {
  return token;
}

export function setToken(value) {
  token = value || null;
  stored((storage) => (token ? storage.setItem(KEY, token) : storage.removeItem(KEY)));
  tokenEvents.dispatchEvent(new Event("change"));
}

export function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function takeFromAddress() {
  if (!location.hash.startsWith(PREFIX)) return;
  const given = location.hash.slice(PREFIX.length);
  history.replaceState(null, "", "#/");
  setToken(decoded(given));
}

takeFromAddress();
addEventListener("hashchange", takeFromAddress);
