"""What a look at the cluster tells the sweeps that follow it, and when the next look is due."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from elman.policy.adjust.adjustment import DiskUse
from elman.policy.adjust.settings import ExtendSettings, ShrinkSettings
from elman.policy.retention import Retention

Place = tuple[int, str]
"""A broker's id, and the path of one of its log directories."""

_LOOKS_PER_SETTLE = 4
"""How often a disk that stays under pressure is looked at."""


class Unread(NamedTuple):
    """A group's oldest unread record."""

    group: str
    age_ms: int
    """It is never below the truth at the time of the look."""


class Cut(NamedTuple):
    """One topic's part in freeing a disk."""

    retention: Retention
    disk: DiskUse
    frees: int
    """The bytes of whole segments that leave that disk, going by the average record."""


@dataclass(frozen=True, slots=True)
class TopicOutlook:
    at_ms: int
    retention: Retention
    """What the topic had. The rest says nothing about the topic once it has another."""
    oldest: Unread | None = None
    """Among all groups that the guard counts."""
    oldest_followed: Unread | None = None
    """Among the groups for which `[extend]` acts."""
    are_readers_known: bool = True
    markers: frozenset[tuple[int, int]] = frozenset()
    """The partition and the offset of each transaction marker at which a group has stopped."""
    fullest: DiskUse | None = None
    """Of the topic's disks that are in sight."""
    are_disks_seen: bool = True
    cut: Cut | None = None
    baseline_fits: bool = False
    """Of a shrunk topic: with its baseline, each of its disks would stay under `to` at today's rates."""

    @property
    def read_until_ms(self) -> int:
        """If the readers are known, every group has read the records that are stamped before this time."""
        return self.at_ms - (self.oldest.age_ms if self.oldest else 0)


class Spared(Enum):
    """Why bytes on a disk cannot be freed."""

    MINIMUM = auto()
    UNREAD = auto()
    SEGMENTS = auto()
    EXEMPT = auto()
    HELD = auto()
    OVERRULED = auto()
    REFUSED = auto()
    TIERED = auto()
    COMPACTED = auto()
    UNMEASURED = auto()
    UNMANAGED = auto()
    OTHER_FILES = auto()


@dataclass(frozen=True, slots=True)
class Shortfall:
    """A disk that `[shrink]` cannot bring down to `to`."""

    disk: DiskUse
    missing_bytes: int
    spared: Mapping[Spared, int]
    """What stays on the disk, in bytes."""
    blind: str | None = None
    """Why a consumer may be out of sight, so that nothing at all is cut."""


@dataclass(frozen=True, slots=True)
class VolumeOutlook:
    total_bytes: int
    used_bytes: int
    settled_at_ms: int
    """Until then, a cut may still be freeing space here."""


@dataclass(frozen=True, slots=True)
class Outlook:
    at_ms: int
    topics: Mapping[str, TopicOutlook] = field(default_factory=dict)
    """Only those that are adjusted or overruled, or for which something may be due."""
    volumes: Mapping[Place, VolumeOutlook] = field(default_factory=dict)
    shortfalls: tuple[Shortfall, ...] = ()
    unseen_disks: bool = False
    reader_due_at_ms: float = math.inf
    """When some topic will need more time, if all consumers stop now."""
    short_of_time: frozenset[str] = frozenset()
    """The topics that need more time already, for a group that `[extend]` follows."""
    unchecked: str | None = None
    """Why a group may be behind although this look does not show it."""


def is_look_due(
    last: Outlook, used_now: Mapping[Place, int], extend: ExtendSettings, shrink: ShrinkSettings, now: int
) -> bool:
    """Whether to look again before the next round. `used_now` has the bytes on each volume."""
    if now >= last.reader_due_at_ms:
        return True
    elapsed_ms = max(1, now - last.at_ms)
    for place, used in used_now.items():
        if (volume := last.volumes.get(place)) is None:
            continue
        if extend.enabled and volume.used_bytes <= extend.disk_limit * volume.total_bytes < used:
            return True
        growth = max(0, used - volume.used_bytes) * shrink.settle_ms / elapsed_ms
        may_cut = now >= volume.settled_at_ms and elapsed_ms >= shrink.settle_ms / _LOOKS_PER_SETTLE
        if shrink.enabled and may_cut and used + growth > shrink.above * volume.total_bytes:
            return True
    return False
