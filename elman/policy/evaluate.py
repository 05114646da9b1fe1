"""The whole decision about one topic: `needs` says what to measure, and `evaluate` then returns a plan.

The decision table gives a target. A lengthening always goes ahead, and a cut must pass the guard. A topic
that needs no correction may have a step of an adjustment due, and any topic a lower `segment.ms`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from elman.policy import plain_drift
from elman.policy.adjust.adjustment import Adjustment
from elman.policy.adjust.outlook import TopicOutlook
from elman.policy.adjust.segments import segment_target
from elman.policy.adjust.settings import ExtendSettings, ShrinkSettings
from elman.policy.adjust.step import Obstacle, Situation, Step, Why, next_step, obstacle
from elman.policy.consent import ReviewedCut
from elman.policy.decide import Decision, Reason, Setting, State, decide
from elman.policy.events import SettingSeen, TopicSeen, next_state
from elman.policy.exemptions import Exemption, KnownExemptions, covering
from elman.policy.guard import GuardSettings, Hold, Impact
from elman.policy.loss import RetentionConfig, loss
from elman.policy.measured import Ages, Measured, Needs, RecordPositions, past_markers, retention_impact
from elman.policy.retention import Retention
from elman.policy.rules import Bounds, Policy
from elman.policy.topic_state import STALE_READ_MS, Doubt, TopicState
from elman.policy.unknown import NOT_ASKED, Unknown

NO_LEADER = Unknown("no group coordinator answers, so no node is the leader")
_NO_EXTEND, _NO_SHRINK = ExtendSettings(), ShrinkSettings()


@dataclass(frozen=True, slots=True)
class Context:
    """What all topics of a sweep have in common at one moment."""

    policy: Policy
    guard: GuardSettings
    group: str
    exemptions: KnownExemptions
    may_shorten: bool = True
    """False while no leader can be elected. Every node then lengthens retentions, and none cuts."""
    extend: ExtendSettings = _NO_EXTEND
    shrink: ShrinkSettings = _NO_SHRINK


@dataclass(frozen=True, slots=True)
class TopicSnapshot:
    """What is known of a topic before anything is measured."""

    topic: str
    topic_id: str | Unknown
    setting: Setting
    bounds: Bounds
    context: Context
    accepted: ReviewedCut | bool = False
    """An admin's consent to the cut that was shown. True is consent to any cut."""
    outlook: TopicOutlook | Unknown = NOT_ASKED
    """What the last look found. It is another `Unknown` if that look failed."""
    ceiling: Retention | None = None
    """The longest retention that `[extend]` may set. None stands for the maximum."""
    segment_ms: int | None = None
    segment_max_ms: float = math.inf

    @property
    def current_outlook(self) -> TopicOutlook | Unknown:
        """A look at another retention says nothing of the topic as it is now."""
        outlook = self.outlook
        is_outdated = isinstance(outlook, TopicOutlook) and outlook.retention != self.setting.retention
        return NOT_ASKED if is_outdated else outlook


class Undo(Enum):
    """Why a topic that was cut below its minimum is lengthened beyond the policy's target."""

    WAS_HELD = auto()
    UNREAD = auto()
    UNMEASURED = auto()


@dataclass(frozen=True, slots=True)
class Plan:
    """What should happen to one topic. In the state `drift`, the target is to be written."""

    state: State
    reason: Reason | None = None
    target: Retention | None = None
    hold: Hold | None = None
    impact: Impact | None = None
    exemption: Exemption | None = None
    accepted: bool = False
    """The cut goes ahead on an admin's consent."""
    unknown: Unknown | None = None
    """What could not be found out, if the plan has failed or its hold is `impact_unknown`."""
    doubt: Doubt | None = None
    """Why a held topic's history does not show plain drift. It is set whatever the hold is."""
    needs_consent: bool = False
    """The cut would be held as `unconfirmed` even if no consumer were behind."""
    last_good: Retention | None = None
    undo: tuple[Undo, Retention] | None = None
    """Why `target` is longer than the policy's own target, and that target."""
    future: RecordPositions = ()
    """What a held topic's `TopicState.future` becomes."""
    topic_id: str | None = None
    """A held topic's id, so that consent does not carry over to a topic that is recreated under its name."""
    adjustment: Adjustment | None = None
    """The one that is in force before this plan is carried out."""
    step: Step | None = None
    """Set if `target` is a step of an adjustment, and not a correction."""
    obstacle: Obstacle | None = None
    outlook: TopicOutlook | None = None
    """The look that the plan rests on."""
    segment_ms: int | None = None
    """The value to which `segment.ms` is to be lowered."""

    @property
    def changes(self) -> Mapping[str, str]:
        """What is to be written, or is held back, by config key. `segment_ms` is a write of its own."""
        return {"retention.ms": str(self.target.to_kafka())} if self.target else {}


_OK = Plan(State.OK)


def needs(snapshot: TopicSnapshot, state: TopicState, now: int) -> Needs | None:
    """What must be measured of the topic, or None if no measurement could change its plan."""
    state, context = current_state(snapshot, state, now), snapshot.context
    decision = _decide(snapshot, state, covering(context.exemptions.active, snapshot.topic))
    if decision.reason is None and (step := _step(snapshot, state, now)):
        is_measured = step.must_be_measured(snapshot.setting.retention)
        return Needs(step.target, unread_age_ms=step.unread_age_ms) if is_measured else None
    if decision.target is None:
        optimal = snapshot.bounds.optimal
        may_be_new = decision.reason is None and snapshot.setting.inherited
        return Needs(optimal, only_if_new=True) if may_be_new and optimal else None
    if decision.reason is Reason.BELOW_MIN:
        earlier = None if state.held_at or state.adjustment else state.before_the_cut
        may_go_further = context.guard.enabled and earlier and earlier > decision.target
        return Needs(decision.target) if may_go_further else None
    return Needs(decision.target)


def evaluate_unmeasured(snapshot: TopicSnapshot, state: TopicState, now: int) -> Plan:
    """Apply the decision tables without the guard. Such a plan orders a sweep's work; never write it."""
    state = current_state(snapshot, state, now)
    return _completed(_by_the_tables(snapshot, state, now), snapshot, state, now)


def evaluate(snapshot: TopicSnapshot, measured: Measured | Unknown, state: TopicState, now: int) -> Plan:
    """Decide what happens to the topic. `measured` answers what `needs` asked for."""
    if isinstance(measured, Measured):
        measured = _with_history(measured, snapshot, state)
    state = current_state(snapshot, state, now)
    return _completed(_for_retention(snapshot, measured, state, now), snapshot, state, now)


def current_state(snapshot: TopicSnapshot, state: TopicState, now: int) -> TopicState:
    """The stored state, less what no longer holds because the topic was recreated, unmanaged or changed."""
    state = next_state(state, TopicSeen(snapshot.topic_id, snapshot.context.group))
    if not (state.adjustment or state.intended):
        return state
    is_exempt = covering(snapshot.context.exemptions.active, snapshot.topic) is not None
    return next_state(state, SettingSeen(snapshot.setting, snapshot.bounds, is_exempt, now))


def _for_retention(
    snapshot: TopicSnapshot, measured: Measured | Unknown, state: TopicState, now: int
) -> Plan:
    plan = _by_the_tables(snapshot, state, now)
    if plan.state is State.OK and needs(snapshot, state, now):  # The topic is within bounds, but may be new.
        if isinstance(measured, Unknown):
            return Plan(State.FAILED, unknown=measured)
        plan = _by_the_tables(snapshot, state, now, young=_is_young(measured))
    if plan.state is not State.DRIFT or plan.target is None:
        return plan
    if plan.step:
        return _check_step(snapshot, measured, state, now, plan, plan.step)
    if plan.target < snapshot.setting.retention:
        doubt = plain_drift.history_doubt(state, snapshot.topic_id, snapshot.setting, snapshot.bounds, now)
        return _guard_cut(snapshot, measured, state, now, plan, doubt)
    if plan.reason is Reason.BELOW_MIN:
        return plan if state.adjustment else _undo_cut(snapshot, measured, state, plan, plan.target)
    return replace(plan, impact=_if_complete(retention_impact(measured)))


def _by_the_tables(snapshot: TopicSnapshot, state: TopicState, now: int, *, young: bool = False) -> Plan:
    exemption = covering(snapshot.context.exemptions.active, snapshot.topic)
    decision = _decide(snapshot, state, exemption, young=young)
    if decision.reason and not decision.target:
        return Plan(State.SKIPPED, decision.reason, exemption=exemption)
    if state.last_seen and state.is_stale_read(snapshot.setting, now):
        return Plan(State.CORRECTED, decision.reason, state.last_seen)
    if decision.target:
        return Plan(State.DRIFT, decision.reason, decision.target)
    step = _step(snapshot, state, now)
    return Plan(State.DRIFT, step.reason, step.target, step=step) if step else _OK


def _decide(
    snapshot: TopicSnapshot, state: TopicState, exemption: Exemption | None, *, young: bool = False
) -> Decision:
    setting, bounds, adjustment = snapshot.setting, snapshot.bounds, state.adjustment
    if adjustment and setting.deletes and not exemption:
        # An adjusted retention is not drift. Any other that leaves the adjustment in force is below min.
        if adjustment.is_shown_by(setting) or setting.retention >= bounds.min:
            return Decision()
        if adjustment.retention < bounds.min:
            return Decision(Reason.BELOW_MIN, adjustment.baseline_within(bounds))
        return Decision(Reason.BELOW_MIN, adjustment.retention)
    reset_to = snapshot.context.policy.reset_target(state.last_good)
    return decide(setting, bounds, exempt=bool(exemption), young=young, reset_to=reset_to)


def _situation(snapshot: TopicSnapshot, state: TopicState, now: int) -> Situation:
    context, bounds = snapshot.context, snapshot.bounds
    return Situation(
        snapshot.setting,
        bounds,
        snapshot.ceiling or bounds.max,
        state,
        snapshot.current_outlook,
        context.extend,
        context.shrink,
        context.guard.unread_age_ms,
        now,
    )


def _step(snapshot: TopicSnapshot, state: TopicState, now: int) -> Step | None:
    """Without a leader, the only step is a restore that lengthens."""
    if state.adjustment is None and isinstance(snapshot.outlook, Unknown):
        return None
    step = next_step(_situation(snapshot, state, now))
    if step is None or snapshot.context.may_shorten:
        return step
    return step if step.after is None and step.target > snapshot.setting.retention else None


def _completed(plan: Plan, snapshot: TopicSnapshot, state: TopicState, now: int) -> Plan:
    """Add what the plan says besides its retention: the adjustment, and the cap on `segment.ms`."""
    outlook = snapshot.current_outlook
    if isinstance(outlook, TopicOutlook):
        stopped = obstacle(_situation(snapshot, state, now)) if plan.state is State.OK else None
        plan = replace(plan, outlook=outlook, obstacle=stopped)
    if state.adjustment:
        plan = replace(plan, adjustment=state.adjustment)
    segment_ms = segment_target(snapshot.segment_ms, snapshot.segment_max_ms)
    if segment_ms is None or plan.state not in (State.OK, State.DRIFT) or not snapshot.context.may_shorten:
        return plan
    if abs(now - (state.segment_unverified_at_ms or 0)) < STALE_READ_MS:
        return plan
    if plain_drift.exemptions_doubt(snapshot.context.exemptions, snapshot.topic):
        return plan
    reason = plan.reason or Reason.SEGMENT_ABOVE_MAX
    return replace(plan, state=State.DRIFT, reason=reason, segment_ms=segment_ms)


def _check_step(
    snapshot: TopicSnapshot, measured: Measured | Unknown, state: TopicState, now: int, plan: Plan, step: Step
) -> Plan:
    """A step that cuts rests on a look, which is some seconds old. It must also pass a fresh measurement.

    One that does not is dropped, since a later look decides anew. Only a restore can become a hold.
    """
    if not step.must_be_measured(snapshot.setting.retention):
        return plan
    if isinstance(measured, Measured) and isinstance(snapshot.outlook, TopicOutlook):
        measured = past_markers(measured, snapshot.outlook.markers)
    impact = retention_impact(measured)
    if step.why in (Why.CAUGHT_UP, Why.PRESSURE, Why.DISK_LIMIT):
        if unknown := plain_drift.exemptions_doubt(snapshot.context.exemptions, snapshot.topic):
            return Plan(State.OK, unknown=unknown)
        if isinstance(impact, Unknown):
            return Plan(State.OK, unknown=impact)
        if plain_drift.readers_hold(impact):
            return Plan(State.OK, unknown=impact.other_lags)
    if step.after:
        return replace(plan, impact=_if_complete(impact))
    doubt = state.doubt or plain_drift.bounds_doubt(state, snapshot.bounds)
    if isinstance(snapshot.topic_id, Unknown):
        doubt = doubt or Doubt.UNIDENTIFIED
    return _guard_cut(snapshot, measured, state, now, plan, doubt)


def _with_history(measured: Measured, snapshot: TopicSnapshot, state: TopicState) -> Measured:
    """Correct a measurement by what the topic's stored state says."""
    if plain_drift.is_recreated(state, snapshot.topic_id):
        # The stored offsets of vanished groups belong to the earlier topic of this name.
        readers = {
            group: commits for group, commits in measured.readers.items() if not commits.vanished_at_ms
        }
        return replace(measured, readers=readers)
    if not (state.future and isinstance(measured.ages, Ages)):
        return measured
    # A record that was stamped in the future still stops searches by time once its timestamp has passed.
    extent = measured.extent
    kept = {
        partition: offset
        for partition, offset in state.future
        if extent.start.get(partition, 0) <= offset < extent.end.get(partition, 0)
    }
    return replace(measured, ages=replace(measured.ages, future={**measured.ages.future, **kept}))


def _is_young(measured: Measured) -> bool:
    if not measured.extent.young:
        return False
    impact = retention_impact(measured)
    return isinstance(impact, Unknown) or not impact.undated


def _undo_cut(
    snapshot: TopicSnapshot, measured: Measured | Unknown, state: TopicState, plan: Plan, target: Retention
) -> Plan:
    """Undo a cut below the minimum.

    The policy's target may be shorter than what the topic had, and so expire records itself. The topic goes
    back further if it was held, or if the target would expire unread records or could not be measured.
    """
    earlier, impact = state.before_the_cut, _if_complete(retention_impact(measured))
    if not snapshot.context.guard.enabled or earlier is None:
        return plan
    if state.held_at:
        why, further = Undo.WAS_HELD, state.held_at
    elif impact is None:
        why, further = Undo.UNMEASURED, min(earlier, snapshot.bounds.max)
    elif impact.losing_groups:
        why, further = Undo.UNREAD, min(earlier, snapshot.bounds.max)
    else:
        return plan
    return replace(plan, target=further, undo=(why, target)) if further > target else plan


def _guard_cut(
    snapshot: TopicSnapshot,
    measured: Measured | Unknown,
    state: TopicState,
    now: int,
    plan: Plan,
    doubt: Doubt | None,
) -> Plan:
    """Hold the cut, or let it go ahead. The first check that applies decides."""
    context, setting, impact = snapshot.context, snapshot.setting, retention_impact(measured)
    plan, target = replace(plan, impact=_if_complete(impact)), plan.target
    assert target

    def held(hold: Hold, unknown: Unknown | None = None, *, needs_consent: bool = False) -> Plan:
        future = state.future
        if isinstance(measured, Measured) and isinstance(measured.ages, Ages):
            future = measured.ages.blocking_records
        return replace(
            plan,
            state=State.HELD,
            hold=hold,
            unknown=unknown,
            doubt=doubt,
            needs_consent=needs_consent,
            last_good=state.last_good,
            future=future,
            topic_id=state.topic_id,
        )

    if not context.may_shorten:
        return held(Hold.IMPACT_UNKNOWN, NO_LEADER)
    # With the guard off, the local copy of the exemptions is trusted while Kafka's cannot be read.
    exemptions = context.exemptions if context.guard.enabled else replace(context.exemptions, read_error=None)
    unknown = plain_drift.exemptions_doubt(exemptions, snapshot.topic)
    if _is_accepted(snapshot, target, plan.impact, exemptions_known=not unknown):
        return replace(plan, accepted=True)
    if unknown:
        return held(Hold.IMPACT_UNKNOWN, unknown)
    if not context.guard.enabled:
        return plan
    if isinstance(impact, Unknown):
        return held(Hold.IMPACT_UNKNOWN, impact)
    is_confirmed = now < (context.guard.accept_loss_until_ms or 0)
    before, after = RetentionConfig(setting.retention), RetentionConfig(target)
    needs_consent = bool(doubt and not is_confirmed and loss(before, after, measured))
    if hold := plain_drift.readers_hold(impact):
        return held(hold, impact.other_lags, needs_consent=needs_consent)
    return held(Hold.UNCONFIRMED, needs_consent=True) if needs_consent else plan


def _is_accepted(
    snapshot: TopicSnapshot, target: Retention, impact: Impact | None, *, exemptions_known: bool
) -> bool:
    shown = snapshot.accepted
    if not isinstance(shown, ReviewedCut):
        return shown
    is_same = shown.is_about(snapshot.topic_id, snapshot.setting.retention)
    return is_same and shown.covers(target, impact, exemptions_known=exemptions_known)


def _if_complete(impact: Impact | Unknown) -> Impact | None:
    """A plan shows an impact only if all of it is known."""
    return None if isinstance(impact, Unknown) or impact.other_lags else impact
