"""What each log directory holds, who writes to it, and when it will be full."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from elman.policy.watch.growth import Growth, Ramp, grown_after, time_to_grow

_SAME_VOLUME_SLACK = 0.001
"""A broker reads its directories' free space one after the other, so one volume's figures can differ."""
_RAMP_STEP = 1.01
"""Ramps whose lengths differ by less than this factor are kept as one, however many partitions there are."""


@dataclass(slots=True)
class Use:
    """What some replicas hold, and what is written to them."""

    bytes: int = 0
    bytes_per_ms: float = 0.0
    bytes_today: int = 0
    is_rated: bool = False
    """False while no rate is known for any of the replicas."""

    def add(self, size: int, growth: Growth | None) -> None:
        self.bytes += size
        if growth:
            self.bytes_per_ms += growth.bytes_per_ms
            self.bytes_today += growth.bytes_today
            self.is_rated = True

    @staticmethod
    def total(uses: Iterable["Use"]) -> "Use":
        total = Use()
        for use in uses:
            total.add(use.bytes, Growth(use.bytes_per_ms, use.bytes_today) if use.is_rated else None)
        return total


@dataclass(slots=True)
class Directory:
    """One log directory. It is filled in as the topics are measured."""

    broker: int
    path: str
    total_bytes: int | None
    """This and `usable_bytes` are of the directory's volume. They are None if the broker does not say."""
    usable_bytes: int | None
    tenants: dict[str | None, Use] = field(default_factory=dict)
    """None stands for the topics that are in no lane."""
    unrated_bytes: int = 0
    """The bytes of the replicas whose growth could not be measured."""
    is_in_doubt: bool = False
    """A failure that should pass has left some growth out."""
    expiring: Use = field(default_factory=Use)
    """The replicas whose size follows from their retention."""
    rates_by_length: defaultdict[float, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def use(self) -> Use:
        return Use.total(self.tenants.values())

    def add(self, tenant: str | None, size: int, growth: Growth | None, *, expires: bool) -> None:
        if (use := self.tenants.get(tenant)) is None:
            use = self.tenants[tenant] = Use()
        use.add(size, growth)
        if growth is None:
            return
        if expires:
            self.expiring.add(size, growth)
        for for_ms, rate in growth.ramps:
            self.rates_by_length[_rounded_up(for_ms)] += rate


@dataclass(frozen=True, slots=True)
class Disk:
    """A log directory whose volume's size is known, with the forecast for that volume."""

    directory: Directory
    total_bytes: int
    used_bytes: int
    """All that the volume holds, Kafka's or not."""
    ramps: tuple[Ramp, ...]
    expiring: Use
    places: frozenset[tuple[int, str]] = frozenset()
    """The broker and the path of each log directory on the volume, this one included."""

    @property
    def used_ratio(self) -> float:
        return self.used_bytes / self.total_bytes

    @property
    def full_in_ms(self) -> float:
        """It is infinity if the volume never fills at today's rates."""
        return time_to_grow(self.ramps, self.total_bytes - self.used_bytes)

    def used_after(self, ms: float) -> int:
        return int(min(self.total_bytes, self.used_bytes + grown_after(self.ramps, ms)))

    def affords_ms(self, share: float) -> float:
        """The retention that all topics could have within this share of the volume, at today's rates."""
        room = share * self.total_bytes - (self.used_bytes - self.expiring.bytes)
        return max(0.0, room) / self.expiring.bytes_per_ms if self.expiring.bytes_per_ms else math.inf


def forecast(directories: Sequence[Directory]) -> list[Disk]:
    """A disk for each directory whose size is known. Directories on one volume fill it together."""
    disks = []
    for directory in directories:
        total, usable = directory.total_bytes, directory.usable_bytes
        if not total or usable is None:
            continue
        sharing = [other for other in directories if other is directory or _share_volume(directory, other)]
        ramps = tuple(Ramp(*ramp) for other in sharing for ramp in other.rates_by_length.items())
        expiring = Use.total(other.expiring for other in sharing)
        places = frozenset((other.broker, other.path) for other in sharing)
        disks.append(Disk(directory, total, max(0, total - usable), ramps, expiring, places))
    return disks


def _share_volume(one: Directory, other: Directory) -> bool:
    """Kafka does not name volumes. One volume shows the same figures twice, and has room for both."""
    total, usable = one.total_bytes or 0, one.usable_bytes or 0
    if (one.broker, total) != (other.broker, other.total_bytes) or other.usable_bytes is None:
        return False
    slack = total * _SAME_VOLUME_SLACK
    holds_both = one.use.bytes + other.use.bytes <= total - usable + slack
    return abs(usable - other.usable_bytes) <= slack and holds_both


def _rounded_up(for_ms: float) -> float:
    if for_ms == math.inf:
        return for_ms
    return float(_RAMP_STEP ** math.ceil(math.log(max(1.0, for_ms), _RAMP_STEP)))
