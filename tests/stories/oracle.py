"""What elman may and must do to a topic, worked out from the world's true history.

It imports nothing of elman's. Times are milliseconds, and unlimited is infinity.
"""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Policy:
    low: int
    optimal: int
    high: int
    excluded: str | None = None

    def allows(self, retention):
        return self.low <= retention <= self.high


@dataclass(frozen=True)
class View:
    """One topic as it truly is at a moment."""

    retention: float
    inherited: bool
    oldest_age: float
    """Of its first record; 0 if it has none."""
    behind: bool
    exempt: bool
    under_unreadable_exemption: bool


@dataclass
class History:
    """Of one topic, since it was last created."""

    good: View | None = None
    """As the last sweep left it that left it within bounds."""
    is_sure_to_be_known: bool = False
    """elman has had a full look at that, with every read working, and has lost no state since."""
    held_at: float | None = None
    """Where a full look left it above the maximum, if no sweep has seen another value since."""
    lowest_held: float = math.nan
    gone_readers: dict = field(default_factory=dict)


def why_not_plain_drift(before, history, policy, failing):
    """The number of the first condition that does not hold, or None."""
    good = history.good
    if good is None:
        return 1
    if not policy.allows(good.retention):
        return 2
    if policy.allows(before.retention) or (before.inherited and good.inherited):
        return 3
    if before.behind or "groups" in failing:
        return 4
    if before.exempt or before.under_unreadable_exemption or "state" in failing:
        return 5
    return None


def check_nothing_is_lost(before, after, history, policy, failing, *, accepted):
    if (after.retention, after.inherited) == (before.retention, before.inherited):
        return
    assert not before.exempt or "state" in failing, "an exempt topic was changed"
    if before.oldest_age > after.retention < before.retention and not accepted:
        condition = why_not_plain_drift(before, history, policy, failing)
        assert condition is None, f"records expire without consent, and condition {condition} does not hold"
    if before.retention < policy.low and history.held_at:
        assert after.retention >= history.held_at, "an accident ended a hold"


def check_drift_is_corrected(before, after, history, policy, failing, *, accepted):
    """For a sweep that has had a full look at the topic."""
    if before.exempt or policy.allows(before.retention):
        return
    if before.retention < policy.low:
        assert after.retention >= policy.low, "a retention below the minimum was left"
        return
    is_clear = not (failing or before.behind or history.gone_readers or before.under_unreadable_exemption)
    is_harmless = before.oldest_age < policy.optimal
    is_put_back = before.retention >= history.lowest_held
    is_plain = history.is_sure_to_be_known and not why_not_plain_drift(before, history, policy, failing)
    if accepted or (is_clear and (is_harmless or (is_plain and not is_put_back))):
        assert after.retention == policy.optimal, "a cut that needs no consent was held"


def learn(before, after, history, policy, failing, *, full_look):
    """Note what a sweep has seen."""
    is_sure = full_look and not failing
    if policy.allows(after.retention):
        was_known = history.is_sure_to_be_known and history.good.retention == after.retention
        was_known = was_known and history.good.inherited == after.inherited
        history.good, history.is_sure_to_be_known = after, is_sure or was_known
    elif not after.exempt and why_not_plain_drift(after, history, policy, failing) == 3:
        history.is_sure_to_be_known = False  # To pin a default that has moved is no consent to its cut.
    is_held = after.retention > policy.high and not after.exempt
    if is_held or (policy.allows(after.retention) and after.inherited):
        history.lowest_held = min(after.retention, history.lowest_held)
    if is_held and is_sure and before.retention == after.retention:
        history.held_at = after.retention
    elif not (is_held and history.held_at == after.retention):
        history.held_at = None
