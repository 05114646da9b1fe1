"""Small pieces of text: what is safe for a terminal or a log line, counts, short lists, and web addresses."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit


def printable(text: str) -> str:
    """Escape newlines, terminal escapes and other invisible characters, and leave the rest."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def group_name(group: str | None) -> str:
    """A consumer group as people are shown it. Kafka lets the empty id commit offsets."""
    return group or '""'


def count(number: int, noun: str) -> str:
    """`1 topic`, `1,200 topics`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some_of(names: Sequence[str | int], max_names: int = 3) -> str:
    """`a, b, c and 40 more`, so that a long list does not flood a message."""
    rest = len(names) - max_names
    return ", ".join(map(str, names[:max_names])) + (f" and {rest:,} more" if rest > 0 else "")


def format_counts(counts: Mapping[str, int]) -> str:
    """`10 ok, 2 held`. Zeros are left out."""
    return ", ".join(f"{number:,} {label}" for label, number in counts.items() if number)


def is_web_address(url: str) -> bool:
    """Whether the text is one http or https URL, in a form that can be sent as it is."""
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and has_address and bool(re.fullmatch(r"[!-~]+", url))
