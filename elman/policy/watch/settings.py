"""The kinds of risk, and the settings of `[watch]`."""

from dataclasses import dataclass
from enum import StrEnum


class RiskKind(StrEnum):
    UNREAD_EXPIRING = "unread_expiring"
    UNREAD_LOST = "unread_lost"
    DISK_FILLING = "disk_filling"
    SIZE_LIMIT = "size_limit"
    OVERDUE = "overdue"


@dataclass(frozen=True, slots=True)
class WatchSettings:
    enabled: bool = True
    unread_at: float = 0.75
    disk_at: float = 0.8
    warn_of: tuple[RiskKind, ...] = tuple(kind for kind in RiskKind if kind is not RiskKind.OVERDUE)


RELAXED = 0.95
"""A risk that has begun ends only below this share of its threshold, so that a value near it cannot flap."""
