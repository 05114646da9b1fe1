"""What the tests of adjusting share."""

import os

from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK
from tests.watch.rigs import evenly

MIB = 2**20
EXTEND = "[extend]\nenabled=yes\ndisk_limit=100%\n"
"""For a broker on this machine's own disk, which may be as full as it likes."""
SECONDS = (
    "[kafka]\nretention.ms_min=3s\nretention.ms_optimal=12s\nretention.ms_max=300s\n[guard]\nunread_age=2s\n"
)
"""A policy for stories that run in real time."""


def leading(elman, text):
    """A daemon that has swept as the leader, with this config."""
    daemon = elman.start("-c", elman.config(text), interval=QUICK)
    wait_until(lambda: daemon.metric("elman_leader") == 1)
    return daemon.wait_sweeps(2)


def steps(elman, topic=None):
    """The reason and the new retention of each adjustment in the audit log."""
    lines = elman.audit(action="adjust", outcome="applied", **({"topic": topic} if topic else {}))
    return [
        (line["reason"], line["after"]["retention.ms"] and int(line["after"]["retention.ms"]))
        for line in lines
    ]


def old_lane(witness, topic, mib, *, span=3 * DAY - 2 * HOUR, read=1.0, retention=3 * DAY, **shape):
    """A topic of this size, in segments of an hour. Group `reader` has read a share of it."""
    witness.create_topic(topic, {"segment.ms": HOUR}, retention=retention, **shape)
    witness.produce(topic, [os.urandom(mib * MIB // 100)] * 100, ages=evenly(100, span))
    witness.commit("reader", topic, {0: int(100 * read)})
    return topic


class Site:
    """One node of a `Desk` with its config. Each sweep starts afresh, as `elman apply` does."""

    def __init__(self, desk, text, name="a"):
        self.desk, self.admin, self.text, self._name = desk, desk.kafka, text, name

    @property
    def workspace(self):
        return self.desk.node(self._name, self.text)

    async def plan(self):
        return await Sweeper(self.workspace).sweep(SweepRequest())

    async def apply(self, permit=Permit.EVERYTHING, **options):
        workspace = self.workspace
        report = await Sweeper(workspace).sweep(SweepRequest(permit=lambda: permit, **options))
        await workspace.publish_changes()
        return report

    async def retention(self, topic):
        return int((await self.admin.describe_configs([topic], None))[topic]["retention.ms"].value)

    async def set_retention(self, topic, ms):
        await self.admin.alter_configs({topic: {"retention.ms": str(ms)}})

    def audit(self, **fields):
        return self.desk.audit(self._name, **fields)
