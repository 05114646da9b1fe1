"""Notices that a record has gone before it reached the minimum age, whatever removed it.

Kafka does not tell of another client's DeleteRecords. So each look notes a *witness* in each partition: the
oldest record that it has dated, and that will still be younger than the minimum at the next look.
"""

from array import array

from elman.policy.durations import DAY, HOUR
from elman.policy.watch.topic_log import TopicLog

_FIELDS = 3
"""A witness is a partition, an offset and a stamp."""


def witnesses_of(log: TopicLog, now: int) -> bytes:
    """They are packed, since the daemon keeps them for every topic."""
    found = array("q")
    if log.bounds:
        min_ms = log.bounds.min.ms
        young_since_ms = now - min_ms + min(HOUR, min_ms / 4)
        for partition, timeline in log.partitions.items():
            for answer in filter(None, map(timeline.since, (0, now - DAY, now - HOUR))):
                if answer.offset < timeline.end and answer.at_ms > young_since_ms:
                    found.extend((partition, answer.offset, int(answer.at_ms)))
                    break
    return found.tobytes()


def has_lost_a_witness(log: TopicLog, witnesses: bytes, now: int) -> bool:
    fields = array("q", witnesses)
    for index in range(0, len(fields), _FIELDS):
        partition, offset, at_ms = fields[index : index + _FIELDS]
        is_gone = partition in log.partitions and log.partitions[partition].start > offset
        if is_gone and log.bounds and now - at_ms < log.bounds.min.ms:
            return True
    return False
