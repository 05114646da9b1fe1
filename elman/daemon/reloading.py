"""The three things that start a reload: `elman reload`, SIGHUP and a changed file."""

import asyncio
import logging

from elman import timings
from elman.daemon.notify import Notifier
from elman.node.instance_lock import InstanceLock
from elman.node.node import Node
from elman.node.reload import reload_requests
from elman.storage.folder import StateError

log = logging.getLogger("elman")


class ReloadTriggers:
    """Looks for a reason to reload, each time that the daemon calls `poll`.

    Its only state is whether a SIGHUP is pending. The signal sets that, and the next poll clears it and
    reloads, so several signals in a row cause one reload.
    """

    def __init__(self, node: Node, instance_lock: InstanceLock, notifier: Notifier) -> None:
        self._node = node
        self._instance_lock = instance_lock
        self._notifier = notifier
        self._sighup_pending = False

    def on_sighup(self) -> None:
        self._sighup_pending = True

    async def poll(self) -> None:
        node, instance_lock = self._node, self._instance_lock
        await asyncio.sleep(timings.RELOAD_POLL_S)
        # `elman reload` finds this daemon by its lock file, which is lost if the state folder is wiped.
        instance_lock.ensure_held(dry_run=node.config.elman.dry_run)
        for request, principal in reload_requests.take_requests(instance_lock):
            with self._notifier.reloading():
                outcome = await node.reload(principal)
            try:
                reload_requests.answer(instance_lock, request, outcome)
            except StateError as error:
                log.warning("`elman reload` gets no answer: %s", error)
        if self._sighup_pending:
            self._sighup_pending = False
            with self._notifier.reloading():
                await node.reload()
        elif await node.reloader.is_due():
            await node.reloader.reload(None, asked=False)
