"""The decision table: what should happen to one topic."""

from dataclasses import dataclass
from enum import StrEnum

from elman.policy.retention import Retention
from elman.policy.rules import Bounds


class State(StrEnum):
    OK = "ok"
    DRIFT = "drift"
    CORRECTED = "corrected"
    HELD = "held"
    SKIPPED = "skipped"
    FAILED = "failed"


class Reason(StrEnum):
    EXEMPT = "exempt"
    COMPACTED = "compacted"
    BELOW_MIN = "below_min"
    ABOVE_MAX = "above_max"
    NEW_TOPIC = "new_topic"


CORRECTION_REASONS = (Reason.BELOW_MIN, Reason.ABOVE_MAX, Reason.NEW_TOPIC)


@dataclass(frozen=True, slots=True)
class Setting:
    """A topic's retention as the broker describes it."""

    retention: Retention
    inherited: bool = False
    """The value is the broker's default; the topic has none of its own."""
    deletes: bool = True
    """`cleanup.policy` includes `delete`. Without it Kafka ignores the retention."""


@dataclass(frozen=True, slots=True)
class Decision:
    reason: Reason | None = None
    target: Retention | None = None
    """None when the topic is left as it is."""


def decide(setting: Setting, bounds: Bounds, *, exempt: bool = False, young: bool = False) -> Decision:
    """The first row that fits.

    `young` says that the topic has never expired a record and that optimal would expire none.
    Kafka keeps no creation time, so that is how a new topic is told from an old one.
    """
    if exempt:
        return Decision(Reason.EXEMPT)
    if not setting.deletes:
        return Decision(Reason.COMPACTED)
    if setting.retention < bounds.min:
        return Decision(Reason.BELOW_MIN, bounds.optimal or bounds.min)
    if setting.retention > bounds.max:
        return Decision(Reason.ABOVE_MAX, bounds.optimal or bounds.max)
    if young and setting.inherited and bounds.optimal:
        return Decision(Reason.NEW_TOPIC, bounds.optimal)
    return Decision()
