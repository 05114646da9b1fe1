"""When a sweep measures: the groups before the offsets, and the next batch while this one is written."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from elman import timings
from elman.clock import now_ms
from elman.cluster.model import Listing
from elman.policy.decide import Reason
from elman.policy.measured import Measured
from elman.policy.unknown import Unknown
from elman.state.group_offsets import GroupOffsets
from elman.sweep.evaluator import Evaluator, ScannedTopic
from elman.sweep.request import Permit, SweepRequest
from elman.tasks import mark_exception_seen
from elman.workspace.measure import measure
from elman.workspace.workspace import Workspace

Measurements = Mapping[str, Measured | Unknown]
"""Of the topics that need measuring."""


class Measurer:
    """Serves one sweep. It holds the last survey of the groups, and the measurement that runs ahead."""

    def __init__(self, workspace: Workspace, request: SweepRequest, listing: Listing) -> None:
        self.group_offsets: GroupOffsets | None = None
        self._workspace = workspace
        self._request = request
        self._listing = listing
        self._remembers = request.permit() is not Permit.NOTHING
        self._fresh_s = min(timings.MEASUREMENT_FRESH_S, workspace.config.guard.unread_age_ms / 2000)
        self._surveying = asyncio.Lock()
        self._surveyed_at = 0.0
        self._ahead: asyncio.Task[tuple[Measurements, float]] | None = None

    async def measure_in_turn(
        self, cases: Sequence[ScannedTopic], following: Sequence[ScannedTopic]
    ) -> Measurements:
        """`following`, unless it is empty, must be the `cases` of the next call."""
        measured, ready_at = await (self._ahead or self._timed(cases))
        self._ahead = None
        if time.monotonic() - ready_at > self._fresh_s:  # The last batch took long to write.
            measured = await self.measure(cases)
        if following:
            self._ahead = asyncio.create_task(self._timed(following))
            self._ahead.add_done_callback(mark_exception_seen)
        return measured

    async def measure(self, cases: Sequence[ScannedTopic]) -> Measurements:
        evaluator = Evaluator(self._workspace, self._request)
        glances = {case.topic: evaluator.needs(case) for case in cases}
        needs = {topic: one for topic, (_, one) in glances.items() if one}
        if not needs:
            return {}
        urgent = all(glances[topic][0].reason is Reason.BELOW_MIN for topic in needs)
        try:
            async with asyncio.timeout(timings.URGENT_MEASURE_S if urgent else None):
                return await measure(
                    self._workspace.admin,
                    needs,
                    await self.survey(),
                    tiered={case.topic for case in cases if case.limits.tiered},
                    unread_age_ms=self._workspace.config.guard.unread_age_ms,
                    now_ms=now_ms(),
                )
        except TimeoutError:
            return dict.fromkeys(needs, Unknown("Kafka did not answer in time"))

    async def survey(self) -> GroupOffsets:
        async with self._surveying:
            if self.group_offsets is None or time.monotonic() - self._surveyed_at > self._fresh_s:
                self.group_offsets = await self._workspace.offset_tracker.survey(
                    self._workspace.config.guard.ignore_groups,
                    persist=self._remembers,
                    existing=set(self._listing.topics) if self._remembers else (),
                )
                self._surveyed_at = time.monotonic()
            return self.group_offsets

    async def aclose(self) -> None:
        if self._ahead:
            self._ahead.cancel()
            await asyncio.wait([self._ahead])

    async def _timed(self, cases: Sequence[ScannedTopic]) -> tuple[Measurements, float]:
        return await self.measure(cases), time.monotonic()
