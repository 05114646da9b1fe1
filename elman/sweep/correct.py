"""The write stage of a sweep. Each topic is read and evaluated once more, just before its write."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from elman.audit.record import Action, AuditRecord, Outcome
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


class Reading(NamedTuple):
    topic_id: str | Unknown
    setting: Setting | KafkaError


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
    """Writes the corrections of one sweep, a batch at a time, and collects their failures.

    It is working until Kafka leaves every change of a batch unanswered. It is then `stalled`, and the sweep
    gives it no more batches, because they would only queue up behind that one.
    """

    def __init__(self, workspace: Workspace, request: SweepRequest) -> None:
        self.failures: list[KafkaError] = []
        self.stalled = False
        self._workspace = workspace
        self._request = request

    async def correct(
        self, due: Sequence[ScannedTopic], planned: Mapping[str, TopicResult], measured: Measurements
    ) -> tuple[list[TopicResult], dict[str, Reading]]:
        """Write one batch. Returns the results, and a fresh reading of each topic that was not tried."""
        workspace = self._workspace
        async with writing(workspace) as session:
            fresh = await self._read_again(due)
            ready = self._still_due(due, planned, fresh, measured)
            refused = await self._still_refused(ready)
            required = Permit.EVERYTHING if any(result.shortens for result in ready) else Permit.LENGTHEN
            workspace.note_seen({result.topic: fresh[result.topic].topic_id for result in ready})
            intents = [self._intent(result) for result in ready if result.topic not in refused]
            written = await session.change_configs(
                intents, still_allowed=lambda: self._request.permit() >= required
            )
            results = [
                self._failed(result, refused[result.topic])
                if result.topic in refused
                else self._result_of_write(result, written[result.topic])
                for result in ready
            ]
            # Consent to a cut also gives up on the groups that have vanished from the topic.
            accepted = {
                result.topic
                for result in results
                if result.plan and result.plan.accepted and not result.error
            }
            workspace.offset_tracker.forget(accepted, vanished_before_ms=now_ms())
            await workspace.store.flush()
        self.stalled = bool(written) and all(write.error and write.error.sent for write in written.values())
        for result in ready:
            del fresh[result.topic]
        return results, fresh

    async def _read_again(self, batch: Sequence[ScannedTopic]) -> dict[str, Reading]:
        workspace, topics = self._workspace, [scanned.topic for scanned in batch]
        inherits = any(scanned.setting.inherited for scanned in batch)
        ids, settings = await asyncio.gather(
            read_ids(workspace.admin, topics), workspace.settings(topics, exact=inherits)
        )
        return {topic: Reading(ids[topic], settings[topic]) for topic in topics}

    def _still_due(
        self,
        due: Sequence[ScannedTopic],
        planned: Mapping[str, TopicResult],
        fresh: dict[str, Reading],
        measured: Measurements,
    ) -> list[TopicResult]:
        """Evaluate again with the fresh state and exemptions, and return the corrections that still stand.

        The measurement is reused, so the topic's id, its setting and its target must all be unchanged.
        """
        if self._request.permit() is Permit.NOTHING:
            return []
        evaluator, ready = Evaluator(self._workspace, self._request), []
        for scanned in due:
            topic_id, setting = fresh[scanned.topic]
            is_unidentified = isinstance(topic_id, Unknown) and isinstance(scanned.topic_id, Unknown)
            if setting == scanned.setting and (topic_id == scanned.topic_id or is_unidentified):
                result = evaluator.evaluate(scanned, measured.get(scanned.topic, NOT_ASKED))
                if result.state is State.DRIFT and result.target == planned[scanned.topic].target:
                    ready.append(result)
        return ready

    async def _still_refused(self, due: Sequence[TopicResult]) -> dict[str, KafkaError]:
        """Validate the corrections that failed last time, and return the errors of those that still would.

        A validation needs no intent, so a lasting refusal costs one audit line and not one for each try.
        """
        topic_states = self._workspace.topic_states
        known = {result.topic: error for result in due if (error := topic_states.get(result.topic).failure)}
        if not known:
            return {}
        changes = {result.topic: audit_fields(result)["after"] for result in due if result.topic in known}
        errors = await self._workspace.admin.alter_configs(changes, validate_only=True)
        return {
            topic: error
            for topic, error in errors.items()
            if error and (error.name == known[topic] or error.temporary)
        }

    def _intent(self, result: TopicResult) -> AuditRecord:
        principal, sentences = self._request.principal, list(result.notes)
        if result.plan and result.plan.accepted:
            sentences.insert(0, f"Loss accepted by {principal or self._workspace.principal}.")
        note = " ".join(sentences) or None
        return self._workspace.record(Action.CORRECT, principal=principal, note=note, **audit_fields(result))

    def _result_of_write(self, result: TopicResult, written: WriteResult) -> TopicResult:
        topic_states = self._workspace.topic_states
        if written.record.outcome == Outcome.APPLIED or written.error is None:
            sentences = () if written.read_back else (notes.NOT_VISIBLE_YET,)
            return replace(result, state=State.CORRECTED, notes=(*sentences, *result.notes))
        if written.error.name == NOT_SENT:
            # The lease was lost, so nothing is stored: the new leader may know more of the topic by now.
            return self._failed(result, written.error)
        known = topic_states.get(result.topic)
        topic_states.note(result.topic, CorrectionRefused(written.error.name))
        failed = self._failed(result, written.error)
        if written.record.outcome and known.failure == written.error.name and result.shortens:
            # The cut passes validation and fails all the same. Each try costs an audit line, so the next
            # one waits for a round.
            return replace(failed, transient=False)
        return failed

    def _failed(self, result: TopicResult, error: KafkaError) -> TopicResult:
        self.failures.append(error)
        return replace(result, state=State.FAILED, error=error, transient=error.temporary or error.sent)
