"""The demo's cluster: the event lanes of three tenants, some in drift, and consumers that are behind."""

import asyncio
import json
import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.membership import commit_offsets
from elman.cluster.model import NewTopic, Record
from elman.policy.durations import DAY, HOUR, MINUTE

RULES = """\
[rule:acme-audit]
topics=events.acme.audit
min=7d
optimal=30d
max=90d
"""
CONSUMERS = {"received": "lmio-parsec", "events": "lmio-depositor"}
"""The group that reads each lane."""


@dataclass(frozen=True, slots=True)
class Sample:
    topic: str
    retention_ms: int | None
    """None inherits the broker's seven days."""
    span_ms: int = 0
    """Its records are spread over this much of the past."""
    read: float | None = None
    """The share of them that the consumer has read."""
    records: int = 400
    config: Mapping[str, str] = field(default_factory=dict)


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
    Sample("events.initech.vpn", None),
    Sample("received.initech.mail", 21 * DAY, 20 * DAY, records=1300),
    Sample("others.initech", DAY),
    Sample("billing-exports", -1),
)
EXEMPTION = ("received.initech.mail", 2 * DAY, "Kept for a replay after the parser fix")
MISTAKES = (
    ("events.globex.syslog", 604_800, "types 604800, meaning seconds"),
    ("received.acme.firewall", -1, "makes the retention unlimited"),
    ("others.globex", 5 * DAY, "picks 5 days, which the policy allows"),
)
"""What a careless admin does while the daemon runs."""


async def create_samples(admin: KafkaAdmin | InMemoryAdmin) -> None:
    topics = [
        NewTopic(
            one.topic,
            1,
            1,
            {**one.config, **({"retention.ms": str(one.retention_ms)} if one.retention_ms else {})},
        )
        for one in SAMPLES
    ]
    for error in (await admin.create_topics(topics)).values():
        if error:
            raise error
    await asyncio.gather(*(_fill(admin, sample) for sample in SAMPLES if sample.span_ms))
    for sample in SAMPLES:
        if sample.read is not None:
            group, offsets = CONSUMERS[sample.topic.split(".")[0]], {0: int(sample.records * sample.read)}
            if isinstance(admin, InMemoryAdmin):
                admin.commit_offsets(group, sample.topic, offsets)
            else:
                await commit_offsets(admin, group, sample.topic, offsets)


async def _fill(admin: Admin, sample: Sample) -> None:
    dice, now = random.Random(sample.topic), now_ms()
    records = []
    for number in range(sample.records):
        at_ms = now - sample.span_ms * (sample.records - 1 - number) // sample.records
        event = {
            "@timestamp": at_ms,
            "source.ip": f"192.0.2.{dice.randint(1, 254)}",
            "destination.port": dice.choice((22, 53, 443, 3389)),
            "event.outcome": dice.choice(("success", "success", "failure")),
        }
        records.append(Record(f"host-{dice.randint(1, 9)}".encode(), json.dumps(event).encode(), at_ms))
    await admin.append_records(sample.topic, 0, records)
