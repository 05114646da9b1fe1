"""Which section and key names are elman's, and which are near misses of them."""

import difflib
import re
from collections.abc import Iterable

from elman.config.keys import Key
from elman.config.model import CONNECTION_GROUPS, KEY_GROUPS

NAMED_SECTIONS = ("rule", "token", "notify")
"""These sections are written with a name, as in `[rule:NAME]`."""
SHARED_SECTIONS = ("kafka", "general", "logging", "logging:console", "logging:file", "logging:syslog")
"""Other programs keep keys of their own in these sections."""

_DECLARED = [(group.section, key) for group in KEY_GROUPS.values() for key in group.keys.values()]
SECTIONS = tuple(dict.fromkeys(section for section, _ in _DECLARED if section not in NAMED_SECTIONS))
_SPELLINGS = {
    section: {name: key for owner, key in _DECLARED if owner == section for name in (key.name, *key.aliases)}
    for section in (*SECTIONS, *NAMED_SECTIONS)
}
CONNECTION_KEYS = {key.name: key for group in CONNECTION_GROUPS for key in group.keys.values()}
"""The keys of `[kafka]` that say where Kafka is and how to log in."""
_DISTINCTIVE = {key.name: section for section, key in _DECLARED if key.distinctive}
_MAX_COMPARED_LENGTH = 100


def keys_of(section: str) -> dict[str, Key]:
    """A section's keys, under each accepted spelling. It is empty if the section is not elman's."""
    kind, _, name = section.partition(":")
    if kind in NAMED_SECTIONS:
        return _SPELLINGS[kind] if name else {}
    return _SPELLINGS.get(section, {})


def declared_key(section: str, name: str, *, loose: bool = False) -> Key | None:
    """The key that a name stands for. With `loose`, its punctuation does not count."""
    keys = keys_of(section)
    return (
        {fold(spelling): key for spelling, key in keys.items()}.get(fold(name)) if loose else keys.get(name)
    )


def owning_section(key: str) -> str | None:
    """The section that a distinctive key belongs in. It is None for any other key."""
    return _DISTINCTIVE.get(key)


def first_section_with(key: str) -> str | None:
    return next((section for section in SECTIONS if key in _SPELLINGS[section]), None)


def fold(name: str) -> str:
    """The name without case and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def nearest(name: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The most similar known name, if any reaches `cutoff`. Of names that fold alike, the first is given."""
    folded = {fold(candidate): candidate for candidate in reversed(list(known))}
    matches = difflib.get_close_matches(fold(name)[:_MAX_COMPARED_LENGTH], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def nearest_distinctive_key(key: str) -> str | None:
    return nearest(key, _DISTINCTIVE, cutoff=0.9)


def nearest_section(section: str) -> str | None:
    """The section of elman's that an unknown one was probably meant to be."""
    head, *rest = re.split(r"[\s:._-]+", section, maxsplit=1)
    tail = "".join(rest)
    # One wrong letter in "rule" scores only 0.75. "role" is a likely section of another program.
    cutoff = 0.75 if len(head) == len("rule") and head != "role" else 0.85
    if kind := nearest(head, NAMED_SECTIONS, cutoff):
        return f"{kind}:{tail or 'NAME'}"
    if section == "sanity":
        return "kafka:sanity"
    if section == "lmio-elman":
        return "elman"
    if head == "elman":
        return nearest(tail, SECTIONS) or "elman"
    if head in ("kafka", "logging") and tail:
        subsections = [name.partition(":")[2] for name in SECTIONS if name.startswith(f"{head}:")]
        subsection = nearest(tail, subsections, cutoff=0.7)
        return f"{head}:{subsection}" if subsection else None
    return None if head == "asab" else nearest(section, SECTIONS)
