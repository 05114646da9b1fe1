"""Turning drift into corrections. Nothing is written on old knowledge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from elman.audit.clock import now_ms
from elman.audit.record import Action, Outcome, impact_json
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster
from elman.fleet.exemptions import covering
from elman.policy.decide import Setting, State
from elman.sweep import notes
from elman.sweep.assess import Assessor
from elman.sweep.describe import read_settings
from elman.sweep.report import TopicResult
from elman.sweep.request import Permit, Request
from elman.sweep.workspace import Workspace
from elman.sweep.write import NOT_SENT, Written


def audit_fields(result: TopicResult) -> dict[str, Any]:
    """What the audit line of a correction or a hold says about its topic."""
    assert result.setting and result.target
    return {
        "topic": result.topic,
        "reason": result.reason,
        "rule": result.rule.name,
        "before": {"retention.ms": str(result.setting.retention.to_kafka())},
        "after": {"retention.ms": str(result.target.to_kafka())},
        "inherited_keys": ("retention.ms",) if result.setting.inherited else (),
        "impact": impact_json(result.impact),
    }


class Corrector:
    """Serves one sweep."""

    def __init__(self, workspace: Workspace, cluster: Cluster, request: Request, assessor: Assessor) -> None:
        self.failures: list[KafkaError] = []
        self.stalled = False
        """A whole batch got no verdict. More batches would only queue up behind it."""
        self._workspace = workspace
        self._cluster = cluster
        self._request = request
        self._assessor = assessor

    async def correct(
        self, due: Sequence[TopicResult]
    ) -> tuple[list[TopicResult], dict[str, Setting | KafkaError]]:
        """The results of one batch, and the fresh settings of the topics that must be assessed again."""
        workspace = self._workspace
        async with workspace.writing():
            fresh = await read_settings(workspace.admin, [result.topic for result in due])
            ready = self._still_due(due, fresh)
            refused = await self._still_refused(ready)
            needs = Permit.EVERYTHING if any(result.shortens for result in ready) else Permit.LENGTHEN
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
            written = await workspace.writer.change_configs(
                intents, self._cluster, still_allowed=lambda: self._request.permit() >= needs
            )
            results = [
                self._failed(one, refused[one.topic])
                if one.topic in refused
                else self._done(one, written[one.topic])
                for one in ready
            ]
            if self._request.accept_loss:
                accepted = {result.topic for result in results if result.shortens and not result.error}
                workspace.readers.forget(accepted, vanished_before_ms=now_ms())
            await workspace.store.flush()
        self.stalled = bool(written) and all(one.error and one.error.sent for one in written.values())
        for result in ready:
            del fresh[result.topic]
        return results, fresh

    def _still_due(
        self, due: Sequence[TopicResult], fresh: dict[str, Setting | KafkaError]
    ) -> list[TopicResult]:
        if self._request.permit() is Permit.NOTHING:
            return []
        now = now_ms()
        exemptions, obstacle = self._workspace.exemptions.active(now), self._assessor.cannot_shorten()
        return [
            result
            for result in due
            if result.setting
            and fresh[result.topic] == result.setting
            and not covering(exemptions, result.topic)
            and not (result.shortens and obstacle)
            and not self._workspace.memory.get(result.topic).is_stale_read(result.setting, now)
        ]

    async def _still_refused(self, due: Sequence[TopicResult]) -> dict[str, KafkaError]:
        """Try what failed before as a validation, which needs no intent. So a failure is recorded once."""
        known = {
            one.topic: failure for one in due if (failure := self._workspace.memory.get(one.topic).failure)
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
        if result.shortens and self._request.accept_loss:
            said.insert(0, f"Loss accepted by {self._request.principal or self._workspace.principal}.")
        return " ".join(said) or None

    def _done(self, result: TopicResult, written: Written) -> TopicResult:
        memory = self._workspace.memory
        if written.record.outcome == Outcome.APPLIED or written.error is None:
            said = () if written.read_back else (notes.NOT_VISIBLE_YET,)
            return replace(result, state=State.CORRECTED, notes=(*said, *result.notes))
        if written.error.name == NOT_SENT:  # another node may have learnt more of the topic since
            return self._failed(result, written.error)
        known = memory.get(result.topic)
        memory.put(result.topic, replace(known, failure=written.error.name))
        failed = self._failed(result, written.error)
        if written.record.outcome and known.failure == written.error.name and result.shortens:
            # It passes validation and fails all the same. Each try costs a line, so try once a round.
            return replace(failed, passing=False)
        return failed

    def _failed(self, result: TopicResult, error: KafkaError) -> TopicResult:
        self.failures.append(error)
        return replace(result, state=State.FAILED, error=error, passing=error.temporary or error.sent)
