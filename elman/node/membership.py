"""A node among the others: it stands in its group's election and keeps its entry in the list of nodes."""

import asyncio
import logging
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

log = logging.getLogger("elman")


class Membership:
    def __init__(
        self,
        workspace: Workspace,
        facts: Callable[[], NodeFacts],
        role_changed: Callable[[], None],
        member_ids: MemberIdStore | None,
    ) -> None:
        """With no `member_ids`, or on a cluster that has no groups, there is no election."""
        self.publisher = NodePublisher(workspace.admin, facts, workspace.describe_cluster)
        self.election: Election | None = None
        self._workspace = workspace
        self._role_changed = role_changed
        self._logger = RoleLogger(workspace.config.elman.group)
        self._news = asyncio.Event()
        if member_ids and isinstance(workspace.admin, KafkaAdmin):
            member = Member(workspace.admin, workspace.config.elman.group)
            self.election = Election(
                member,
                workspace.node,
                check_cluster_id=workspace.describe_cluster,
                changed=self.look,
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

    def look(self) -> None:
        """Act on whatever has changed."""
        role = self.role
        if self.election:
            self._logger.role(role, self.grant, self.election.error)
        if role is not self._role:
            self._role = role
            self._role_changed()
        self._news.set()

    async def run(self) -> None:
        """Take part whenever this is no dry run. When cancelled, leave the group and the list."""
        while True:
            while self.role is Role.DRY_RUN:
                await asyncio.sleep(timings.CHECK_ROLE_EVERY_S)
            works = [self._publish, *([self.election.run] if self.election else [])]
            tasks = [asyncio.create_task(forever(work)) for work in works]
            try:
                while not self._workspace.config.elman.dry_run:
                    await asyncio.sleep(timings.CHECK_ROLE_EVERY_S)
                    self.look()  # a lease runs out by the clock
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
        await self._news.wait()
        self._news.clear()
        await self.publisher.keep_up()
