"""Exemptions: topics that elman leaves alone for a while, on someone's word."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from elman.fleet.store import Store

KIND = "exemption"


@dataclass(frozen=True, slots=True)
class Exemption:
    id: str
    """Stored by id, not by pattern, so that clearing an expired one cannot take its renewal along."""
    pattern: str
    reason: str
    principal: str
    created_at_ms: int
    expires_at_ms: int

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "pattern": self.pattern,
            "reason": self.reason,
            "principal": self.principal,
            "createdAtMs": self.created_at_ms,
            "expiresAtMs": self.expires_at_ms,
        }


class Exemptions:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[Exemption]:
        """The longest-lived first, and those that have run out until a sweep has recorded their end."""
        found = []
        for name in self._store.names(KIND):
            entry = self._store.get(KIND, name) or {}
            with suppress(ValueError, KeyError, TypeError, OverflowError):
                texts = (str(entry["pattern"]), str(entry["reason"]), str(entry["principal"]))
                found.append(Exemption(name, *texts, int(entry["createdAtMs"]), int(entry["expiresAtMs"])))
        return sorted(found, key=lambda exemption: (-exemption.expires_at_ms, exemption.id))

    def active(self, now_ms: int) -> tuple[Exemption, ...]:
        return tuple(exemption for exemption in self.all() if exemption.expires_at_ms > now_ms)

    def put(self, exemption: Exemption) -> None:
        self._store.put(KIND, exemption.id, exemption.to_json())

    def drop(self, exemption: Exemption) -> None:
        self._store.put(KIND, exemption.id, None)


def covering(exemptions: Iterable[Exemption], topic: str) -> Exemption | None:
    for exemption in exemptions:
        if fnmatchcase(topic, exemption.pattern):
            return exemption
    return None
