"""Whether an admin's consent to a loss still holds when the change is about to be written.

Consent covers what the admin was shown, and no more. The topic is measured again before the write, and the
admin is asked again if the loss has become a different one.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from elman.policy.guard import Hold, Impact
from elman.policy.loss import Loss
from elman.policy.retention import Retention
from elman.policy.unknown import Unknown

MAX_GROWTH = 2
"""Records keep ageing while an admin reads, so consent allows the count to grow by this factor."""


@dataclass(frozen=True, slots=True)
class ReviewedCut:
    """A held cut as the admin saw it."""

    target: Retention
    impact: Impact | None
    """None if the admin was told that the impact is unknown."""
    hold: Hold | None = None
    current: Retention | None = None
    topic_id: str | None = None
    """`current` and `topic_id` are compared with the topic only if they are given."""

    def is_about(self, topic_id: str | Unknown, current: Retention) -> bool:
        """Whether the topic is still the one that was shown, with the retention that was shown."""
        is_recreated = isinstance(topic_id, str) and self.topic_id not in (None, topic_id)
        return self.current in (None, current) and not is_recreated

    def covers(self, target: Retention, impact: Impact | None, *, exemptions_known: bool) -> bool:
        """Whether the cut has the same target, affects no further group, and has not grown too much."""
        if target != self.target or _may_affect_new_group(self.impact, impact):
            return False
        if not exemptions_known and self.hold is not Hold.IMPACT_UNKNOWN:
            return False
        if self.impact is None or impact is None:
            return True
        behind = {lag.group for lag in self.impact.unread_groups}
        were_all_shown = all(lag.group in behind for lag in impact.unread_groups)
        return were_all_shown and not _has_outgrown(self.impact, impact)


def covered_by(losses: Iterable[Loss], accepted: Iterable[Loss], *, counted: bool = False) -> bool:
    """Whether consent to `accepted` covers `losses`, which may add no cause and no consumer group.

    Pass `counted` if a person read the record counts. A count that has outgrown them is then not covered.
    """
    by_cause = {loss.cause: loss for loss in accepted}
    for loss in losses:
        shown = by_cause.get(loss.cause)
        if shown is None or _may_affect_new_group(shown.impact, loss.impact):
            return False
        if counted and shown.impact and loss.impact and _has_outgrown(shown.impact, loss.impact):
            return False
    return True


def _may_affect_new_group(shown: Impact | None, now: Impact | None) -> bool:
    """Whether a group that the admin was not shown may lose unread records. None is an unknown impact."""
    if shown is None:  # Whoever accepts an unknown impact accepts any.
        return False
    if now is None:
        return True
    if shown.other_lags:  # The admin was told that groups may be missing from the list.
        return False
    losing = {lag.group for lag in shown.losing_groups}
    return bool(now.other_lags) or any(lag.group not in losing for lag in now.losing_groups)


def _has_outgrown(shown: Impact, now: Impact) -> bool:
    return now.records_soon > MAX_GROWTH * (shown.records_soon + shown.undated)
