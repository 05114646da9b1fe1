"""The daemon's shipping of audit lines. It runs beside the sweeps, so that a backlog keeps none waiting."""

import asyncio
from contextlib import suppress

from elman.cluster.errors import KafkaError
from elman.cluster.kafka import KafkaAdmin
from elman.storage.folder import StateError
from elman.tasks import forever
from elman.workspace.workspace import Workspace

CATCH_UP_S = 3.0


class BackgroundShipping:
    """Holds the task, and the connections through which the daemon writes and reads `_elman.audit`.

    They are its own, since a broker holds a write until every replica has it, and a correction on the same
    connection would wait for as long.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._own_admin: KafkaAdmin | None = None
        self._is_due = asyncio.Event()
        self._next_pass_done = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        workspace = self._workspace
        if isinstance(admin := workspace.admin, KafkaAdmin):
            self._own_admin = admin.with_own_connections(request_timeout=admin.pool.request_timeout)
            workspace.shipper.topic.admin = self._own_admin
        workspace.ship_later = self._is_due.set
        self._task = asyncio.create_task(forever(self._ship_when_due))

    async def catch_up(self) -> None:
        """Wait a moment for the lines so far, so that a caller finds its change in any node's history."""
        if self._task:
            self._is_due.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(CATCH_UP_S):
                    await self._next_pass_done.wait()

    async def stop(self) -> None:
        """From then on, `Workspace.publish_changes` ships by itself again."""
        workspace = self._workspace
        workspace.ship_later, workspace.shipper.topic.admin = None, workspace.admin
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self._own_admin:
            await self._own_admin.close()

    async def _ship_when_due(self) -> None:
        await self._is_due.wait()
        self._is_due.clear()
        workspace, done, self._next_pass_done = self._workspace, self._next_pass_done, asyncio.Event()
        # The sweep reports both kinds of failure, and asks for another try when it ends.
        with suppress(KafkaError, StateError):
            if (cluster := workspace.cluster) and await self._reaches(cluster.id):
                await workspace.shipper.ship(cluster.id)
        done.set()

    async def _reaches(self, cluster_id: str) -> bool:
        return self._own_admin is None or (await self._own_admin.describe_cluster()).id == cluster_id
