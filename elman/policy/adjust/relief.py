"""Shares out the bytes that full disks must get back. Whoever can free the most pays first.

The ages of records come from searches by time, and this module has no I/O. So its functions are generators:
each yields the searches that it needs, and goes on once the caller has noted the answers in the timelines.
"""

from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from elman.policy.adjust.adjustment import DiskUse
from elman.policy.adjust.ages import rounded_up
from elman.policy.adjust.freed import freed_share, share_before, times_to_search
from elman.policy.adjust.outlook import Cut, Place, Shortfall, Spared
from elman.policy.retention import Retention
from elman.policy.watch.topic_log import TopicLog

WORTH_CUTTING = 0.01
"""If the goal is out of reach, topics that together free less than this share of the disk are left alone."""
_PRECISION = 0.01
_MAX_PASSES = 3
"""One pass for each of `times_to_search`. A search that has failed is not repeated for ever."""

Searches = dict[str, dict[int, int]]
"""The time to ask for, by topic and partition."""


class Replica(NamedTuple):
    place: Place
    partition: int
    size: int


@dataclass(frozen=True, slots=True)
class Candidate:
    """A topic that may be cut as far as its floor."""

    log: TopicLog
    replicas: tuple[Replica, ...]
    floor: Retention
    floor_cause: Spared
    is_refused: bool
    """Kafka has refused its last change. It is tried again, and nothing is expected of that."""


@dataclass(frozen=True, slots=True)
class Pressure:
    """A volume that must get bytes back."""

    disk: DiskUse
    places: frozenset[Place]
    total_bytes: int
    needed_bytes: int
    spared: Mapping[Spared, int]
    """The bytes on it that are of no candidate."""


@dataclass(slots=True)
class Relief:
    """Collects the cuts. One that is made for a disk also counts for the others that hold the topic."""

    settle_ms: int
    now: int
    cuts: dict[str, Cut] = field(default_factory=dict)
    shortfalls: list[Shortfall] = field(default_factory=list)

    def share_out(
        self, pressures: Iterable[Pressure], candidates: Sequence[Candidate]
    ) -> Generator[Searches, None, None]:
        for pressure in sorted(pressures, key=lambda pressure: -pressure.disk.share):
            here = [one for one in candidates if any(r.place in pressure.places for r in one.replicas)]
            yield from self._search([(candidate, candidate.floor) for candidate in here])
            missing = yield from self._relieve(pressure, here)
            if missing > 0:
                self.shortfalls.append(Shortfall(pressure.disk, missing, self._staying(pressure, here)))

    def _relieve(self, pressure: Pressure, candidates: Sequence[Candidate]) -> Generator[Searches, None, int]:
        """Returns the bytes that are still missing."""
        missing, gains = pressure.needed_bytes, []
        for candidate in candidates:
            earlier = self.cuts.get(candidate.log.topic)
            already = self._freed(candidate, earlier.retention, pressure) if earlier else 0
            missing -= 0 if candidate.is_refused else already
            gains.append((self._freed(candidate, candidate.floor, pressure) - already, already, candidate))
        gains.sort(key=lambda item: (-item[0], item[2].log.topic))
        left = sum(gain for gain, _, _ in gains)
        for gain, already, candidate in gains:
            if missing <= 0 or gain <= 0 or left < min(missing, pressure.total_bytes * WORTH_CUTTING):
                break
            retention = candidate.floor
            if gain > missing:
                retention = yield from self._longest_that_frees(already + missing, candidate, pressure)
            frees = self._freed(candidate, retention, pressure)
            self.cuts[candidate.log.topic] = Cut(retention, pressure.disk, frees)
            missing -= 0 if candidate.is_refused else frees - already
            left -= gain
        return missing

    def _longest_that_frees(
        self, needed: int, candidate: Candidate, pressure: Pressure
    ) -> Generator[Searches, None, Retention]:
        """Bisect between the floor, which frees enough, and a retention that frees nothing more."""
        log = candidate.log
        assert log.config
        enough, too_long = (
            candidate.floor.ms,
            min(log.config.longest.ms, self.now - log.oldest_at_ms(self.now)),
        )
        while too_long > enough * (1 + _PRECISION) and (ms := rounded_up((enough + too_long) / 2)) < too_long:
            yield from self._search([(candidate, Retention(ms))])
            if self._freed(candidate, Retention(ms), pressure) >= needed:
                enough = ms
            else:
                too_long = ms
        return Retention(enough)

    def _search(self, cuts: Sequence[tuple[Candidate, Retention]]) -> Generator[Searches, None, None]:
        for _ in range(_MAX_PASSES):
            searches: Searches = {}
            for candidate, retention in cuts:
                log = candidate.log
                for partition in log.partitions:
                    for at_ms in times_to_search(log, partition, retention, self.settle_ms, self.now):
                        searches.setdefault(log.topic, {}).setdefault(partition, at_ms)
            if not searches:
                return
            yield searches

    def _freed(self, candidate: Candidate, retention: Retention, pressure: Pressure) -> int:
        return sum(
            int(size * freed_share(candidate.log, partition, retention, self.settle_ms, self.now))
            for place, partition, size in candidate.replicas
            if place in pressure.places
        )

    def _staying(self, pressure: Pressure, candidates: Sequence[Candidate]) -> dict[Spared, int]:
        """What is left on the volume with every candidate at its floor, by the reason why it stays."""
        staying = Counter(pressure.spared)
        for candidate in candidates:
            log, cutoff_ms = candidate.log, candidate.floor.cutoff_ms(self.now)
            replicas = [replica for replica in candidate.replicas if replica.place in pressure.places]
            size = sum(replica.size for replica in replicas)
            older = sum(int(r.size * share_before(log, r.partition, cutoff_ms)) for r in replicas)
            freed = self._freed(candidate, candidate.floor, pressure)
            staying[candidate.floor_cause] += size - older
            staying[Spared.SEGMENTS] += older - freed
            staying[Spared.REFUSED] += freed if candidate.is_refused else 0
        return dict(+staying)
