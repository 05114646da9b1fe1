"""Lists the sections that elman ignores, and finds the keys in them that were probably meant for it."""

import re
from collections.abc import Iterable, Iterator

from elman.config.names import fold, keys_of, owning_section
from elman.config.problems import IgnoredSection, Origin, Problem
from elman.config.sources.entries import Layer, RawSetting

_ADDRESS_KEY = re.compile(r".*(bootstrapservers?|brokerlist)|(kafka)?brokers")
_BOUND = "(min|max|optimal)"
_BOUND_KEY = re.compile(rf".*(retention(ms)?{_BOUND}|{_BOUND}retention(ms)?)")
_RULE_KEYS = {"topics", "topic", "tenants", "tenant", "optimal"}


def ignored_sections(layers: Iterable[Layer]) -> tuple[IgnoredSection, ...]:
    origins: dict[str, Origin] = {}
    entries: dict[str, list[RawSetting]] = {}
    for layer in layers:
        for section, origin in layer.sections.items():
            origins.setdefault(section, origin)
        for entry in layer.entries:
            entries.setdefault(entry.section, []).append(entry)
    return tuple(
        IgnoredSection(section, origin, tuple(_doubts(section, entries.get(section, []))))
        for section, origin in origins.items()
        if not keys_of(section)
    )


def stray_addresses(layers: Iterable[Layer]) -> list[Problem]:
    """A warning for each broker address in a section that is ignored."""
    entries = (entry for layer in layers for entry in layer.entries if not keys_of(entry.section))
    return [_about_address(entry) for entry in entries if _is_address(entry)]


def _doubts(section: str, entries: list[RawSetting]) -> Iterator[Problem]:
    """A key that has the very name of one of elman's bounds is left out, since every load warns of it."""
    is_like_a_rule = "retention" in section or any(entry.key in _RULE_KEYS for entry in entries)
    for entry in entries:
        is_bound = _BOUND_KEY.fullmatch(fold(entry.key)) or (
            is_like_a_rule and re.fullmatch(_BOUND, entry.key)
        )
        if _is_address(entry):
            yield _about_address(entry)
        elif is_bound and not owning_section(entry.key):
            message = f"{entry.key} is not read in [{section}]; bounds belong in [kafka] or in a [rule:NAME]"
            yield Problem(entry.origin, message)


def _is_address(entry: RawSetting) -> bool:
    return bool(entry.value.strip() and _ADDRESS_KEY.fullmatch(fold(entry.key)))


def _about_address(entry: RawSetting) -> Problem:
    problem = f"{entry.key} is not read in [{entry.section}]"
    return Problem(entry.origin, f"{problem}; an address for elman belongs in [kafka], as bootstrap_servers")
