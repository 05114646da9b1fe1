"""`python -m tests.console.crowd` runs the daemon on an in-memory cluster of 10,000 topics."""

import asyncio
import sys

from elman.clock import now_ms
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import NewTopic, Record
from elman.config.load import load_config
from tests.rigs.witness import DAY

TOPICS = [f"events.tenant{tenant:03}.stream{stream:02}" for tenant in range(200) for stream in range(50)]
HELD = TOPICS[-6:]


async def create_topics(admin):
    days = {topic: 1 + number % 7 for number, topic in enumerate(TOPICS)} | dict.fromkeys(HELD, 30)
    await admin.create_topics([NewTopic(one, 1, 1, {"retention.ms": str(days[one] * DAY)}) for one in TOPICS])
    for topic in HELD:
        await admin.append_records(topic, 0, [Record(None, b"old", now_ms() - 9 * DAY)])


if __name__ == "__main__":
    from elman.daemon.application import run_daemon

    cluster = InMemoryAdmin()
    asyncio.run(create_topics(cluster))
    sys.exit(run_daemon(load_config([]), cluster))
