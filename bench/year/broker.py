"""A broker on virtual time, with whole segments, a retention check, and a delay before files are deleted.

A full disk refuses nothing here. The time for which it would have been full is counted instead.
"""

import heapq
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from bench.year.scene import BOUNDS, DISK_BYTES, EPOCH, QUIET_DAYS, RECORD_BYTES, Scene
from elman.policy.durations import DAY, HOUR, MINUTE

CHECK_EVERY_MS, DELETE_DELAY_MS = 5 * MINUTE, MINUTE
CATCH_UP_SPEED = 4
"""A consumer that has returned reads this many hours of records in an hour."""


@dataclass
class Result:
    lost_records: int = 0
    full_hours: float = 0.0
    days_kept: float = 0.0
    """The age of a topic's oldest record, as the mean over all topics and every sixth hour."""
    changes: int = 0
    peak_share: float = 0.0


class Broker:
    def __init__(self, scene: Scene) -> None:
        topics = range(len(scene.streams))
        self.scene, self.now, self.result = scene, EPOCH, Result()
        self.retention_ms = [int(BOUNDS.optimal.ms) for _ in topics]
        self.starts = [0 for _ in topics]
        self._deleted_records = 0
        self._deleting: deque[tuple[int, int]] = deque()
        self._due: list[tuple[int, int]] = [(EPOCH, topic) for topic in topics]
        """When to look at each topic's first segment again. A topic can be in it more than once."""
        self._due_at = [EPOCH for _ in topics]
        self._outages = deque(scene.outages)
        self._behind: dict[int, tuple[float, int]] = {}
        """For each consumer that is behind: the stamp up to which it has read, and when it reads on."""

    @property
    def used_bytes(self) -> int:
        return (self.scene.total.offset_at(self.now) - self._deleted_records) * RECORD_BYTES

    def end(self, topic: int) -> int:
        return self.scene.streams[topic].offset_at(self.now)

    def committed(self, topic: int) -> int:
        read_until_ms = self._behind[topic][0] if topic in self._behind else self.now
        return self.scene.streams[topic].offset_at(read_until_ms)

    def set_retention(self, topic: int, ms: int) -> None:
        self.retention_ms[topic] = ms
        self.result.changes += 1
        self._look_again(topic, self.now)

    def run(self, manage: Callable[[], None]) -> Result:
        """`manage` gets a turn every minute."""
        result, ages, scored_from = self.result, [], EPOCH + QUIET_DAYS * DAY
        while self.now < self.scene.end_ms:
            self.now += MINUTE
            self._move_consumers()
            while self._deleting and self._deleting[0][0] <= self.now:
                self._deleted_records += self._deleting.popleft()[1]
            if self.now % CHECK_EVERY_MS == 0:
                self._check_retention()
            if self.now <= scored_from:
                continue
            manage()
            share = self.used_bytes / DISK_BYTES
            result.peak_share = max(result.peak_share, share)
            result.full_hours += MINUTE / HOUR if share >= 1 else 0
            if self.now % (6 * HOUR) == 0:
                oldest = zip(self.scene.streams, self.starts, strict=True)
                ages.append(
                    self.now - sum(stream.stamp_of(start) for stream, start in oldest) / len(self.starts)
                )
        result.days_kept = sum(ages) / len(ages) / DAY
        return result

    def _move_consumers(self) -> None:
        while self._outages and self._outages[0].from_ms <= self.now:
            outage = self._outages.popleft()
            self._behind |= dict.fromkeys(outage.topics, (self.now, outage.until_ms))
        for topic, (read_until_ms, back_at_ms) in list(self._behind.items()):
            if back_at_ms <= self.now:
                first_ms = self.scene.streams[topic].stamp_of(self.starts[topic])
                self._behind[topic] = max(read_until_ms, first_ms) + CATCH_UP_SPEED * MINUTE, back_at_ms
                if self._behind[topic][0] >= self.now:
                    del self._behind[topic]

    def _check_retention(self) -> None:
        while self._due and self._due[0][0] <= self.now:
            at_ms, topic = heapq.heappop(self._due)
            if at_ms != self._due_at[topic]:
                continue
            stream, start = self.scene.streams[topic], self.starts[topic]
            end = stream.segment_end(start, self.scene.end_ms + DAY)
            expires_at_ms = stream.stamp_of(end - 1) + self.retention_ms[topic]
            if expires_at_ms < self.now:
                self.result.lost_records += max(0, end - max(start, self.committed(topic)))
                self._deleting.append((self.now + DELETE_DELAY_MS, end - start))
                self.starts[topic] = end
            self._look_again(topic, self.now if expires_at_ms < self.now else expires_at_ms + 1)

    def _look_again(self, topic: int, at_ms: int) -> None:
        self._due_at[topic] = at_ms
        heapq.heappush(self._due, (at_ms, topic))
