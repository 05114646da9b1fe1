"""The demo's cluster: the event lanes of three tenants, some in drift, and consumers that are behind."""

import asyncio
import json
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.membership import commit_offsets
from elman.cluster.model import NewTopic, Record
from elman.policy.durations import DAY, HOUR, MINUTE
from elman.topics.change.exempt import add_exemptions
from elman.workspace.workspace import Workspace

RULES = """\
[rule:acme-audit]
topics=events.acme.audit
min=7d
optimal=30d
max=90d

[extend]
enabled=yes
groups=lmio-depositor
disk_limit=100%
"""
"""Extending is on for one of the two consumers, so that the other shows what a risk looks like."""
CONSUMERS = {"received": "lmio-parsec", "events": "lmio-depositor"}
"""The group that reads each lane."""
OUTAGE_TOPIC = "events.initech.proxy"
"""Its consumer falls behind while the daemon runs, and then catches up."""


@dataclass(frozen=True, slots=True)
class Sample:
    topic: str
    retention_ms: int | None
    """With None, the topic inherits the broker's seven days."""
    span_ms: int = 0
    """The records are spread over this much of the past. With 0, the topic is left empty."""
    read: float | None = None
    """The share of the records that the lane's consumer has read. With None, it has no commit."""
    records: int = 400
    config: Mapping[str, str] = field(default_factory=dict)


class Mistake(NamedTuple):
    topic: str
    retention_ms: int
    description: str


SAMPLES = (
    Sample("received.acme.firewall", 3 * DAY, 2 * DAY, records=2400),
    Sample("events.acme.firewall", 30 * DAY, 2 * DAY, read=1, records=2100),
    Sample("received.acme.audit", 5 * DAY, 4 * DAY, read=0.9),
    Sample("events.acme.audit", 30 * DAY, 25 * DAY, read=0.98, records=650),
    Sample("events.acme.lookups", None, config={"cleanup.policy": "compact"}),
    Sample("events.acme.archive", -1, 40 * DAY),
    Sample("others.acme", 2 * DAY, DAY),
    Sample("received.globex.syslog", HOUR, 30 * MINUTE),
    Sample("events.globex.syslog", 7 * DAY, 6 * DAY, read=1),
    Sample("received.globex.windows", 3 * DAY, 2 * DAY, read=0.7, records=900),
    Sample("events.globex.windows", 14 * DAY, 8 * DAY, read=0.5),
    Sample("others.globex", 3 * DAY, 2 * DAY),
    Sample("received.initech.vpn", None),
    Sample("received.initech.proxy", 3 * DAY, 3 * DAY - 5 * HOUR, read=0, records=9000),
    Sample("events.initech.vpn", None),
    Sample("received.initech.mail", 21 * DAY, 20 * DAY, records=1300),
    Sample(OUTAGE_TOPIC, 3 * DAY, 2 * DAY + 12 * HOUR, read=1, records=600),
    Sample("others.initech", DAY),
    Sample("billing-exports", -1),
)
MISTAKES = (
    Mistake("events.globex.syslog", 604_800, "types 604800, meaning seconds"),
    Mistake("received.acme.firewall", -1, "makes the retention unlimited"),
    Mistake("others.globex", 5 * DAY, "picks 5 days, which the policy allows"),
)
"""What a careless admin does while the daemon runs."""


async def create_samples(admin: KafkaAdmin | InMemoryAdmin) -> None:
    topics = []
    for sample in SAMPLES:
        retention = {"retention.ms": str(sample.retention_ms)} if sample.retention_ms else {}
        topics.append(NewTopic(sample.topic, 1, 1, {**sample.config, **retention}))
    for error in (await admin.create_topics(topics)).values():
        if error:
            raise error
    await asyncio.gather(*(_fill(admin, sample) for sample in SAMPLES if sample.span_ms))
    for sample in SAMPLES:
        if sample.read is not None:
            await move_consumer(admin, sample.topic, sample.read)


async def move_consumer(admin: Admin, topic: str, read: float) -> None:
    """Commit for the topic's consumer, as if it had read this share of the records."""
    records = next(sample.records for sample in SAMPLES if sample.topic == topic)
    group, offsets = CONSUMERS[topic.split(".")[0]], {0: int(records * read)}
    if isinstance(admin, InMemoryAdmin):
        admin.commit_offsets(group, topic, offsets)
    elif isinstance(admin, KafkaAdmin):
        await commit_offsets(admin, group, topic, offsets)


async def exempt_sample(workspace: Workspace) -> None:
    reason = "Kept for a replay after the parser fix"
    await add_exemptions(workspace, ["received.initech.mail"], 2 * DAY, reason)


async def _fill(admin: Admin, sample: Sample) -> None:
    rng, now = random.Random(sample.topic), now_ms()
    records = []
    for number in range(sample.records):
        at_ms = now - sample.span_ms * (sample.records - 1 - number) // sample.records
        event = {
            "@timestamp": at_ms,
            "source.ip": f"192.0.2.{rng.randint(1, 254)}",
            "destination.port": rng.choice((22, 53, 443, 3389)),
            "event.outcome": rng.choice(("success", "success", "failure")),
        }
        records.append(Record(f"host-{rng.randint(1, 9)}".encode(), json.dumps(event).encode(), at_ms))
    await admin.append_records(sample.topic, 0, records)
