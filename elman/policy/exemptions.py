"""Exemptions: topics that elman leaves alone for a while, because an admin asked it to."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from elman.policy.unknown import Unknown

PATTERN = re.compile(r"[A-Za-z0-9._*?\[\]!-]{1,249}")
"""What an exemption's pattern may look like: a topic name, or a glob that can match one."""


@dataclass(frozen=True, slots=True)
class Exemption:
    id: str
    """The key in the store. If the pattern were the key, removing an expired one could remove its renewal."""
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
    """The topics that it may cover. It is `*` if the entry has no valid pattern."""


@dataclass(frozen=True, slots=True)
class KnownExemptions:
    active: tuple[Exemption, ...] = ()
    unreadable: tuple[UnreadableExemption, ...] = ()
    read_error: Unknown | None = None
    """Set if the state topic could not be read to its end, so that an exemption may be missing."""

    def without(self, ids: Container[str]) -> "KnownExemptions":
        active = tuple(one for one in self.active if one.id not in ids)
        return KnownExemptions(
            active, tuple(one for one in self.unreadable if one.id not in ids), self.read_error
        )


def covering(exemptions: Iterable[Exemption], topic: str) -> Exemption | None:
    for exemption in exemptions:
        if fnmatchcase(topic, exemption.pattern):
            return exemption
    return None
