"""The decision table, which gives a topic's target retention. `evaluate` applies the guard to that target."""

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
    SEGMENT_ABOVE_MAX = "segment_above_max"
    LAGGING_CONSUMER = "lagging_consumer"
    DISK_PRESSURE = "disk_pressure"
    RESTORED = "restored"
    NO_CLEANUP = "no_cleanup"


CORRECTION_REASONS = (Reason.BELOW_MIN, Reason.ABOVE_MAX, Reason.NEW_TOPIC, Reason.SEGMENT_ABOVE_MAX)
ADJUSTMENT_REASONS = (Reason.LAGGING_CONSUMER, Reason.DISK_PRESSURE)
"""Why a topic is adjusted. A line of the action `adjust` has one of these, or `RESTORED`."""
ADJUST_LINE_REASONS = (*ADJUSTMENT_REASONS, Reason.RESTORED)


@dataclass(frozen=True, slots=True)
class Setting:
    """A topic's retention as the brokers describe it."""

    retention: Retention
    """If the topic's replicas inherit different defaults, this is the longest of them."""
    inherited: bool = False
    """The value is the broker's default; the topic has none of its own."""
    deletes: bool = True
    """`cleanup.policy` includes `delete`. Without it Kafka ignores the retention."""
    shortest: Retention | None = None
    """The shortest of those defaults. It is None if all replicas have the same retention."""
    cleans: bool = True
    """It is False for an empty `cleanup.policy`, with which Kafka neither deletes nor compacts."""

    @property
    def least(self) -> Retention:
        """The retention of the replica that expires records first."""
        return self.shortest or self.retention

    def is_within(self, bounds: Bounds) -> bool:
        return self.retention in bounds and self.least in bounds


@dataclass(frozen=True, slots=True)
class Decision:
    reason: Reason | None = None
    target: Retention | None = None
    """None when the topic is left as it is."""


def has_cleanup_policy(value: str, word: str) -> bool:
    """Whether a value of `cleanup.policy`, which is a comma-separated list, includes the word."""
    return word in (item.strip() for item in value.split(","))


def decide(
    setting: Setting,
    bounds: Bounds,
    *,
    exempt: bool = False,
    young: bool = False,
    reset_to: Retention | None = None,
) -> Decision:
    """Return the first row of the table that fits the topic.

    `young` says that the topic has never expired a record, and that the optimal retention would expire none.
    Kafka keeps no creation time, so that is how a new topic is told from an old one.

    If `reset_to` is within bounds, a topic that is out of bounds is reset to it instead of to the optimal.
    """
    if exempt:
        return Decision(Reason.EXEMPT)
    if not setting.deletes:
        return Decision(Reason.COMPACTED if setting.cleans else Reason.NO_CLEANUP)
    reset = reset_to if bounds.optimal and reset_to and reset_to in bounds else bounds.optimal
    if setting.retention > bounds.max:
        return Decision(Reason.ABOVE_MAX, reset or bounds.max)
    if setting.least < bounds.min:
        # Replicas may inherit different values, and raising the shortest must not cut the longest.
        return Decision(Reason.BELOW_MIN, max(reset or bounds.min, setting.retention))
    if young and setting.inherited and bounds.optimal:
        return Decision(Reason.NEW_TOPIC, bounds.optimal)
    return Decision()
