"""What was measured of one topic, and the impact of a cut that follows from it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from elman.policy.guard import Evidence, Freed, GroupLag, Impact
from elman.policy.retention import Retention
from elman.policy.unknown import NOT_ASKED, Unknown

Offsets = Mapping[int, int]
"""An offset for each partition of one topic."""
RecordPositions = tuple[tuple[int, int], ...]
"""The partition and the offset of each of some records."""

DEFAULT_SEGMENT_BYTES = 2**30
"""Kafka's default for `segment.bytes`."""
MAX_SEGMENT_BYTES = 2**31 - 1
"""No segment is larger, whatever the topic's config is or was."""


@dataclass(frozen=True, slots=True)
class Needs:
    """What must be measured of one topic."""

    retention: Retention
    """The retention whose impact is wanted."""
    only_if_new: bool = False
    """The question is whether the topic is new. If its `Extent` rules that out, nothing more is measured."""
    sizes: bool = False
    """The partitions' sizes are wanted even if the retention would expire nothing."""
    unread_age_ms: int | None = None
    """The age from which an unread record counts as overdue, if that is not the guard's `unread_age`."""


@dataclass(frozen=True, slots=True)
class Extent:
    """A topic's start and end offsets. The measured retention would expire the records before `cut` now."""

    start: Offsets
    end: Offsets
    cut: Offsets

    @property
    def young(self) -> bool:
        """Whether the topic has never expired a record, and the retention would expire none."""
        return not any(self.cut.values())

    @property
    def empty(self) -> bool:
        return self.start == self.end

    def clamp(self, found: Mapping[int, int | None]) -> Offsets:
        """Fit the offsets that ListOffsets found between `start` and `end`.

        Kafka finds no offset if every record is older than the timestamp. That counts as the end.
        """
        offsets = dict(self.end)
        for partition, end in self.end.items():
            if (offset := found.get(partition)) is not None:
                offsets[partition] = max(self.start[partition], min(offset, end))
        return offsets

    def records_before(self, offsets: Offsets) -> int:
        return sum(offset - self.start[partition] for partition, offset in offsets.items())


@dataclass(frozen=True, slots=True)
class Ages:
    """Offsets that were found by timestamp. Kafka's search stops at the first record that is young enough."""

    expiring: Offsets
    """The retention expires the records before these within the loss horizon."""
    overdue: Offsets
    """The records before these are older than `unread_age`."""
    future: Offsets
    """The first record stamped in the future, in each partition that has one. Every search stops there."""

    @property
    def blocking_records(self) -> RecordPositions:
        """The records stamped in the future that have really stopped one of the two searches."""
        stops = {*self.expiring.items(), *self.overdue.items()}
        return tuple(sorted(stops.intersection(self.future.items())))


@dataclass(frozen=True, slots=True)
class CommittedOffsets:
    """Where one consumer group is in one topic."""

    offsets: Offsets
    """If a partition is missing here, the group may need all of its records."""
    evidence: Evidence = Evidence.COMMITS
    vanished_at_ms: int | None = None

    def vanished(self, at_ms: int) -> "CommittedOffsets":
        """What these offsets become once Kafka no longer shows the group in the topic."""
        evidence = Evidence.VANISHED if self.offsets else Evidence.DEPARTED
        return CommittedOffsets(self.offsets, evidence, self.vanished_at_ms or at_ms)

    def next_to_read(self, partition: int, start: int, end: int) -> int:
        """The committed offset, or the log's start if there is no commit or it is outside the log.

        Callers must read the commits before the end offsets. Otherwise a consumer that keeps up has
        committed beyond `end`, and counts as having read nothing.
        """
        committed = self.offsets.get(partition, start)
        return committed if start <= committed <= end else start


@dataclass(frozen=True, slots=True)
class Measured:
    """One topic's offsets and sizes, with the commits of the consumer groups that read it."""

    extent: Extent
    readers: Mapping[str, CommittedOffsets]
    other_readers: Unknown | None = None
    """Set when groups could not be read, so that any group may be missing from `readers`."""
    ages: Ages | Unknown = NOT_ASKED
    sizes: Mapping[int, int] | Unknown = NOT_ASKED
    """The bytes on the disk of one replica, by partition."""
    local_start: Offsets | Unknown = NOT_ASKED
    """The first offsets on that disk. They are past the extent's start only on a tiered topic."""
    first_dated: Offsets | Unknown = NOT_ASKED
    """The first record with a timestamp, or the end. It is asked for only where all records seem expired."""
    segment_bytes: int | None = None
    compacted: bool = False
    tiered: bool = False

    @property
    def is_anyone_behind(self) -> bool:
        start, end = self.extent.start, self.extent.end
        filled = [partition for partition in end if start[partition] < end[partition]]
        return any(
            commits.offsets.get(one) != end[one] for commits in self.readers.values() for one in filled
        )


def past_markers(measured: Measured, markers: Collection[tuple[int, int]]) -> Measured:
    """Move each commit that stands at one of these transaction markers past it. No consumer is given one."""
    readers = {}
    for group, commits in measured.readers.items():
        offsets = {index: at + 1 if (index, at) in markers else at for index, at in commits.offsets.items()}
        readers[group] = replace(commits, offsets=offsets)
    return replace(measured, readers=readers)


def retention_impact(measured: Measured | Unknown) -> Impact | Unknown:
    """The impact of the retention that the topic was measured for."""
    if isinstance(measured, Unknown):
        return measured
    extent, ages = measured.extent, measured.ages
    if isinstance(ages, Unknown):
        return ages
    lags = _lags(measured, ages)
    undated = sum(
        extent.end[partition] - offset - 1
        for partition, offset in ages.future.items()
        if ages.expiring[partition] == offset
    )
    return Impact(
        records=extent.records_before(extent.cut),
        bytes=_bytes_before(extent.cut, measured),
        records_soon=extent.records_before(ages.expiring),
        lags=tuple(lag for lag in lags if lag.unread),
        undated=undated,
        other_lags=measured.other_readers,
        freed=_freed_before(extent.cut, measured, by_age=True),
        at_most=measured.compacted,
    )


def cut_impact(measured: Measured, cut: Offsets) -> Impact:
    """The impact of losing the records before these offsets at once."""
    extent, ages = measured.extent, Ages(cut, cut, {})
    lags = _lags(measured, ages)
    records = extent.records_before(cut)
    losing = tuple(lag for lag in lags if lag.at_risk)
    return Impact(
        records=records,
        bytes=_bytes_before(cut, measured),
        records_soon=records,
        lags=losing,
        other_lags=measured.other_readers,
        freed=_freed_before(cut, measured, by_age=False),
        at_most=measured.compacted,
    )


def in_whole_segments(size: int, measured: Measured) -> Freed:
    """What is freed when the first `size` bytes of a partition are given up. The last segment of them stays.

    Lowering `segment.bytes` splits no segment, and Kafka does not show when it was lowered. So the lower
    bound allows for a segment of Kafka's default size at least.
    """
    if measured.tiered:  # A segment leaves the disk only once it has been uploaded.
        return Freed(most=size)
    segment = measured.segment_bytes or MAX_SEGMENT_BYTES
    return Freed(max(0, size - max(segment, DEFAULT_SEGMENT_BYTES)), size, max(0, size - segment))


def _lags(measured: Measured, ages: Ages) -> Iterator[GroupLag]:
    """Each group begins as one with no commit, so the work grows with the commits and not the partitions."""
    extent = measured.extent
    if not measured.readers:
        return
    from_start = {index: _unread(index, extent.start[index], extent, ages) for index in extent.end}
    without_commits = [sum(column) for column in zip(*from_start.values(), strict=True)] or [0] * 4
    for group, commits in measured.readers.items():
        counts = without_commits
        for partition in commits.offsets.keys() & extent.end.keys():
            offset = commits.next_to_read(partition, extent.start[partition], extent.end[partition])
            own = _unread(partition, offset, extent, ages)
            counts = [
                total - old + new for total, old, new in zip(counts, from_start[partition], own, strict=True)
            ]
        unread, overdue, at_risk, undated = counts
        yield GroupLag(group, unread, overdue, at_risk, commits.evidence, undated > 0)


def _unread(partition: int, next_offset: int, extent: Extent, ages: Ages) -> tuple[int, int, int, bool]:
    """The records from an offset on: all, the overdue ones, those at risk, and whether some are undated."""
    end, overdue_end, undated = extent.end[partition], ages.overdue[partition], False
    if ages.future.get(partition) == overdue_end and overdue_end + 1 < end and next_offset < end:
        # The search stopped at a record stamped in the future, so those after it may be overdue too.
        overdue_end, undated = end, True
    overdue, at_risk = max(0, overdue_end - next_offset), max(0, ages.expiring[partition] - next_offset)
    return end - next_offset, overdue, at_risk, undated


def _bytes_before(cut: Offsets, measured: Measured) -> int | None:
    """Estimate the size of the records before `cut`, remote ones too, from the average record on disk."""
    extent, sizes, local_start = measured.extent, measured.sizes, measured.local_start
    total = 0
    for partition, offset in cut.items():
        if offset == extent.start[partition]:
            continue
        if isinstance(sizes, Unknown) or isinstance(local_start, Unknown):
            return None
        on_disk = extent.end[partition] - local_start[partition]
        if on_disk <= 0 or partition not in sizes:
            return None
        total += sizes[partition] * (offset - extent.start[partition]) // on_disk
    return total


def _freed_before(cut: Offsets, measured: Measured, *, by_age: bool) -> Freed | None:
    """What the loss of the records before `cut` frees, if they are as large as the average record on disk.

    An expiry `by_age` can take the active segment too. DeleteRecords always leaves that one.
    """
    extent, sizes, local_start = measured.extent, measured.sizes, measured.local_start
    total = Freed()
    for partition, offset in cut.items():
        if offset == extent.start[partition]:
            continue
        if isinstance(local_start, Unknown):
            return None
        first, end = local_start[partition], extent.end[partition]
        if offset <= first:  # These records are only in remote storage.
            continue
        if isinstance(sizes, Unknown) or partition not in sizes:
            return None
        size = sizes[partition] * (offset - first) // (end - first)
        if by_age and offset == end:
            total += Freed(size, size, size) if _expires_whole(partition, measured) else Freed(most=size)
        elif measured.compacted and offset < end:  # The oldest offsets may have hardly any records left.
            total += Freed(most=size)
        else:
            total += in_whole_segments(size, measured)
    return total


def _expires_whole(partition: int, measured: Measured) -> bool:
    """Whether a partition in which Kafka's search found no young record is sure to lose every segment.

    The search also finds nothing if the records have no timestamp, or if it stops in a segment whose young
    records have been deleted. Such a segment keeps those behind it from expiring too.
    """
    dated = measured.first_dated
    if measured.tiered or measured.extent.start[partition] or isinstance(dated, Unknown):
        return False
    return dated[partition] < measured.extent.end[partition]
