"""Runs a sender for each configured target, each in a task of its own, so that none waits for another."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from elman import timings
from elman.fleet.lease import Role
from elman.notify.progress import LocalProgress, SharedProgress
from elman.notify.sender import TargetSender
from elman.storage.folder import StateError
from elman.tasks import forever
from elman.workspace.workspace import Workspace


class Notifications:
    """Holds the senders by their targets' names. They run from `start` to `stop`, and follow each reload."""

    def __init__(
        self, workspace: Workspace, role: Callable[[], Role], count_try: Callable[[bool], None]
    ) -> None:
        self._workspace, self._role, self._count_try = workspace, role, count_try
        self._senders: dict[str, tuple[TargetSender, asyncio.Task[None]]] = {}
        self._tidying: asyncio.Task[None] | None = None

    def failing(self) -> dict[str, bool]:
        """Whether each target is failing, as far as this node is the one that sends to it."""
        failing = {name for name, (sender, _) in self._senders.items() if sender.is_failing}
        return {target.name: target.name in failing for target in self._workspace.config.notify}

    def start(self) -> None:
        """Call it again after a reload."""
        targets = {target.name: target for target in self._workspace.config.notify}
        for name, (sender, task) in list(self._senders.items()):
            if sender.target != targets.get(name):
                task.cancel()
                del self._senders[name]
        for name in targets.keys() - self._senders.keys():
            sender = TargetSender(self._workspace, targets[name], self._role, self._count_try)
            self._senders[name] = sender, asyncio.create_task(forever(sender.step))
        if self._tidying:
            self._tidying.cancel()
        self._tidying = asyncio.create_task(self._forget_removed())

    async def stop(self) -> None:
        """A message that is under way is sent again by whoever leads next."""
        tasks = [task for _, task in self._senders.values()] + ([self._tidying] if self._tidying else [])
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _forget_removed(self) -> None:
        """A target that is configured again later then starts from that moment.

        Only those that this node has had are forgotten. Another node may have got a new one first.
        """
        workspace, group = self._workspace, self._workspace.config.elman.group
        while workspace.cluster is None or self._role() not in (Role.LEADER, Role.STANDBY, Role.ALONE):
            await asyncio.sleep(timings.NOTIFY_POLL_S)
        local = LocalProgress(workspace.folder, workspace.cluster.id, group)
        with suppress(StateError):
            for name in local.targets().keys() - self._senders.keys():
                if self._role() is Role.LEADER:
                    await workspace.store.refresh(workspace.cluster.id)
                    await SharedProgress(workspace.store, group).put(name, None)
                await local.put(name, None)
