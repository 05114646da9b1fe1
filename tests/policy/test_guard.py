import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from elman.policy.decide import Setting, decide
from elman.policy.guard import GroupLag, Impact, Verdict, guard
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_BOUNDS
from tests.policy.strategies import bounds, impacts, retentions

R = Retention.parse
HARMLESS = Impact(0, 0, 0)
LOSSY = Impact(10, 500, 12)
LOSSY_SOON = Impact(0, 0, 1)
A_MOMENT_LATE = Impact(10, 500, 12, (GroupLag("siem", unread=3, overdue=0, at_risk=0),))
BEHIND = Impact(0, 0, 0, (GroupLag("siem", unread=3, overdue=1, at_risk=0),))
AT_RISK = Impact(10, 500, 12, (GroupLag("siem", unread=3, overdue=3, at_risk=1),))


@pytest.mark.parametrize(
    ("impact", "last_good", "consent", "hold"),
    [
        (None, "7d", {}, "impact_unknown"),
        (BEHIND, "7d", {}, "unread"),
        (AT_RISK, None, {}, "unread"),
        (LOSSY, None, {}, "unconfirmed"),
        (LOSSY_SOON, None, {}, "unconfirmed"),
        (LOSSY, "90d", {}, "unconfirmed"),
        (LOSSY, "7d", {}, None),
        (A_MOMENT_LATE, "7d", {}, None),
        (HARMLESS, None, {}, None),
        (LOSSY, None, {"confirmed": True}, None),
        (BEHIND, None, {"confirmed": True}, "unread"),
        (None, None, {"confirmed": True}, "impact_unknown"),
        (AT_RISK, None, {"accepted": True}, None),
        (None, None, {"accepted": True}, None),
    ],
)
def test_a_cut_is_held_by_the_first_hold_that_fits(impact, last_good, consent, hold):
    remembered = last_good and R(last_good)
    verdict = guard(R("90d"), R("3d"), DEFAULT_BOUNDS, impact=impact, last_good=remembered, **consent)
    assert verdict == Verdict(R("3d"), hold)


@pytest.mark.parametrize(
    ("impact", "last_good", "target"),
    [
        (AT_RISK, "7d", "7d"),
        (None, "7d", "7d"),
        (AT_RISK, "90d", "7d"),
        (AT_RISK, "2d", "3d"),
        (AT_RISK, None, "3d"),
        (BEHIND, "7d", "3d"),
        (LOSSY, "7d", "3d"),
    ],
)
def test_undoing_a_cut_goes_back_to_the_last_good_value_where_the_target_would_lose_unread_records(
    impact, last_good, target
):
    verdict = guard(R("20m"), R("3d"), DEFAULT_BOUNDS, impact=impact, last_good=last_good and R(last_good))
    assert verdict == Verdict(R(target))


@given(retentions, bounds(), impacts, st.none() | retentions, st.booleans())
def test_whatever_is_measured_a_lengthening_goes_ahead_and_one_correction_is_enough(
    current, policy, impact, last_good, accepted
):
    target = decide(Setting(current, inherited=True), policy, young=True).target
    assume(target)
    verdict = guard(current, target, policy, impact=impact, last_good=last_good, accepted=accepted)
    assert verdict.target in policy
    assert verdict.target >= target
    assert verdict.hold is None or (target < current and not accepted)
    assert decide(Setting(verdict.target), policy, young=True).target is None
