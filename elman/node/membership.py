"""Runs a node's election and its publisher in the background, and tells the node when its role changes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from elman import timings
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.membership import Member
from elman.fleet.election import Election, MemberIdStore
from elman.fleet.lease import Grant, Role
from elman.fleet.nodes import NodeFacts
from elman.fleet.publisher import NodePublisher
from elman.node.loggers import RoleLogger
from elman.tasks import forever
from elman.workspace.workspace import Workspace


class Membership:
    """Holds the election, the publisher, and the role that the node was last told of.

    - Idle: `run` has not started or has ended, or `dry_run` is on. The node is in neither group nor list.
    - Active: the election and the publisher run as tasks. A reload that turns `dry_run` on ends this.
    """

    def __init__(
        self,
        workspace: Workspace,
        facts: Callable[[], NodeFacts],
        on_role_change: Callable[[], None],
        member_ids: MemberIdStore | None,
    ) -> None:
        """Without `member_ids`, or on the in-memory cluster, there is no election and the node leads."""
        self.publisher = NodePublisher(workspace.admin, facts, workspace.describe_cluster)
        self.election: Election | None = None
        self._workspace = workspace
        self._on_role_change = on_role_change
        self._logger = RoleLogger(workspace.config.elman.group)
        self._refreshed = asyncio.Event()
        if member_ids and isinstance(workspace.admin, KafkaAdmin):
            member = Member(workspace.admin, workspace.config.elman.group)
            self.election = Election(
                member,
                workspace.node,
                check_cluster_id=workspace.describe_cluster,
                after_step=self.refresh,
                member_ids=member_ids,
            )
        self._role = self.role

    @property
    def role(self) -> Role:
        if self._workspace.config.elman.dry_run:
            return Role.DRY_RUN
        return self.election.lease.role if self.election else Role.LEADER

    @property
    def grant(self) -> Grant | None:
        return self.election.lease.grant if self.election else None

    def set_eligible(self, eligible: bool) -> None:
        if self.election:
            self.election.eligible = eligible
        self.refresh()

    def refresh(self) -> None:
        """Log a change of role and pass it on, and wake the publisher."""
        role = self.role
        if self.election:
            self._logger.update(role, self.grant, self.election.error)
        if role is not self._role:
            self._role = role
            self._on_role_change()
        self._refreshed.set()

    async def run(self) -> None:
        """Stay active whenever `dry_run` is off. When cancelled, leave the group and the list of nodes."""
        while True:
            while self.role is Role.DRY_RUN:
                await asyncio.sleep(timings.CHECK_ROLE_EVERY_S)
            tasks = [asyncio.create_task(forever(self._publish))]
            if self.election:
                tasks.append(asyncio.create_task(forever(self.election.run)))
            try:
                while not self._workspace.config.elman.dry_run:
                    await asyncio.sleep(timings.CHECK_ROLE_EVERY_S)
                    self.refresh()  # A lease can expire while the election waits for an answer.
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                with suppress(TimeoutError):
                    async with asyncio.timeout(timings.LEAVE_TIMEOUT_S):
                        if self.election:
                            await self.election.leave()
                        await self.publisher.withdraw()

    async def _publish(self) -> None:
        await self._refreshed.wait()
        self._refreshed.clear()
        await self.publisher.update()
