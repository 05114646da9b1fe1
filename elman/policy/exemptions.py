"""Exemptions: topics that elman leaves alone for a while, on someone's word."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from elman.policy.unknown import Unknown

PATTERN = re.compile(r"[A-Za-z0-9._*?\[\]!-]{1,249}")
"""The names and globs that can match a topic."""


@dataclass(frozen=True, slots=True)
class Exemption:
    id: str
    """Stored by id, not by pattern, so that clearing an expired one cannot take its renewal along."""
    pattern: str
    reason: str
    principal: str
    created_at_ms: int
    expires_at_ms: int


@dataclass(frozen=True, slots=True)
class UnreadableExemption:
    """A stored exemption of a version or shape that this release does not know."""

    id: str
    pattern: str
    """The topics that it may cover: `*` unless the entry names them."""


@dataclass(frozen=True, slots=True)
class KnownExemptions:
    active: tuple[Exemption, ...] = ()
    unreadable: tuple[UnreadableExemption, ...] = ()
    rest: Unknown | None = None
    """Set when the stored exemptions could not be read to their end."""


def covering(exemptions: Iterable[Exemption], topic: str) -> Exemption | None:
    for exemption in exemptions:
        if fnmatchcase(topic, exemption.pattern):
            return exemption
    return None
