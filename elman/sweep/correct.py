"""The write stage of a sweep. Each topic is read and evaluated once more, just before its write."""

import asyncio
import time
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from elman import timings
from elman.audit.record import AuditRecord, Outcome
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.model import Listing
from elman.policy.actions import Action
from elman.policy.decide import Setting, State
from elman.policy.events import AdjustmentIntended, CorrectionRefused
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.shapes import impact_json
from elman.sweep import notes
from elman.sweep.adjust.shape import AdjustmentJson
from elman.sweep.adjust.writes import adjust_fields, inherit_again, note_settings, store_intended
from elman.sweep.evaluator import Evaluator, ScannedTopic
from elman.sweep.measurer import Measurements
from elman.sweep.report import TopicResult
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.segments import segment_intents
from elman.workspace.describe import read_ids
from elman.workspace.workspace import Workspace
from elman.workspace.write import NOT_SENT, WRITE_BATCH, WriteResult, WriteSession, writing

MAX_WRITE_BATCH = 170
"""A third of the topics that are measured together."""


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

    def __init__(self, workspace: Workspace, request: SweepRequest, listing: Listing) -> None:
        self.failures: list[KafkaError] = []
        self.stalled = False
        self.batch_size = WRITE_BATCH
        """It grows while the brokers are quick, since each batch has a cost of its own there and here."""
        self._workspace = workspace
        self._request = request
        self._listing = listing

    async def correct(
        self, due: Sequence[ScannedTopic], planned: Mapping[str, TopicResult], measured: Measurements
    ) -> tuple[list[TopicResult], dict[str, Reading]]:
        """Write one batch. Returns the results, and a fresh reading of each topic that was not tried.

        The retentions go first and alone, so that a refused `segment.ms` cannot keep one from being written.
        """
        workspace, started = self._workspace, time.monotonic()
        async with writing(workspace) as session:
            fresh = await self._read_again(due)
            ready = self._still_due(due, planned, fresh, measured)
            workspace.note_seen({result.topic: fresh[result.topic].topic_id for result in ready})
            note_settings(workspace, ready)
            results = {result.topic: result for result in ready}
            results |= await self._write_retentions(session, [result for result in ready if result.target])
            capped = [result for result in results.values() if result.segment and not result.error]
            if not self.stalled:
                results |= await self._write_segments(session, capped)
            await workspace.store.flush()
        if len(ready) >= WRITE_BATCH:
            fitting = int(len(ready) * timings.WRITE_BATCH_S / (time.monotonic() - started))
            self.batch_size = max(WRITE_BATCH, min(fitting, MAX_WRITE_BATCH))
        for result in ready:
            del fresh[result.topic]
        return list(results.values()), fresh

    async def _write_retentions(
        self, session: WriteSession, due: Sequence[TopicResult]
    ) -> dict[str, TopicResult]:
        workspace = self._workspace
        refused = await self._still_refused(due)
        refused |= await store_intended(workspace, [result for result in due if result.topic not in refused])
        is_leaders = any(
            result.shortens or (result.plan and result.plan.step and result.plan.step.after) for result in due
        )
        inherit = await inherit_again(workspace, self._listing, due)
        intents = [self._intent(result, inherit) for result in due if result.topic not in refused]
        written = await self._send(session, intents, Permit.EVERYTHING if is_leaders else Permit.LENGTHEN)
        results = {
            result.topic: self._failed(result, refused[result.topic])
            if result.topic in refused
            else self._result_of_write(result, written[result.topic])
            for result in due
        }
        # Consent to a cut also gives up on the groups that have vanished from the topic.
        accepted = {
            topic
            for topic, result in results.items()
            if result.plan and result.plan.accepted and not result.error
        }
        workspace.offset_tracker.forget(accepted, vanished_before_ms=now_ms())
        return results

    async def _write_segments(
        self, session: WriteSession, due: Sequence[TopicResult]
    ) -> dict[str, TopicResult]:
        found = await segment_intents(self._workspace, due, self._request.principal)
        intents = [intent for intent in found.values() if isinstance(intent, AuditRecord)]
        written = await self._send(session, intents, Permit.EVERYTHING)
        results = {}
        for result in due:
            intent, write = found.get(result.topic), written.get(result.topic)
            error = write.error if write else intent if isinstance(intent, KafkaError) else None
            if error is None:  # Without a write, someone else has just lowered it.
                done = State.CORRECTED if write or result.target else State.OK
                results[result.topic] = replace(result, state=done, segment=result.segment if write else None)
            elif result.target:
                self.failures.append(error)
                note = f"segment.ms was not lowered: {error}"
                results[result.topic] = replace(result, segment=None, notes=(*result.notes, note))
            else:
                results[result.topic] = self._failed(result, error)
        return results

    async def _send(
        self, session: WriteSession, intents: Sequence[AuditRecord], required: Permit
    ) -> dict[str, WriteResult]:
        written = await session.change_configs(
            intents, still_allowed=lambda: self._request.permit() >= required
        )
        self.stalled = bool(written) and all(write.error and write.error.sent for write in written.values())
        return written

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

    def _intent(self, result: TopicResult, inherit: Container[str]) -> AuditRecord:
        principal, sentences = self._request.principal, list(result.notes)
        if result.plan and result.plan.accepted:
            sentences.insert(0, f"Loss accepted by {principal or self._workspace.principal}.")
        action, fields = Action.CORRECT, audit_fields(result)
        if result.plan and result.plan.step:
            action, fields = (
                Action.ADJUST,
                fields | adjust_fields(result.plan.step, inherits=result.topic in inherit),
            )
            if result.plan.step.after and result.adjustment:
                sentences.append(result.adjustment.what_follows)
        return self._workspace.record(action, principal=principal, note=" ".join(sentences) or None, **fields)

    def _result_of_write(self, result: TopicResult, written: WriteResult) -> TopicResult:
        topic_states = self._workspace.topic_states
        if written.record.outcome == Outcome.APPLIED or written.error is None:
            sentences = () if written.read_back else (notes.NOT_VISIBLE_YET,)
            adjustment = result.adjustment
            if result.plan and (step := result.plan.step):
                adjustment = AdjustmentJson.of(step.after, self._workspace.config) if step.after else None
            elif topic_states.get(result.topic).adjustment is None:
                adjustment = None
            return replace(
                result, state=State.CORRECTED, notes=(*sentences, *result.notes), adjustment=adjustment
            )
        if written.error.name == NOT_SENT:
            # The lease was lost, so nothing is stored: the new leader may know more of the topic by now.
            return self._failed(result, written.error)
        known = topic_states.get(result.topic)
        topic_states.note(result.topic, CorrectionRefused(written.error.name))
        if not written.error.sent:
            topic_states.note(result.topic, AdjustmentIntended(None))
        failed = self._failed(result, written.error)
        if written.record.outcome and known.failure == written.error.name and result.shortens:
            # The cut passes validation and fails all the same. Each try costs an audit line, so the next
            # one waits for a round.
            return replace(failed, transient=False)
        return failed

    def _failed(self, result: TopicResult, error: KafkaError) -> TopicResult:
        self.failures.append(error)
        return replace(result, state=State.FAILED, error=error, transient=error.temporary or error.sent)
