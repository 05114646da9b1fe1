"""An admin's consent to a loss. It covers what was shown, and no more."""

from collections.abc import Iterable
from dataclasses import dataclass

from elman.policy.guard import Impact
from elman.policy.loss import Cause, Loss
from elman.policy.retention import Retention

GROWTH = 2
"""Records age and arrive while an admin reads, so a count may grow by this factor."""


@dataclass(frozen=True, slots=True)
class Shown:
    """A held cut as the admin saw it."""

    target: Retention
    impact: Impact | None
    """None if the admin was told that the impact is unknown."""

    def covers(self, target: Retention, impact: Impact | None) -> bool:
        if target != self.target or not _has_no_new_loser(self.impact, impact):
            return False
        if self.impact is None or impact is None:
            return True
        behind = {lag.group for lag in self.impact.unread_groups}
        is_known = all(lag.group in behind for lag in impact.unread_groups)
        return is_known and not _has_outgrown(self.impact, impact)


def within(losses: Iterable[Loss], accepted: Iterable[Loss]) -> bool:
    """Whether consent to `accepted` covers `losses`: no other cause, no other group, and no leap in size."""
    by_cause = {loss.cause: loss for loss in accepted}
    for loss in losses:
        shown = by_cause.get(loss.cause)
        if shown is None or not _has_no_new_loser(shown.impact, loss.impact):
            return False
        # The other causes go by the log's end, which can move any distance in a moment.
        if (
            loss.cause is Cause.TIME
            and shown.impact
            and loss.impact
            and _has_outgrown(shown.impact, loss.impact)
        ):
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
    return now.records > GROWTH * (shown.records_soon + shown.undated)
