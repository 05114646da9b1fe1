"""The errors that the in-memory cluster answers with."""

from elman.cluster.errors import KafkaError, UnknownTopic

_CODES = {
    "OFFSET_OUT_OF_RANGE": 1,
    "UNKNOWN_TOPIC_OR_PARTITION": 3,
    "MESSAGE_TOO_LARGE": 10,
    "INVALID_TOPIC_EXCEPTION": 17,
    "INVALID_TIMESTAMP": 32,
    "TOPIC_ALREADY_EXISTS": 36,
    "INVALID_PARTITIONS": 37,
    "INVALID_REPLICATION_FACTOR": 38,
    "INVALID_REPLICA_ASSIGNMENT": 39,
    "INVALID_CONFIG": 40,
    "INVALID_REQUEST": 42,
    "POLICY_VIOLATION": 44,
    "INVALID_RECORD": 87,
}


def refusal(name: str, cause: str) -> KafkaError:
    kind = UnknownTopic if name == "UNKNOWN_TOPIC_OR_PARTITION" else KafkaError
    return kind(name, f"{name}: {cause}", code=_CODES[name])
