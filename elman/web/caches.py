"""What the API keeps between requests, so that polling and paging cost Kafka few requests."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.kafka import KafkaAdmin
from elman.config.sizes import MIB
from elman.node.node import Node
from elman.policy.rules import is_pattern
from elman.sweep.report import Report
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.tasks import SingleFlight
from elman.topics.targets import all_topics
from elman.watch.observe import Observation
from elman.web.http.errors import HttpError
from elman.workspace.workspace import Workspace

PLAN_WAIT_S = 20.0
OPTIONAL_PLAN_WAIT_S = 3.0
NAMES_FRESH_S = 10.0
LAG_KEPT_S = 10.0
MAX_FETCH_BYTES = 12 * MIB
MAX_STALE_PATTERNS = 8
"""With more patterns than this, matching them costs more than planning every topic again."""


class PlanCache:
    """Holds the node's last plan, with the topics that were changed through the API since planned again.

    `invalidate` raises the version. The cached plan is current while it has that version and is built on
    the node's last plan. Otherwise the next caller updates it, and concurrent callers share that update.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._flight = SingleFlight(self._update)
        self._stale: dict[str, int] = {}
        """The patterns of the topics that were changed, each with the time of its change."""
        self._version = 0
        self._cached_version = 0
        self._base: Report | None = None
        self._cached: Report | None = None

    def invalidate(self, patterns: Iterable[str]) -> None:
        self._stale |= dict.fromkeys(patterns, now_ms())
        if len(self._stale) > MAX_STALE_PATTERNS:
            self._stale = {"*": now_ms()}
        self._version += 1

    async def current(self, wait_s: float = PLAN_WAIT_S) -> Report:
        """A plan that shows every change made before this call. Raises a 503 if that takes too long."""
        version = self._version
        try:
            async with asyncio.timeout(wait_s):
                while True:
                    report = await self._flight.join()
                    if self._cached_version >= version:
                        return report
        except TimeoutError:
            message = f"the plan is not ready: {self._node.problem or 'a sweep is under way'}"
            raise HttpError(503, message, {"Retry-After": "5"}) from None

    async def current_or_none(self) -> Report | None:
        """Give up early. A list that is useful without the topics' states should not wait for a sweep."""
        with suppress(HttpError, KafkaError):
            return await self.current(OPTIONAL_PLAN_WAIT_S)
        return None

    async def close(self) -> None:
        await self._flight.close()

    async def _update(self) -> Report:
        version, base = self._version, await self._node.sweep_loop.plan()
        if self._cached and base is self._base and version == self._cached_version:
            return self._cached
        if self._base and base is not self._base:
            # Sweeps never overlap, so the new plan has seen every change made before the old one ended.
            ended = self._base.at_ms
            self._stale = {pattern: at for pattern, at in self._stale.items() if at >= ended}
        report = base
        if self._stale:
            request = SweepRequest(tuple(self._stale), outlook=self._node.watcher.outlook)
            fresh = await Sweeper(self._node.workspace).sweep(request)
            known = {**base.results, **fresh.results}
            results = {topic: known[topic] for topic in fresh.listing.topics if topic in known}
            report = replace(base, listing=fresh.listing, results=results)
        self._base, self._cached, self._cached_version = base, report, version
        return report


class TopicNameCache:
    """Holds the last listing of topics, so that the pages after the first need not list them again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._names: Sequence[str] | None = None
        self._listed_at = 0.0

    def invalidate(self) -> None:
        self._names = None

    async def all(self, *, fresh: bool) -> Sequence[str]:
        if fresh or self._names is None or time.monotonic() - self._listed_at > NAMES_FRESH_S:
            self._names = await all_topics(self._workspace)
            self._listed_at = time.monotonic()
        return self._names


class LagCache:
    """Holds the last measurement of lag, for the pages after the first. Its requests come one at a time."""

    def __init__(self, node: Node) -> None:
        self._observer = node.watcher.observer
        self._last: tuple[str | None, Observation] | None = None
        self._expiry: asyncio.TimerHandle | None = None

    async def current(self, pattern: str | None, *, after_ms: int) -> Observation:
        """The groups were read after that time. So requests that have waited together share one reading."""
        if self._last and self._last[0] == pattern and self._last[1].at_ms > after_ms:
            return self._last[1]
        self._last = None
        is_one_topic = pattern is not None and not is_pattern(pattern)
        seen = await self._observer.observe([pattern] if pattern else [], only_lag=not is_one_topic)
        self._last = pattern, seen
        if self._expiry:
            self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(LAG_KEPT_S, self._forget)
        return seen

    def _forget(self) -> None:
        self._last = None


class Caches:
    def __init__(self, node: Node) -> None:
        self.plan = PlanCache(node)
        self.names = TopicNameCache(node.workspace)
        self.lag = LagCache(node)
        self._own_admin = None
        if isinstance(admin := node.workspace.admin, KafkaAdmin):
            timeout = admin.pool.request_timeout
            self._own_admin = admin.with_own_connections(
                request_timeout=timeout, max_reply_bytes=MAX_FETCH_BYTES
            )
        self.records_admin = self._own_admin or admin
        """It has connections of its own, so that no sweep waits behind a large batch."""
        self._watcher = node.watcher

    def invalidate(self, *patterns: str) -> None:
        """Call this when the topics that match these patterns have just been changed."""
        self.plan.invalidate(patterns)
        self.names.invalidate()
        self._watcher.invalidate()

    async def close(self) -> None:
        await self.plan.close()
        if self._own_admin:
            await self._own_admin.close()
