"""The evaluate stage. It gives the policy what was read and measured, and turns each plan into a result."""

from dataclasses import dataclass

from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.policy import evaluate as policy
from elman.policy.decide import Setting, State
from elman.policy.evaluate import Context, Plan, TopicSnapshot
from elman.policy.guard import Evidence, Hold
from elman.policy.measured import Measured, Needs
from elman.policy.rules import Rule
from elman.policy.topic_state import Doubt, TopicState
from elman.policy.unknown import Unknown
from elman.sweep import notes
from elman.sweep.adjust import notes as adjust_notes
from elman.sweep.adjust.shape import AdjustmentJson
from elman.sweep.report import SegmentChange, TopicResult
from elman.sweep.request import Permit, SweepRequest
from elman.workspace.describe import StorageLimits
from elman.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class ScannedTopic:
    """One managed topic as the read stage found it."""

    topic: str
    topic_id: str | Unknown
    rule: Rule
    setting: Setting
    limits: StorageLimits


class Evaluator:
    """Evaluates topics with the time, the exemptions and the permit as they were when it was created."""

    def __init__(self, workspace: Workspace, request: SweepRequest) -> None:
        config, self._now = workspace.config, now_ms()
        self._topic_states = workspace.topic_states
        self._request = request
        exemptions = workspace.exemptions.known(self._now)
        if ended := request.ended_exemptions:
            exemptions = exemptions.without(ended)
        self._context = Context(
            config.policy,
            config.guard,
            config.elman.group,
            exemptions,
            may_shorten=request.permit() is not Permit.LENGTHEN,
            extend=config.extend,
            shrink=config.shrink,
        )

    def evaluate_unmeasured(self, scanned: ScannedTopic) -> tuple[TopicResult, Needs | None]:
        """The result before anything is measured, and what to measure."""
        snapshot, state = self._snapshot(scanned), self._topic_states.get(scanned.topic)
        plan, needs = self._plan_unmeasured(snapshot, state)
        return self._result(scanned, snapshot, state, plan), needs

    def plan_unmeasured(self, scanned: ScannedTopic) -> tuple[Plan, Needs | None]:
        """Like `evaluate_unmeasured`, but quicker, because it builds no result and no notes."""
        return self._plan_unmeasured(self._snapshot(scanned), self._topic_states.get(scanned.topic))

    def evaluate(self, scanned: ScannedTopic, measured: Measured | Unknown) -> TopicResult:
        snapshot, state = self._snapshot(scanned), self._topic_states.get(scanned.topic)
        plan = policy.evaluate(snapshot, measured, state, self._now)
        return self._result(scanned, snapshot, state, plan)

    def _plan_unmeasured(self, snapshot: TopicSnapshot, state: TopicState) -> tuple[Plan, Needs | None]:
        plan = policy.evaluate_unmeasured(snapshot, state, self._now)
        needs = policy.needs(snapshot, state, self._now) if plan.state in (State.OK, State.DRIFT) else None
        return plan, needs

    def _snapshot(self, scanned: ScannedTopic) -> TopicSnapshot:
        rule, context = scanned.rule, self._context
        return TopicSnapshot(
            scanned.topic,
            scanned.topic_id,
            scanned.setting,
            rule.bounds,
            context,
            self._request.acceptance(scanned.topic),
            self._request.outlook_of(scanned.topic),
            context.extend.ceiling(rule),
            scanned.limits.segment_ms,
            rule.segment_max_ms,
        )

    def _result(
        self, scanned: ScannedTopic, snapshot: TopicSnapshot, state: TopicState, plan: Plan
    ) -> TopicResult:
        contested = state.is_contested(self._now) and plan.state is not State.SKIPPED
        sentences = notes.on_plan(plan, snapshot) + adjust_notes.on_plan(plan, snapshot)
        sentences += notes.on_setting(scanned.setting, scanned.limits, plan.target)
        if contested:
            sentences += (notes.CONTESTED,)
        error = _error_of(plan) if plan.state is State.FAILED else None
        segment_ms = scanned.limits.segment_ms
        return TopicResult(
            scanned.topic,
            scanned.rule,
            scanned.setting,
            plan.state,
            plan.reason,
            plan.target,
            plan.hold,
            error,
            plan.impact,
            sentences,
            contested,
            transient=error.temporary if error else _is_transient(plan, scanned),
            plan=plan,
            adjustment=AdjustmentJson.of_plan(plan, self._context),
            segment=SegmentChange(segment_ms, plan.segment_ms) if segment_ms and plan.segment_ms else None,
            measured_at_ms=self._now if plan.hold else None,
        )


def _error_of(plan: Plan) -> KafkaError:
    cause = plan.unknown.cause if plan.unknown else None
    return cause if isinstance(cause, KafkaError) else KafkaError("NOT_MEASURED", str(cause), temporary=True)


def _is_transient(plan: Plan, scanned: ScannedTopic) -> bool:
    """Whether the next sweep may come to another result although the topic does not change."""
    if plan.hold is Hold.UNREAD and plan.impact:
        return all(lag.evidence is Evidence.REBALANCING for lag in plan.impact.unread_groups)
    if plan.doubt is Doubt.UNIDENTIFIED and isinstance(scanned.topic_id, Unknown):
        return isinstance(scanned.topic_id.cause, KafkaError) and scanned.topic_id.cause.temporary
    return plan.state is State.CORRECTED or plan.hold is Hold.IMPACT_UNKNOWN
