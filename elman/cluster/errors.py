"""What can go wrong with Kafka, by name. Results carry these as values, one per topic or partition."""

from typing import TypeVar

T = TypeVar("T")


class KafkaError(Exception):
    """`str()` is one line that says what failed and, where that is known, what to do."""

    def __init__(
        self, name: str, message: str, *, code: int | None = None, temporary: bool = False, sent: bool = False
    ) -> None:
        super().__init__(message)
        self.name = name
        """Kafka's name, such as `INVALID_CONFIG`, or one of elman's. From a closed set: it labels metrics."""
        self.code = code
        self.temporary = temporary
        """The same call may succeed later with nobody mending anything."""
        self.sent = sent
        """The write went out and no verdict came back, so it may have landed, or may still."""


class Unreachable(KafkaError):
    """No broker answered in time."""


class LoginFailed(KafkaError):
    """TLS or SASL failed."""


class Unsupported(KafkaError):
    """The broker lacks a request that elman needs."""


class UnknownTopic(KafkaError):
    """No such topic or partition."""


class WrongCluster(KafkaError):
    """The brokers that answer are not those of the cluster that elman was told to manage."""


class Denied(KafkaError):
    """An ACL is missing."""


def answered(answer: T | KafkaError) -> T:
    """The answer about one topic or partition. If that is an error, it is raised."""
    if isinstance(answer, KafkaError):
        raise answer
    return answer
