"""Measure, decide and guard: from a topic's setting to what should happen to it."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from elman.audit.clock import now_ms
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.fleet.exemptions import Exemption, covering
from elman.fleet.readers import Readership
from elman.policy.decide import Reason, Setting, State, decide
from elman.policy.guard import Hold, Impact, guard
from elman.policy.retention import Retention
from elman.policy.rules import Rule
from elman.sweep import notes
from elman.sweep.describe import Limits, read_settings
from elman.sweep.measure import Extent, measure_extents, measure_impacts
from elman.sweep.report import TopicResult
from elman.sweep.request import Permit, Request
from elman.sweep.workspace import Workspace

PROMPTLY_S = 2.0
"""How long undoing a cut waits for its measurement. The broker may expire segments at any moment."""
FRESH_S = 10.0

Measured = tuple[Mapping[str, Extent | KafkaError], Mapping[str, Impact | KafkaError]]


@dataclass(frozen=True, slots=True)
class Case:
    topic: str
    rule: Rule
    setting: Setting
    limits: Limits


class Assessor:
    """Serves one sweep."""

    def __init__(self, workspace: Workspace, request: Request) -> None:
        self.readership: Readership | None = None
        self.fresh_s = min(FRESH_S, workspace.config.guard.unread_age_ms / 2000)
        """For how long what was measured may wait to be used."""
        self._workspace = workspace
        self._request = request
        self._guard = workspace.config.guard
        self._writes = request.permit() is not Permit.NOTHING
        self._surveying = asyncio.Lock()
        self._surveyed_at = 0.0

    def glance(self, case: Case, exemptions: Sequence[Exemption], *, young: bool = False) -> TopicResult:
        """The decision table alone, with nothing measured."""
        now, memory = now_ms(), self._workspace.memory.get(case.topic)
        exemption = covering(exemptions, case.topic)
        decision = decide(case.setting, case.rule.bounds, exempt=exemption is not None, young=young)
        state = State.DRIFT if decision.target else State.SKIPPED if decision.reason else State.OK
        said: tuple[str, ...] = (notes.exempt(exemption),) if exemption else ()
        if case.setting.deletes:
            said += notes.on_limits(case.limits, decision.target)
        if contested := memory.is_contested(now) and state is not State.SKIPPED:
            said += (notes.CONTESTED,)
        result = TopicResult(
            case.topic,
            case.rule,
            case.setting,
            state,
            decision.reason,
            decision.target,
            notes=said,
            contested=contested,
        )
        if state is not State.SKIPPED and memory.last_seen and memory.is_stale_read(case.setting, now):
            said = (notes.NOT_VISIBLE_YET, *said)
            return replace(result, state=State.CORRECTED, target=memory.last_seen, notes=said, passing=True)
        return result

    @staticmethod
    def aim(result: TopicResult) -> Retention | None:
        """The value that a topic is set to if measuring bears it out: its target, or optimal if it is new."""
        if result.state is State.OK and result.setting and result.setting.inherited:
            return result.rule.bounds.optimal
        return result.target if result.state is State.DRIFT else None

    async def assess(self, cases: Sequence[Case]) -> list[TopicResult]:
        exemptions = self._workspace.exemptions.active(now_ms())
        results = {case.topic: self.glance(case, exemptions) for case in cases}
        aims = {topic: aim for topic, result in results.items() if (aim := self._aim_to_measure(result))}
        urgent = all(results[topic].reason is Reason.BELOW_MIN for topic in aims)
        extents, impacts = await self._measure(aims, results, PROMPTLY_S if urgent else None)
        deleted = await self._deleted(extents)
        for case in cases:
            result, extent = results[case.topic], extents.get(case.topic)
            if isinstance(extent, KafkaError) and (result.state is State.OK or case.topic in deleted):
                result = replace(result, state=State.FAILED, error=extent, passing=extent.temporary)
            elif result.state is State.OK and isinstance(extent, Extent):
                result = self.glance(case, exemptions, young=extent.young)
            if result.state is State.DRIFT and result.target:
                result = self._guarded(result, case.setting.retention, result.target, impacts.get(case.topic))
            results[case.topic] = result
        return list(results.values())

    def cannot_shorten(self) -> str | None:
        """Why no cut may be sent now, whatever was measured."""
        if self._request.permit() is Permit.LENGTHEN:
            return "no group coordinator answers, so no node is the leader"
        error = self._workspace.store.error
        if error and self._guard.enabled and not self._request.accept_loss:
            return f"the exemptions could not be read: {error}"
        return None

    async def survey(self) -> Readership:
        async with self._surveying:
            if self.readership is None or time.monotonic() - self._surveyed_at > self.fresh_s:
                self.readership = await self._workspace.readers.survey(
                    self._guard.ignore_groups, remember=self._writes
                )
                self._surveyed_at = time.monotonic()
            return self.readership

    async def _deleted(self, extents: Mapping[str, Extent | KafkaError]) -> set[str]:
        """Asked twice, because a leader also calls a topic unknown that it has yet to hear of."""
        unknown = [topic for topic, extent in extents.items() if isinstance(extent, UnknownTopic)]
        settings = await read_settings(self._workspace.admin, unknown)
        return {topic for topic, setting in settings.items() if isinstance(setting, UnknownTopic)}

    def _aim_to_measure(self, result: TopicResult) -> Retention | None:
        """Undoing a cut is measured only where the answer could change its target."""
        aim = self.aim(result)
        if aim and result.reason is Reason.BELOW_MIN:
            earlier = self._workspace.memory.get(result.topic).before_the_cut
            return aim if self._guard.enabled and earlier and earlier > aim else None
        return aim

    async def _measure(
        self, aims: Mapping[str, Retention], results: Mapping[str, TopicResult], timeout: float | None
    ) -> Measured:
        if not aims:
            return {}, {}
        admin, now = self._workspace.admin, now_ms()
        try:
            async with asyncio.timeout(timeout):
                readership = await self.survey()
                extents = await measure_extents(admin, aims, now)
                due = {
                    topic: aim
                    for topic, aim in aims.items()
                    if results[topic].target or (isinstance(one := extents[topic], Extent) and one.young)
                }
                age = self._guard.unread_age_ms
                return extents, await measure_impacts(
                    admin, due, extents, readership, unread_age_ms=age, now_ms=now
                )
        except TimeoutError:
            return {}, {}

    def _guarded(
        self, result: TopicResult, current: Retention, target: Retention, measured: Impact | KafkaError | None
    ) -> TopicResult:
        impact = measured if isinstance(measured, Impact) else None
        obstacle = self.cannot_shorten() if result.shortens else None
        if not self._guard.enabled and not obstacle:
            return replace(result, impact=impact)
        memory = self._workspace.memory.get(result.topic)
        last_good = memory.before_the_cut if result.reason is Reason.BELOW_MIN else memory.last_good
        verdict = guard(
            current,
            target,
            result.rule.bounds,
            impact=None if obstacle else impact,
            last_good=last_good,
            accepted=self._request.accept_loss and not obstacle,
            confirmed=now_ms() < (self._guard.accept_loss_until_ms or 0),
        )
        if verdict.target != target:
            note = notes.restored(target, verdict.target, measured=impact is not None)
            return replace(result, target=verdict.target, notes=(note, *result.notes))
        if verdict.hold is None:
            return replace(result, impact=impact if result.reason is not Reason.BELOW_MIN else None)
        if impact is None or obstacle:
            note = notes.unknown_impact(target, obstacle or measured or "Kafka did not answer in time")
        elif verdict.hold is Hold.UNREAD:
            note = notes.unread(target, impact, self._guard)
        else:
            note = notes.unconfirmed(target, impact, last_good)
        return replace(
            result,
            state=State.HELD,
            hold=verdict.hold,
            impact=impact,
            notes=(note, *result.notes),
            passing=verdict.hold is Hold.IMPACT_UNKNOWN,
        )
