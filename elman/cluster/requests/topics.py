"""Creating topics and partitions."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from elman.cluster.codes import ErrorCode, topic_error
from elman.cluster.connection.broker_connection import BrokerConnection
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import Denied, KafkaError
from elman.cluster.model import NewPartitions, NewTopic
from elman.cluster.protocol.wire import (
    CREATE_PARTITIONS,
    CREATE_TOPICS,
    Api,
    Reader,
    Reply,
    array,
    pack,
    string,
)
from elman.cluster.requests.metadata import describe_topics
from elman.cluster.requests.retries import brief_retries
from elman.cluster.requests.writes import (
    MAX_METADATA_RECORDS,
    Outcomes,
    TopicReply,
    encode_each,
    write_batches,
)
from elman.tasks import batched_by_weight

_CREATE_TIMEOUT_MS = 30_000
_ASSUMED_DEFAULT_PARTITIONS = 8
_LEADER_AND_ISR = 4  # a request that brokers offer only in ZooKeeper mode


async def create_topics(pool: Pool, topics: Sequence[NewTopic], validate_only: bool) -> Outcomes:
    mentions = Counter(topic.name for topic in topics)
    by_name = {topic.name: topic for topic in topics if mentions[topic.name] == 1}

    def encode(name: str) -> bytes:
        topic = by_name[name]
        numbers = (
            -1 if number is None else number for number in (topic.partitions, topic.replication_factor)
        )
        config = array(string(key) + string(value) for key, value in topic.config.items())
        return string(name) + pack("ih", *numbers) + array(()) + config

    def weight(name: str) -> int:
        return 1 + max(by_name[name].partitions or _ASSUMED_DEFAULT_PARTITIONS, 1) + len(by_name[name].config)

    encoded, outcomes = await encode_each(pool, by_name, encode, ErrorCode.INVALID_REQUEST)
    for name in mentions.keys() - by_name.keys():
        outcomes[name] = topic_error(ErrorCode.INVALID_REQUEST, name, "Create", "it is named twice")
    outcomes |= await _control(pool, CREATE_TOPICS, encoded, weight, _CREATE_TIMEOUT_MS, validate_only)
    if not validate_only:
        there = (
            name
            for name, error in outcomes.items()
            if error is None or error.code == ErrorCode.TOPIC_ALREADY_EXISTS
        )
        await _await_visible(pool, dict.fromkeys(there, 1))
    return outcomes


async def create_partitions(
    pool: Pool, topics: Mapping[str, NewPartitions], validate_only: bool, timeout_ms: int
) -> Outcomes:
    def encode(name: str) -> bytes:
        lists = topics[name].assignments
        assignments = None if lists is None else (array(pack("i", id_) for id_ in ids) for ids in lists)
        return string(name) + pack("i", topics[name].count) + array(assignments)

    encoded, outcomes = await encode_each(pool, topics, encode, ErrorCode.INVALID_PARTITIONS)
    outcomes |= await _control(
        pool, CREATE_PARTITIONS, encoded, lambda name: max(topics[name].count, 1), timeout_ms, validate_only
    )
    if not validate_only:
        await _await_visible(pool, {name: topics[name].count for name in encoded if outcomes[name] is None})
    return outcomes


async def _control(
    pool: Pool,
    api: Api,
    encoded: dict[str, bytes],
    weight: Callable[[str], int],
    timeout_ms: int,
    validate_only: bool,
) -> Outcomes:
    """Sends to the controller. Only what a broker has turned away untouched is sent again."""
    tail = pack("i?", timeout_ms, validate_only)
    patience = max(timeout_ms, 0) / 1000 + pool.request_timeout
    operation = "Create" if api is CREATE_TOPICS else "Alter"

    async def send(names: list[str]) -> Reply:
        link = await _controller(pool)
        return await link.send(api, array(encoded[name] for name in names) + tail, patience)

    outcomes: Outcomes = {}
    pending = list(encoded)
    async for _ in brief_retries():
        batches = batched_by_weight(pending, weight, MAX_METADATA_RECORDS)
        outcomes |= await write_batches(pool, batches, send, _read_verdict, operation)
        pending = [
            name for name in pending if (error := outcomes[name]) and error.code == ErrorCode.NOT_CONTROLLER
        ]
        if not pending:
            break
    return outcomes


async def _controller(pool: Pool) -> BrokerConnection:
    """Under KRaft any broker forwards, and the one that Metadata calls the controller may be frozen."""
    link = await pool.writable()
    if _LEADER_AND_ISR not in link.versions:
        return link
    controller = (await pool.refresh()).controller
    return await pool.writable(controller if controller in pool.brokers else None)


def _read_verdict(reader: Reader) -> TopicReply:
    return reader.string(), reader.int16(), reader.optional_string()


async def _await_visible(pool: Pool, counts: dict[str, int]) -> None:
    """Gives the broker that reads go to a moment to learn of the change, so that the next call finds it."""
    with suppress(KafkaError):  # the change is made all the same
        async for _ in brief_retries():
            counts = {
                name: counts[name]
                for name, layout in (await describe_topics(pool, counts)).items()
                if not isinstance(layout, Denied)
                and (isinstance(layout, KafkaError) or len(layout) < counts[name])
            }
            if not counts:
                return
