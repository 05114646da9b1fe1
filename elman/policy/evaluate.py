"""The whole decision about one topic: `needs` says what to measure, and `evaluate` then returns a plan.

The decision table gives a target. A lengthening always goes ahead, and a cut must pass the guard.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from elman.policy import plain_drift
from elman.policy.consent import ReviewedCut
from elman.policy.decide import Decision, Reason, Setting, State, decide
from elman.policy.events import TopicSeen, next_state
from elman.policy.exemptions import Exemption, KnownExemptions, covering
from elman.policy.guard import GuardSettings, Hold, Impact
from elman.policy.loss import RetentionConfig, loss
from elman.policy.measured import Ages, Measured, Needs, RecordPositions, retention_impact
from elman.policy.retention import Retention
from elman.policy.rules import Bounds, Policy
from elman.policy.topic_state import Doubt, TopicState
from elman.policy.unknown import Unknown

NO_LEADER = Unknown("no group coordinator answers, so no node is the leader")


@dataclass(frozen=True, slots=True)
class Context:
    """What all topics of a sweep have in common at one moment."""

    policy: Policy
    guard: GuardSettings
    group: str
    exemptions: KnownExemptions
    may_shorten: bool = True
    """False while no leader can be elected. Every node then lengthens retentions, and none cuts."""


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
    last_good: Retention | None = None
    undo: tuple[Undo, Retention] | None = None
    """Why `target` is longer than the policy's own target, and that target."""
    future: RecordPositions = ()
    """What a held topic's `TopicState.future` becomes."""
    topic_id: str | None = None
    """A held topic's id, so that consent does not carry over to a topic that is recreated under its name."""

    @property
    def changes(self) -> Mapping[str, str]:
        """What is to be written, or is held back, by config key."""
        return {"retention.ms": str(self.target.to_kafka())} if self.target else {}


_OK = Plan(State.OK)


def needs(snapshot: TopicSnapshot, state: TopicState) -> Needs | None:
    """What must be measured of the topic, or None if no measurement could change its plan."""
    state, context = current_state(snapshot, state), snapshot.context
    decision = _decide(snapshot, state, covering(context.exemptions.active, snapshot.topic))
    if decision.target is None:
        optimal = snapshot.bounds.optimal
        may_be_new = decision.reason is None and snapshot.setting.inherited
        return Needs(optimal, only_if_new=True) if may_be_new and optimal else None
    if decision.reason is Reason.BELOW_MIN:
        earlier = state.before_the_cut
        may_go_further = context.guard.enabled and not state.held_at and earlier and earlier > decision.target
        return Needs(decision.target) if may_go_further else None
    return Needs(decision.target)


def evaluate_unmeasured(snapshot: TopicSnapshot, state: TopicState, now: int, *, young: bool = False) -> Plan:
    """Apply the decision table without the guard. Such a plan orders a sweep's work; never write it."""
    state = current_state(snapshot, state)
    exemption = covering(snapshot.context.exemptions.active, snapshot.topic)
    decision = _decide(snapshot, state, exemption, young=young)
    if decision.reason and not decision.target:
        return Plan(State.SKIPPED, decision.reason, exemption=exemption)
    if state.last_seen and state.is_stale_read(snapshot.setting, now):
        return Plan(State.CORRECTED, decision.reason, state.last_seen)
    return Plan(State.DRIFT, decision.reason, decision.target) if decision.target else _OK


def evaluate(snapshot: TopicSnapshot, measured: Measured | Unknown, state: TopicState, now: int) -> Plan:
    """Decide what happens to the topic. `measured` answers what `needs` asked for."""
    if isinstance(measured, Measured):
        measured = _with_history(measured, snapshot, state)
    plan = evaluate_unmeasured(snapshot, state, now)
    if plan.state is State.OK and needs(snapshot, state):  # The topic is within bounds, but may be new.
        if isinstance(measured, Unknown):
            return Plan(State.FAILED, unknown=measured)
        plan = evaluate_unmeasured(snapshot, state, now, young=_is_young(measured))
    if plan.state is not State.DRIFT or plan.target is None:
        return plan
    state = current_state(snapshot, state)
    if plan.target < snapshot.setting.retention:
        return _guard_cut(snapshot, measured, state, now, plan, plan.target)
    if plan.reason is Reason.BELOW_MIN:
        return _undo_cut(snapshot, measured, state, plan, plan.target)
    return replace(plan, impact=_if_complete(retention_impact(measured)))


def current_state(snapshot: TopicSnapshot, state: TopicState) -> TopicState:
    """The stored state, less what no longer holds because the topic was recreated or left unmanaged."""
    return next_state(state, TopicSeen(snapshot.topic_id, snapshot.context.group))


def _decide(
    snapshot: TopicSnapshot, state: TopicState, exemption: Exemption | None, *, young: bool = False
) -> Decision:
    reset_to = snapshot.context.policy.reset_target(state.last_good)
    return decide(snapshot.setting, snapshot.bounds, exempt=bool(exemption), young=young, reset_to=reset_to)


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
    target: Retention,
) -> Plan:
    """Hold the cut, or let it go ahead. The first check that applies decides."""
    context, setting, impact = snapshot.context, snapshot.setting, retention_impact(measured)
    doubt = plain_drift.history_doubt(state, snapshot.topic_id, setting, snapshot.bounds, now)
    plan = replace(plan, impact=_if_complete(impact))

    def held(hold: Hold, unknown: Unknown | None = None) -> Plan:
        future = state.future
        if isinstance(measured, Measured) and isinstance(measured.ages, Ages):
            future = measured.ages.blocking_records
        return replace(
            plan,
            state=State.HELD,
            hold=hold,
            unknown=unknown,
            doubt=doubt,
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
    if hold := plain_drift.readers_hold(impact):
        return held(hold, impact.other_lags)
    is_confirmed = now < (context.guard.accept_loss_until_ms or 0)
    before, after = RetentionConfig(setting.retention), RetentionConfig(target)
    if doubt and not is_confirmed and loss(before, after, measured):
        return held(Hold.UNCONFIRMED)
    return plan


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
