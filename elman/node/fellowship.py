"""A node among the others: it stands in its group's election and keeps its entry in the list of nodes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from elman.cluster.election import Member
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import Cluster
from elman.fleet.election import Election, Trail
from elman.fleet.lease import Grant, Role
from elman.fleet.nodes import NodeFacts
from elman.node.commentary import RoleCommentary
from elman.node.presence import Presence
from elman.sweep.workspace import Workspace

PULSE_S = 0.5
GOODBYE_S = 2.0

log = logging.getLogger("elman")


class Fellowship:
    def __init__(
        self,
        workspace: Workspace,
        facts: Callable[[], NodeFacts],
        role_changed: Callable[[], None],
        trail: Trail | None,
    ) -> None:
        """With no `trail`, or on a cluster that has no groups, there is no election."""
        self.presence = Presence(workspace.admin, facts, self._vet)
        self.election: Election | None = None
        self._workspace = workspace
        self._role_changed = role_changed
        self._commentary = RoleCommentary(workspace.config.elman.group)
        self._news = asyncio.Event()
        if trail and isinstance(workspace.admin, KafkaAdmin):
            member = Member(workspace.admin.pool, workspace.config.elman.group)
            self.election = Election(member, workspace.node, vet=self._vet, changed=self.look, trail=trail)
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
            self._commentary.role(role, self.grant, self.election.error)
        if role is not self._role:
            self._role = role
            self._role_changed()
        self._news.set()

    async def run(self) -> None:
        """Take part whenever this is no dry run. When cancelled, leave the group and the list."""
        while True:
            while self.role is Role.DRY_RUN:
                await asyncio.sleep(PULSE_S)
            works = [self._publish, *([self.election.run] if self.election else [])]
            tasks = [asyncio.create_task(forever(work)) for work in works]
            try:
                while not self._workspace.config.elman.dry_run:
                    await asyncio.sleep(PULSE_S)
                    self.look()  # a lease runs out by the clock
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                with suppress(TimeoutError):
                    async with asyncio.timeout(GOODBYE_S):
                        if self.election:
                            await self.election.leave()
                        await self.presence.withdraw()

    async def _publish(self) -> None:
        await self._news.wait()
        self._news.clear()
        await self.presence.keep_up()

    async def _vet(self) -> Cluster:
        cluster = await self._workspace.admin.describe_cluster()
        self._workspace.recognise(cluster)
        return cluster


async def forever(work: Callable[[], Awaitable[None]]) -> None:
    """Call it again and again. A fault must not end a part of the daemon while the rest looks well."""
    last = None
    while True:
        try:
            await work()
        except Exception as error:
            if repr(error) != last:
                log.exception("A fault in elman; trying again")
            last = repr(error)
            await asyncio.sleep(1)
