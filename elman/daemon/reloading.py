"""The three things that start a reload: a changed file, SIGHUP and `elman reload`."""

import asyncio
import logging

from elman.audit.folder import StateError
from elman.daemon.notify import Notifier
from elman.node import mailbox
from elman.node.node import Node
from elman.node.seat import Seat

POLL_S = 0.5

log = logging.getLogger("elman")


class Triggers:
    def __init__(self, node: Node, seat: Seat, notifier: Notifier) -> None:
        self._node, self._seat, self._notifier = node, seat, notifier
        self._hung_up = False

    def hang_up(self) -> None:
        self._hung_up = True

    async def poll(self) -> None:
        node, seat = self._node, self._seat
        await asyncio.sleep(POLL_S)
        seat.keep(dry_run=node.config.elman.dry_run)
        for request, principal in list(mailbox.take_requests(seat)):
            with self._notifier.reloading():
                outcome = await node.reload(principal)
            try:
                mailbox.answer(seat, request, outcome)
            except StateError as error:
                log.warning("`elman reload` gets no answer: %s", error)
        if self._hung_up:
            self._hung_up = False
            with self._notifier.reloading():
                await node.reload()
        elif await node.reloader.is_due():
            await node.reloader.reload(None, asked=False)
