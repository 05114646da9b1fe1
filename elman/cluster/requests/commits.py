"""Commits offsets as a consumer would. Only the demo does that, to have a group that is behind."""

import asyncio
import time
from collections.abc import Mapping

from elman.cluster.codes import broker_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.protocol.wire import Api, array, decoding, pack, string

OFFSET_COMMIT = Api("OffsetCommit", 8, (5,))
PATIENCE_S = 30.0
"""A new cluster has no coordinator until the first request for one has made its topic."""


async def commit_offsets(pool: Pool, group: str, topic: str, offsets: Mapping[int, int]) -> None:
    partitions = array(pack("iq", partition, offset) + string(None) for partition, offset in offsets.items())
    body = string(group) + pack("i", -1) + string("") + array([string(topic) + partitions])
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return await _commit(pool, group, body)
        except KafkaError as error:
            if not error.temporary or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.1)


async def _commit(pool: Pool, group: str, body: bytes) -> None:
    coordinator = await pool.find_coordinator(group)
    with decoding(await pool.ask(coordinator.id, OFFSET_COMMIT, body)) as reader:
        for _ in reader.items():
            reader.string()
            for _ in reader.items():
                reader.int32()
                if code := reader.int16():
                    raise broker_error(code, f"group {group}", "Read")
