"""The evaluate stage: it hands the policy what was read and measured, and puts each plan into words."""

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
from elman.sweep.report import TopicResult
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
    """Asks the policy about topics, with the exemptions and the permit of the moment it was made."""

    def __init__(self, workspace: Workspace, request: SweepRequest) -> None:
        config, self._now = workspace.config, now_ms()
        self._topic_states = workspace.topic_states
        self._request = request
        self._context = Context(
            config.policy,
            config.guard,
            config.elman.group,
            workspace.exemptions.known(self._now),
            may_shorten=request.permit() is not Permit.LENGTHEN,
        )

    def glance(self, case: ScannedTopic) -> tuple[TopicResult, Needs | None]:
        """The result before anything is measured, and what to measure."""
        snapshot, state = self._snapshot(case), self._topic_states.get(case.topic)
        plan, needs = self._glance(snapshot, state)
        return self._result(case, snapshot, state, plan), needs

    def needs(self, case: ScannedTopic) -> tuple[Plan, Needs | None]:
        """The same with the bare plan, which is quicker."""
        return self._glance(self._snapshot(case), self._topic_states.get(case.topic))

    def evaluate(self, case: ScannedTopic, measured: Measured | Unknown) -> TopicResult:
        snapshot, state = self._snapshot(case), self._topic_states.get(case.topic)
        return self._result(case, snapshot, state, policy.evaluate(snapshot, measured, state, self._now))

    def _glance(self, snapshot: TopicSnapshot, state: TopicState) -> tuple[Plan, Needs | None]:
        plan = policy.evaluate_unmeasured(snapshot, state, self._now)
        return plan, policy.needs(snapshot, state) if plan.state in (State.OK, State.DRIFT) else None

    def _snapshot(self, case: ScannedTopic) -> TopicSnapshot:
        accepted = self._request.acceptance(case.topic)
        return TopicSnapshot(
            case.topic, case.topic_id, case.setting, case.rule.bounds, self._context, accepted
        )

    def _result(
        self, case: ScannedTopic, snapshot: TopicSnapshot, state: TopicState, plan: Plan
    ) -> TopicResult:
        contested = state.is_contested(self._now) and plan.state is not State.SKIPPED
        sentences = notes.on_plan(plan, snapshot) + notes.on_setting(case.setting, case.limits, plan.target)
        if contested:
            sentences += (notes.CONTESTED,)
        error = None
        if plan.state is State.FAILED:
            cause = plan.unknown and plan.unknown.cause
            error = (
                cause
                if isinstance(cause, KafkaError)
                else KafkaError("NOT_MEASURED", str(cause), temporary=True)
            )
        return TopicResult(
            case.topic,
            case.rule,
            case.setting,
            plan.state,
            plan.reason,
            plan.target,
            plan.hold,
            error,
            plan.impact,
            sentences,
            contested,
            transient=error.temporary if error else _may_pass(plan, case),
            plan=plan,
        )


def _may_pass(plan: Plan, case: ScannedTopic) -> bool:
    """Whether the next sweep may come to another result although the topic does not change."""
    if plan.hold is Hold.UNREAD and plan.impact:
        return all(lag.evidence is Evidence.REBALANCING for lag in plan.impact.unread_groups)
    if plan.doubt is Doubt.UNIDENTIFIED and isinstance(case.topic_id, Unknown):
        return isinstance(case.topic_id.cause, KafkaError) and case.topic_id.cause.temporary
    return plan.state is State.CORRECTED or plan.hold is Hold.IMPACT_UNKNOWN
