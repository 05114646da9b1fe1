"""Kafka's error codes, and the `KafkaError` for each, whose message says what failed and what to do."""

import difflib
from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import Self

from elman.cluster.errors import Denied, KafkaError, UnknownTopic, Unsupported

_MAX_TOPIC_NAME = 249
_MAX_GROUP_BYTES = 2**15 - 1
_MAX_PEER_TEXT = 1000
_TEMPORARY = True
_LEADER_MOVED = "leadership is moving; try again"
_TOO_FEW_REPLICAS = "bring brokers back until min.insync.replicas are in sync"


class ErrorCode(IntEnum):
    """The codes that elman knows, by Kafka's names, each with the advice that ends its message."""

    remedy: str
    temporary: bool

    def __new__(cls, number: int, remedy: str = "", temporary: bool = False) -> Self:
        code = int.__new__(cls, number)
        code._value_, code.remedy, code.temporary = number, remedy, temporary
        return code

    UNKNOWN_SERVER_ERROR = -1, "see the broker's log"
    OFFSET_OUT_OF_RANGE = 1, "choose an offset between the partition's earliest and latest"
    CORRUPT_MESSAGE = 2, "a record is damaged, or lacks the key that a compacted topic needs"
    UNKNOWN_TOPIC_OR_PARTITION = 3, "it does not exist; check the name"
    MESSAGE_TOO_LARGE = 10, "raise the topic's max.message.bytes"
    INVALID_TOPIC_EXCEPTION = 17, "a name is 1 to 249 ASCII letters, digits, '.', '_' and '-'"
    RECORD_LIST_TOO_LARGE = 18, "raise the topic's segment.bytes"
    INCONSISTENT_GROUP_PROTOCOL = 23, "another program uses this group; choose another name"
    INVALID_GROUP_ID = 24, "check the group's name"
    INVALID_SESSION_TIMEOUT = 26, "check group.min.session.timeout.ms and group.max.session.timeout.ms"
    TOPIC_AUTHORIZATION_FAILED = 29
    GROUP_AUTHORIZATION_FAILED = 30
    CLUSTER_AUTHORIZATION_FAILED = 31
    INVALID_TIMESTAMP = 32, "check this host's clock and the topic's message.timestamp settings"
    UNSUPPORTED_VERSION = 35, "elman needs Kafka 3.5 or newer"
    TOPIC_ALREADY_EXISTS = 36, "use the topic as it is, or choose another name"
    INVALID_PARTITIONS = 37, "the count is the final total, is at least 1, and can only grow"
    INVALID_REPLICATION_FACTOR = 38, "choose between 1 and the number of live brokers"
    INVALID_REPLICA_ASSIGNMENT = (
        39,
        "give each added partition one list of existing brokers, as long as the topic's replication factor",
    )
    INVALID_CONFIG = 40, "check the key's name and value"
    INVALID_REQUEST = 42, "check the values given; the broker's log may say more"
    UNSUPPORTED_FOR_MESSAGE_FORMAT = 43, "the topic's message.format.version is too old for this"
    POLICY_VIOLATION = 44, "the cluster's policy, or the topic's cleanup.policy, forbids this"
    GROUP_ID_NOT_FOUND = 69, "check the group's name"
    UNSUPPORTED_COMPRESSION_TYPE = 76, "check the topic's compression.type"
    GROUP_MAX_SIZE_REACHED = 81, "raise the broker's group.max.size"
    INVALID_RECORD = 87, "the topic refuses this record; a compacted topic needs a key"

    LEADER_NOT_AVAILABLE = (
        5,
        "a partition has no leader; check that the brokers with its replicas are up",
        _TEMPORARY,
    )
    NOT_LEADER_OR_FOLLOWER = 6, _LEADER_MOVED, _TEMPORARY
    REQUEST_TIMED_OUT = (
        7,
        "the broker gave up waiting; a change may still take effect, so look first",
        _TEMPORARY,
    )
    BROKER_NOT_AVAILABLE = 8, "check that the broker is up", _TEMPORARY
    REPLICA_NOT_AVAILABLE = 9, _LEADER_MOVED, _TEMPORARY
    NETWORK_EXCEPTION = 13, "the broker lost a connection of its own; try again", _TEMPORARY
    COORDINATOR_LOAD_IN_PROGRESS = 14, "the group coordinator is still loading; try again", _TEMPORARY
    COORDINATOR_NOT_AVAILABLE = (
        15,
        "a group coordinator is down; check the brokers of __consumer_offsets",
        _TEMPORARY,
    )
    NOT_COORDINATOR = 16, "the group is moving to another broker; try again", _TEMPORARY
    NOT_ENOUGH_REPLICAS = 19, _TOO_FEW_REPLICAS, _TEMPORARY
    NOT_ENOUGH_REPLICAS_AFTER_APPEND = 20, _TOO_FEW_REPLICAS, _TEMPORARY
    ILLEGAL_GENERATION = 22, "the group has moved on; join it again", _TEMPORARY
    UNKNOWN_MEMBER_ID = 25, "the group has dropped this member; join it again", _TEMPORARY
    REBALANCE_IN_PROGRESS = 27, "the group is rebalancing; join it again", _TEMPORARY
    NOT_CONTROLLER = 41, "the controller is moving; try again", _TEMPORARY
    KAFKA_STORAGE_ERROR = 56, "check the broker's disks", _TEMPORARY
    REASSIGNMENT_IN_PROGRESS = 60, "wait for the reassignment to end", _TEMPORARY
    LISTENER_NOT_FOUND = 72, "the leader lacks the listener that elman uses; check its listeners", _TEMPORARY
    FENCED_LEADER_EPOCH = 74, _LEADER_MOVED, _TEMPORARY
    UNKNOWN_LEADER_EPOCH = 75, _LEADER_MOVED, _TEMPORARY
    OFFSET_NOT_AVAILABLE = 78, _LEADER_MOVED, _TEMPORARY
    MEMBER_ID_REQUIRED = 79, "join again with the id given", _TEMPORARY
    UNSTABLE_OFFSET_COMMIT = 88, "a transaction is committing offsets; try again", _TEMPORARY
    THROTTLING_QUOTA_EXCEEDED = 89, "a quota is used up; try again later, or raise it", _TEMPORARY


_KNOWN: dict[int, ErrorCode] = {code.value: code for code in ErrorCode}
_DENIALS = (
    ErrorCode.TOPIC_AUTHORIZATION_FAILED,
    ErrorCode.GROUP_AUTHORIZATION_FAILED,
    ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
)
_MAY_HAVE_LANDED = (ErrorCode.REQUEST_TIMED_OUT, ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)
_ERROR_TYPES: dict[int, type[KafkaError]] = {
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION: UnknownTopic,
    ErrorCode.UNSUPPORTED_VERSION: Unsupported,
}


def broker_error(code: int, subject: str, operation: str = "", detail: str | None = None) -> KafkaError:
    """The error for a code in a reply.

    `subject` says what failed, such as `topic orders`. `operation` is the ACL operation that the request
    needs, which only a denial mentions. `detail` is the broker's own message, or elman's.
    """
    code, known = int(code), _KNOWN.get(code)
    name = known.name if known else "UNKNOWN_ERROR_CODE"
    if code in _DENIALS:
        resource = "the cluster" if code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED else one_line(subject)
        return Denied(name, f"{name}: grant this principal the ACL {operation} on {resource}", code=code)
    remedy = known.remedy if known else f"look up Kafka's error {code}"
    only_reads = operation.startswith(("Describe", "Read"))
    if only_reads and code == ErrorCode.REQUEST_TIMED_OUT:
        remedy = "the broker gave up waiting; try again"
    quoted = f" ({one_line(detail)})" if detail and detail.strip() else ""
    return _ERROR_TYPES.get(code, KafkaError)(
        name,
        f"{name} for {one_line(subject)}{quoted}: {remedy}",
        code=code,
        temporary=known is not None and known.temporary,
        sent=code in _MAY_HAVE_LANDED and not only_reads,
    )


def topic_error(code: int, topic: str, operation: str = "", detail: str | None = None) -> KafkaError:
    return _naming(topic, broker_error(code, f"topic {topic}", operation, detail))


def partition_error(
    code: int, topic: str, index: int, operation: str = "", detail: str | None = None
) -> KafkaError:
    if code in _DENIALS:  # An ACL is granted on the whole topic.
        return topic_error(code, topic, operation)
    return _naming(topic, broker_error(code, f"topic {topic}, partition {index}", operation, detail))


def group_error(code: int, group: str, operation: str) -> KafkaError:
    if code == ErrorCode.TOPIC_AUTHORIZATION_FAILED:
        return broker_error(code, f"the topics of group {group}", operation)
    return broker_error(code, f"group {group}", operation)


def has_code(answer: object, *codes: ErrorCode) -> bool:
    """Whether an answer about a topic, partition or group is an error with one of these codes."""
    return isinstance(answer, KafkaError) and answer.code in codes


def sendable(topics: Collection[str]) -> tuple[list[str], dict[str, KafkaError]]:
    """The distinct names that can be sent, and an error for each name that could fail the whole request."""
    names = list(dict.fromkeys(topics))
    if "".join(names).isascii() and max(map(len, names), default=0) <= _MAX_TOPIC_NAME:
        return names, {}
    refused = {
        name: topic_error(ErrorCode.INVALID_TOPIC_EXCEPTION, name)
        for name in names
        if not name.isascii() or len(name) > _MAX_TOPIC_NAME
    }
    return [name for name in names if name not in refused], refused


def can_name_group(name: str) -> bool:
    """Whether Kafka could have a group of this name. Any other would fail the whole request."""
    raw = name.encode(errors="ignore")
    return len(raw) <= _MAX_GROUP_BYTES and raw.decode() == name


def one_line(text: str) -> str:
    """Makes text from a peer safe for a terminal or a log line."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text[:_MAX_PEER_TEXT])
    return " ".join(printable.split()).rstrip(".")


def no_such_topic(topic: str, topics: Iterable[str]) -> KafkaError:
    """The error for a topic that someone has named. It suggests a similar name from `topics`."""
    near = difflib.get_close_matches(topic, topics, n=1, cutoff=0.75)
    hint = f"did you mean {near[0]}?" if near else "check the name, and that ACLs let elman describe it"
    code = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    message = f"{code.name}: there is no topic {topic}; {hint}"
    return _naming(topic, UnknownTopic(code.name, message, code=code.value))


def _naming(topic: str, error: KafkaError) -> KafkaError:
    if error.code != ErrorCode.CLUSTER_AUTHORIZATION_FAILED:  # That message names the cluster instead.
        error.topic = topic
    return error
