"""`evaluate` and `next_state`, for a topic with one partition of 100 records."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elman.policy.consent import ReviewedCut
from elman.policy.decide import Reason, Setting, State
from elman.policy.evaluate import Context, TopicSnapshot, evaluate, evaluate_unmeasured, needs
from elman.policy.events import Held, LeftAlone, OutOfReach, RetentionWritten, TopicSeen, next_state
from elman.policy.exemptions import KnownExemptions, UnreadableExemption
from elman.policy.guard import GuardSettings, Hold
from elman.policy.measured import Ages, CommittedOffsets, Extent, Measured
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_BOUNDS, Policy, ResetTo
from elman.policy.topic_state import EMPTY_STATE, Doubt, TopicState
from elman.policy.unknown import Unknown
from tests.policy.strategies import bounds, retentions, settings

R = Retention.parse
NOW = 1_000_000
CONTEXT = Context(Policy(), GuardSettings(), "elman", KnownExemptions())
CONFIRMED = replace(CONTEXT, guard=GuardSettings(accept_loss_until_ms=NOW + 1))
TO_LAST_GOOD = replace(CONTEXT, policy=Policy(reset_to=ResetTo.LAST_GOOD))
DOWN = Unknown("a broker does not answer")


def measured(now=0, soon=0, **commits):
    """The records before `now` would expire now, and those before 90 are older than `unread_age`."""
    readers = {group: CommittedOffsets({0: offset}) for group, offset in commits.items()}
    ages = Ages({0: max(now, soon)}, {0: 90}, {})
    return Measured(Extent({0: 0}, {0: 100}, {0: now}), readers, ages=ages)


HARMLESS, LOSSY, LOSSY_SOON = measured(), measured(10), measured(soon=1)
A_MOMENT_LATE, BEHIND, AT_RISK = measured(10, siem=97), measured(siem=89), measured(10, siem=9)
GROUPS_UNKNOWN = replace(HARMLESS, other_readers=DOWN)
MEASUREMENTS = [DOWN, HARMLESS, LOSSY, LOSSY_SOON, A_MOMENT_LATE, BEHIND, AT_RISK, GROUPS_UNKNOWN]


def known(last_good):
    return TopicState("id", R(last_good), last_seen=R(last_good), group="elman") if last_good else EMPTY_STATE


def plan_for(retention, found, state, *, inherited=False, topic_id="id", context=CONTEXT, accepted=False):
    setting = Setting(R(retention), inherited)
    snapshot = TopicSnapshot("events.acme.dns", topic_id, setting, DEFAULT_BOUNDS, context, accepted)
    return evaluate(snapshot, found, state, NOW)


def after(*events):
    state = EMPTY_STATE
    for event in events:
        state = next_state(state, event)
    return state


def left(retention, *, inherited=False):
    return LeftAlone(Setting(R(retention), inherited), DEFAULT_BOUNDS, NOW)


SEEN = TopicSeen("id", "elman")


@pytest.mark.parametrize(
    ("found", "last_good", "consent", "hold"),
    [
        (DOWN, "7d", {}, "impact_unknown"),
        (GROUPS_UNKNOWN, "7d", {}, "impact_unknown"),
        (BEHIND, "7d", {}, "unread"),
        (AT_RISK, None, {}, "unread"),
        (LOSSY, None, {}, "unconfirmed"),
        (LOSSY_SOON, None, {}, "unconfirmed"),
        (LOSSY, "90d", {}, "unconfirmed"),
        (LOSSY, "7d", {}, None),
        (A_MOMENT_LATE, "7d", {}, None),
        (HARMLESS, None, {}, None),
        (LOSSY, None, {"context": CONFIRMED}, None),
        (BEHIND, None, {"context": CONFIRMED}, "unread"),
        (DOWN, None, {"context": CONFIRMED}, "impact_unknown"),
        (AT_RISK, None, {"accepted": True}, None),
        (DOWN, None, {"accepted": True}, None),
    ],
)
def test_a_cut_is_held_by_the_first_hold_that_fits(found, last_good, consent, hold):
    plan = plan_for("90d", found, known(last_good), **consent)
    assert (plan.state, plan.hold) == (State.HELD if hold else State.DRIFT, hold)
    assert plan.changes == {"retention.ms": "259200000"}


@pytest.mark.parametrize(
    ("history", "now", "doubt"),
    [
        ([SEEN, left("5d")], {}, None),
        ([SEEN, left("5d")], {"inherited": True}, None),
        ([SEEN, left("5d", inherited=True)], {}, None),
        ([SEEN, left("5d"), OutOfReach("other lanes", excluded=False)], {}, None),
        ([SEEN, left("5d")], {"topic_id": "another"}, Doubt.RECREATED),
        ([SEEN, left("5d")], {"topic_id": DOWN}, Doubt.UNIDENTIFIED),
        ([TopicSeen(DOWN, "elman"), left("5d")], {}, Doubt.UNIDENTIFIED),
        ([TopicSeen(DOWN, "elman"), left("5d"), SEEN, left("5d")], {}, None),
        ([SEEN, left("5d"), OutOfReach("elman", excluded=True)], {}, Doubt.UNWATCHED),
        ([TopicSeen("id", "old name"), left("5d"), OutOfReach("elman", excluded=False)], {}, Doubt.UNWATCHED),
        ([SEEN, left("5d", inherited=True)], {"inherited": True}, Doubt.DEFAULT_MOVED),
        (
            [SEEN, left("5d"), Held(Setting(R("7d"), True), Hold.UNREAD, Doubt.OPTIMAL_MOVED, ())],
            {"inherited": True},
            Doubt.DEFAULT_MOVED,
        ),
        (
            [SEEN, Held(Setting(R("8d")), Hold.UNCONFIRMED, Doubt.NEVER_GOOD, ()), left("3d")],
            {},
            Doubt.PUT_BACK,
        ),
    ],
)
def test_a_lossy_cut_is_plain_drift_only_after_a_history_that_shows_it(history, now, doubt):
    plan = plan_for("8d", LOSSY, after(*history), **now)
    assert (plan.hold, plan.doubt) == (doubt and Hold.UNCONFIRMED, doubt)


def test_a_put_back_is_remembered_beyond_an_exemption_that_outlasts_the_day():
    held = Held(Setting(R("-1")), Hold.UNCONFIRMED, Doubt.NEVER_GOOD, ())
    state = after(SEEN, held, left("7d"), left("-1"))
    assert plan_for("-1", LOSSY, replace(state, unaccepted_until_ms=NOW)).doubt is Doubt.PUT_BACK


def test_a_state_with_no_topic_id_adopts_the_first_that_it_sees():
    state = replace(known("5d"), topic_id=None)
    assert plan_for("8d", LOSSY, state).state is State.DRIFT
    assert plan_for("8d", LOSSY, next_state(state, SEEN), topic_id="another").doubt is Doubt.RECREATED


@pytest.mark.parametrize(
    ("exemptions", "hold"),
    [
        (KnownExemptions(read_error=DOWN), "impact_unknown"),
        (KnownExemptions(unreadable=(UnreadableExemption("x", "events.*"),)), "impact_unknown"),
        (KnownExemptions(unreadable=(UnreadableExemption("x", "others.*"),)), None),
    ],
)
def test_a_doubt_about_exemptions_holds_only_the_cuts_that_it_can_concern(exemptions, hold):
    context = replace(CONTEXT, exemptions=exemptions)
    assert plan_for("90d", LOSSY, known("7d"), context=context).hold == hold
    assert plan_for("1h", LOSSY, known("7d"), context=context).state is State.DRIFT


@pytest.mark.parametrize(
    ("target", "now", "goes_ahead"),
    [
        ("3d", AT_RISK, True),
        ("3d", measured(15, siem=9), True),
        ("3d", measured(80, siem=9), False),
        ("3d", measured(10, siem=9, billing=50), False),
        ("3d", DOWN, False),
        ("4d", AT_RISK, False),
    ],
)
def test_consent_covers_the_target_the_groups_and_about_the_count_that_were_shown(target, now, goes_ahead):
    shown = ReviewedCut(R(target), plan_for("90d", AT_RISK, EMPTY_STATE).impact)
    plan = plan_for("90d", now, EMPTY_STATE, accepted=shown)
    assert (plan.state, plan.accepted) == (State.DRIFT if goes_ahead else State.HELD, goes_ahead)


@pytest.mark.parametrize(
    ("found", "last_good", "target"),
    [
        (AT_RISK, "7d", "7d"),
        (DOWN, "7d", "7d"),
        (AT_RISK, "90d", "7d"),
        (AT_RISK, "2d", "3d"),
        (AT_RISK, None, "3d"),
        (BEHIND, "7d", "3d"),
        (LOSSY, "7d", "3d"),
    ],
)
def test_undoing_a_cut_goes_back_to_the_last_good_value_where_the_target_would_lose_unread_records(
    found, last_good, target
):
    plan = plan_for("20m", found, known(last_good))
    assert (plan.state, plan.target) == (State.DRIFT, R(target))


def test_a_cut_of_a_held_topic_is_undone_to_the_held_value_and_the_hold_goes_on():
    state = after(SEEN, Held(Setting(R("-1")), Hold.UNCONFIRMED, Doubt.NEVER_GOOD, ()))
    assert plan_for("20m", DOWN, state).target == R("-1")
    state = next_state(state, RetentionWritten(Setting(R("20m")), R("-1"), Reason.BELOW_MIN, NOW, None))
    assert plan_for("-1", LOSSY, state).hold is Hold.UNCONFIRMED


@pytest.mark.parametrize(
    ("retention", "last_good", "target"),
    [("14d", "7d", "7d"), ("1h", "2d", "2d"), ("14d", None, "3d"), ("14d", "10d", "3d")],
)
def test_reset_to_last_good_falls_back_on_optimal_where_there_is_none_within_bounds(
    retention, last_good, target
):
    assert plan_for(retention, HARMLESS, known(last_good), context=TO_LAST_GOOD).target == R(target)


@given(
    settings,
    bounds(),
    st.sampled_from(MEASUREMENTS),
    st.none() | retentions,
    st.booleans(),
    st.sampled_from([CONTEXT, TO_LAST_GOOD]),
)
def test_whatever_is_measured_a_lengthening_goes_ahead_and_one_correction_is_enough(
    setting, policy, found, last_good, accepted, context
):
    state = TopicState("id", last_good, last_seen=last_good)
    snapshot = TopicSnapshot("events.acme.dns", "id", setting, policy, context, accepted)
    plan = evaluate(snapshot, found, state, NOW)
    if needs(snapshot, state, NOW) is None:
        assert plan.target == evaluate(snapshot, DOWN, state, NOW).target
    if plan.target is None:
        assert not setting.deletes or setting.retention in policy
        return
    assert plan.target in policy
    assert plan.hold is None or (plan.target < setting.retention and not accepted)
    corrected = replace(snapshot, setting=Setting(plan.target))
    assert evaluate_unmeasured(corrected, state, NOW).state is State.OK
