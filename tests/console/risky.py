"""`python -m tests.console.risky` runs the daemon on an in-memory cluster where much is going wrong."""

import asyncio
import sys

from elman.clock import now_ms
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import NewTopic, Record
from elman.config.load import load_config
from tests.console.lanes import MARKUP
from tests.rigs.witness import DAY, HOUR

VPN, HELD, KEYED = "received.initech.vpn", "events.globex.windows", "events.acme.sessions"
FLOOD, UNMANAGED = "received.cyberdyne.netflow", "billing"
STRANGE_GROUP = f"{MARKUP}: elman posing"
MIB = 2**20


async def create(admin, topic, retention, span, *, partitions=1, size=100, config=None):
    """Each partition gets 101 records, spread evenly from `span` ago to now."""
    await admin.create_topics(
        [NewTopic(topic, partitions, 1, {"retention.ms": str(retention), **(config or {})})]
    )
    now = now_ms()
    records = [Record(b"%d" % one, bytes(size), now - span * (100 - one) // 100) for one in range(101)]
    for partition in range(partitions):
        await admin.append_records(topic, partition, records)


async def create_topics(admin):
    await create(admin, VPN, 5 * DAY, 5 * DAY, partitions=3)
    await admin.delete_records(VPN, dict.fromkeys(range(3), 20))
    admin.commit_offsets("parsec", VPN, {0: 5, 2: 500})
    admin.commit_offsets("halfway", VPN, dict.fromkeys(range(3), 60))
    admin.commit_offsets("prompt", VPN, dict.fromkeys(range(3), 101))
    await create(admin, HELD, 10 * DAY, 9 * DAY)
    admin.commit_offsets(STRANGE_GROUP, HELD, {0: 0})
    await create(admin, KEYED, 2 * DAY, DAY, config={"cleanup.policy": "compact,delete"})
    admin.commit_offsets("lookup", KEYED, {0: 71})
    await create(admin, FLOOD, 3 * DAY, 20 * HOUR, size=50_000)
    await create(admin, UNMANAGED, DAY, 2 * DAY)
    admin.commit_offsets("ledger", UNMANAGED, {0: 0})
    admin.set_disk(10 * MIB, other_bytes=2 * MIB)


if __name__ == "__main__":
    from elman.daemon.application import run_daemon

    cluster = InMemoryAdmin()
    asyncio.run(create_topics(cluster))
    sys.exit(run_daemon(load_config([]), cluster))
