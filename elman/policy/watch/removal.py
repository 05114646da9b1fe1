"""Notices that a record has gone before it reached the minimum age, whatever removed it.

Kafka does not tell of another client's DeleteRecords. So each look notes a *witness* in each partition: the
oldest record that will still be younger than the minimum at the next look.
"""

from array import array

from elman.policy.durations import HOUR
from elman.policy.rules import Bounds
from elman.policy.watch.topic_log import TopicLog

_FIELDS = 3
"""A witness is a partition, an offset and a stamp."""


def witness_time(bounds: Bounds, now: int) -> int:
    return bounds.min.cutoff_ms(now) + int(min(HOUR, bounds.min.ms / 4))


def witnesses_of(log: TopicLog, now: int) -> bytes:
    """They are packed, since the daemon keeps them for every topic."""
    found = array("q")
    for partition, timeline in log.partitions.items():
        answer = log.bounds and timeline.since(witness_time(log.bounds, now))
        if answer and answer.offset < timeline.end:
            found.extend((partition, answer.offset, int(answer.at_ms)))
    return found.tobytes()


def has_lost_a_witness(log: TopicLog, witnesses: bytes, now: int) -> bool:
    fields = array("q", witnesses)
    for index in range(0, len(fields), _FIELDS):
        partition, offset, at_ms = fields[index : index + _FIELDS]
        is_gone = partition in log.partitions and log.partitions[partition].start > offset
        if is_gone and log.bounds and now - at_ms < log.bounds.min.ms:
            return True
    return False
