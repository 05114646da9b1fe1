"""Why elman did not even try an operation. What Kafka refuses is a `KafkaError` instead."""

from enum import StrEnum

from elman.cluster.errors import KafkaError


class Remedy(StrEnum):
    """What to do about an error. The values are the command line's words. The API has its own."""

    EXEMPT = "To keep it for a while, add --exempt-for 48h"
    ACCEPT_LOSS = "Accept the loss to go ahead"
    ACCEPT_DELETION = "It cannot be undone; accept the loss to go ahead"
    LIST_EXEMPTIONS = "`elman exempt list` shows them"


class Invalid(ValueError):
    """The request makes no sense, whatever the cluster looks like."""


class NotFound(LookupError):
    """The exemption, audit line or node that was named does not exist."""


class NoSuchExemption(NotFound):
    remedy = Remedy.LIST_EXEMPTIONS

    def __init__(self, pattern_or_id: str) -> None:
        self.problem = f"no exemption has the pattern or id {pattern_or_id!r}"
        super().__init__(self.message_with(self.remedy))

    def message_with(self, remedy: str) -> str:
        return f"{self.problem}; {remedy}"


class Conflict(Exception):
    """What was asked conflicts with the topic's state or with the policy."""


class NeedsConsent(Conflict):
    """The change can go ahead only if the caller accepts its loss, or asks for an exemption."""

    def __init__(self, topic: str, problem: str, remedy: Remedy) -> None:
        self.topic = topic
        self.problem = problem
        self.remedy = remedy
        super().__init__(self.message_with(remedy))

    def message_with(self, remedy: str) -> str:
        return f"{self.topic}: {self.problem}. {remedy}"

    def __reduce__(self) -> tuple[object, ...]:
        """Python callers can pickle it, as they can any other Conflict."""
        return type(self), (self.topic, self.problem, self.remedy)


class NotAsShown(Conflict):
    """The caller accepted a loss, but the change would cause a different one. Show that, and ask again."""


Failure = KafkaError | Conflict
"""Why an operation on several topics failed for one of them."""
