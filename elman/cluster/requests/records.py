"""Reads, appends and deletes records with plain requests, which join no group and create no topic."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from elman.cluster.codes import ErrorCode, broker_error, has_code, partition_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError, ReplyTooLarge, answered, restated
from elman.cluster.model import Record, RecordPage
from elman.cluster.protocol import record_batches, schemas, wire
from elman.cluster.protocol.unpacking import TooLarge
from elman.cluster.requests.leaders import ByPartition, Leaders, LedPartitions, leader_of
from elman.cluster.requests.retries import brief_retries
from elman.tasks import batched_by_weight, pipelined

_FETCH_BYTES = 1024 * 1024  # A broker still sends a batch that is larger than this, alone.
_MAX_PAGE_BYTES = 8 * 1024 * 1024
_MAX_PAGE_FETCHES = 64  # A page may take several, because one fetch never reads past the end of a segment.
_MAX_BATCH_BYTES = 512 * 1024
_MAX_BATCH_RECORDS = 5000
_MAX_PARALLEL_LEADERS = 16
_MARKER_BYTES = 100  # A marker's batch takes 78.
_MARKERS_BATCH = 200
_ALL_REPLICAS = -1
_TOO_LARGE = (ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE)

Watermarks = dict[int, int | KafkaError]


async def read_records(leaders: Leaders, topic: str, index: int, offset: int, limit: int) -> RecordPage:
    records: list[Record] = []
    start, bytes_left = offset, _MAX_PAGE_BYTES
    for _ in range(_MAX_PAGE_FETCHES):
        try:
            fetched = await leaders.on_partition(
                topic, index, partial(_fetch, leaders.pool, topic, index, offset)
            )
            data, end = fetched.message_set, fetched.last_stable_offset
            found, reached = await _unpack(fetched, topic, index, offset, limit - len(records), bytes_left)
        except (ReplyTooLarge, TooLarge) as error:
            if offset > start:  # What comes before that batch is a page.
                break
            batch = (
                f"the batch at offset {offset} of topic {topic}, partition {index}, is too large for elman"
            )
            raise KafkaError(
                "BATCH_TOO_LARGE", f"{batch}: {error}. Start at a later offset or time"
            ) from None
        records += found
        bytes_left -= max(len(data), sum(map(record_batches.size_of, found)))
        stuck, offset = reached == offset, reached
        if stuck or offset >= end or len(records) >= limit or bytes_left <= 0:
            break
        del fetched, data  # They are freed before the next reply comes.
    return RecordPage(tuple(records), offset, end)


async def _unpack(
    fetched: Any, topic: str, index: int, offset: int, limit: int, max_bytes: int
) -> tuple[list[Record], int]:
    data, aborted = fetched.message_set, fetched.aborted_transactions
    try:
        return await asyncio.to_thread(record_batches.committed, data, aborted, offset, limit, max_bytes)
    except TooLarge:
        raise
    except Exception as error:  # Each compression library raises its own errors.
        detail = f"the records from offset {offset} on cannot be decoded"
        raise partition_error(ErrorCode.CORRUPT_MESSAGE, topic, index, detail=detail) from error


async def append_records(leaders: Leaders, topic: str, index: int, records: Sequence[Record]) -> None:
    """A batch whose reply was lost is sent again, so a record may be written twice, but none is skipped.

    A batch that is too large for the topic is split in half.
    """
    batches = batched_by_weight(records, record_batches.size_of, _MAX_BATCH_BYTES, _MAX_BATCH_RECORDS)
    stack = (await asyncio.to_thread(list, batches))[::-1]
    in_doubt = False

    async def produce(data: bytes, leader: int) -> None:
        nonlocal in_doubt
        try:
            await _produce(leaders.pool, topic, index, data, leader)
        except KafkaError as error:
            in_doubt = in_doubt or error.sent
            raise

    while stack:
        batch, in_doubt = stack.pop(), False
        data = await asyncio.to_thread(record_batches.build, batch)
        try:
            await leaders.on_partition(topic, index, partial(produce, data))
        except KafkaError as error:
            if error.code not in _TOO_LARGE or len(batch) == 1:
                raise restated(error, sent=in_doubt) from None
            half = len(batch) // 2
            stack += [batch[half:], batch[:half]]


async def delete_records(leaders: Leaders, topic: str, before: Mapping[int, int]) -> Watermarks:
    for index, offset in before.items():
        if offset < 0:
            raise ValueError(f"the offset {offset} for partition {index} is negative; -1 would delete it all")
    results: Watermarks = {}
    pending = list(before)
    async for _ in brief_retries():
        results |= await _delete(leaders, topic, {index: before[index] for index in pending})
        # A broker that is not the leader has deleted nothing, so only that error is retried.
        pending = [index for index in pending if has_code(results[index], ErrorCode.NOT_LEADER_OR_FOLLOWER)]
        if not pending:
            break
    return dict(sorted(results.items()))


async def find_markers(leaders: Leaders, at: Mapping[str, Mapping[int, int]]) -> ByPartition[bool]:
    return await leaders.ask_partitions(at, partial(_ask_markers, leaders.pool, at), _MARKERS_BATCH)


async def _ask_markers(
    pool: Pool, at: Mapping[str, Mapping[int, int]], leader: int, led: LedPartitions
) -> ByPartition[bool]:
    """Fetches so little of each partition that a marker fits, and hardly any batch of records does."""
    offsets = {topic: {index: at[topic][index] for index in indexes} for topic, indexes in led}
    body = _fetch_request(offsets, _MARKER_BYTES, _FETCH_BYTES, committed_only=False)
    found: ByPartition[bool] = {}
    with schemas.decoded(await pool.ask(leader, wire.FETCH, body)) as answer:
        if answer.error_code or not answer.topics:  # A broker that throttles a client answers with no topics.
            raise broker_error(answer.error_code or ErrorCode.THROTTLING_QUOTA_EXCEEDED, "a fetch", "Read")
        for fetched in answer.topics:
            topic, markers = fetched.topics, {}
            for partition in fetched.partitions:
                index, code = partition.partition, partition.error_code
                markers[index] = record_batches.starts_with_marker(partition.message_set, at[topic][index])
                if code and code != ErrorCode.OFFSET_OUT_OF_RANGE:
                    found[topic] = partition_error(code, topic, index, "Read")
            # A broker lists the partitions that it refuses apart, so a topic may come twice.
            if isinstance(earlier := found.setdefault(topic, {}), dict):
                earlier.update(markers)
        wire.expect(found, offsets)
    return found


def fetch_request(topic: str, index: int, offset: int, *, max_bytes: int, committed_only: bool) -> bytes:
    """A Fetch of one partition."""
    return _fetch_request({topic: {index: offset}}, max_bytes, max_bytes, committed_only=committed_only)


def _fetch_request(
    offsets: Mapping[str, Mapping[int, int]], partition_bytes: int, max_bytes: int, *, committed_only: bool
) -> bytes:
    """A Fetch that does not wait for records and opens no fetch session."""

    def partition(index: int, offset: int) -> dict[str, int]:
        return {
            "partition": index,
            "current_leader_epoch": wire.ANY_LEADER_EPOCH,
            "fetch_offset": min(max(offset, -1), wire.MAX_INT64),
            "log_start_offset": -1,
            "max_bytes": partition_bytes,
        }

    topics = [
        {"topic": topic, "partitions": [partition(*place) for place in places.items()]}
        for topic, places in offsets.items()
    ]
    return schemas.encode(
        wire.FETCH.request_schema,
        replica_id=wire.NOT_A_BROKER,
        max_wait_time=0,
        min_bytes=0,
        max_bytes=max_bytes,
        isolation_level=1 if committed_only else 0,
        session_id=0,
        session_epoch=-1,
        topics=topics,
        forgotten_topics_data=[],
    )


def produce_request(topic: str, index: int, data: bytes, *, acks: int, timeout_ms: int) -> bytes:
    topics = [{"topic": topic, "partitions": [{"partition": index, "messages": data}]}]
    schema = wire.PRODUCE.request_schema
    return schemas.encode(
        schema, transactional_id=None, required_acks=acks, timeout=timeout_ms, topics=topics
    )


async def _fetch(pool: Pool, topic: str, index: int, offset: int, leader: int) -> Any:
    """Returns the partition's part of the Fetch reply."""
    body = fetch_request(topic, index, offset, max_bytes=_FETCH_BYTES, committed_only=True)
    async for _ in brief_retries():
        with schemas.decoded(await pool.ask(leader, wire.FETCH, body)) as answer:
            if answer.error_code:
                raise partition_error(answer.error_code, topic, index, "Read")
            if not answer.topics:  # A broker that throttles this client answers with no topics.
                continue
            (fetched,) = answer.topics
            (partition,) = fetched.partitions
            # aiokafka's schema calls the topic's name `topics`.
            wire.expect([(fetched.topics, partition.partition)], [(topic, index)])
        if partition.error_code:
            raise partition_error(partition.error_code, topic, index, "Read")
        return partition
    raise partition_error(ErrorCode.THROTTLING_QUOTA_EXCEEDED, topic, index)


async def _produce(pool: Pool, topic: str, index: int, data: bytes, leader: int) -> None:
    body = produce_request(topic, index, data, acks=_ALL_REPLICAS, timeout_ms=_broker_timeout_ms(pool))
    connection = await (await pool.endpoint(leader)).writable(appends=True)
    reply = await connection.send(wire.PRODUCE, body)
    with schemas.decoded(reply, of_write=True) as answer:
        (produced,) = answer.topics
        (partition,) = produced.partitions
        wire.expect([(produced.topic, partition.partition)], [(topic, index)])
    if partition.error_code:
        detail = None
        if reply.version >= 8:
            messages = [error.batch_index_error_message for error in partition.record_errors]
            detail = next(filter(None, messages), partition.error_message)
        raise partition_error(partition.error_code, topic, index, "Write", detail)


async def _delete(leaders: Leaders, topic: str, before: dict[int, int]) -> Watermarks:
    leaders.forget([topic])
    try:
        layout = answered((await leaders.layouts([topic]))[topic])
    except KafkaError as error:
        return dict.fromkeys(before, error)
    results: Watermarks = {}
    by_leader: dict[int, dict[int, int]] = defaultdict(dict)
    for index, offset in before.items():
        try:
            by_leader[leader_of(topic, layout, index)][index] = min(offset, wire.MAX_INT64)
        except KafkaError as error:
            results[index] = error

    async def delete_on(leader: int) -> Watermarks:
        return await _delete_on(leaders.pool, leader, topic, by_leader[leader])

    for part in await pipelined(by_leader, delete_on, _MAX_PARALLEL_LEADERS):
        results |= part
    return results


async def _delete_on(pool: Pool, leader: int, topic: str, before: dict[int, int]) -> Watermarks:
    partitions = [{"partition_index": index, "offset": offset} for index, offset in before.items()]
    topics = [{"name": topic, "partitions": partitions}]
    body = schemas.encode(
        wire.DELETE_RECORDS.request_schema, topics=topics, timeout_ms=_broker_timeout_ms(pool)
    )
    try:
        reply = await (await pool.writable(leader)).send(wire.DELETE_RECORDS, body)
        with schemas.decoded(reply, of_write=True) as answer:
            (deleted,) = answer.topics
            wire.expect([deleted.name], [topic])
            wire.expect((partition.partition_index for partition in deleted.partitions), before)
    except KafkaError as error:
        return dict.fromkeys(before, error)
    results: Watermarks = {}
    for partition in deleted.partitions:
        index, code = partition.partition_index, partition.error_code
        results[index] = partition_error(code, topic, index, "Delete") if code else partition.low_watermark
    return results


def _broker_timeout_ms(pool: Pool) -> int:
    """80% of the request timeout, so that a broker that gives up says so before elman stops listening."""
    return int(pool.request_timeout * 800)
