"""Kafka's error codes, turned into errors that say what failed, in whose words, and what to do."""

from collections.abc import Collection

from elman.cluster.errors import Denied, KafkaError, UnknownTopic, Unsupported

CORRUPT_MESSAGE = 2
UNKNOWN_TOPIC = 3
LEADER_NOT_AVAILABLE = 5
NOT_LEADER = 6
REQUEST_TIMED_OUT = 7
MESSAGE_TOO_LARGE = 10
COORDINATOR_LOADING = 14
COORDINATOR_NOT_AVAILABLE = 15
NOT_COORDINATOR = 16
INVALID_TOPIC = 17
RECORD_LIST_TOO_LARGE = 18
NOT_ENOUGH_REPLICAS_AFTER_APPEND = 20
TOPIC_DENIED = 29
GROUP_DENIED = 30
CLUSTER_DENIED = 31
UNSUPPORTED_VERSION = 35
TOPIC_EXISTS = 36
INVALID_PARTITIONS = 37
INVALID_CONFIG = 40
NOT_CONTROLLER = 41
INVALID_REQUEST = 42
GROUP_NOT_FOUND = 69
THROTTLED = 89

MAX_TOPIC_NAME = 249

_LEADER_MOVED = "leadership is moving; try again"
_TOO_FEW_REPLICAS = "bring brokers back until min.insync.replicas are in sync"

_TEMPORARY = {
    5: ("LEADER_NOT_AVAILABLE", "a partition has no leader; check that the brokers with its replicas are up"),
    6: ("NOT_LEADER_OR_FOLLOWER", _LEADER_MOVED),
    7: ("REQUEST_TIMED_OUT", "the broker gave up waiting; a change may still take effect, so look first"),
    8: ("BROKER_NOT_AVAILABLE", "check that the broker is up"),
    9: ("REPLICA_NOT_AVAILABLE", _LEADER_MOVED),
    13: ("NETWORK_EXCEPTION", "the broker lost a connection of its own; try again"),
    14: ("COORDINATOR_LOAD_IN_PROGRESS", "the group coordinator is still loading; try again"),
    15: ("COORDINATOR_NOT_AVAILABLE", "a group coordinator is down; check the brokers of __consumer_offsets"),
    16: ("NOT_COORDINATOR", "the group is moving to another broker; try again"),
    19: ("NOT_ENOUGH_REPLICAS", _TOO_FEW_REPLICAS),
    20: ("NOT_ENOUGH_REPLICAS_AFTER_APPEND", _TOO_FEW_REPLICAS),
    22: ("ILLEGAL_GENERATION", "the group has moved on; join it again"),
    25: ("UNKNOWN_MEMBER_ID", "the group has dropped this member; join it again"),
    27: ("REBALANCE_IN_PROGRESS", "the group is rebalancing; join it again"),
    41: ("NOT_CONTROLLER", "the controller is moving; try again"),
    56: ("KAFKA_STORAGE_ERROR", "check the broker's disks"),
    60: ("REASSIGNMENT_IN_PROGRESS", "wait for the reassignment to end"),
    72: ("LISTENER_NOT_FOUND", "the leader lacks the listener that elman uses; check its listeners"),
    74: ("FENCED_LEADER_EPOCH", _LEADER_MOVED),
    75: ("UNKNOWN_LEADER_EPOCH", _LEADER_MOVED),
    78: ("OFFSET_NOT_AVAILABLE", _LEADER_MOVED),
    79: ("MEMBER_ID_REQUIRED", "join again with the id given"),
    88: ("UNSTABLE_OFFSET_COMMIT", "a transaction is committing offsets; try again"),
    89: ("THROTTLING_QUOTA_EXCEEDED", "a quota is used up; try again later, or raise it"),
}
_LASTING = {
    -1: ("UNKNOWN_SERVER_ERROR", "see the broker's log"),
    1: ("OFFSET_OUT_OF_RANGE", "choose an offset between the partition's earliest and latest"),
    2: ("CORRUPT_MESSAGE", "a record is damaged, or lacks the key that a compacted topic needs"),
    3: ("UNKNOWN_TOPIC_OR_PARTITION", "it does not exist; check the name"),
    10: ("MESSAGE_TOO_LARGE", "raise the topic's max.message.bytes"),
    17: ("INVALID_TOPIC_EXCEPTION", "a name is 1 to 249 ASCII letters, digits, '.', '_' and '-'"),
    18: ("RECORD_LIST_TOO_LARGE", "raise the topic's segment.bytes"),
    23: ("INCONSISTENT_GROUP_PROTOCOL", "another program uses this group; choose another name"),
    24: ("INVALID_GROUP_ID", "check the group's name"),
    26: ("INVALID_SESSION_TIMEOUT", "check group.min.session.timeout.ms and group.max.session.timeout.ms"),
    29: ("TOPIC_AUTHORIZATION_FAILED", ""),
    30: ("GROUP_AUTHORIZATION_FAILED", ""),
    31: ("CLUSTER_AUTHORIZATION_FAILED", ""),
    32: ("INVALID_TIMESTAMP", "check this host's clock and the topic's message.timestamp settings"),
    35: ("UNSUPPORTED_VERSION", "elman needs Kafka 3.5 or newer"),
    36: ("TOPIC_ALREADY_EXISTS", "use the topic as it is, or choose another name"),
    37: ("INVALID_PARTITIONS", "the count is the final total, is at least 1, and can only grow"),
    38: ("INVALID_REPLICATION_FACTOR", "choose between 1 and the number of live brokers"),
    39: (
        "INVALID_REPLICA_ASSIGNMENT",
        "give each added partition one list of existing brokers, as long as the topic's replication factor",
    ),
    40: ("INVALID_CONFIG", "check the key's name and value"),
    42: ("INVALID_REQUEST", "check the values given; the broker's log may say more"),
    43: ("UNSUPPORTED_FOR_MESSAGE_FORMAT", "the topic's message.format.version is too old for this"),
    44: ("POLICY_VIOLATION", "the cluster's policy, or the topic's cleanup.policy, forbids this"),
    69: ("GROUP_ID_NOT_FOUND", "check the group's name"),
    76: ("UNSUPPORTED_COMPRESSION_TYPE", "check the topic's compression.type"),
    81: ("GROUP_MAX_SIZE_REACHED", "raise the broker's group.max.size"),
    87: ("INVALID_RECORD", "the topic refuses this record; a compacted topic needs a key"),
}
_UNLISTED = "UNKNOWN_ERROR_CODE"
_KINDS = {UNKNOWN_TOPIC: UnknownTopic, UNSUPPORTED_VERSION: Unsupported}


def one_line(words: str) -> str:
    """Text from a peer, fit for a terminal or a log line."""
    printable = "".join(letter if letter.isprintable() else " " for letter in words[:1000])
    return " ".join(printable.split()).rstrip(".")


def broker_error(code: int, subject: str, operation: str, words: str | None = None) -> KafkaError:
    """`subject` reads like `topic orders`, and `operation` is the ACL operation that the request needs."""
    name, remedy = _TEMPORARY.get(code) or _LASTING.get(code) or (_UNLISTED, f"look up Kafka's error {code}")
    if code in (TOPIC_DENIED, GROUP_DENIED, CLUSTER_DENIED):
        resource = "the cluster" if code == CLUSTER_DENIED else one_line(subject).partition(", partition ")[0]
        if code == TOPIC_DENIED and resource.startswith("group "):
            resource = f"the topics of {resource}"
        return Denied(name, f"{name}: grant this principal the ACL {operation} on {resource}", code=code)
    said = f" ({one_line(words)})" if words and words.strip() else ""
    return _KINDS.get(code, KafkaError)(
        name,
        f"{name} for {one_line(subject)}{said}: {remedy}",
        code=code,
        temporary=code in _TEMPORARY,
        sent=code in (REQUEST_TIMED_OUT, NOT_ENOUGH_REPLICAS_AFTER_APPEND),
    )


def topic_error(code: int, topic: str, operation: str, words: str | None = None) -> KafkaError:
    return broker_error(code, f"topic {topic}", operation, words)


def partition_error(
    code: int, topic: str, index: int, operation: str, words: str | None = None
) -> KafkaError:
    return broker_error(code, f"topic {topic}, partition {index}", operation, words)


def sendable(topics: Collection[str]) -> tuple[list[str], dict[str, KafkaError]]:
    """The distinct names that fit into a request, and an error for each that would spoil it for the rest."""
    names = list(dict.fromkeys(topics))
    if "".join(names).isascii() and max(map(len, names), default=0) <= MAX_TOPIC_NAME:
        return names, {}
    refused = {
        name: topic_error(INVALID_TOPIC, name, "")
        for name in names
        if not name.isascii() or len(name) > MAX_TOPIC_NAME
    }
    return [name for name in names if name not in refused], refused


def restated(error: KafkaError, *, sent: bool) -> KafkaError:
    return type(error)(error.name, str(error), code=error.code, temporary=error.temporary, sent=sent)
