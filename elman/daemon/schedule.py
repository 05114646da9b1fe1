"""Starts a sweep at start-up and at each interval, even if the wall clock steps."""

import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler


class Schedule:
    """Holds one APScheduler job, whose runs never overlap. It is new, started, paused or closed."""

    def __init__(self, work: Callable[[], Awaitable[None]], interval_ms: int) -> None:
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # It warns of each run that it skips.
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
        """Call this every second. It adopts a new interval, and runs now if the clock has stepped back."""
        if not self._scheduler.running:
            return
        if (interval := timedelta(milliseconds=interval_ms)) != self._interval:
            self._interval = interval
            self._job.reschedule("interval", seconds=interval.total_seconds())
        elif self._job.next_run_time - datetime.now(UTC) > interval + timedelta(seconds=1):
            self.run_now()

    def pause(self) -> None:
        """Start no more runs. Unlike `close`, this does not cancel the one that is under way."""
        if self._scheduler.running:
            self._scheduler.pause()

    def close(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
