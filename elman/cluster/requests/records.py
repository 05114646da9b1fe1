"""Reading, appending and deleting records with plain requests, which join no group and create no topic."""

import asyncio
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from elman.cluster.codes import ErrorCode, partition_error, restated
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.model import Record, RecordPage
from elman.cluster.protocol import record_batches
from elman.cluster.protocol.wire import (
    DELETE_RECORDS,
    FETCH,
    MAX_INT64,
    PRODUCE,
    Reader,
    array,
    decoding,
    expect,
    pack,
    string,
)
from elman.cluster.requests.leaders import Leaders, leader_of
from elman.cluster.requests.retries import brief_retries
from elman.tasks import batched_by_weight, pipelined

Watermarks = dict[int, int | KafkaError]

_FETCH_BYTES = 1024 * 1024  # a batch that is larger comes all the same, alone
_PAGE_BYTES = 8 * 1024 * 1024
_PAGE_FETCHES = 64
_BATCH_BYTES = 512 * 1024
_BATCH_RECORDS = 5000
_FETCHED = struct.Struct(">hqqq")  # error, high watermark, last stable offset, log start
_ABORTED = struct.Struct(">qq")
_DELETED = struct.Struct(">iqh")


class _Fetched(NamedTuple):
    data: bytes
    aborted: list[tuple[int, int]]
    end: int


async def read_records(leaders: Leaders, topic: str, index: int, offset: int, limit: int) -> RecordPage:
    records: list[Record] = []
    room = _PAGE_BYTES
    for _ in range(_PAGE_FETCHES):  # one fetch never reads past the end of a segment
        fetched = await leaders.on_partition(
            topic, index, partial(_fetch, leaders.pool, topic, index, offset)
        )
        if not fetched.data:
            break
        try:
            found, reached = await asyncio.to_thread(
                record_batches.committed, fetched.data, fetched.aborted, offset, limit - len(records), room
            )
        except Exception as error:  # each codec has errors of its own
            words = f"the records from offset {offset} on cannot be decoded"
            raise partition_error(ErrorCode.CORRUPT_MESSAGE, topic, index, "Read", words) from error
        records += found
        room -= max(len(fetched.data), sum(map(record_batches.size_of, found)))
        stuck, offset = reached == offset, reached
        if stuck or offset >= fetched.end or len(records) >= limit or room <= 0:
            break
    return RecordPage(tuple(records), offset, fetched.end)


async def _fetch(pool: Pool, topic: str, index: int, offset: int, leader: int) -> _Fetched:
    # No waiting, committed records only, no fetch session.
    head = pack("iiiibii", -1, 0, 0, _FETCH_BYTES, 1, 0, -1)
    wanted = pack("iiqqi", index, -1, min(max(offset, -1), MAX_INT64), -1, _FETCH_BYTES)
    body = head + array([string(topic) + array([wanted])]) + array(())
    async for _ in brief_retries():
        with decoding(await pool.ask(leader, FETCH, body)) as reader:
            code, _ = reader.int16(), reader.int32()
            if code:
                raise partition_error(code, topic, index, "Read")
            if not reader.items():
                continue  # a broker that throttles answers with nothing
            _enter_partition(reader, topic, index)
            code, _, end, _ = reader.fields(_FETCHED)
            if code:
                raise partition_error(code, topic, index, "Read")
            aborted = [reader.fields(_ABORTED) for _ in reader.items(nullable=True)]
            fetched = _Fetched(reader.blob(), aborted, end)
            reader.end()
            return fetched
    raise partition_error(ErrorCode.THROTTLING_QUOTA_EXCEEDED, topic, index, "Read")


def _enter_partition(reader: Reader, topic: str, index: int) -> None:
    expect([(reader.string(), reader.int32(), reader.int32())], [(topic, 1, index)])


async def append_records(leaders: Leaders, topic: str, index: int, records: Sequence[Record]) -> None:
    """A batch whose reply was lost is sent again, so a record may be written twice, but none is skipped."""
    batches = batched_by_weight(records, record_batches.size_of, _BATCH_BYTES, _BATCH_RECORDS)
    pending = (await asyncio.to_thread(list, batches))[::-1]
    doubtful = False

    async def produce(data: bytes, leader: int) -> None:
        nonlocal doubtful
        try:
            await _produce(leaders.pool, topic, index, data, leader)
        except KafkaError as error:
            doubtful |= error.sent
            raise

    while pending:
        batch, doubtful = pending.pop(), False
        data = await asyncio.to_thread(record_batches.build, batch)
        try:
            await leaders.on_partition(topic, index, partial(produce, data))
        except KafkaError as error:
            if (
                error.code not in (ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE)
                or len(batch) == 1
            ):
                raise restated(error, sent=doubtful) from None
            pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]


async def _produce(pool: Pool, topic: str, index: int, data: bytes, leader: int) -> None:
    head = string(None) + pack("hi", -1, int(pool.request_timeout * 800))  # all replicas; the broker's time
    body = head + array([string(topic) + array([pack("ii", index, len(data)) + data])])
    reply = await (await pool.writable(leader)).send(PRODUCE, body)
    with decoding(reply, of_write=True) as reader:
        expect([reader.int32()], [1])
        _enter_partition(reader, topic, index)
        code, words = reader.int16(), None
        reader.take(24)
        if reply.version >= 8:
            reasons = [(reader.int32(), reader.optional_string())[1] for _ in reader.items()]
            words = next(filter(None, [*reasons, reader.optional_string()]), None)
    if code:
        raise partition_error(code, topic, index, "Write", words)


async def delete_records(leaders: Leaders, topic: str, before: Mapping[int, int]) -> Watermarks:
    for index, offset in before.items():
        if offset < 0:
            raise ValueError(f"the offset {offset} for partition {index} is negative; -1 would delete it all")
    results: Watermarks = {}
    pending = list(before)
    async for _ in brief_retries():
        results |= await _delete(leaders, topic, {index: before[index] for index in pending})
        # A broker that is not the leader, or not yet, has deleted nothing.
        pending = [
            i
            for i in pending
            if isinstance(it := results[i], KafkaError) and it.code == ErrorCode.NOT_LEADER_OR_FOLLOWER
        ]
        if not pending:
            break
    return dict(sorted(results.items()))


async def _delete(leaders: Leaders, topic: str, before: dict[int, int]) -> Watermarks:
    leaders.forget([topic])
    try:
        layout = (await leaders.layouts([topic]))[topic]
    except KafkaError as error:
        layout = error
    if isinstance(layout, KafkaError):
        return dict.fromkeys(before, layout)
    results: Watermarks = {}
    shares: dict[int, dict[int, int]] = defaultdict(dict)
    for index, offset in before.items():
        try:
            shares[leader_of(topic, layout, index)][index] = min(offset, MAX_INT64)
        except KafkaError as error:
            results[index] = error
    for part in await pipelined(shares, lambda id_: _delete_on(leaders.pool, id_, topic, shares[id_]), 16):
        results |= part
    return results


async def _delete_on(pool: Pool, leader: int, topic: str, before: dict[int, int]) -> Watermarks:
    offsets = array(pack("iq", *item) for item in before.items())
    body = array([string(topic) + offsets]) + pack("i", int(pool.request_timeout * 800))
    try:
        reply = await (await pool.writable(leader)).send(DELETE_RECORDS, body)
        with decoding(reply, of_write=True) as reader:
            expect([(reader.int32(), reader.string())], [(1, topic)])
            rows = [reader.fields(_DELETED) for _ in reader.items()]
            reader.end()
            expect((row[0] for row in rows), before)
    except KafkaError as error:
        return dict.fromkeys(before, error)
    return {i: partition_error(code, topic, i, "Delete") if code else low for i, low, code in rows}
