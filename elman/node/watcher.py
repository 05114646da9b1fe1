"""The daemon's watching. Each round starts one look at the cluster, which runs beside the next sweeps.

Adjusting goes by those looks, and asks for more of them when a consumer or a disk cannot wait for a round.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass

from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.kafka import KafkaAdmin
from elman.node.loggers import WatchLogger
from elman.node.metrics import Metrics
from elman.policy.adjust.outlook import Outlook, is_look_due
from elman.policy.durations import SECOND
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.policy.watch.risks import RiskKey
from elman.policy.watch.settings import RiskKind
from elman.report.keeper import DayKeeper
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
DISK_POLL_S = 5.0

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

    def __init__(
        self,
        workspace: Workspace,
        metrics: Metrics,
        leads: Callable[[], bool],
        on_outlook: Callable[[], None],
        keeper: DayKeeper,
    ) -> None:
        self.last: Look | None = None
        self.outlook: Outlook | Unknown = NOT_ASKED
        """What the scheduled sweeps adjust by. `on_outlook` is called when a new one may give them work."""
        self._on_outlook, self._keeper = on_outlook, keeper
        self._swept_for: frozenset[str] = frozenset()
        """The topics that were short of time in the last sweep's outlook, so that it could extend them."""
        self._has_withheld = False
        self._workspace, self._metrics, self._leads = workspace, metrics, leads
        admin = workspace.admin
        self._own_admin = None
        if isinstance(admin, KafkaAdmin):
            self._own_admin = admin.with_own_connections(request_timeout=SEARCH_TIMEOUT_S)
        self.observer = Observer(workspace, self._own_admin, keeps_witnesses=True)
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
        config = self._workspace.config
        if config.watch.enabled or config.adjusts:
            self._start()
        else:
            self.stand_down()

    def note_sweep(self, outlook: Outlook | Unknown, *, has_adjusted: bool) -> None:
        """A sweep has gone by this outlook. The next look follows at once if there is an effect to see."""
        self._swept_for = outlook.short_of_time if isinstance(outlook, Outlook) else frozenset()
        self._run_again |= has_adjusted or (self._has_withheld and outlook is self.outlook)

    def look_if_due(self, *, at_once: bool = False) -> None:
        """Between rounds, look in the background if adjusting cannot wait for the next."""
        if self._workspace.config.adjusts:
            self._run_again |= at_once
            self._start()

    def stand_down(self) -> None:
        """Stop reporting risks, which are now another node's, or nobody's."""
        self._run_again = self._metrics.risks.has_failed = False
        self._metrics.risks.look, self.outlook = None, NOT_ASKED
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

    async def current_outlook(self) -> Outlook | Unknown:
        """For a sweep outside the schedule."""
        if not self._workspace.config.adjusts:
            return NOT_ASKED
        try:
            return (await self.current()).seen.outlook or NOT_ASKED
        except KafkaError as error:
            return Unknown(error)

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
        if self._leads():
            with suppress(StateError):  # The next sweep fails on the same folder, and says so.
                await self._keeper.note_look(seen)
        await asyncio.sleep(0)
        self.last = Look(seen, find_risks(self._workspace, seen, was_open))
        self._looked_at, self._looked_version = time.monotonic(), version
        return self.last

    def _start(self) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    async def _is_look_due(self) -> bool:
        """It costs each broker one small request, which names no topic."""
        config, last = self._workspace.config, self.outlook
        if not isinstance(last, Outlook):
            return False
        used = {}
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(DISK_POLL_S):
                by_broker = await (self._own_admin or self._workspace.admin).log_dirs(with_replicas=False)
            for broker, found in by_broker.items():
                for one in () if isinstance(found, KafkaError) else found:
                    if one.total_bytes and one.usable_bytes is not None:
                        used[broker, one.path] = one.total_bytes - one.usable_bytes
        return is_look_due(last, used, config.extend, config.shrink, now_ms())

    def _hand_over(self, outlook: Outlook | Unknown) -> None:
        before, self.outlook = self.outlook, outlook
        if any(isinstance(one, Outlook) and (one.topics or one.shortfalls) for one in (before, outlook)):
            self._on_outlook()

    def _left_to_the_next_sweep(self, look: Look, swept_for: frozenset[str]) -> set[RiskKey]:
        """New risks that an extension may be about to end. They wait until a sweep has tried that."""
        topics = look.seen.outlook.short_of_time - swept_for if look.seen.outlook else frozenset()
        keys = {risk.key for risk in look.risks.items if risk.topic in topics}
        return {key for key in keys if key.kind is RiskKind.UNREAD_EXPIRING} - {
            *self._workspace.risks.warnings()
        }

    async def _run(self) -> None:
        if not self._run_again and await self._is_look_due():
            self._run_again = True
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
        workspace, metrics, swept_for = self._workspace, self._metrics, self._swept_for
        self._has_withheld = False
        try:
            look = await self._next_look()
        except Exception as error:
            metrics.risks.has_failed = workspace.config.watch.enabled
            self._hand_over(Unknown(error) if workspace.config.adjusts else NOT_ASKED)
            raise
        self._hand_over(look.seen.outlook or NOT_ASKED)
        if not workspace.config.watch.enabled:
            metrics.risks.look, metrics.risks.has_failed = None, False
            return
        withheld = self._left_to_the_next_sweep(look, swept_for)
        risks, self._has_withheld = look.risks.without(withheld), bool(withheld)
        metrics.risks.look, metrics.risks.has_failed = (look.seen, risks), False
        metrics.risks.max_topics = workspace.config.metrics.max_topics
        self._logger.looked(risks, self._sweep_warnings, dry_run=workspace.config.elman.dry_run)
        if self._leads():
            await announce(
                workspace, look.seen, risks, still_leads=self._leads, count_lost=metrics.records_lost.inc
            )
            await workspace.publish_changes()
