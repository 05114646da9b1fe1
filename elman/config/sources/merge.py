"""Merges the layers so that later ones win, keeps only elman's keys, and fills in `${...}` references."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from elman.config.limits import MAX_VALUE_LENGTH
from elman.config.model import DEFAULT, KEY_GROUPS
from elman.config.names import fold, keys_of
from elman.config.problems import Origin, Problems
from elman.config.sources.entries import Layer, RawSetting
from elman.config.sources.expand import Expander
from elman.config.sources.text import UNDECODED
from elman.config.sources.unknown_keys import check_foreign_key, check_section, check_unknown_key

_FILE_KEYS = {
    key.name: key.file_of for group in KEY_GROUPS.values() for key in group.keys.values() if key.file_of
}
_ALTERNATIVES = _FILE_KEYS | {secret: file_key for file_key, secret in _FILE_KEYS.items()}
"""Maps `sasl_password` to `sasl_password_file` and back. Each overrides the other in an earlier layer."""
_TEMPLATE = re.compile(r"\{\{[^{}]*\}\}")


@dataclass(slots=True)
class Merged:
    """The winning text of each of elman's keys. Later stages report their problems through it."""

    problems: Problems
    sections: dict[str, Origin] = field(default_factory=dict)
    """Where each of elman's sections first appears, in that order."""
    entries: dict[tuple[str, str], RawSetting] = field(default_factory=dict)
    """The entries by section and declared key name. An entry's own `key` may be an alias."""
    implied_origins: dict[tuple[str, str], Origin] = field(default_factory=dict)
    """The origins of values that come from elsewhere than their own key, such as a systemd credential."""
    _invalid: set[tuple[str, str]] = field(default_factory=set)

    def has(self, section: str, key: str) -> bool:
        return (section, key) in self.entries

    def given(self, section: str, key: str) -> RawSetting | None:
        """The entry that gives the key a value, or that names a file with its value."""
        entries = (self.entries.get((section, name)) for name in (key, _ALTERNATIVES.get(key, key)))
        return next((entry for entry in entries if entry and entry.value.strip()), None)

    def put(self, section: str, key: str, entry: RawSetting) -> None:
        """Set a key whose value needs no expanding."""
        self.entries[section, key] = entry
        self._invalid.discard((section, key))
        try:
            _check_text(entry.value)
        except ValueError as error:
            self.refuse(section, key, str(error))

    def valid(self, section: str, *keys: str) -> bool:
        """Whether none of the keys has been refused. Checks across keys skip those that have."""
        return not any((section, key) in self._invalid for key in keys)

    def text(self, section: str, key: str) -> str | None:
        """The key's text, or None if it is unset or has been refused."""
        entry = self.entries.get((section, key))
        return entry.value if entry and self.valid(section, key) else None

    def origin(self, section: str, key: str) -> Origin:
        entry = self.entries.get((section, key))
        return self.implied_origins.get((section, key), entry.origin if entry else Origin(DEFAULT))

    def all_origins(self) -> dict[str, str]:
        """The origins by `section.key`. A section's own origin is under `position`, which rules show."""
        keys = (*self.entries, *self.implied_origins)
        origins = {f"{section}.{key}": str(self.origin(section, key)) for section, key in keys}
        return origins | {f"{section}.position": str(origin) for section, origin in self.sections.items()}

    def refuse(self, section: str, key: str, cause: str) -> None:
        """Report an error on the key, under the spelling that was written, and mark it as invalid."""
        entry = self.entries.get((section, key))
        self.problems.error(self.origin(section, key), f"{entry.key if entry else key}: {cause}")
        self._invalid.add((section, key))


def merge(layers: Iterable[Layer], environ: Mapping[str, str], problems: Problems) -> Merged:
    merged = Merged(problems)
    referable: dict[str, RawSetting] = {}
    for layer in layers:
        for section, origin in layer.sections.items():
            if not problems.too_many and check_section(section, origin, problems):
                merged.sections.setdefault(section, origin)
        own = _own_entries(layer, problems)
        for (section, key), entry in own.items():
            if entry.value and key in _ALTERNATIVES:
                merged.entries.pop((section, _ALTERNATIVES[key]), None)
        merged.entries |= own
        referable |= {f"{entry.section}:{entry.key}": entry for entry in layer.entries}
    expander = Expander(environ, referable)
    for (section, key), entry in merged.entries.items():
        try:
            value = _expanded_value(entry, expander, secret=keys_of(section)[key].secret)
            merged.entries[section, key] = replace(entry, value=value)
        except ValueError as error:
            merged.refuse(section, key, str(error))
    return merged


def _own_entries(layer: Layer, problems: Problems) -> dict[tuple[str, str], RawSetting]:
    """The layer's entries that set a key of elman's. The others are checked for being mistakes."""
    own: dict[tuple[str, str], RawSetting] = {}
    for entry in layer.entries:
        if problems.too_many:
            break
        if not keys_of(entry.section):
            check_foreign_key(entry, problems)
            continue
        key = entry.declared
        if key is None:
            check_unknown_key(entry, problems)
            continue
        other = own.get((entry.section, _ALTERNATIVES.get(key.name, "")))
        if first := own.get((entry.section, key.name)):
            problems.error(entry.origin, f"{entry.key} is already set at {first.origin}; keep one of them")
        elif other and other.value and entry.value:
            message = f"{entry.key} and {other.key} ({other.origin}) are both set; keep one"
            problems.error(entry.origin, message)
        else:
            is_own_name = entry.loose_key and fold(entry.key) == fold(key.name)
            own[entry.section, key.name] = replace(entry, key=key.name) if is_own_name else entry
    own.pop(("general", "include"), None)
    return own


def _expanded_value(entry: RawSetting, expander: Expander, secret: bool) -> str:
    """The value with its references filled in. Raises ValueError if no key could use it."""
    if entry.error:
        raise ValueError(entry.error)
    _check_text(entry.value)
    value = expander.expand(entry, secret)
    _check_text(value)
    # A password may contain braces by chance, so it counts as a template only if that is all of it.
    template = _TEMPLATE.fullmatch(value) if secret else _TEMPLATE.search(value)
    if template:
        raise ValueError("the value is a {{template}} that was not filled in; write the value itself")
    return value


def _check_text(value: str) -> None:
    if len(value) > MAX_VALUE_LENGTH:
        raise ValueError(f"the value is longer than the limit of {MAX_VALUE_LENGTH:,} characters")
    if UNDECODED in value or re.search("[\0\ud800-\udfff]", value):
        raise ValueError("the value is not UTF-8 text; save it as UTF-8")
