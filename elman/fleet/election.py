"""Keeps a node in its Kafka group, and its lease renewed. `lease.py` decides who gets the lease."""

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
BACKOFF_FACTOR = 1.5
LONGER_SESSIONS_S = (*range(6, 30), *range(30, 181, 5))
"""While the broker refuses the session timeout, the next of these is tried. It does not say its bounds."""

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
    """Keeps the member id, so that after a crash the next process can remove it from the group at once."""

    def previous_member_id(self) -> str | None:
        """The member id of a process that is known to be dead."""

    def save_member_id(self, member_id: str) -> None: ...


class Election:
    """One node's side of the group protocol. It holds the `Member` and the `Lease` that it keeps up to date.

    - Joining: `_generation` is None, and a step sends JoinGroup and SyncGroup.
    - Joined: a step sends a heartbeat, which renews the lease. A rebalance, being dropped from the group or
      a change of `eligible` leads back to joining.
    - Alone: Kafka refuses the group to this node. It tries to join again every `ALONE_RETRY_S`.
    """

    def __init__(
        self,
        member: Member,
        node: str,
        *,
        check_cluster_id: Callable[[], Awaitable[object]],
        after_step: Callable[[], None] = lambda: None,
        member_ids: MemberIdStore | None = None,
        lease: Lease | None = None,
    ) -> None:
        """`check_cluster_id` raises KafkaError if the cluster is the wrong one or cannot be reached."""
        self.lease = lease or Lease()
        self.eligible = True
        """Set this to False while the node cannot correct anything, so that another node takes the lease."""
        self.error: KafkaError | None = None
        """Why the last step failed."""
        self._member, self._node, self._member_ids = member, node, member_ids
        self._check_cluster_id, self._after_step = check_cluster_id, after_step
        self._generation: int | None = None
        self._claimed_eligible = True
        self._warned_alone = False
        self._retry_s = FIRST_RETRY_S

    async def run(self) -> None:
        while True:
            pause_s = await self.step()
            self._after_step()
            await asyncio.sleep(pause_s)

    async def step(self) -> float:
        """Join the group or send one heartbeat. Returns the seconds until the next step is due."""
        try:
            if not self._member.connected:
                await self._check_cluster_id()
        except KafkaError as error:
            # This node is the one that is cut off. The others may still have a coordinator and a leader.
            self.lease.forget_coordinator_failures()
            self.error = error
            return timings.LOGIN_RETRY_S if isinstance(error, LoginFailed) else self._back_off()
        try:
            if self._generation is None or self._is_claim_outdated():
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
        """Leave the group, so that another node gets the lease at once. Cancel `run` first."""
        self.lease.lose()
        member_id, self._member.id, self._generation = self._member.id, "", None
        try:
            if member_id:
                with suppress(KafkaError):
                    await self._member.leave(member_id)
        finally:
            self._member.disconnect()

    def _is_claim_outdated(self) -> bool:
        """Joining again causes a rebalance, which is of use only if another node could take the lease."""
        grant = self.lease.grant
        return self.eligible != self._claimed_eligible and grant is not None and len(grant.nodes) > 1

    async def _join(self) -> None:
        member, lease = self._member, self.lease
        self._generation, self._claimed_eligible = None, self.eligible
        if member.id and self._member_ids:
            # Remove the dead member only once this one has an id. Otherwise the group could become empty,
            # and the broker delays the first rebalance of an empty group.
            if dead := self._member_ids.previous_member_id():
                await member.leave(dead)
            self._member_ids.save_member_id(member.id)
        joined = await member.join(lease.claim(self._node, eligible=self.eligible).encode(), lease.session_s)
        if joined is None:  # The coordinator has issued a member id, and the next step joins with it.
            return
        assignments = {}
        if claims := {name: Claim.decode(data) for name, data in joined.members.items()}:
            assignments = dict.fromkeys(claims, assign(claims, joined.generation, member.id).encode())
        sent_at = lease.clock()
        grant = Grant.decode(await member.sync(joined.generation, assignments, lease.session_s))
        if grant is None:
            lease.lose()
            raise KafkaError("GARBLED_REPLY", f"group {member.group} gave no lease that elman can read")
        lease.take(grant, member.id, sent_at)
        self._generation = joined.generation

    def _recover(self, error: KafkaError) -> float:
        """Change state after a failed request. Returns the seconds until the next step is due."""
        member, lease = self._member, self.lease
        if error.name == "INVALID_SESSION_TIMEOUT":
            longer = next((seconds for seconds in LONGER_SESSIONS_S if seconds > lease.session_s), None)
            lease.session_s = longer or timings.SESSION_S
            if longer:
                return 0
        if isinstance(error, Denied | Unsupported) or error.name in _REFUSED:
            if not self._warned_alone:
                log.warning("Cannot join group %s, so this node runs alone. %s", member.group, error)
            self._warned_alone = lease.alone = True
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
        pause_s, self._retry_s = self._retry_s, min(self._retry_s * BACKOFF_FACTOR, timings.HEARTBEAT_S)
        return pause_s
