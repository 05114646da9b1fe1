"""Finds the offset before which a partition's records are known to be older than a cut-off.

Kafka's search by time looks only into the first segment whose newest timestamp is young enough. An offset
that it finds is proof: every dated record before it is older. Finding nothing proves nothing, because that
is also the answer when:

- the records have no timestamp,
- the segment lies before the log's start, and waits to be removed after a DeleteRecords, or
- the segment's only young records have been deleted, as is done to one that is stamped in the future.

Young records can follow in each case. So a partition in which nothing is found is searched for ever later
times before the cut-off, and is old only as far as those searches lead. All partitions share each request.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge, Stamped
from elman.policy.measured import Extent


@dataclass(frozen=True, slots=True)
class Boundary:
    """Where the old records of one partition end."""

    old_before: int
    """The records before this offset are known to be old."""
    undated_before: int
    """The records from `old_before` up to this offset are of an age that Kafka's search cannot tell."""
    young: Stamped | None = None
    """The first record that is not old, if one was found."""
    open_transaction: bool = False
    """The two offsets stop short, at the first record of a transaction that is still open."""

    def up_to(self, stable: int) -> "Boundary":
        if self.undated_before <= stable:
            return self
        return Boundary(min(self.old_before, stable), stable, open_transaction=True)


async def find_boundaries(
    admin: Admin, extents: Mapping[str, Extent], cutoff_ms: int
) -> dict[str, dict[int, Boundary] | KafkaError]:
    """The boundary of each partition that has records.

    The extents are read before this search, so no boundary takes in a record that is appended meanwhile.
    """
    filled = {
        topic: [index for index, end in extent.end.items() if extent.start[index] < end]
        for topic, extent in extents.items()
    }
    results: dict[str, dict[int, Boundary] | KafkaError] = {topic: {} for topic in extents}
    filled = {topic: indexes for topic, indexes in filled.items() if indexes}
    if not filled:
        return results
    stable = await admin.list_offsets(dict.fromkeys(filled, Edge.LAST_STABLE))
    young, first = await asyncio.gather(
        admin.search_by_time({topic: dict.fromkeys(indexes, cutoff_ms) for topic, indexes in filled.items()}),
        admin.search_by_time({topic: dict.fromkeys(indexes, 0) for topic, indexes in filled.items()}),
    )
    searches: dict[tuple[str, int], _Bisection] = {}
    for topic, indexes in filled.items():
        extent, young_of, first_of = extents[topic], young[topic], first[topic]
        if isinstance(young_of, KafkaError) or isinstance(first_of, KafkaError):
            results[topic] = next(one for one in (young_of, first_of) if isinstance(one, KafkaError))
            continue
        results[topic] = boundaries = {}
        for index in indexes:
            start, end, oldest = extent.start[index], extent.end[index], first_of[index]
            if young_of[index] is None and oldest and oldest.at_ms < cutoff_ms:
                searches[topic, index] = _Bisection(oldest, cutoff_ms, end)
            else:
                boundaries[index] = _boundary(start, end, oldest, young_of[index] or oldest)
    errors = await _bisect(admin, searches)
    for (topic, index), search in searches.items():
        if isinstance(known := results[topic], dict):
            known[index] = Boundary(search.old_before, search.end)
    for topic in filled:
        results[topic] = errors.get(topic) or _committed(results[topic], stable[topic], extents[topic])
    return results


async def read_while_old(admin: Admin, topic: str, index: int, start: int, end: int, cutoff_ms: int) -> int:
    """Read from `start` up to `end`, and return the first offset that is not shown to have an old record.

    A read leaves out the records of aborted transactions, which may be young, so a gap ends it too.
    """
    offset = start
    while offset < end and (page := await admin.read_records(topic, index, offset, end - offset)).records:
        for record in page.records:
            if record.offset != offset or record.timestamp_ms is None or record.timestamp_ms >= cutoff_ms:
                return min(offset, end)
            offset += 1
    return min(offset, end)


def _boundary(start: int, end: int, oldest: Stamped | None, young: Stamped | None) -> Boundary:
    """`oldest` is the first record with a timestamp. Behind a segment that awaits removal it is not found."""
    if young is None:
        return Boundary(start, end)
    stop = max(start, min(young.offset, end))
    has_no_old_stamp = oldest is not None and oldest.offset >= stop
    return Boundary(start if has_no_old_stamp else stop, stop, young)


def _committed(
    boundaries: dict[int, Boundary] | KafkaError,
    stable: Mapping[int, int | None] | KafkaError,
    extent: Extent,
) -> dict[int, Boundary] | KafkaError:
    """Keep the boundaries from passing the last stable offsets."""
    if isinstance(boundaries, KafkaError):
        return boundaries
    if isinstance(stable, KafkaError):
        return stable
    return {
        index: boundary.up_to(max(extent.start[index], stable.get(index) or 0))
        for index, boundary in sorted(boundaries.items())
    }


class _Bisection:
    """The search for the last old record that Kafka will show in one partition.

    It holds the times from `_low` up to `_high`, at which a later record may still be found. Each answer at
    least halves them, so it ends within about 40 requests.
    """

    def __init__(self, oldest: Stamped, cutoff_ms: int, end: int) -> None:
        self.end = end
        self.old_before = min(oldest.offset + 1, end)
        self._cutoff_ms = cutoff_ms
        self._low, self._high = oldest.at_ms + 1, cutoff_ms

    @property
    def is_open(self) -> bool:
        return self.old_before < self.end and self._low < self._high

    @property
    def time(self) -> int:
        return (self._low + self._high) // 2

    def take(self, found: Stamped | None) -> None:
        """Take Kafka's answer for `time`."""
        if found is None or found.at_ms >= self._cutoff_ms:
            self._high = self.time
        else:
            self.old_before = max(self.old_before, min(found.offset + 1, self.end))
            self._low = max(found.at_ms, self.time) + 1


async def _bisect(admin: Admin, searches: Mapping[tuple[str, int], _Bisection]) -> dict[str, KafkaError]:
    """Run all the searches to their end, side by side. Returns the errors, by topic."""
    errors: dict[str, KafkaError] = {}
    while True:
        times: dict[str, dict[int, int]] = {}
        for (topic, index), search in searches.items():
            if search.is_open and topic not in errors:
                times.setdefault(topic, {})[index] = search.time
        if not times:
            return errors
        for topic, answer in (await admin.search_by_time(times)).items():
            if isinstance(answer, KafkaError):
                errors[topic] = answer
            else:
                for index in times[topic]:
                    searches[topic, index].take(answer[index])
