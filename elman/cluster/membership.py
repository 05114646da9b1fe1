"""Acts as a member of a Kafka group, with the plain requests of the classic group protocol.

A consumer client would fetch all metadata, create topics, and hang without a coordinator. `Member` only
joins, syncs, sends heartbeats and leaves. It does not interpret what the members tell each other.
"""

import asyncio
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from aiokafka.protocol.types import Array, Int32, String

from elman import timings
from elman.cluster.codes import ErrorCode, group_error
from elman.cluster.connection.broker_connection import BrokerConnection
from elman.cluster.errors import KafkaError
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.protocol import schemas, wire
from elman.cluster.requests.coordinator import Coordinator

PROTOCOL_TYPE = "elman"
"""This is not `consumer`, so that no tool looks for the group's lag or parses its members' metadata."""
PROTOCOL = "lease"

_COMMIT_TIMEOUT_S = 30.0
_COMMIT_RETRY_S = 0.1
_COMMIT_TOPICS = Array(schemas.item_schema(wire.OFFSET_COMMIT.request_schema, "topics"))
_COMMIT = schemas.structure(group=String(), generation_id=Int32, member_id=String(), topics=_COMMIT_TOPICS)


class JoinResult(NamedTuple):
    generation: int
    members: Mapping[str, bytes]
    """Each member's metadata, by member id. Only the member that must make the assignment gets any."""


async def groups_with_nodes(admin: KafkaAdmin) -> set[str]:
    """The groups in which some elman is a member. ACLs may hide one. Raises KafkaError."""
    pool, groups = admin.pool, set[str]()
    for broker in (await admin.describe_cluster()).brokers:
        listed = await Coordinator(await pool.endpoint(broker.id), pool.pacer).list_groups()
        groups.update(group.name for group in listed if group.live and group.protocol == PROTOCOL_TYPE)
    return groups


class Member:
    """Holds a member id, and a connection of its own to the group's coordinator.

    The id is empty until the coordinator gives one, and outlasts any connection. A call that finds the member
    disconnected looks the coordinator up and connects. Every request raises `KafkaError` on failure. After
    an error that is not about the group itself, call `disconnect`, since the coordinator may have moved.
    """

    def __init__(self, admin: KafkaAdmin, group: str) -> None:
        self.group = group
        self.id = ""
        """Clear it to join as a new member."""
        self._pool = admin.pool
        self._connection: BrokerConnection | None = None

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.alive

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    async def join(self, metadata: bytes, session_s: float) -> JoinResult | None:
        """Waits until all members have joined or timed out. None means that it has a new `id`: call again.

        The rebalance timeout equals the session timeout, so neither drops a member sooner than the other.
        """
        answer = await self._send(
            wire.JOIN_GROUP,
            held_s=session_s,
            tolerate=ErrorCode.MEMBER_ID_REQUIRED,
            session_timeout=int(session_s * 1000),
            rebalance_timeout=int(session_s * 1000),
            member_id=self.id,
            protocol_type=PROTOCOL_TYPE,
            group_protocols=[{"protocol_name": PROTOCOL, "protocol_metadata": metadata}],
        )
        self.id = answer.member_id
        members = {member.member_id: member.member_metadata for member in answer.members}
        return None if answer.error_code else JoinResult(answer.generation_id, members)

    async def sync(self, generation: int, assignments: Mapping[str, bytes], session_s: float) -> bytes:
        """Sends the members' assignments, if this member made them, and returns its own."""
        listed = [{"member_id": member, "member_metadata": data} for member, data in assignments.items()]
        answer = await self._send(
            wire.SYNC_GROUP,
            held_s=session_s,
            generation_id=generation,
            member_id=self.id,
            group_assignment=listed,
        )
        return bytes(answer.member_assignment)

    async def heartbeat(self, generation: int) -> None:
        await self._send(wire.HEARTBEAT, generation_id=generation, member_id=self.id)

    async def leave(self, member_id: str) -> None:
        """Ends this membership or another without waiting for its session. It may have ended already."""
        await self._send(wire.LEAVE_GROUP, tolerate=ErrorCode.UNKNOWN_MEMBER_ID, member_id=member_id)

    async def _send(self, api: wire.Api, *, held_s: float = 0, tolerate: int = 0, **fields: Any) -> Any:
        """`held_s` is how long the coordinator may hold the request. The code `tolerate` is not raised."""
        # A connection that is still busy awaits the reply to a cancelled call, which may be a long join.
        if self._connection is None or not self._connection.alive or self._connection.busy:
            self.disconnect()
            self._connection = await self._pool.dedicated(await self._pool.find_coordinator(self.group))
        body = schemas.encode(api.request_schema, group=self.group, **fields)
        reply = await self._connection.send(api, body, held_s + timings.COORDINATOR_TIMEOUT_S)
        with schemas.decoded(reply) as answer:
            if answer.error_code not in (0, tolerate):
                raise group_error(answer.error_code, self.group, "Read")
            return answer


async def commit_offsets(admin: KafkaAdmin, group: str, topic: str, offsets: Mapping[int, int]) -> None:
    """Commits as a consumer that has not joined. Only the demo does this, to have a group that is behind.

    It retries, because a new cluster has no coordinator until it has created its offsets topic.
    """
    partitions = [
        {"partition": index, "offset": offset, "metadata": None} for index, offset in offsets.items()
    ]
    topics = [{"topic": topic, "partitions": partitions}]
    body = schemas.encode(_COMMIT, group=group, generation_id=-1, member_id="", topics=topics)
    deadline = time.monotonic() + _COMMIT_TIMEOUT_S
    while True:
        try:
            coordinator = await admin.pool.find_coordinator(group)
            with schemas.decoded(await admin.pool.ask(coordinator.id, wire.OFFSET_COMMIT, body)) as answer:
                for partition in answer.topics[0].partitions:
                    if partition.error_code:
                        raise group_error(partition.error_code, group, "Read")
            return
        except KafkaError as error:
            if not error.temporary or time.monotonic() > deadline:
                raise
        await asyncio.sleep(_COMMIT_RETRY_S)
