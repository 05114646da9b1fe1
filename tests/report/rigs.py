"""A leader on an in-memory cluster, on a clock that the test moves."""

import asyncio
import time

import pytest

from elman import timings
from elman.clock import now_ms
from elman.report.make import make_report
from tests.rigs.witness import DAY, HOUR
from tests.stories.desk import Cluster, Desk
from tests.web.rigs import node_on

MIDNIGHT = 20_000 * DAY
INTERVAL = HOUR // 4
"""Of the nodes. A pause of over twice this counts as unwatched."""


class Site:
    def __init__(self, folder, clock):
        self.kafka, self._folder, self._clock = Cluster(), folder, clock
        self.kafka._clock = lambda: clock[0] / 1000
        self.desk = Desk(folder)
        self.desk.kafka, self.node, self._starts = self.kafka, None, 0

    def start(self, text=""):
        """A new process, with a state folder of its own."""
        self._starts += 1
        self.node = node_on(self.kafka, self._folder / f"node-{self._starts}", f"interval=15m\n{text}")
        return self

    async def stop(self):
        await self.node.stop()

    def wait(self, ms):
        self._clock[0] += ms

    async def run(self, ms=INTERVAL, *, expire=True):
        """Sweep at every interval for this long."""
        for _ in range(ms // INTERVAL):
            if expire:
                self.kafka.expire()
            self.node.sweep_loop.keeper._saved_at = -1e9  # Its waits are on the monotonic clock.
            await self.node.sweep_loop.run()
            await self.node.watcher.idle()
            await asyncio.gather(*self.node.sweep_loop._triggered)
            await self.node.watcher.idle()
            assert self.node.ready, self.node.problem
            self.wait(INTERVAL)

    async def report(self, from_ms=MIDNIGHT + HOUR, to_ms=None, tenant=None):
        """As on a laptop, which has no audit file."""
        return await make_report(self.desk.node("laptop"), tenant, from_ms, to_ms)

    async def items(self, *arguments, **options):
        return {item.topic: item for item in (await self.report(*arguments, **options)).items}


@pytest.fixture(name="site")
def site_fixture(tmp_path, monkeypatch):
    """The clock starts half an hour after `MIDNIGHT`, and gains a millisecond whenever it is read."""
    clock = [MIDNIGHT + HOUR // 2]

    class Time:
        @staticmethod
        def time():
            clock[0] += 1
            return clock[0] / 1000

    monkeypatch.setattr("elman.clock.time", Time)
    monkeypatch.setattr("elman.sweep.sweeper.MIN_ROUND", 2)
    monkeypatch.setattr(timings, "OTHER_ELMAN_S", 0)
    assert now_ms() < time.time() * 1000 - DAY
    return Site(tmp_path, clock)
