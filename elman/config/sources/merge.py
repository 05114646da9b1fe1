"""Lays the sources over each other, and keeps elman's keys with their origins."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from elman.config.limits import MAX_PROBLEMS, MAX_VALUE_LENGTH
from elman.config.model import DEFAULT
from elman.config.names import SECRET_KEYS, fold, keys_of
from elman.config.problems import Problems
from elman.config.sources.entries import Layer, RawSetting
from elman.config.sources.expand import Expander
from elman.config.sources.text import UNDECODED
from elman.config.sources.unknown_keys import check_foreign_key, check_section, check_unknown_key

_RIVALS = {a: b for key in SECRET_KEYS for a, b in ((key, f"{key}_file"), (f"{key}_file", key))}


@dataclass(slots=True)
class Merged:
    sections: dict[str, str] = field(default_factory=dict)
    """elman's sections in the order of first mention, with its origin."""
    entries: dict[tuple[str, str], RawSetting] = field(default_factory=dict)
    """The winning entry of each section and key."""
    invalid: set[tuple[str, str]] = field(default_factory=set)
    """Keys that have an error already. Checks across keys pass over them."""

    def origin(self, section: str, key: str) -> str:
        entry = self.entries.get((section, key))
        return entry.origin if entry else DEFAULT

    def has(self, section: str, key: str) -> bool:
        return (section, key) in self.entries

    def valid(self, section: str, *keys: str) -> bool:
        return not any((section, key) in self.invalid for key in keys)


def merge(layers: Iterable[Layer], environ: Mapping[str, str], problems: Problems) -> Merged:
    merged = Merged()
    written: dict[str, RawSetting] = {}
    for layer in layers:
        for section, origin in layer.sections.items():
            if len(problems.errors) <= MAX_PROBLEMS and check_section(section, origin, problems):
                merged.sections.setdefault(section, origin)
        own = _own_entries(layer, problems)
        for section, key in own:
            if own[section, key].value:
                merged.entries.pop((section, _RIVALS.get(key, "")), None)
        merged.entries |= own
        written |= {f"{entry.section}:{entry.key}": entry for entry in layer.entries}
    expander = Expander(environ, written)
    for (section, key), entry in merged.entries.items():
        try:
            value = _usable_value(entry, expander, secret=key in SECRET_KEYS)
            merged.entries[section, key] = replace(entry, value=value)
        except ValueError as error:
            problems.error(entry.origin, f"{entry.key}: {error}")
            merged.invalid.add((section, key))
    return merged


def _own_entries(layer: Layer, problems: Problems) -> dict[tuple[str, str], RawSetting]:
    own: dict[tuple[str, str], RawSetting] = {}
    for entry in layer.entries:
        if len(problems.errors) > MAX_PROBLEMS:
            break
        if not keys_of(entry.section):
            check_foreign_key(entry, problems)
        elif (key := _key_of(entry)) is None:
            check_unknown_key(entry, problems)
        elif first := own.get((entry.section, key)):
            problems.error(entry.origin, f"{entry.key} is already set at {first.origin}; keep one of them")
        elif (rival := own.get((entry.section, _RIVALS.get(key, "")))) and rival.value and entry.value:
            problems.error(
                entry.origin, f"{entry.key} and {rival.key} ({rival.origin}) are both set; keep one"
            )
        else:
            own[entry.section, key] = replace(entry, key=key) if entry.loose else entry
    own.pop(("general", "include"), None)
    return own


def _key_of(entry: RawSetting) -> str | None:
    keys = keys_of(entry.section)
    if entry.loose:
        return {fold(spelling): key for spelling, key in keys.items()}.get(fold(entry.key))
    return keys.get(entry.key)


def _usable_value(entry: RawSetting, expander: Expander, secret: bool) -> str:
    if entry.fault:
        raise ValueError(entry.fault)
    if len(entry.value) > MAX_VALUE_LENGTH:
        raise ValueError(f"the value is longer than the limit of {MAX_VALUE_LENGTH:,} characters")
    value = expander.expand(entry, secret)
    if UNDECODED in value or re.search("[\0\ud800-\udfff]", value):
        raise ValueError("the value is not UTF-8 text; save it as UTF-8")
    if (re.fullmatch if secret else re.search)(r"\{\{[^{}]*\}\}", value):
        raise ValueError("the value is a {{template}} that was not filled in; write the value itself")
    return value
