"""The measure stage of a sweep. It decides when to measure; workspace/measure.py makes the requests."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from elman import timings
from elman.clock import now_ms
from elman.cluster.model import Listing
from elman.policy.decide import Reason
from elman.policy.durations import SECOND
from elman.policy.measured import Measured
from elman.policy.unknown import Unknown
from elman.state.group_offsets import GroupOffsets
from elman.sweep.evaluator import Evaluator, ScannedTopic
from elman.sweep.request import Permit, SweepRequest
from elman.tasks import mark_exception_seen
from elman.workspace.measure import measure
from elman.workspace.workspace import Workspace

Measurements = Mapping[str, Measured | Unknown]
"""By topic. A topic that needs no measuring is left out."""


class Measurer:
    """Measures the batches of one sweep. Close it when the sweep ends.

    It holds two things, and takes each again if it is older than `_fresh_s` when it is needed:

    - `group_offsets` is the last survey of the consumer groups, or None until a batch needs one. The groups
      are always read before the offsets, so that a consumer that keeps up never seems to be past the end.
    - `_ahead` is the task that measures the next batch while this one is written, or None if none follows.
    """

    def __init__(self, workspace: Workspace, request: SweepRequest, listing: Listing) -> None:
        self.group_offsets: GroupOffsets | None = None
        self._workspace = workspace
        self._request = request
        self._listing = listing
        self._persists = request.permit() is not Permit.NOTHING
        # A survey must be well younger than `unread_age`, or a group that keeps up would seem behind.
        unread_age_s = workspace.config.guard.unread_age_ms / SECOND
        self._fresh_s = min(timings.MEASUREMENT_FRESH_S, unread_age_s / 2)
        self._surveying = asyncio.Lock()
        self._surveyed_at = 0.0
        self._ahead: asyncio.Task[tuple[Measurements, float]] | None = None

    async def measure_and_prefetch(
        self, batch: Sequence[ScannedTopic], next_batch: Sequence[ScannedTopic]
    ) -> Measurements:
        """Measure `batch`, and start on `next_batch`. Unless that is empty, the next call must ask for it."""
        measured, ready_at = await (self._ahead or self._timed(batch))
        self._ahead = None
        if time.monotonic() - ready_at > self._fresh_s:  # The last batch took long to write.
            measured = await self.measure(batch)
        if next_batch:
            self._ahead = asyncio.create_task(self._timed(next_batch))
            self._ahead.add_done_callback(mark_exception_seen)
        return measured

    async def measure(self, batch: Sequence[ScannedTopic]) -> Measurements:
        evaluator = Evaluator(self._workspace, self._request)
        needs, urgent = {}, True
        for scanned in batch:
            plan, topic_needs = evaluator.plan_unmeasured(scanned)
            if topic_needs:
                needs[scanned.topic] = topic_needs
                urgent = urgent and plan.reason is Reason.BELOW_MIN
        if not needs:
            return {}
        # Topics that are below their minimum may be losing records, so they do not wait for a slow broker.
        try:
            async with asyncio.timeout(timings.URGENT_MEASURE_S if urgent else None):
                return await measure(
                    self._workspace.admin,
                    needs,
                    await self.survey(),
                    limits={scanned.topic: scanned.limits for scanned in batch},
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
                    persist=self._persists,
                    existing=set(self._listing.topics) if self._persists else (),
                )
                self._surveyed_at = time.monotonic()
            return self.group_offsets

    async def aclose(self) -> None:
        if self._ahead:
            self._ahead.cancel()
            await asyncio.wait([self._ahead])

    async def _timed(self, batch: Sequence[ScannedTopic]) -> tuple[Measurements, float]:
        return await self.measure(batch), time.monotonic()
