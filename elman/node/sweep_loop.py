"""The work of each interval: a sweep or, on a node that does not lead, a check that it could take over."""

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
from elman.node.watcher import Watcher
from elman.policy.durations import SECOND, format_duration
from elman.report.keeper import DayKeeper
from elman.storage.folder import StateError
from elman.sweep.adjust.requests import rescue_request
from elman.sweep.report import Report
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.workspace.workspace import Workspace
from elman.workspace.write import writing

_PERMITS = {Role.LEADER: Permit.EVERYTHING, Role.ALONE: Permit.EVERYTHING, Role.LENGTHENER: Permit.LENGTHEN}
_NOT_SWEEPING = (Role.STANDBY, Role.CANDIDATE)

log = logging.getLogger("elman")


def stuck_problem() -> str:
    return f"the sweep has made no progress for over {format_duration(int(timings.STUCK_AFTER_S * SECOND))}"


class SweepLoop:
    """Holds the last report, the node's readiness, and the `Sweeper`, which keeps its cache between sweeps.

    - Idle: it waits for the schedule to call `run`, or for `trigger`.
    - Running: `_running` is the task in `run`. It goes round again after a trigger or an unfinished sweep.
    - Stopping: `stop` was called. No run starts, and the one under way may write no further batch.
    """

    def __init__(self, workspace: Workspace, metrics: Metrics, membership: Membership) -> None:
        self.report: Report | None = None
        """The last scheduled sweep that did not fail. It is None on a standby; use `plan` there."""
        self.problem: str | None = "the first sweep has not ended yet"
        """Why the node is not ready."""
        self.stopping = False
        self.sweeping = asyncio.Lock()
        """Every kind of sweep holds this lock, and so does a reload while it swaps the configuration."""
        self._workspace, self._metrics, self._membership = workspace, metrics, membership
        self.keeper = DayKeeper(workspace)
        self.watcher = Watcher(
            workspace, metrics, lambda: self.permit() is Permit.EVERYTHING, self.trigger, self.keeper
        )
        self._sweeper = Sweeper(workspace)
        self._logger = SweepLogger()
        self._running: asyncio.Task[object] | None = None
        self._triggered: set[asyncio.Task[None]] = set()
        self._run_again = False
        self._has_had_role = False
        self._report_is_current = False
        """It is False once a reload, a new role, or a failed or unscheduled sweep has outdated `report`."""
        self._plan: Report | None = None
        self._planned_at = 0.0
        self._publishing: asyncio.Task[None] | None = None
        """Sends a quiet sweep's state to Kafka, where a write can take longer than the sweep did."""
        self._progress_at = time.monotonic()
        self._was_stuck, self._is_audit_writable = False, True
        workspace.audit.listeners.append(self._note_progress)

    @property
    def is_stuck(self) -> bool:
        """Whether work has long been due and made no progress. Failing to reach Kafka is progress."""
        idle_s = 0 if self._running else self._interval_s
        return not self.stopping and time.monotonic() - self._progress_at - idle_s > timings.STUCK_AFTER_S

    @property
    def _interval_s(self) -> float:
        return self._workspace.config.elman.interval_ms / 1000

    def permit(self) -> Permit:
        """What a scheduled sweep may write at this moment."""
        return Permit.NOTHING if self.stopping else _PERMITS.get(self._membership.role, Permit.NOTHING)

    async def run(self) -> None:
        """Do the work of one interval. A failure is not raised, but goes to `problem` and the log."""
        if self._running or self.stopping:
            return
        self._running, self._run_again = asyncio.current_task(), True
        self._note_progress()
        try:
            while self._run_again and not self.stopping:
                async with self.sweeping:
                    self._run_again = False
                    await self._work()
                self._note_progress()
        except asyncio.CancelledError:
            if not self.stopping:
                raise
        finally:
            self._running = None

    async def published(self) -> None:
        """Wait until the last sweep's changes have been sent to Kafka. Raises StateError."""
        publishing, self._publishing = self._publishing, None
        if publishing:
            await publishing

    def check_progress(self) -> None:
        """Call this often. A stuck node gives up its lease, and may have it again once it goes on."""
        if self.is_stuck != self._was_stuck:
            self._was_stuck = not self._was_stuck
            if self._was_stuck:
                log.error("This node gives up any lease, since %s. Restart it", stuck_problem())
            else:
                log.info("The sweep goes on again")
            self._update_eligible()

    def trigger(self) -> None:
        """Run now, or right after the run that is under way."""
        self._run_again = True
        if not self._running and not self.stopping:
            self._triggered.add(task := asyncio.create_task(self.run()))
            task.add_done_callback(self._triggered.discard)

    def change_role(self) -> None:
        # Another node may have swept meanwhile, so the old sweeper's cache cannot be trusted.
        self._sweeper = Sweeper(self._workspace)
        self.keeper.stand_down()
        self.invalidate()
        if (role := self._membership.role) in _NOT_SWEEPING:
            self._metrics.topics.report = None
            self.watcher.stand_down()
        if role is not Role.CANDIDATE:
            self.trigger()

    def invalidate(self) -> None:
        self._report_is_current, self._plan = False, None
        self.watcher.invalidate()

    async def plan(self) -> Report:
        """The last sweep's report if it is current, or else that of a read-only sweep.

        The latter is kept for one interval. Raises KafkaError or StateError.
        """
        if report := self._recent_report():
            return report
        request = SweepRequest(progress=self._note_progress, outlook=await self.watcher.current_outlook())
        async with self.sweeping:
            if report := self._recent_report():
                return report
            report = await Sweeper(self._workspace).sweep(request)
            self._plan, self._planned_at = report, time.monotonic()
        return report

    async def sweep_now(self, request: SweepRequest) -> Report:
        """Sweep outside the schedule, as `elman apply` would, after any sweep that is under way."""

        def progress(step: str, done: int, total: int) -> None:
            self._note_progress()
            request.progress(step, done, total)

        self.watcher.invalidate()
        outlook = await self.watcher.current_outlook()
        async with self.sweeping:
            try:
                report = await Sweeper(self._workspace).sweep(
                    replace(request, progress=progress, outlook=outlook)
                )
            finally:
                self.invalidate()
            await self._publish_changes()
        return report

    async def stop(self) -> None:
        """Wait for the batch in flight, which holds the state folder's lock, and then cancel the run."""
        self.stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(timings.STOP_WAIT_S), self._workspace.folder.task_lock:
                pass
        if running := self._running:
            running.cancel()
            await asyncio.wait([running])
        if publishing := self._publishing:  # The node publishes once more as it stops.
            publishing.cancel()
            await asyncio.gather(publishing, return_exceptions=True)
        await self.watcher.close()

    def _recent_report(self) -> Report | None:
        if self._report_is_current:
            return self.report
        if self._plan and time.monotonic() - self._planned_at < self._interval_s:
            return self._plan
        return None

    def _note_progress(self, *_: object) -> None:
        self._progress_at = time.monotonic()

    async def _work(self) -> None:
        role, started, report = self._membership.role, time.monotonic(), None
        if role is not Role.CANDIDATE:
            self._has_had_role = True
        try:
            await self.published()
            if role in _NOT_SWEEPING:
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
            self._report_is_current = False
        if role is not Role.STANDBY:
            self._metrics.count_sweep(report, time.monotonic() - started)

    async def _stand_by(self, role: Role) -> None:
        workspace = self._workspace
        if role is Role.STANDBY:
            self.report = None
        await workspace.describe_cluster()
        # An empty write session proves that the audit log is writable, and closes leftover intents.
        async with writing(workspace):
            pass
        if role is Role.STANDBY and (rescue := rescue_request(workspace)):
            await Sweeper(workspace).sweep(rescue)
        await workspace.publish_changes()
        # Stay ready during a later election. As a sidecar, an unready elman makes the broker's pod unready.
        if self._has_had_role:
            self._succeed()
        elif election := self._membership.election:
            cause = f": {election.error}" if election.error else ""
            self.problem = f"group {workspace.config.elman.group} has not elected a leader yet{cause}"

    async def _sweep(self) -> Report:
        config, sweeper = self._workspace.config, self._sweeper
        outlook = self.watcher.outlook
        request = SweepRequest(
            permit=self.permit,
            budget_s=self._interval_s,
            progress=self._note_progress,
            outlook=outlook,
            may_share_later=True,
        )
        has_led = self.permit() is Permit.EVERYTHING
        report = await sweeper.sweep(request)
        if has_led and self.permit() is Permit.EVERYTHING:
            await self.keeper.note_sweep(report, sweeper.read_at_ms, is_round=sweeper.has_finished_round)
        if sweeper.was_quiet:
            self._publishing = asyncio.create_task(self._publish_changes())
        elif not report.unfinished:
            await self._publish_changes()
        self.report, self._report_is_current = report, sweeper is self._sweeper
        if report.unfinished:
            self._run_again = True
        if self._membership.role not in _NOT_SWEEPING:
            self._metrics.topics.report = report
            self._metrics.topics.max_topics = config.metrics.max_topics
            self.watcher.note_sweep(outlook, has_adjusted=report.has_adjusted)
            if sweeper.has_finished_round and not self.stopping:
                self.watcher.start_round(report.warnings)
            elif not self.stopping:
                self.watcher.look_if_due()
        self._succeed()
        self._logger.swept(report, config)
        return report

    async def _publish_changes(self) -> None:
        if not self._workspace.config.elman.dry_run:
            await self._workspace.publish_changes()

    def _succeed(self) -> None:
        self.problem = None
        self._set_audit_writable(True)
        self._metrics.exemptions.set(len(self._workspace.exemptions.active(now_ms())))
        self._logger.recovered()

    def _fail(self, error: KafkaError | StateError) -> None:
        self.problem = str(error)
        if isinstance(error, StateError):
            self._set_audit_writable(False)
        self._logger.failed(error.name if isinstance(error, KafkaError) else "state", str(error))

    def _set_audit_writable(self, writable: bool) -> None:
        self._metrics.audit_writable.set(writable)
        self._is_audit_writable = writable
        self._update_eligible()

    def _update_eligible(self) -> None:
        self._membership.set_eligible(self._is_audit_writable and not self._was_stuck)
