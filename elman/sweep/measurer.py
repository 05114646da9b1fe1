"""When a sweep measures: the groups before the offsets, and the next batch while this one is written."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from elman.audit.clock import now_ms
from elman.cluster.model import Listing
from elman.cluster.pacing import retrieve
from elman.fleet.readers import Readership
from elman.policy.decide import Reason
from elman.policy.measured import Measured
from elman.policy.unknown import Unknown
from elman.sweep.evaluator import Case, Evaluator
from elman.sweep.measure import measure
from elman.sweep.request import Permit, Request
from elman.sweep.workspace import Workspace

PROMPTLY_S = 2.0
"""How long undoing a cut waits for its measurement. The broker may expire segments at any moment."""
FRESH_S = 10.0
"""For how long what was measured may wait to be used."""

Measurements = Mapping[str, Measured | Unknown]
"""Of the topics that need measuring."""


class Measurer:
    """Serves one sweep. It holds the last survey of the groups, and the measurement that runs ahead."""

    def __init__(self, workspace: Workspace, request: Request, listing: Listing) -> None:
        self.readership: Readership | None = None
        self._workspace = workspace
        self._request = request
        self._listing = listing
        self._remembers = request.permit() is not Permit.NOTHING
        self._fresh_s = min(FRESH_S, workspace.config.guard.unread_age_ms / 2000)
        self._surveying = asyncio.Lock()
        self._surveyed_at = 0.0
        self._ahead: asyncio.Task[tuple[Measurements, float]] | None = None

    async def measure_in_turn(self, cases: Sequence[Case], following: Sequence[Case]) -> Measurements:
        """`following`, unless it is empty, must be the `cases` of the next call."""
        measured, ready_at = await (self._ahead or self._timed(cases))
        self._ahead = None
        if time.monotonic() - ready_at > self._fresh_s:  # The last batch took long to write.
            measured = await self.measure(cases)
        if following:
            self._ahead = asyncio.create_task(self._timed(following))
            self._ahead.add_done_callback(retrieve)
        return measured

    async def measure(self, cases: Sequence[Case]) -> Measurements:
        evaluator = Evaluator(self._workspace, self._request)
        glances = {case.topic: evaluator.needs(case) for case in cases}
        needs = {topic: one for topic, (_, one) in glances.items() if one}
        if not needs:
            return {}
        urgent = all(glances[topic][0].reason is Reason.BELOW_MIN for topic in needs)
        try:
            async with asyncio.timeout(PROMPTLY_S if urgent else None):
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

    async def survey(self) -> Readership:
        async with self._surveying:
            if self.readership is None or time.monotonic() - self._surveyed_at > self._fresh_s:
                self.readership = await self._workspace.readers.survey(
                    self._workspace.config.guard.ignore_groups,
                    remember=self._remembers,
                    existing=set(self._listing.topics) if self._remembers else (),
                )
                self._surveyed_at = time.monotonic()
            return self.readership

    async def aclose(self) -> None:
        if self._ahead:
            self._ahead.cancel()
            await asyncio.wait([self._ahead])

    async def _timed(self, cases: Sequence[Case]) -> tuple[Measurements, float]:
        return await self.measure(cases), time.monotonic()
