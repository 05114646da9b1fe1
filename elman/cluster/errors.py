"""The errors of talking to Kafka. Results carry them as values, one for each topic or partition."""

from typing import TypeVar

T = TypeVar("T")


class KafkaError(Exception):
    """`str()` is one line that says what failed and, where that is known, what to do."""

    def __init__(
        self, name: str, message: str, *, code: int | None = None, temporary: bool = False, sent: bool = False
    ) -> None:
        super().__init__(message)
        self.name = name
        """Kafka's name, such as `INVALID_CONFIG`, or elman's own. It labels metrics, so the set is fixed."""
        self.code = code
        """Kafka's number for the error, or None if elman found the fault itself."""
        self.temporary = temporary
        """The same call may succeed later without anyone fixing anything."""
        self.sent = sent
        """The write went out and its result is unknown, so it may have taken effect, or may yet."""
        self.topic: str | None = None
        """The topic that the message names, or None for an error about the connection or the cluster."""


class Unreachable(KafkaError):
    """A broker that was needed could not be reached, or did not answer in time."""


class LoginFailed(KafkaError):
    """TLS or SASL failed."""


class Unsupported(KafkaError):
    """The broker lacks a request that elman needs."""


class UnknownTopic(KafkaError):
    """The topic or partition does not exist."""


class WrongCluster(KafkaError):
    """The brokers that answer are not those of the cluster that elman was told to manage."""


class Denied(KafkaError):
    """An ACL is missing."""


class ReplyTooLarge(KafkaError):
    """A reply is above the limit of its connection, which was closed without reading it."""


def answered(answer: T | KafkaError) -> T:
    """Returns the answer about one topic or partition, or raises it if it is an error."""
    if isinstance(answer, KafkaError):
        raise answer
    return answer


def restated(error: KafkaError, message: str | None = None, **fields: object) -> KafkaError:
    """A copy of the error with another message, or with other values for some of its fields."""
    copy = type(error)(error.name, message or str(error))
    vars(copy).update(vars(error), **fields)
    return copy
