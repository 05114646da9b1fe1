import pytest
from hypothesis import given
from hypothesis import strategies as st

from elman.policy.decide import Decision, Setting, decide
from elman.policy.retention import Retention
from elman.policy.rules import Bounds
from tests.policy.strategies import bounds, settings

R = Retention.parse
RESET = Bounds(R("1d"), R("3d"), R("7d"))
CLAMP = Bounds(R("12h"), None, R("7d"))


@pytest.mark.parametrize(
    ("policy", "current", "reason", "target"),
    [
        (RESET, "0", "below_min", "3d"),
        (RESET, "86399999", "below_min", "3d"),
        (RESET, "1d", None, None),
        (RESET, "7d", None, None),
        (RESET, "604800001", "above_max", "3d"),
        (RESET, "9223372036854775807", "above_max", "3d"),
        (RESET, "-1", "above_max", "3d"),
        (CLAMP, "1h", "below_min", "12h"),
        (CLAMP, "12h", None, None),
        (CLAMP, "30d", "above_max", "7d"),
        (CLAMP, "-1", "above_max", "7d"),
        (Bounds(R("1d"), R("3d"), R("-1")), "-1", None, None),
    ],
)
def test_drift_is_reset_or_clamped_and_bounds_are_inclusive(policy, current, reason, target):
    assert decide(Setting(R(current)), policy) == Decision(reason, target and R(target))


@pytest.mark.parametrize(
    ("policy", "inherited", "young", "decision"),
    [
        (RESET, True, True, Decision("new_topic", R("3d"))),
        (RESET, True, False, Decision()),
        (RESET, False, True, Decision()),
        (CLAMP, True, True, Decision()),
    ],
)
def test_only_a_young_topic_that_inherits_is_new_and_only_in_reset_mode(policy, inherited, young, decision):
    assert decide(Setting(R("7d"), inherited), policy, young=young) == decision


def test_the_first_row_that_fits_applies():
    compacted = Setting(R("1h"), inherited=True, deletes=False)
    assert decide(compacted, RESET, exempt=True, young=True) == Decision("exempt")
    assert decide(compacted, RESET, young=True) == Decision("compacted")
    assert decide(Setting(R("1h"), inherited=True), RESET, young=True).reason == "below_min"


@given(settings, bounds(), st.booleans())
def test_every_target_is_within_bounds_and_needs_no_second_correction(setting, policy, young):
    target = decide(setting, policy, young=young).target
    if target:
        assert target in policy
        assert decide(Setting(target), policy, young=young) == Decision()
    else:
        assert setting.retention in policy or not setting.deletes
