"""The plan and the topics' names, kept so that paging through them asks Kafka for little."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.node.node import Node
from elman.node.overview import OverviewCache
from elman.sweep.report import Report
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.tasks import SingleFlight
from elman.topics.targets import all_topics
from elman.web.http.errors import HttpError
from elman.workspace.workspace import Workspace

PLAN_WAIT_S = 20.0
GLANCE_WAIT_S = 3.0
NAMES_FRESH_S = 10.0
MAX_TOUCHED = 8
"""Above this many patterns, matching them costs more than looking at every topic again."""


class PlanCache:
    """The node's plan, with a fresh look at the topics that were changed through the API since."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._flight = SingleFlight(self._update)
        self._touched: dict[str, int] = {}
        self._changes = 0
        self._changes_shown = 0
        self._base: Report | None = None
        self._shown: Report | None = None

    def invalidate(self, patterns: Iterable[str]) -> None:
        self._touched |= dict.fromkeys(patterns, now_ms())
        if len(self._touched) > MAX_TOUCHED:
            self._touched = {"*": now_ms()}
        self._changes += 1

    async def current(self, wait_s: float | None = None) -> Report:
        changes = self._changes
        try:
            async with asyncio.timeout(wait_s or PLAN_WAIT_S):
                while True:
                    report = await self._flight.join()
                    if self._changes_shown >= changes:
                        return report
        except TimeoutError:
            message = f"the plan is not ready: {self._node.problem or 'a sweep is under way'}"
            raise HttpError(503, message, {"Retry-After": "5"}) from None

    async def current_or_none(self) -> Report | None:
        """For a list that is of use without the states, and should not wait for a long sweep."""
        with suppress(HttpError, KafkaError):
            return await self.current(GLANCE_WAIT_S)
        return None

    async def close(self) -> None:
        await self._flight.close()

    async def _update(self) -> Report:
        changes, base = self._changes, await self._node.sweep_loop.plan()
        if self._shown and base is self._base and changes == self._changes_shown:
            return self._shown
        if self._base and base is not self._base:
            # Sweeps take turns, so this one began after the last had ended, and saw all that came before.
            ended = self._base.at_ms
            self._touched = {pattern: at for pattern, at in self._touched.items() if at >= ended}
        shown = base
        if self._touched:
            fresh = await Sweeper(self._node.workspace).sweep(SweepRequest(tuple(self._touched)))
            known = {**base.results, **fresh.results}
            results = {topic: known[topic] for topic in fresh.listing.topics if topic in known}
            shown = replace(base, listing=fresh.listing, results=results)
        self._base, self._shown, self._changes_shown = base, shown, changes
        return shown


class TopicNameCache:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._kept: tuple[Sequence[str], float] | None = None

    def forget(self) -> None:
        self._kept = None

    async def all(self, *, fresh: bool) -> Sequence[str]:
        """A first page is `fresh`, and the pages after it go on with its listing."""
        if fresh or not self._kept or time.monotonic() - self._kept[1] > NAMES_FRESH_S:
            self._kept = await all_topics(self._workspace), time.monotonic()
        return self._kept[0]


class Caches:
    def __init__(self, node: Node) -> None:
        self.plan = PlanCache(node)
        self.names = TopicNameCache(node.workspace)
        self.overview = OverviewCache(node)

    def invalidate(self, *patterns: str) -> None:
        """These topics have just been changed, so what is kept about them is out of date."""
        self.plan.invalidate(patterns)
        self.names.forget()

    async def close(self) -> None:
        await self.plan.close()
        await self.overview.close()
