"""An admin's consent to a loss. It covers what was shown, and no more."""

from collections.abc import Iterable
from dataclasses import dataclass

from elman.policy.guard import Hold, Impact
from elman.policy.loss import Loss
from elman.policy.retention import Retention
from elman.policy.unknown import Unknown

GROWTH = 2
"""Records age and arrive while an admin reads, so a count may grow by this factor."""


@dataclass(frozen=True, slots=True)
class ReviewedCut:
    """A held cut as the admin saw it."""

    target: Retention
    impact: Impact | None
    """None if the admin was told that the impact is unknown."""
    hold: Hold | None = None
    current: Retention | None = None
    topic_id: str | None = None
    """This and `current` are compared only where they are given."""

    def is_about(self, topic_id: str | Unknown, current: Retention) -> bool:
        is_namesake = isinstance(topic_id, str) and self.topic_id not in (None, topic_id)
        return self.current in (None, current) and not is_namesake

    def covers(self, target: Retention, impact: Impact | None, *, exemptions_known: bool) -> bool:
        if target != self.target or not _has_no_new_loser(self.impact, impact):
            return False
        if not exemptions_known and self.hold is not Hold.IMPACT_UNKNOWN:
            return False
        if self.impact is None or impact is None:
            return True
        behind = {lag.group for lag in self.impact.unread_groups}
        is_known = all(lag.group in behind for lag in impact.unread_groups)
        return is_known and not _has_outgrown(self.impact, impact)


def covered_by(losses: Iterable[Loss], accepted: Iterable[Loss], *, counted: bool = False) -> bool:
    """Whether consent to `accepted` covers `losses`: no other cause and no other group.

    `counted` says that a person read the counts, so that a leap in one is not covered either.
    """
    by_cause = {loss.cause: loss for loss in accepted}
    for loss in losses:
        shown = by_cause.get(loss.cause)
        if shown is None or not _has_no_new_loser(shown.impact, loss.impact):
            return False
        if counted and shown.impact and loss.impact and _has_outgrown(shown.impact, loss.impact):
            return False
    return True


def _has_no_new_loser(shown: Impact | None, now: Impact | None) -> bool:
    if shown is None:
        return True
    if now is None:
        return False
    if shown.other_lags:
        return True
    losing = {lag.group for lag in shown.losing_groups}
    return not now.other_lags and all(lag.group in losing for lag in now.losing_groups)


def _has_outgrown(shown: Impact, now: Impact) -> bool:
    return now.records_soon > GROWTH * (shown.records_soon + shown.undated)
