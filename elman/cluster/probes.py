"""Asks whether an ACL is there, where Kafka has no validate-only request for it.

A broker checks the ACL before it looks for the partition or the group member. So each request here names one
that cannot exist, and the refusal tells which check failed. Nothing is read, written or joined.
"""

from collections.abc import Mapping

from elman.cluster.codes import ErrorCode
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.protocol import wire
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
_REQUIRED = (
    *(wire.METADATA, wire.DESCRIBE_CONFIGS, wire.INCREMENTAL_ALTER_CONFIGS, wire.LIST_OFFSETS),
    *(wire.LIST_GROUPS, wire.DESCRIBE_GROUPS, wire.OFFSET_FETCH, wire.FIND_COORDINATOR, HEARTBEAT),
    *(wire.CREATE_TOPICS, wire.FETCH, wire.PRODUCE),
)
_OPTIONAL = (wire.DESCRIBE_LOG_DIRS, wire.CREATE_PARTITIONS, wire.DELETE_RECORDS)

Versions = Mapping[int, tuple[int, int]]


def missing_required_apis(offered: Versions) -> str:
    return _missing(_REQUIRED, offered)


def missing_optional_apis(offered: Versions) -> str:
    return _missing(_OPTIONAL, offered)


def _missing(apis: tuple[Api, ...], offered: Versions) -> str:
    def usable(api: Api) -> bool:
        oldest, newest = offered.get(api.key, (0, -1))
        return any(oldest <= version <= newest for version in api.versions)

    return ", ".join(f"{api.name} v{api.versions[0]}" for api in apis if not usable(api))


def live_broker_count(admin: KafkaAdmin) -> int:
    return len(admin.pool.brokers)


async def may_read_topic(admin: KafkaAdmin, topic: str) -> bool:
    partition = pack("iiqqi", _NO_PARTITION, -1, 0, -1, 0)  # leader epoch, offset, log start, bytes
    head = pack("iiiibii", -1, 0, 0, 0, 0, 0, -1)  # a consumer that waits for nothing and opens no session
    body = head + array([string(topic) + array([partition])]) + array(())
    with decoding(await _ask(admin, FETCH, body)) as reader:
        reader.take(6)  # the session's error and id
        return _partition_code(reader) != ErrorCode.TOPIC_AUTHORIZATION_FAILED


async def may_write_topic(admin: KafkaAdmin, topic: str) -> bool:
    no_records = pack("ii", _NO_PARTITION, 0)
    body = string(None) + pack("hi", 1, 1000) + array([string(topic) + array([no_records])])
    with decoding(await _ask(admin, PRODUCE, body)) as reader:
        return _partition_code(reader) != ErrorCode.TOPIC_AUTHORIZATION_FAILED


async def may_join_group(admin: KafkaAdmin, group: str) -> bool:
    body = string(group) + pack("i", -1) + string("no-such-member")
    with decoding(await _ask(admin, HEARTBEAT, body)) as reader:
        return reader.int16() != ErrorCode.GROUP_AUTHORIZATION_FAILED


async def _ask(admin: KafkaAdmin, api: Api, body: bytes) -> Reply:
    return await admin.pool.on_any(lambda endpoint: endpoint.ask(api, body))


def _partition_code(reader: Reader) -> int:
    """Of the one partition of the one topic."""
    reader.items()
    reader.string()
    reader.items()
    reader.int32()
    return reader.int16()
