"""The write stage of a sweep. Each topic is read and evaluated once more, just before its write."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from elman.audit.record import Action, Outcome
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.policy.decide import Setting, State
from elman.policy.events import CorrectionRefused
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.shapes import impact_json
from elman.sweep import notes
from elman.sweep.evaluator import Evaluator, ScannedTopic
from elman.sweep.measurer import Measurements
from elman.sweep.report import TopicResult
from elman.sweep.request import Permit, SweepRequest
from elman.workspace.describe import read_ids
from elman.workspace.workspace import Workspace
from elman.workspace.write import NOT_SENT, WriteResult, writing

Reading = tuple[str | Unknown, Setting | KafkaError]
"""A topic's id and setting."""


def audit_fields(result: TopicResult) -> dict[str, Any]:
    """What the audit line of a correction or a hold says about its topic."""
    assert result.setting and result.plan
    return {
        "topic": result.topic,
        "reason": result.reason,
        "rule": result.rule.name,
        "before": {"retention.ms": str(result.setting.retention.to_kafka())},
        "after": result.plan.changes,
        "inherited_keys": ("retention.ms",) if result.setting.inherited else (),
        "impact": impact_json(result.impact),
    }


class Corrector:
    """Serves one sweep. It holds that sweep's failures, and whether its writes have stalled."""

    def __init__(self, workspace: Workspace, request: SweepRequest) -> None:
        self.failures: list[KafkaError] = []
        self.stalled = False
        """A whole batch got no verdict. More batches would only queue up behind it."""
        self._workspace = workspace
        self._request = request

    async def correct(
        self, due: Sequence[tuple[ScannedTopic, TopicResult]], measured: Measurements
    ) -> tuple[list[TopicResult], dict[str, Reading]]:
        """The results of one batch, and what was read of the topics that must be measured again."""
        workspace = self._workspace
        async with writing(workspace) as session:
            fresh = await self._read_again([case for case, _ in due])
            ready = self._still_due(due, fresh, measured)
            refused = await self._still_refused(ready)
            needs = Permit.EVERYTHING if any(result.shortens for result in ready) else Permit.LENGTHEN
            workspace.note_seen({result.topic: fresh[result.topic][0] for result in ready})
            intents = [
                workspace.record(
                    Action.CORRECT,
                    principal=self._request.principal,
                    note=self._note(one),
                    **audit_fields(one),
                )
                for one in ready
                if one.topic not in refused
            ]
            written = await session.change_configs(
                intents, still_allowed=lambda: self._request.permit() >= needs
            )
            results = [
                self._failed(one, refused[one.topic])
                if one.topic in refused
                else self._done(one, written[one.topic])
                for one in ready
            ]
            accepted = {one.topic for one in results if one.plan and one.plan.accepted and not one.error}
            workspace.offset_tracker.forget(accepted, vanished_before_ms=now_ms())
            await workspace.store.flush()
        self.stalled = bool(written) and all(one.error and one.error.sent for one in written.values())
        for result in ready:
            del fresh[result.topic]
        return results, fresh

    async def _read_again(self, cases: Sequence[ScannedTopic]) -> dict[str, Reading]:
        workspace, topics = self._workspace, [case.topic for case in cases]
        inherits = any(case.setting.inherited for case in cases)
        ids, settings = await asyncio.gather(
            read_ids(workspace.admin, topics), workspace.settings(topics, exact=inherits)
        )
        return {topic: (ids[topic], settings[topic]) for topic in topics}

    def _still_due(
        self,
        due: Sequence[tuple[ScannedTopic, TopicResult]],
        fresh: dict[str, Reading],
        measured: Measurements,
    ) -> list[TopicResult]:
        """The measurement stands if the topic and its target do. The state and the exemptions are fresh."""
        if self._request.permit() is Permit.NOTHING:
            return []
        evaluator, ready = Evaluator(self._workspace, self._request), []
        for case, planned in due:
            topic_id, setting = fresh[case.topic]
            is_unidentified = isinstance(topic_id, Unknown) and isinstance(case.topic_id, Unknown)
            if setting == case.setting and (topic_id == case.topic_id or is_unidentified):
                result = evaluator.evaluate(case, measured.get(case.topic, NOT_ASKED))
                if (result.state, result.target) == (State.DRIFT, planned.target):
                    ready.append(result)
        return ready

    async def _still_refused(self, due: Sequence[TopicResult]) -> dict[str, KafkaError]:
        """Try what failed before as a validation, which needs no intent. So a failure is recorded once."""
        known = {
            one.topic: failure
            for one in due
            if (failure := self._workspace.topic_states.get(one.topic).failure)
        }
        if not known:
            return {}
        changes = {one.topic: audit_fields(one)["after"] for one in due if one.topic in known}
        errors = await self._workspace.admin.alter_configs(changes, validate_only=True)
        return {
            topic: error
            for topic, error in errors.items()
            if error and (error.name == known[topic] or error.temporary)
        }

    def _note(self, result: TopicResult) -> str | None:
        said = list(result.notes)
        if result.plan and result.plan.accepted:
            said.insert(0, f"Loss accepted by {self._request.principal or self._workspace.principal}.")
        return " ".join(said) or None

    def _done(self, result: TopicResult, written: WriteResult) -> TopicResult:
        memory = self._workspace.topic_states
        if written.record.outcome == Outcome.APPLIED or written.error is None:
            said = () if written.read_back else (notes.NOT_VISIBLE_YET,)
            return replace(result, state=State.CORRECTED, notes=(*said, *result.notes))
        if written.error.name == NOT_SENT:  # another node may have learnt more of the topic since
            return self._failed(result, written.error)
        known = memory.get(result.topic)
        memory.note(result.topic, CorrectionRefused(written.error.name))
        failed = self._failed(result, written.error)
        if written.record.outcome and known.failure == written.error.name and result.shortens:
            # It passes validation and fails all the same. Each try costs a line, so try once a round.
            return replace(failed, transient=False)
        return failed

    def _failed(self, result: TopicResult, error: KafkaError) -> TopicResult:
        self.failures.append(error)
        return replace(result, state=State.FAILED, error=error, transient=error.temporary or error.sent)
