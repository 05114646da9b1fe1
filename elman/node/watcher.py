"""The daemon's watching. Each round starts one look at the cluster, which runs beside the next sweeps."""

import asyncio
import logging
import time
from collections.abc import Callable, Container
from dataclasses import dataclass

from elman.cluster.errors import KafkaError
from elman.cluster.kafka import KafkaAdmin
from elman.node.loggers import WatchLogger
from elman.node.metrics import Metrics
from elman.policy.durations import SECOND
from elman.storage.folder import StateError
from elman.sweep.sweeper import MIN_ROUND
from elman.tasks import SingleFlight
from elman.watch.announce import announce
from elman.watch.observe import Observation, Observer
from elman.watch.risks import Level, RiskReport, find_risks
from elman.workspace.workspace import Workspace

MAX_FRESH_S = 60.0
"""The API answers from a look that is younger than this, and than the shortest time between two rounds."""
SEARCH_TIMEOUT_S = 35.0
"""A broker gives its remote store 30 s for a search by time."""

log = logging.getLogger("elman")


@dataclass(frozen=True, slots=True)
class Look:
    seen: Observation
    risks: RiskReport


class Watcher:
    """Holds the last look, whether a round or the API asked for it, and the task of a round's look.

    It has connections of its own. A search by time can keep a broker busy for half a minute, and a sweep that
    shared the connection would wait for as long.
    """

    def __init__(self, workspace: Workspace, metrics: Metrics, leads: Callable[[], bool]) -> None:
        self.last: Look | None = None
        self._workspace, self._metrics, self._leads = workspace, metrics, leads
        admin = workspace.admin
        self._own_admin = None
        if isinstance(admin, KafkaAdmin):
            self._own_admin = admin.with_own_connections(request_timeout=SEARCH_TIMEOUT_S)
        self.observer = Observer(workspace, self._own_admin)
        self._flight = SingleFlight(self._look)
        self._logger = WatchLogger()
        self._task: asyncio.Task[None] | None = None
        self._run_again = False
        self._sweep_warnings: Container[str] = ()
        """The sweep has logged these already."""
        self._looked_at = 0.0
        self._version = self._looked_version = 0
        """`invalidate` raises the version. The last look is outdated if it began under an older one."""

    @property
    def of_last_round(self) -> RiskReport | None:
        """It is None on a standby, before the first round, and while watching is off."""
        return look[1] if (look := self._metrics.risks.look) else None

    def start_round(self, sweep_warnings: Container[str]) -> None:
        """Look at the cluster in the background, or once more after the look that is under way."""
        self._run_again, self._sweep_warnings = True, sweep_warnings
        if not self._workspace.config.watch.enabled:
            self.stand_down()
        elif self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    def stand_down(self) -> None:
        """Stop reporting risks, which are now another node's, or nobody's."""
        self._run_again = self._metrics.risks.has_failed = False
        self._metrics.risks.look = None
        if self._task:
            self._task.cancel()

    def invalidate(self) -> None:
        self._version += 1

    async def idle(self) -> None:
        """Wait until the last round's look has ended."""
        if self._task:
            await asyncio.wait([self._task])

    async def current(self) -> Look:
        """The last look if it is fresh, or else a new one, which callers share. Raises KafkaError."""
        interval_s = self._workspace.config.elman.interval_ms / SECOND
        is_fresh = time.monotonic() - self._looked_at < min(MAX_FRESH_S, MIN_ROUND * interval_s)
        if self.last and is_fresh and self._looked_version == self._version:
            return self.last
        return await self._next_look()

    async def close(self) -> None:
        self.stand_down()
        await self.idle()
        await self._flight.close()
        if self._own_admin:
            await self._own_admin.close()

    async def _next_look(self) -> Look:
        """A look that shows every change made through this node before the call."""
        version = self._version
        while True:
            look = await self._flight.join()
            if self._looked_version >= version:
                return look

    async def _look(self) -> Look:
        version = self._version
        # Warnings are open by the shared state, which every leader keeps. A dry run stores none.
        last, is_dry_run = self.last.risks.items if self.last else (), self._workspace.config.elman.dry_run
        was_open = {risk.key for risk in last if is_dry_run or risk.level is Level.NOTICE}
        seen = await self.observer.observe(open_risks=was_open)
        await asyncio.sleep(0)
        self.last = Look(seen, find_risks(self._workspace, seen, was_open))
        self._looked_at, self._looked_version = time.monotonic(), version
        return self.last

    async def _run(self) -> None:
        while self._run_again:
            self._run_again = False
            try:
                await self._round()
                self._logger.recovered()
            except StateError:
                pass  # The next sweep fails on the same folder, and says so.
            except KafkaError as error:
                self._logger.failed(error)
            except Exception:
                log.exception("Watching failed through a fault in elman")

    async def _round(self) -> None:
        workspace, metrics = self._workspace, self._metrics
        try:
            look = await self._next_look()
        except Exception:
            metrics.risks.has_failed = True
            raise
        metrics.risks.look, metrics.risks.has_failed = (look.seen, look.risks), False
        metrics.risks.max_topics = workspace.config.metrics.max_topics
        self._logger.looked(look.risks, self._sweep_warnings, dry_run=workspace.config.elman.dry_run)
        if self._leads():
            await announce(
                workspace, look.seen, look.risks, still_leads=self._leads, count_lost=metrics.records_lost.inc
            )
            await workspace.publish_changes()
