"""When a sweep runs: at the start and at each interval, whatever the wall clock does."""

import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler


class Schedule:
    def __init__(self, work: Callable[[], Awaitable[None]], interval_ms: int) -> None:
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns of each run that it skips
        self._interval = timedelta(milliseconds=interval_ms)
        self._scheduler = AsyncIOScheduler(timezone=UTC)
        self._job = self._scheduler.add_job(
            work,
            "interval",
            seconds=self._interval.total_seconds(),
            max_instances=1,
            coalesce=True,
            misfire_grace_time=None,
        )

    def start(self) -> None:
        self._scheduler.start()
        self.run_now()

    def run_now(self) -> None:
        if self._scheduler.running:
            self._job.modify(next_run_time=datetime.now(UTC))

    def keep_time(self, interval_ms: int) -> None:
        """Call this every second. It follows a new interval, and a clock that stepped back."""
        if not self._scheduler.running:
            return
        if (interval := timedelta(milliseconds=interval_ms)) != self._interval:
            self._interval = interval
            self._job.reschedule("interval", seconds=interval.total_seconds())
        elif self._job.next_run_time - datetime.now(UTC) > interval + timedelta(seconds=1):
            self.run_now()

    def pause(self) -> None:
        """Start no more runs. `close` would cancel the one that is running."""
        if self._scheduler.running:
            self._scheduler.pause()

    def close(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
