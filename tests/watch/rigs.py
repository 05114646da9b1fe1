"""An in-memory cluster with a node that looks for risks whenever a test says so."""

import json

from elman.clock import now_ms
from elman.cluster.model import NewTopic, Record
from tests.web.rigs import node_on


async def fill(admin, topic, ages, config=None, *, size=10, partition=0, partitions=1):
    """Creates the topic unless it exists, and appends a record of each age."""
    config = {"retention.ms": 3 * 86_400_000, "message.timestamp.after.max.ms": 2**62} | (config or {})
    await admin.create_topics([NewTopic(topic, partitions, 1, {key: str(config[key]) for key in config})])
    now = now_ms()
    await admin.append_records(topic, partition, [Record(b"k", b"x" * size, now - age) for age in ages])
    return topic


def evenly(records, span_ms):
    """The ages of records that were written at a steady rate."""
    return [span_ms * (2 * (records - number) - 1) // (2 * records) for number in range(records)]


def found(report):
    return [(risk.risk, risk.topic or risk.broker) for risk in report.items]


class Leader:
    """A node that leads. Those with one folder share an audit log, and those on one cluster their state."""

    def __init__(self, admin, folder, text=""):
        self.node = node_on(admin, folder, text)
        self._audit = folder / "state" / "audit.jsonl"

    async def round(self):
        """Returns the audit lines about risks that the round wrote."""
        before = len(self.lines())
        if self.node.sweep_loop.report is None:
            await self.node.sweep_loop.run()
        else:
            self.node.watcher.start_round(())
        await self.node.watcher.idle()
        return self.lines()[before:]

    def lines(self):
        lines = map(json.loads, self._audit.read_text().splitlines() if self._audit.exists() else ())
        return [line for line in lines if line["action"] in ("risk", "risk_end", "lost")]

    def metric(self, name, **labels):
        return self.node.metrics.registry.get_sample_value(name, labels)


def actions(lines):
    return [(line["action"], line["reason"]) for line in lines]
