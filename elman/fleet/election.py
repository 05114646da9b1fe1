"""Keeps a node in its group, and its lease renewed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from elman import timings
from elman.cluster.errors import Denied, KafkaError, LoginFailed, Unsupported
from elman.cluster.membership import Member
from elman.fleet.lease import Claim, Grant, Lease, assign

FIRST_RETRY_S = 0.05
MAX_SESSION_S = 160.0

_DROPPED = ("UNKNOWN_MEMBER_ID", "ILLEGAL_GENERATION")
_REFUSED = (
    "INCONSISTENT_GROUP_PROTOCOL",
    "INVALID_GROUP_ID",
    "INVALID_SESSION_TIMEOUT",
    "GROUP_ID_NOT_FOUND",
    "GROUP_MAX_SIZE_REACHED",
)

log = logging.getLogger("elman")


class MemberIdStore(Protocol):
    """Where a membership is noted, for the process that follows this one if it is killed."""

    def previous_member_id(self) -> str | None:
        """The member id of a process that is known to be dead."""

    def save_member_id(self, member_id: str) -> None: ...


class Election:
    def __init__(
        self,
        member: Member,
        node: str,
        *,
        check_cluster_id: Callable[[], Awaitable[object]],
        changed: Callable[[], None] = lambda: None,
        member_ids: MemberIdStore | None = None,
        lease: Lease | None = None,
    ) -> None:
        """`check_cluster_id` raises KafkaError on a wrong cluster. `changed` is called after each step."""
        self.lease = lease or Lease()
        self.fit = True
        """Set it to False while this node could not correct anything, and another takes the lease."""
        self.error: KafkaError | None = None
        """Why the last step failed."""
        self._member, self._node, self._check_cluster_id, self._changed, self._member_ids = (
            member,
            node,
            check_cluster_id,
            changed,
            member_ids,
        )
        self._generation: int | None = None
        self._said_fit = True
        self._said_alone = False
        self._retry_s = FIRST_RETRY_S

    async def run(self) -> None:
        """Until it is cancelled."""
        while True:
            pause_s = await self.step()
            self._changed()
            await asyncio.sleep(pause_s)

    async def step(self) -> float:
        """Join or beat, once. Returns the seconds until the next step is due."""
        try:
            if not self._member.connected:
                await self._check_cluster_id()
        except KafkaError as error:
            # This node is the one that is cut off. The others may still have a coordinator and a leader.
            self.lease.forget_coordinator_failures()
            self.error = error
            return timings.LOGIN_RETRY_S if isinstance(error, LoginFailed) else self._back_off()
        try:
            if self._generation is None or self._has_news():
                await self._join()
            else:
                sent_at = self.lease.clock()
                await self._member.heartbeat(self._generation)
                self.lease.renew(sent_at)
        except KafkaError as error:
            self.error = error
            return self._recover(error)
        if self._generation is None:
            return 0
        self.error, self._retry_s = None, FIRST_RETRY_S
        return timings.HEARTBEAT_S if self.lease.grant else 0

    async def leave(self) -> None:
        """Hand the lease on at once. Cancel `run` first."""
        self.lease.lose()
        member_id, self._member.id, self._generation = self._member.id, "", None
        try:
            if member_id:
                with suppress(KafkaError):
                    await self._member.leave(member_id)
        finally:
            self._member.disconnect()

    def _has_news(self) -> bool:
        grant = self.lease.grant
        return self.fit != self._said_fit and grant is not None and len(grant.nodes) > 1

    async def _join(self) -> None:
        member, lease = self._member, self.lease
        self._generation, self._said_fit = None, self.fit
        if member.id and self._member_ids:
            # Having an id keeps the group from being empty, after which a broker waits for more members.
            if dead := self._member_ids.previous_member_id():
                await member.leave(dead)
            self._member_ids.save_member_id(member.id)
        joined = await member.join(lease.claim(self._node, fit=self.fit).encode(), lease.session_s)
        if joined is None:
            return
        assignments = {}
        if claims := {name: Claim.decode(said) for name, said in joined.members.items()}:
            assignments = dict.fromkeys(claims, assign(claims, joined.generation, member.id).encode())
        sent_at = lease.clock()
        grant = Grant.decode(await member.sync(joined.generation, assignments, lease.session_s))
        if grant is None:
            lease.lose()
            raise KafkaError("GARBLED_REPLY", f"group {member.group} gave no lease that elman can read")
        lease.take(grant, member.id, sent_at)
        self._generation = joined.generation

    def _recover(self, error: KafkaError) -> float:
        member, lease = self._member, self.lease
        if error.name == "INVALID_SESSION_TIMEOUT" and lease.session_s < MAX_SESSION_S:
            lease.session_s *= 2
            return 0
        if isinstance(error, Denied | Unsupported) or error.name in _REFUSED:
            if not self._said_alone:
                log.warning("Cannot join group %s, so this node runs alone. %s", member.group, error)
            self._said_alone = lease.alone = True
            lease.lose()
            member.disconnect()
            member.id, self._generation = "", None
            return timings.ALONE_RETRY_S
        lease.note_coordinator_failure()
        if error.name in _DROPPED:
            lease.lose()
            self._generation = None
            if error.name == "UNKNOWN_MEMBER_ID":
                member.id = ""
        elif error.name == "REBALANCE_IN_PROGRESS":
            self._generation = None
        else:
            member.disconnect()
        return self._back_off()

    def _back_off(self) -> float:
        pause_s, self._retry_s = self._retry_s, min(self._retry_s * 1.5, timings.HEARTBEAT_S)
        return pause_s
