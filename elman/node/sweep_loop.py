"""The work of one interval: a sweep, or on a node that does not lead, a check that it could."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace

from elman import timings
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.fleet.lease import Role
from elman.node.loggers import SweepLogger
from elman.node.membership import Membership
from elman.node.metrics import Metrics
from elman.storage.folder import StateError
from elman.sweep.report import Report
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.workspace.workspace import Workspace
from elman.workspace.write import writing

_PERMITS = {Role.LEADER: Permit.EVERYTHING, Role.ALONE: Permit.EVERYTHING, Role.LENGTHENER: Permit.LENGTHEN}
_WAITING = (Role.STANDBY, Role.CANDIDATE)

log = logging.getLogger("elman")


class SweepLoop:
    def __init__(self, workspace: Workspace, metrics: Metrics, membership: Membership) -> None:
        self.report: Report | None = None
        self.problem: str | None = "the first sweep has not ended yet"
        self.stopping = False
        self.sweeping = asyncio.Lock()
        self._workspace, self._metrics, self._membership = workspace, metrics, membership
        self._sweeper = Sweeper(workspace)
        self._logger = SweepLogger()
        self._running: asyncio.Task[object] | None = None
        self._triggered: set[asyncio.Task[None]] = set()
        self._again = False
        self._had_role = False
        self._is_current = False
        """Whether `report` is all that a plan would say."""
        self._plan: tuple[Report, float] | None = None
        self._progress_at = time.monotonic()
        workspace.audit.listeners.append(self._progress)

    @property
    def stalled_s(self) -> float:
        rest_s = 0 if self._running else self._interval_s
        return max(0.0, time.monotonic() - self._progress_at - rest_s)

    @property
    def _interval_s(self) -> float:
        return self._workspace.config.elman.interval_ms / 1000

    def permit(self) -> Permit:
        return Permit.NOTHING if self.stopping else _PERMITS.get(self._membership.role, Permit.NOTHING)

    async def run(self) -> None:
        if self._running or self.stopping:
            return
        self._running, self._again = asyncio.current_task(), True
        self._progress()
        try:
            while self._again and not self.stopping:
                async with self.sweeping:
                    self._again = False
                    await self._work()
                self._progress()
        except asyncio.CancelledError:
            if not self.stopping:
                raise
        finally:
            self._running = None

    def trigger(self) -> None:
        """Run now, or right after the run that is under way."""
        self._again = True
        if not self._running and not self.stopping:
            self._triggered.add(task := asyncio.create_task(self.run()))
            task.add_done_callback(self._triggered.discard)

    def change_role(self) -> None:
        self._sweeper = Sweeper(self._workspace)  # what the last one knew is from before another node's turn
        self.invalidate()
        if (role := self._membership.role) in _WAITING:
            self._metrics.topics.report = None
        if role is not Role.CANDIDATE:
            self.trigger()

    def invalidate(self) -> None:
        self._is_current, self._plan = False, None

    async def plan(self) -> Report:
        if report := self._recent():
            return report
        async with self.sweeping:
            if report := self._recent():
                return report
            report = await Sweeper(self._workspace).sweep(SweepRequest(progress=self._progress))
            self._plan = report, time.monotonic()
        return report

    async def sweep_now(self, request: SweepRequest) -> Report:
        def progress(step: str, done: int, total: int) -> None:
            self._progress()
            request.progress(step, done, total)

        async with self.sweeping:
            try:
                report = await Sweeper(self._workspace).sweep(replace(request, progress=progress))
            finally:
                self.invalidate()
            await self._share()
        return report

    async def stop(self) -> None:
        self.stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(timings.STOP_WAIT_S), self._workspace.folder.task_lock:
                pass
        if running := self._running:
            running.cancel()
            await asyncio.wait([running])

    def _recent(self) -> Report | None:
        if self._is_current:
            return self.report
        if self._plan and time.monotonic() - self._plan[1] < self._interval_s:
            return self._plan[0]
        return None

    def _progress(self, *_: object) -> None:
        self._progress_at = time.monotonic()

    async def _work(self) -> None:
        role, started, report = self._membership.role, time.monotonic(), None
        self._had_role |= role is not Role.CANDIDATE
        try:
            if role in _WAITING:
                await self._stand_by(role)
                return
            report = await self._sweep()
        except (KafkaError, StateError) as error:
            self._fail(error)
        except Exception as error:
            if self.problem != (problem := f"a fault in elman: {error!r}"):
                log.exception("The sweep failed through a fault in elman")
            self.problem = problem
        if report is None:
            self._is_current = False
        if role is not Role.STANDBY:
            self._metrics.count_sweep(report, time.monotonic() - started)

    async def _stand_by(self, role: Role) -> None:
        workspace = self._workspace
        if role is Role.STANDBY:
            self.report = None
        await workspace.describe_cluster()
        async with writing(workspace):
            pass
        await workspace.publish_changes()
        # An election later on does not make a node unready: beside a broker, that would take both out.
        if self._had_role:
            self._succeed()
        elif election := self._membership.election:
            cause = f": {election.error}" if election.error else ""
            self.problem = f"group {workspace.config.elman.group} has not elected a leader yet{cause}"

    async def _sweep(self) -> Report:
        config, sweeper = self._workspace.config, self._sweeper
        request = SweepRequest(permit=self.permit, budget_s=self._interval_s, progress=self._progress)
        report = await sweeper.sweep(request)
        if not report.unfinished:
            await self._share()
        self.report, self._is_current = report, sweeper is self._sweeper
        self._again |= report.unfinished
        if self._membership.role not in _WAITING:
            self._metrics.topics.report, self._metrics.topics.max_topics = report, config.metrics.max_topics
        self._succeed()
        self._logger.sweep(report, dry_run=config.elman.dry_run)
        return report

    async def _share(self) -> None:
        if not self._workspace.config.elman.dry_run:
            await self._workspace.publish_changes()

    def _succeed(self) -> None:
        self.problem = None
        self._set_fit(True)
        self._metrics.exemptions.set(len(self._workspace.exemptions.active(now_ms())))
        self._logger.recovered()

    def _fail(self, error: KafkaError | StateError) -> None:
        self.problem = str(error)
        if isinstance(error, StateError):
            self._set_fit(False)
        self._logger.failed(error.name if isinstance(error, KafkaError) else "state", str(error))

    def _set_fit(self, fit: bool) -> None:
        self._metrics.audit_writable.set(fit)
        if election := self._membership.election:
            election.fit = fit
        self._membership.look()
