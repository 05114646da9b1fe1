"""Asks whether an ACL is there, where Kafka has no validate-only request for it.

A broker checks the ACL before it looks for the partition or the group member. So each request here names one
that cannot exist, and the refusal tells which check failed. Nothing is read, written or joined.
"""

from elman.cluster.codes import GROUP_DENIED, TOPIC_DENIED
from elman.cluster.connection.pool import Pool
from elman.cluster.protocol.wire import (
    FETCH,
    MAX_INT32,
    PRODUCE,
    Api,
    Reader,
    Reply,
    array,
    decoding,
    pack,
    string,
)

HEARTBEAT = Api("Heartbeat", 12, (1, 2))
_NO_PARTITION = MAX_INT32


async def may_read_topic(pool: Pool, topic: str) -> bool:
    partition = pack("iiqqi", _NO_PARTITION, -1, 0, -1, 0)  # leader epoch, offset, log start, bytes
    head = pack("iiiibii", -1, 0, 0, 0, 0, 0, -1)  # a consumer that waits for nothing and opens no session
    body = head + array([string(topic) + array([partition])]) + array(())
    with decoding(await _ask(pool, FETCH, body)) as reader:
        reader.take(6)  # the session's error and id
        return _partition_code(reader) != TOPIC_DENIED


async def may_write_topic(pool: Pool, topic: str) -> bool:
    no_records = pack("ii", _NO_PARTITION, 0)
    body = string(None) + pack("hi", 1, 1000) + array([string(topic) + array([no_records])])
    with decoding(await _ask(pool, PRODUCE, body)) as reader:
        return _partition_code(reader) != TOPIC_DENIED


async def may_join_group(pool: Pool, group: str) -> bool:
    body = string(group) + pack("i", -1) + string("no-such-member")
    with decoding(await _ask(pool, HEARTBEAT, body)) as reader:
        return reader.int16() != GROUP_DENIED


async def _ask(pool: Pool, api: Api, body: bytes) -> Reply:
    return await pool.on_any(lambda endpoint: endpoint.ask(api, body))


def _partition_code(reader: Reader) -> int:
    """Of the one partition of the one topic."""
    reader.items()
    reader.string()
    reader.items()
    reader.int32()
    return reader.int16()
