"""One running elman."""

import asyncio
import logging
import time
from contextlib import suppress

from elman.audit.clock import now_ms
from elman.audit.folder import StateError
from elman.cluster.errors import KafkaError
from elman.config.model import Config
from elman.node.commentary import Commentary
from elman.node.metrics import Metrics
from elman.sweep.report import Report
from elman.sweep.request import Permit, Request
from elman.sweep.sweeper import Sweeper
from elman.sweep.workspace import Workspace

STOP_WAIT_S = 8.0
"""How long a stop waits for the batch in flight. What is still open then stays in the journal."""
LAST_SHARE_S = 2.0

log = logging.getLogger("elman")


class Node:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.metrics = Metrics()
        self.report: Report | None = None
        """The last scheduled sweep that ran to its end."""
        self.problem: str | None = "the first sweep has not ended yet"
        """Why the node is not ready."""
        self._sweeper = Sweeper(workspace)
        self._commentary = Commentary()
        self._sweeping = asyncio.Lock()
        self._cycle: asyncio.Task[object] | None = None
        self._stopping = False
        workspace.audit.listeners.append(self.metrics.count_line)

    @property
    def id(self) -> str:
        return self.workspace.node

    @property
    def config(self) -> Config:
        return self.workspace.config

    @property
    def ready(self) -> bool:
        return self.problem is None and not self._stopping

    @property
    def roles(self) -> list[str]:
        return ["dry_run"] if self.config.elman.dry_run else ["leader"]

    def permit(self) -> Permit:
        return Permit.NOTHING if self._stopping or self.config.elman.dry_run else Permit.EVERYTHING

    async def cycle(self) -> None:
        """The work of one interval. It never raises: what went wrong is in `problem` and the log."""
        if self._cycle or self._stopping:
            return
        self._cycle = asyncio.current_task()
        try:
            while await self._sweep() and not self._stopping:
                pass
        except asyncio.CancelledError:
            if not self._stopping:
                raise
        finally:
            self._cycle = None

    async def sweep_now(self, request: Request) -> Report:
        """A sweep outside the schedule, as `elman apply` would make it. It waits for the one that runs."""
        async with self._sweeping:
            report = await Sweeper(self.workspace).sweep(request)
            await self.workspace.share()
        return report

    async def stop(self) -> None:
        self._stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(STOP_WAIT_S), self.workspace.folder.between_batches():
                pass
        if cycle := self._cycle:
            cycle.cancel()
            await asyncio.wait([cycle])
        if self.problem is None and not self.config.elman.dry_run:
            with suppress(TimeoutError, StateError):
                async with asyncio.timeout(LAST_SHARE_S):
                    await self.workspace.share()

    async def _sweep(self) -> bool:
        """Returns whether corrections are left for which there was no time."""
        async with self._sweeping:
            started, report = time.monotonic(), None
            try:
                report = await self._sweep_and_share()
            except (KafkaError, StateError) as error:
                self._fail(error)
            except Exception as error:
                if self.problem != (problem := f"a fault in elman: {error!r}"):
                    log.exception("The sweep failed through a fault in elman")
                self.problem = problem
            else:
                self._succeed(report)
            self.metrics.count_sweep(report, time.monotonic() - started)
            self.metrics.leader.set(self.permit() is Permit.EVERYTHING)
        return report is not None and report.unfinished

    async def _sweep_and_share(self) -> Report:
        budget_s = self.config.elman.interval_ms / 1000
        report = await self._sweeper.sweep(Request(permit=self.permit, budget_s=budget_s))
        if not self.config.elman.dry_run:
            await self.workspace.share()
        return report

    def _succeed(self, report: Report) -> None:
        self.report, self.problem = report, None
        self.metrics.topics.report, self.metrics.topics.max_topics = report, self.config.metrics.max_topics
        self.metrics.audit_writable.set(1)
        self.metrics.exemptions.set(len(self.workspace.exemptions.active(now_ms())))
        self._commentary.calm()
        self._commentary.sweep(report, dry_run=self.config.elman.dry_run)

    def _fail(self, error: KafkaError | StateError) -> None:
        self.problem = str(error)
        if isinstance(error, StateError):
            self.metrics.audit_writable.set(0)
        self._commentary.trouble(error.name if isinstance(error, KafkaError) else "state", str(error))
