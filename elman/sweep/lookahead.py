"""Measuring the next batch while this one is written, so that the brokers do not wait for elman."""

import asyncio
import time
from collections.abc import Sequence

from elman.cluster.pacing import retrieve
from elman.sweep.assess import Assessor, Case
from elman.sweep.report import TopicResult


class Lookahead:
    def __init__(self, assessor: Assessor) -> None:
        self._assessor = assessor
        self._task: asyncio.Task[tuple[list[TopicResult], float]] | None = None

    async def assess(self, cases: Sequence[Case], following: Sequence[Case]) -> list[TopicResult]:
        """`following`, unless it is empty, must be the `cases` of the next call."""
        results, ready_at = await (self._task or self._assess(cases))
        self._task = None
        if time.monotonic() - ready_at > self._assessor.fresh_s:  # the last batch took long to write
            results = await self._assessor.assess(cases)
        if following:
            self._task = asyncio.create_task(self._assess(following))
            self._task.add_done_callback(retrieve)
        return results

    async def aclose(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _assess(self, cases: Sequence[Case]) -> tuple[list[TopicResult], float]:
        return await self._assessor.assess(cases), time.monotonic()
