"""The doctor's questions about a cluster: which requests its brokers lack, and which ACLs are missing.

Kafka has no validate-only request for reading, writing or joining. But a broker checks the ACL before it
looks for the partition or the group member. So each probe names one that cannot exist, and the error tells
which check failed. Nothing is read, written or joined.
"""

from elman.cluster.codes import ErrorCode, broker_error
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.protocol import schemas, wire
from elman.cluster.protocol.wire import Versions as Versions
from elman.cluster.requests.records import fetch_request, produce_request

_NO_SUCH_PARTITION = wire.MAX_INT32
_BROKER_RESOURCE = 4
_REQUIRED_APIS = (
    *(wire.METADATA, wire.DESCRIBE_CONFIGS, wire.INCREMENTAL_ALTER_CONFIGS, wire.LIST_OFFSETS),
    *(wire.LIST_GROUPS, wire.DESCRIBE_GROUPS, wire.OFFSET_FETCH, wire.FIND_COORDINATOR, wire.HEARTBEAT),
    *(wire.CREATE_TOPICS, wire.FETCH, wire.PRODUCE, wire.METADATA_WITH_IDS),
    *(wire.JOIN_GROUP, wire.SYNC_GROUP, wire.LEAVE_GROUP, wire.OFFSET_COMMIT),
)
_OPTIONAL_APIS = (wire.DESCRIBE_LOG_DIRS, wire.CREATE_PARTITIONS, wire.DELETE_RECORDS)


def missing_required_apis(offered: Versions) -> str:
    """Lists the requests that elman needs and a broker lacks, such as `Fetch v10`. It is empty if none."""
    return _missing(_REQUIRED_APIS, offered)


def missing_optional_apis(offered: Versions) -> str:
    """Lists the requests that a broker lacks and that elman can correct topics without."""
    return _missing(_OPTIONAL_APIS, offered)


async def may_read_topic(admin: KafkaAdmin, topic: str) -> bool:
    body = fetch_request(topic, _NO_SUCH_PARTITION, 0, max_bytes=0, committed_only=False)
    return _topic_allowed(await admin.pool.ask_any(wire.FETCH, body))


async def may_write_topic(admin: KafkaAdmin, topic: str) -> bool:
    body = produce_request(topic, _NO_SUCH_PARTITION, b"", acks=1, timeout_ms=1000)
    return _topic_allowed(await admin.pool.ask_any(wire.PRODUCE, body))


async def may_join_group(admin: KafkaAdmin, group: str) -> bool:
    schema = wire.HEARTBEAT.request_schema
    body = schemas.encode(schema, group=group, generation_id=-1, member_id="no-such-member")
    with schemas.decoded(await admin.pool.ask_any(wire.HEARTBEAT, body)) as answer:
        return bool(answer.error_code != ErrorCode.GROUP_AUTHORIZATION_FAILED)


async def broker_settings(admin: KafkaAdmin, broker: int, keys: list[str]) -> dict[str, str]:
    """Some keys of a broker's own config. Raises Denied without DescribeConfigs on the cluster."""
    resource = {"resource_type": _BROKER_RESOURCE, "resource_name": str(broker), "config_names": keys}
    body = schemas.encode(wire.DESCRIBE_CONFIGS.request_schema, resources=[resource], include_synonyms=False)
    with schemas.decoded(await admin.pool.ask(broker, wire.DESCRIBE_CONFIGS, body)) as answer:
        (found,) = answer.resources
        if found.error_code:
            raise broker_error(found.error_code, "the cluster", "DescribeConfigs")
        return {entry.config_names: entry.config_value for entry in found.config_entries}


def _topic_allowed(reply: wire.Reply) -> bool:
    with schemas.decoded(reply) as answer:
        return bool(answer.topics[0].partitions[0].error_code != ErrorCode.TOPIC_AUTHORIZATION_FAILED)


def _missing(apis: tuple[wire.Api, ...], offered: Versions) -> str:
    return ", ".join(f"{api.name} v{api.versions[0]}" for api in apis if api.version_for(offered) is None)
