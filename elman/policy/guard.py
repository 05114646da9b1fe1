"""The guard: whether a correction may go ahead, given what was measured and what is remembered."""

from dataclasses import dataclass
from enum import StrEnum

from elman.policy.durations import HOUR, MINUTE
from elman.policy.retention import Retention
from elman.policy.rules import Bounds

LOSS_HORIZON_MS = HOUR
"""A cut is lossy when it would expire records within this time."""


class Hold(StrEnum):
    IMPACT_UNKNOWN = "impact_unknown"
    UNREAD = "unread"
    UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True, slots=True)
class GuardSettings:
    enabled: bool = True
    unread_age_ms: int = 15 * MINUTE
    ignore_groups: tuple[str, ...] = ("console-consumer-*",)
    accept_loss_until_ms: int | None = None


@dataclass(frozen=True, slots=True)
class GroupLag:
    """How far one consumer group is behind on one topic."""

    group: str
    unread: int
    overdue: int
    """Unread records that are older than `unread_age`."""
    at_risk: int
    """Unread records that the target would expire within the loss horizon."""
    vanished: bool = False
    """Kafka no longer has the group's offsets; these are the last ones that elman saw."""


@dataclass(frozen=True, slots=True)
class Impact:
    """What a target retention would do to a topic. Counts are estimates: segments expire whole."""

    records: int
    """Records that would expire now."""
    bytes: int | None
    """Their size in one replica, or None where the broker does not tell."""
    records_soon: int
    """Records that would expire within the loss horizon, those of `records` included."""
    lags: tuple[GroupLag, ...] = ()

    @property
    def unread_groups(self) -> tuple[GroupLag, ...]:
        """The groups that are behind, not merely a moment late."""
        return tuple(lag for lag in self.lags if lag.overdue)


@dataclass(frozen=True, slots=True)
class Verdict:
    target: Retention
    hold: Hold | None = None


def guard(
    current: Retention,
    target: Retention,
    bounds: Bounds,
    *,
    impact: Impact | None,
    last_good: Retention | None,
    accepted: bool = False,
    confirmed: bool = False,
) -> Verdict:
    """Hold a shortening that would hurt, and lengthen further where the target would still lose data.

    `impact` is None when it could not be measured. `accepted` is an admin's consent for this topic and
    ends any hold. `confirmed` is the blanket consent of `accept_loss_until` and ends `unconfirmed` alone.
    """
    if target >= current:
        undoes_a_cut = current < bounds.min
        if undoes_a_cut and last_good and (impact is None or any(lag.at_risk for lag in impact.lags)):
            return Verdict(max(target, min(last_good, bounds.max)))
        return Verdict(target)
    if accepted:
        return Verdict(target)
    if impact is None:
        return Verdict(target, Hold.IMPACT_UNKNOWN)
    if impact.unread_groups:
        return Verdict(target, Hold.UNREAD)
    if impact.records_soon and not confirmed and (last_good is None or last_good not in bounds):
        return Verdict(target, Hold.UNCONFIRMED)
    return Verdict(target)
