"""Membership of a Kafka group, in the plain requests of the classic group protocol.

A consumer would fetch all metadata, create topics and hang without a coordinator. This only joins, syncs,
beats and leaves, and what the members tell each other is bytes to it.
"""

import asyncio
import time
from collections.abc import Mapping
from typing import NamedTuple

from elman import timings
from elman.cluster.codes import group_error
from elman.cluster.connection.broker_connection import BrokerConnection
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.protocol.wire import Api, Reply, array, decoding, pack, string

JOIN_GROUP = Api("JoinGroup", 11, (4,))
HEARTBEAT = Api("Heartbeat", 12, (1, 2))
LEAVE_GROUP = Api("LeaveGroup", 13, (1, 2))
SYNC_GROUP = Api("SyncGroup", 14, (1, 2))
OFFSET_COMMIT = Api("OffsetCommit", 8, (5,))
PATIENCE_S = 30.0
"""A new cluster has no coordinator until the first request for one has made its topic."""

PROTOCOL_TYPE = "elman"
"""Not `consumer`, so that nothing looks for this group's lag or parses its members' bytes."""
PROTOCOL = "lease"
_UNKNOWN_MEMBER_ID = 25
_MEMBER_ID_REQUIRED = 79


class JoinResult(NamedTuple):
    generation: int
    members: Mapping[str, bytes]
    """What each member said, by its id. Empty for all but the one that must make the assignment."""


class Member:
    """Each call raises KafkaError. After one that says nothing about the group, `disconnect`."""

    def __init__(self, admin: KafkaAdmin, group: str) -> None:
        self.group = group
        self.id = ""
        """Given by the coordinator. Clear it to join as a stranger."""
        self._pool = admin.pool
        self._link: BrokerConnection | None = None

    @property
    def connected(self) -> bool:
        return self._link is not None and self._link.alive

    def disconnect(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    async def join(self, says: bytes, session_s: float) -> JoinResult | None:
        """Waits until all members have joined or timed out. None means: take the new `id` and call again.

        A rebalance waits as long as a session does, so neither drops a member sooner than the other.
        """
        timeouts = pack("ii", int(session_s * 1000), int(session_s * 1000))
        protocols = array([string(PROTOCOL) + _blob(says)])
        body = timeouts + string(self.id) + string(PROTOCOL_TYPE) + protocols
        with decoding(
            await self._send(JOIN_GROUP, body, session_s + timings.COORDINATOR_TIMEOUT_S)
        ) as reader:
            if (code := reader.int16()) != _MEMBER_ID_REQUIRED:
                self._check(code)
            generation, _, _ = reader.int32(), reader.optional_string(), reader.optional_string()
            self.id = reader.string()
            members = {reader.string(): reader.blob() for _ in reader.items()}
        return None if code else JoinResult(generation, members)

    async def sync(self, generation: int, assignments: Mapping[str, bytes], session_s: float) -> bytes:
        """This member's assignment."""
        listed = array(string(member) + _blob(assignment) for member, assignment in assignments.items())
        body = pack("i", generation) + string(self.id) + listed
        with decoding(
            await self._send(SYNC_GROUP, body, session_s + timings.COORDINATOR_TIMEOUT_S)
        ) as reader:
            self._check(reader.int16())
            return reader.blob()

    async def heartbeat(self, generation: int) -> None:
        with decoding(await self._send(HEARTBEAT, pack("i", generation) + string(self.id))) as reader:
            self._check(reader.int16())

    async def leave(self, member_id: str) -> None:
        """End a membership, this one or another, without waiting for its session. It may be over already."""
        with decoding(await self._send(LEAVE_GROUP, string(member_id))) as reader:
            if (code := reader.int16()) != _UNKNOWN_MEMBER_ID:
                self._check(code)

    async def _send(self, api: Api, body: bytes, patience: float | None = None) -> Reply:
        if self._link is None or not self._link.alive or self._link.busy:  # busy with a cancelled join
            self.disconnect()
            self._link = await self._pool.dedicated(await self._pool.find_coordinator(self.group))
        return await self._link.send(
            api, string(self.group) + body, patience or timings.COORDINATOR_TIMEOUT_S
        )

    def _check(self, code: int) -> None:
        if code:
            raise group_error(code, self.group, "Read")


async def commit_offsets(admin: KafkaAdmin, group: str, topic: str, offsets: Mapping[int, int]) -> None:
    partitions = array(pack("iq", partition, offset) + string(None) for partition, offset in offsets.items())
    body = string(group) + pack("i", -1) + string("") + array([string(topic) + partitions])
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return await _commit(admin.pool, group, body)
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
                    raise group_error(code, group, "Read")


def _blob(data: bytes) -> bytes:
    return pack("i", len(data)) + data
