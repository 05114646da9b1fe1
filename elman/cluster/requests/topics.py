"""Creates topics and partitions."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from aiokafka.protocol.types import Array, Boolean, Int8, Int16, Int32, String

from elman.cluster.codes import ErrorCode, has_code, topic_error
from elman.cluster.connection.broker_connection import BrokerConnection
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import Denied, KafkaError
from elman.cluster.model import Broker, NewPartitions, NewTopic
from elman.cluster.protocol import schemas, wire
from elman.cluster.protocol.metadata_codec import Layout
from elman.cluster.requests.metadata import describe_topics
from elman.cluster.requests.retries import brief_retries
from elman.cluster.requests.writes import (
    MAX_METADATA_RECORDS,
    TopicReply,
    WriteErrors,
    encode_each,
    write_batches,
)
from elman.config.address import Address
from elman.tasks import batched_by_weight

_NEW_TOPIC = schemas.item_schema(wire.CREATE_TOPICS.request_schema, "create_topic_requests")
_NEW_PARTITIONS = schemas.item_schema(wire.CREATE_PARTITIONS.request_schema, "topic_partitions")
_VALIDATED_CONFIG = schemas.structure(
    name=String(), config_value=String(), read_only=Boolean, source=Int8, sensitive=Boolean
)
_VALIDATED_TOPICS = Array(
    schemas.structure(
        name=String(),
        error_code=Int16,
        error_message=String(),
        partitions=Int32,
        replication_factor=Int16,
        topic_configs=Array(_VALIDATED_CONFIG),
    )
)
_CREATE_TIMEOUT_MS = 30_000
_DEFAULT = -1  # asks for the broker's default
_ASSUMED_DEFAULT_PARTITIONS = 8
_LEADER_AND_ISR = 4  # the key of a request that brokers offer only in ZooKeeper mode


async def create_topics(pool: Pool, topics: Sequence[NewTopic], validate_only: bool) -> WriteErrors:
    mentions = Counter(topic.name for topic in topics)
    by_name = {topic.name: topic for topic in topics if mentions[topic.name] == 1}

    def encode(name: str) -> bytes:
        topic = by_name[name]
        return schemas.encode(
            _NEW_TOPIC,
            topic=name,
            num_partitions=_DEFAULT if topic.partitions is None else topic.partitions,
            replication_factor=_DEFAULT if topic.replication_factor is None else topic.replication_factor,
            replica_assignment=[],
            configs=[{"config_key": key, "config_value": value} for key, value in topic.config.items()],
        )

    def metadata_records(name: str) -> int:
        topic = by_name[name]
        return 1 + max(topic.partitions or _ASSUMED_DEFAULT_PARTITIONS, 1) + len(topic.config)

    encoded, errors = await encode_each(pool.pacer, by_name, encode, ErrorCode.INVALID_REQUEST)
    for name in mentions.keys() - by_name.keys():
        errors[name] = topic_error(ErrorCode.INVALID_REQUEST, name, detail="it is named twice")
    errors |= await _send(
        pool, wire.CREATE_TOPICS, encoded, metadata_records, _CREATE_TIMEOUT_MS, validate_only
    )
    if not validate_only:
        exists = ErrorCode.TOPIC_ALREADY_EXISTS
        existing = [name for name, error in errors.items() if error is None or error.code == exists]
        await _await_visible(pool, dict.fromkeys(existing, 1))
    return errors


async def default_replicas(pool: Pool, name: str) -> int:
    """Validates the creation of a topic with the cluster's defaults. The reply says what those are."""
    no_assignments = no_configs = wire.compact_array([])
    topic = wire.compact_string(name) + wire.pack("ih", _DEFAULT, _DEFAULT) + no_assignments + no_configs
    options = wire.pack("i?", int(pool.request_timeout * 800), True)
    body = wire.compact_array([topic + wire.NO_TAGS]) + options + wire.NO_TAGS
    refused: list[Address] = []
    async for _ in brief_retries():
        connection = await _controller(pool, refused)
        with wire.decoding(await connection.send(wire.CREATE_TOPICS_WITH_DEFAULTS, body)) as reader:
            (answer,) = schemas.read(reader, _VALIDATED_TOPICS)
            reader.end()
            configs = {config.name: config.config_value for config in answer.topic_configs}
            min_in_sync = int(configs.get("min.insync.replicas") or 1)
        if answer.error_code != ErrorCode.NOT_CONTROLLER:
            break
        refused.append(connection.address)
    if answer.error_code:
        raise topic_error(answer.error_code, name, "Create", answer.error_message)
    return max(int(answer.replication_factor), min_in_sync + 1 if min_in_sync > 1 else 1)


async def create_partitions(
    pool: Pool, topics: Mapping[str, NewPartitions], validate_only: bool, timeout_ms: int
) -> WriteErrors:
    def encode(name: str) -> bytes:
        new_partitions = {"count": topics[name].count, "assignment": topics[name].assignments}
        return schemas.encode(_NEW_PARTITIONS, topic=name, new_partitions=new_partitions)

    def metadata_records(name: str) -> int:
        return max(topics[name].count, 1)

    encoded, errors = await encode_each(pool.pacer, topics, encode, ErrorCode.INVALID_PARTITIONS)
    errors |= await _send(pool, wire.CREATE_PARTITIONS, encoded, metadata_records, timeout_ms, validate_only)
    if not validate_only:
        await _await_visible(pool, {name: topics[name].count for name in encoded if errors[name] is None})
    return errors


async def _send(
    pool: Pool,
    api: wire.Api,
    encoded: dict[str, bytes],
    metadata_records: Callable[[str], int],
    timeout_ms: int,
    validate_only: bool,
) -> WriteErrors:
    """Sends the topics to the controller. Only NOT_CONTROLLER is retried, since it has changed nothing."""
    options = wire.pack("i?", timeout_ms, validate_only)
    timeout = max(timeout_ms, 0) / 1000 + pool.request_timeout
    operation = "Create" if api is wire.CREATE_TOPICS else "Alter"

    asked: list[Address] = []
    refused: list[Address] = []

    async def send(names: list[str]) -> wire.Reply:
        connection = await _controller(pool, refused)
        asked.append(connection.address)
        return await connection.send(api, wire.array(encoded[name] for name in names) + options, timeout)

    errors: WriteErrors = {}
    pending = list(encoded)
    async for _ in brief_retries():
        batches = batched_by_weight(pending, metadata_records, MAX_METADATA_RECORDS)
        errors |= await write_batches(pool.pacer, batches, send, _read_topic, operation)
        pending = [name for name in pending if has_code(errors[name], ErrorCode.NOT_CONTROLLER)]
        if not pending:
            break
        refused.append(asked[-1])
    return errors


async def _controller(pool: Pool, refused: Sequence[Address]) -> BrokerConnection:
    """A connection that reaches the controller. `refused` has an address for each NOT_CONTROLLER so far.

    Under KRaft any broker forwards to it, and the random broker that Metadata names may be a frozen one.
    Redpanda's brokers seem to be of that kind, but do not forward.
    """
    if not refused:
        connection = await pool.writable()
        if _LEADER_AND_ISR not in connection.versions:
            return connection
    head = await pool.refresh()

    def rank(broker: Broker) -> tuple[int, bool]:
        return refused.count(Address(broker.host, broker.port)), broker.id != head.controller

    is_named = head.controller in pool.brokers
    return await pool.writable(min(head.cluster.brokers, key=rank).id if refused or is_named else None)


def _read_topic(reader: wire.Reader) -> TopicReply:
    return TopicReply(topic=reader.string(), code=reader.int16(), message=reader.optional_string())


async def _await_visible(pool: Pool, counts: dict[str, int]) -> None:
    """Waits briefly until reads show each topic with that many partitions, so that the next call finds it."""

    def lags(layout: Layout | KafkaError, count: int) -> bool:
        return not isinstance(layout, Denied) if isinstance(layout, KafkaError) else len(layout) < count

    with suppress(KafkaError):  # The change has been made, even if this cannot see it.
        async for _ in brief_retries():
            layouts = await describe_topics(pool, counts)
            counts = {name: counts[name] for name, layout in layouts.items() if lags(layout, counts[name])}
            if not counts:
                return
