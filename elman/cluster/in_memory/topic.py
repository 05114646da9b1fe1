"""One topic of the in-memory cluster: its shape, its config and its records."""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from elman.cluster.codes import ErrorCode, topic_error
from elman.cluster.in_memory.configs import apply_changes
from elman.cluster.model import (
    ConfigValue,
    Edge,
    NewPartitions,
    NewTopic,
    Record,
    RecordPage,
    Stamped,
    TopicConfig,
)

BROKER_ID = 0

_BYTES_AROUND_A_RECORD = 68  # as if each record were in a batch of its own
_MAX_NEW_PARTITIONS = 10_000


@dataclass(slots=True)
class Log:
    """A partition. Its records have the offsets from `start` on, without gaps."""

    start: int = 0
    records: list[Record] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + len(self.records)

    @property
    def size(self) -> int:
        return sum(map(_size, self.records))

    @property
    def newest(self) -> Stamped | None:
        return self.first_since(max((record.timestamp_ms or 0 for record in self.records), default=0))

    def offset_at(self, at: Edge | int) -> int | None:
        if isinstance(at, Edge):
            return self.start if at in (Edge.EARLIEST, Edge.EARLIEST_LOCAL) else self.end
        return found.offset if (found := self.first_since(at)) else None

    def first_since(self, at_ms: int) -> Stamped | None:
        young = (record for record in self.records if (record.timestamp_ms or 0) >= at_ms)
        return next((Stamped(record.offset, record.timestamp_ms or 0) for record in young), None)

    def drop_before(self, offset: int) -> None:
        if offset > self.start:
            del self.records[: offset - self.start]
            self.start = offset


class Topic:
    """Holds a topic's id, its config overrides and its partitions.

    Where a broker would refuse a request, the method raises the same error and changes nothing.
    """

    def __init__(self, wanted: NewTopic, defaults: Mapping[str, str]) -> None:
        """`defaults` is the broker's own mapping and is not copied, so that later changes to it apply."""
        if wanted.name in (".", "..") or not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", wanted.name):
            raise topic_error(ErrorCode.INVALID_TOPIC_EXCEPTION, wanted.name)
        self.name = wanted.name
        self.id = uuid.uuid4().hex
        self._defaults = defaults
        self.overrides = apply_changes(self.name, {}, wanted.config)
        if wanted.replication_factor not in (None, -1, 1):
            detail = f"one broker cannot hold {wanted.replication_factor} replicas"
            raise topic_error(ErrorCode.INVALID_REPLICATION_FACTOR, self.name, detail=detail)
        count = 1 if wanted.partitions is None or wanted.partitions == -1 else wanted.partitions
        if count < 1:
            detail = f"a topic needs at least 1 partition, not {count}"
            raise topic_error(ErrorCode.INVALID_PARTITIONS, self.name, detail=detail)
        self.logs = self._new_logs(count)

    @property
    def config(self) -> Mapping[str, str]:
        return {**self._defaults, **self.overrides}

    def describe(self, keys: Sequence[str] | None) -> TopicConfig:
        config = self.config
        return {
            key: ConfigValue(config[key], inherited=key not in self.overrides)
            for key in (config if keys is None else keys)
            if key in config
        }

    def alter(self, changes: Mapping[str, str | None], *, validate_only: bool) -> None:
        overrides = apply_changes(self.name, self.overrides, changes)
        if not validate_only:
            self.overrides = overrides

    def grow(self, wanted: NewPartitions, *, validate_only: bool) -> None:
        added = wanted.count - len(self.logs)
        if added < 1:
            detail = f"it has {len(self.logs)} partition(s); {wanted.count} would not be an increase"
            raise topic_error(ErrorCode.INVALID_PARTITIONS, self.name, detail=detail)
        if wanted.assignments is not None and len(wanted.assignments) != added:
            detail = f"{len(wanted.assignments)} assignment(s) for {added} added partition(s)"
            raise topic_error(ErrorCode.INVALID_REPLICA_ASSIGNMENT, self.name, detail=detail)
        for replicas in wanted.assignments or ():
            if list(replicas) != [BROKER_ID]:
                detail = f"the only broker is {BROKER_ID}, so {list(replicas)} cannot hold a partition"
                raise topic_error(ErrorCode.INVALID_REPLICA_ASSIGNMENT, self.name, detail=detail)
        logs = self._new_logs(added)
        if not validate_only:
            self.logs += logs

    def log(self, partition: int) -> Log:
        if not 0 <= partition < len(self.logs):
            detail = f"partition {partition}"
            raise topic_error(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, self.name, detail=detail)
        return self.logs[partition]

    def read(self, partition: int, offset: int, limit: int) -> RecordPage:
        log = self.log(partition)
        if not log.start <= offset <= log.end:
            detail = f"{offset} is outside {log.start} to {log.end}"
            raise topic_error(ErrorCode.OFFSET_OUT_OF_RANGE, self.name, detail=detail)
        first = offset - log.start
        records = tuple(log.records[first : first + max(limit, 0)])
        return RecordPage(records, offset + len(records), log.end)

    def append(self, partition: int, records: Sequence[Record], now_ms: int) -> None:
        log = self.log(partition)
        log.records += [
            replace(record, offset=offset, timestamp_ms=self._check_and_stamp(record, now_ms))
            for offset, record in enumerate(records, log.end)
        ]

    def delete_before(self, partition: int, offset: int) -> int:
        log = self.log(partition)
        if self.config["cleanup.policy"] == "compact":
            raise topic_error(ErrorCode.POLICY_VIOLATION, self.name, detail="it is compacted")
        if offset > log.end:
            detail = f"offset {offset} is past the end, {log.end}"
            raise topic_error(ErrorCode.OFFSET_OUT_OF_RANGE, self.name, detail=detail)
        log.drop_before(offset)
        return log.start

    def expire(self, now_ms: int) -> None:
        if "delete" not in self.config["cleanup.policy"]:
            return
        max_ms, max_bytes = int(self.config["retention.ms"]), int(self.config["retention.bytes"])
        for log in self.logs:
            if max_ms >= 0:
                first_young = log.offset_at(now_ms - max_ms)
                log.drop_before(log.end if first_young is None else first_young)
            if max_bytes >= 0:
                excess, first_kept = log.size - max_bytes, log.start
                for record in log.records:
                    if (excess := excess - _size(record)) < 0:
                        break
                    first_kept += 1
                log.drop_before(first_kept)

    def _new_logs(self, count: int) -> list[Log]:
        if count > _MAX_NEW_PARTITIONS:
            detail = f"more than {_MAX_NEW_PARTITIONS} new partitions"
            raise topic_error(ErrorCode.POLICY_VIOLATION, self.name, detail=detail)
        return [Log() for _ in range(count)]

    def _check_and_stamp(self, record: Record, now_ms: int) -> int:
        """Raises if the broker would refuse the record, and returns the timestamp to store it with."""
        config = self.config
        if _size(record) > int(config["max.message.bytes"]):
            raise topic_error(ErrorCode.MESSAGE_TOO_LARGE, self.name, detail=f"{_size(record)} bytes")
        if record.key is None and "compact" in config["cleanup.policy"]:
            raise topic_error(ErrorCode.INVALID_RECORD, self.name)
        if record.timestamp_ms is None or config["message.timestamp.type"] == "LogAppendTime":
            return now_ms
        before, after = (int(config[f"message.timestamp.{side}.max.ms"]) for side in ("before", "after"))
        if not now_ms - before <= record.timestamp_ms <= now_ms + after:
            detail = f"{record.timestamp_ms} is too far from now"
            raise topic_error(ErrorCode.INVALID_TIMESTAMP, self.name, detail=detail)
        return record.timestamp_ms


def _size(record: Record) -> int:
    headers = sum(2 + len(name.encode()) + len(value or b"") for name, value in record.headers)
    return _BYTES_AROUND_A_RECORD + len(record.key or b"") + len(record.value or b"") + headers
