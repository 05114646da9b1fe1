"""What was measured of one topic, and the impact of a cut that follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass

from elman.policy.guard import Evidence, GroupLag, Impact
from elman.policy.retention import Retention
from elman.policy.unknown import NOT_ASKED, Unknown

Offsets = Mapping[int, int]
"""By partition."""


@dataclass(frozen=True, slots=True)
class Needs:
    """What must be measured of one topic."""

    retention: Retention
    """The retention whose impact is wanted."""
    only_if_new: bool = False
    """The extent is enough, unless it shows that the topic is new."""
    sizes: bool = False
    """The sizes are wanted even if the retention expires nothing."""


@dataclass(frozen=True, slots=True)
class Extent:
    """A topic's offsets, and where a retention would cut it now."""

    start: Offsets
    end: Offsets
    cut: Offsets

    @property
    def young(self) -> bool:
        """It has never expired a record, and the retention would expire none."""
        return not any(self.cut.values())

    @property
    def empty(self) -> bool:
        return self.start == self.end

    def within(self, found: Mapping[int, int | None]) -> Offsets:
        """Offsets that were found by time. Where no record is that young, all of them are older."""
        return {
            partition: end
            if (at := found.get(partition)) is None
            else max(self.start[partition], min(at, end))
            for partition, end in self.end.items()
        }

    def records_before(self, offsets: Offsets) -> int:
        return sum(offset - self.start[partition] for partition, offset in offsets.items())


@dataclass(frozen=True, slots=True)
class Ages:
    """Offsets found by time. Kafka's search stops at the first record that is young enough."""

    expiring: Offsets
    """The retention expires the records before these within the loss horizon."""
    overdue: Offsets
    """The records before these are older than `unread_age`."""
    future: Offsets
    """The first record stamped in the future, for the partitions that have one. No search gets past it."""

    @property
    def obstacles(self) -> tuple[tuple[int, int], ...]:
        """The partitions and offsets of those records at which a search stopped."""
        stops = {*self.expiring.items(), *self.overdue.items()}
        return tuple(sorted(stops.intersection(self.future.items())))


@dataclass(frozen=True, slots=True)
class CommittedOffsets:
    """Where one consumer group is in one topic."""

    offsets: Offsets
    """The group may need a partition that is missing here from its start."""
    evidence: Evidence = Evidence.COMMITS
    vanished_at_ms: int | None = None

    def vanished(self, at_ms: int) -> "CommittedOffsets":
        """This position, once Kafka no longer shows the group in the topic."""
        evidence = Evidence.VANISHED if self.offsets else Evidence.DEPARTED
        return CommittedOffsets(self.offsets, evidence, self.vanished_at_ms or at_ms)

    def next_to_read(self, partition: int, start: int, end: int) -> int:
        """With no commit, or one outside the log, a consumer may need the log from its start.

        Read the groups before the offsets: otherwise a consumer that keeps up is beyond the measured end.
        """
        committed = self.offsets.get(partition, start)
        return committed if start <= committed <= end else start

    def is_behind(self, extent: Extent) -> bool:
        return any(
            self.next_to_read(index, extent.start[index], end) < end for index, end in extent.end.items()
        )


@dataclass(frozen=True, slots=True)
class Measured:
    extent: Extent
    readers: Mapping[str, CommittedOffsets]
    other_readers: Unknown | None = None
    """Set when groups could not be read, so that any group may be missing from `readers`."""
    ages: Ages | Unknown = NOT_ASKED
    sizes: Mapping[int, int] | Unknown = NOT_ASKED
    """The bytes on the disk of one replica, by partition."""
    local_start: Offsets | Unknown = NOT_ASKED
    """The first offsets on that disk. They are past the extent's start only on a tiered topic."""


def retention_impact(measured: Measured | Unknown) -> Impact | Unknown:
    """The impact of the retention that the topic was measured for."""
    if isinstance(measured, Unknown):
        return measured
    extent, ages = measured.extent, measured.ages
    if isinstance(ages, Unknown):
        return ages
    lags = (_lag(group, position, extent, ages) for group, position in measured.readers.items())
    hidden = (extent.end[index] - at - 1 for index, at in ages.future.items() if ages.expiring[index] == at)
    return Impact(
        records=extent.records_before(extent.cut),
        bytes=_bytes_before(extent.cut, measured),
        records_soon=extent.records_before(ages.expiring),
        lags=tuple(lag for lag in lags if lag.unread),
        undated=sum(hidden),
        other_lags=measured.other_readers,
    )


def cut_impact(measured: Measured, cut: Offsets) -> Impact:
    """The impact of losing the records before these offsets at once."""
    extent, ages = measured.extent, Ages(cut, cut, {})
    lags = (_lag(group, position, extent, ages) for group, position in measured.readers.items())
    records = extent.records_before(cut)
    losing = tuple(lag for lag in lags if lag.at_risk)
    return Impact(records, _bytes_before(cut, measured), records, losing, other_lags=measured.other_readers)


def _lag(group: str, position: CommittedOffsets, extent: Extent, ages: Ages) -> GroupLag:
    unread = overdue = at_risk = 0
    undated = False
    for index, end in extent.end.items():
        at = position.next_to_read(index, extent.start[index], end)
        old = ages.overdue[index]
        if ages.future.get(index) == old and old + 1 < end and at < end:
            old, undated = end, True
        unread += end - at
        overdue += max(0, old - at)
        at_risk += max(0, ages.expiring[index] - at)
    return GroupLag(group, unread, overdue, at_risk, position.evidence, undated)


def _bytes_before(cut: Offsets, measured: Measured) -> int | None:
    """Each of a partition's records, remote ones too, is taken to be as large as those on its disk."""
    extent, sizes, local_start = measured.extent, measured.sizes, measured.local_start
    total = 0
    for index, offset in cut.items():
        if offset == extent.start[index]:
            continue
        if isinstance(sizes, Unknown) or isinstance(local_start, Unknown):
            return None
        on_disk = extent.end[index] - local_start[index]
        if on_disk <= 0 or index not in sizes:
            return None
        total += sizes[index] * (offset - extent.start[index]) // on_disk
    return total
