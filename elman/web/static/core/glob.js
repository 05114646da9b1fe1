// Topic patterns, as the daemon reads them: `*`, `?`, `[abc]` and `[!abc]`.

export function isPattern(text) {
  return /[*?[]/.test(text);
}

/** Returns a function that tests a whole name. An invalid pattern matches nothing. */
export function matcher(pattern) {
  const source = pattern.replace(/\*+|\?|\[!?[\w.-]+\]|[^\w]/g, (part) => {
    if (part.startsWith("*")) return ".*";
    if (part === "?") return ".";
    return part.length > 1 ? part.replace("[!", "[^") : `\\${part}`;
  });
  try {
    const expression = new RegExp(`^${source}$`);
    return (name) => expression.test(name);
  } catch {
    return () => false;
  }
}
