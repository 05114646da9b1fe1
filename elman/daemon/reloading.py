"""The three things that start a reload: a changed file, SIGHUP and `elman reload`."""

import asyncio
import logging

from elman import timings
from elman.daemon.notify import Notifier
from elman.node.instance_lock import InstanceLock
from elman.node.node import Node
from elman.node.reload import reload_requests
from elman.storage.folder import StateError

log = logging.getLogger("elman")


class Triggers:
    def __init__(self, node: Node, instance_lock: InstanceLock, notifier: Notifier) -> None:
        self._node, self._instance_lock, self._notifier = node, instance_lock, notifier
        self._hung_up = False

    def hang_up(self) -> None:
        self._hung_up = True

    async def poll(self) -> None:
        node, instance_lock = self._node, self._instance_lock
        await asyncio.sleep(timings.RELOAD_POLL_S)
        instance_lock.ensure_held(dry_run=node.config.elman.dry_run)
        for request, principal in list(reload_requests.take_requests(instance_lock)):
            with self._notifier.reloading():
                outcome = await node.reload(principal)
            try:
                reload_requests.answer(instance_lock, request, outcome)
            except StateError as error:
                log.warning("`elman reload` gets no answer: %s", error)
        if self._hung_up:
            self._hung_up = False
            with self._notifier.reloading():
                await node.reload()
        elif await node.reloader.is_due():
            await node.reloader.reload(None, asked=False)
