"""The errors that the in-memory cluster answers with, in the same words as for a real one."""

from enum import Enum

from elman.cluster.codes import topic_error
from elman.cluster.errors import KafkaError


class ErrorCode(Enum):
    OFFSET_OUT_OF_RANGE = 1
    UNKNOWN_TOPIC_OR_PARTITION = 3
    MESSAGE_TOO_LARGE = 10
    INVALID_TOPIC_EXCEPTION = 17
    INVALID_TIMESTAMP = 32
    TOPIC_ALREADY_EXISTS = 36
    INVALID_PARTITIONS = 37
    INVALID_REPLICATION_FACTOR = 38
    INVALID_REPLICA_ASSIGNMENT = 39
    INVALID_CONFIG = 40
    INVALID_REQUEST = 42
    POLICY_VIOLATION = 44
    INVALID_RECORD = 87

    def of(self, topic: str, cause: str | None = None) -> KafkaError:
        return topic_error(self.value, topic, "", cause)
