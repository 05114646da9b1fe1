"""The bytes that a shorter retention can be counted on to take off a disk.

Kafka deletes only whole segments, and does not show where they end. A segment holds at most `segment.bytes`,
and spans at most `segment.ms` of record time. So each of the two keys gives a least amount that goes.
"""

import math
from collections.abc import Iterator

from elman.policy.measured import DEFAULT_SEGMENT_BYTES
from elman.policy.retention import Retention
from elman.policy.watch.topic_log import LogConfig, TopicLog

_UNEVEN_RECORDS = 2
"""Bytes are estimated from the average record, which may overstate those of old records by this factor."""


def times_to_search(
    log: TopicLog, partition: int, retention: Retention, settle_ms: int, now: int
) -> Iterator[int]:
    """The searches by time that `freed_share` needs, and that the partition's answers do not settle yet."""
    assert log.config
    cutoff_ms, timeline = retention.cutoff_ms(now), log.partitions[partition]
    for at_ms in (cutoff_ms, _a_segment_before(cutoff_ms, log.config), _due_ms(log.config, settle_ms, now)):
        if timeline.since(at_ms) is None:
            yield at_ms


def share_before(log: TopicLog, partition: int, at_ms: int) -> float:
    """The share of the partition's records that are older than the time. It is 0 if that is not known."""
    timeline = log.partitions[partition]
    first = timeline.since(at_ms)
    if first is None or timeline.start == timeline.end:
        return 0.0
    return (first.offset - timeline.start) / (timeline.end - timeline.start)


def freed_share(log: TopicLog, partition: int, retention: Retention, settle_ms: int, now: int) -> float:
    """The share of each replica of the partition that goes at the broker's next check.

    Lowering either key splits no segment that exists. Records that should have gone already give such a
    segment away, and the key that they disprove is then not relied on.
    """
    config, size = log.config, log.sizes.get(partition)
    if config is None or not size:
        return 0.0
    cutoff_ms, due_ms = retention.cutoff_ms(now), _due_ms(config, settle_ms, now)
    expired, overdue = share_before(log, partition, cutoff_ms), share_before(log, partition, due_ms)
    if overdue == 1:
        return 0.0
    if expired == 1:  # Kafka then starts a new segment, and deletes all the others.
        return 1.0
    segment_bytes = config.segment_bytes
    if overdue * size > _UNEVEN_RECORDS * segment_bytes:
        segment_bytes = max(segment_bytes, DEFAULT_SEGMENT_BYTES)
    by_size = expired - segment_bytes / size
    if (log.partitions[partition].oldest_at_ms or now) < _a_segment_before(due_ms, config):
        return max(0.0, by_size)
    return max(by_size, share_before(log, partition, _a_segment_before(cutoff_ms, config)))


def _due_ms(config: LogConfig, settle_ms: int, now: int) -> int:
    """The broker has had time to delete the whole segments before this time."""
    return max(0, config.longest.cutoff_ms(now) - settle_ms)


def _a_segment_before(at_ms: int, config: LogConfig) -> int:
    return 0 if config.segment_ms == math.inf else max(0, at_ms - int(config.segment_ms))
