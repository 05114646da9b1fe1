"""systemd's notification protocol: datagrams to the socket that `$NOTIFY_SOCKET` names."""

import logging
import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from elman.node.loggers import format_summary
from elman.node.node import Node
from elman.text import printable

UPDATE_EVERY_S = 1.0
_MAX_STATUS_CHARS = 500
_MAX_USEC_DIGITS = 19
_MIN_UPDATE_EVERY_S = 0.01

log = logging.getLogger("elman")


class Notifier:
    """Holds systemd's socket address, its watchdog period and the last status that was sent.

    systemd is told that the daemon is ready, then reloading and ready again, and at last stopping, after
    which it is never ready. Without `$NOTIFY_SOCKET` nothing is sent. No call blocks or raises.
    """

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        address = environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        usec, pid = environ.get("WATCHDOG_USEC", ""), environ.get("WATCHDOG_PID")
        is_watched = usec.isdecimal() and len(usec) <= _MAX_USEC_DIGITS and pid in (None, str(os.getpid()))
        self._watchdog_s = int(usec) / 1e6 if is_watched else 0
        self._status: str | None = None
        self._stopping = self._warned_unreachable = False

    @property
    def update_every_s(self) -> float:
        """How often to call `update`, so that the watchdog hears from it three times in each period."""
        if not self._watchdog_s:
            return UPDATE_EVERY_S
        return max(_MIN_UPDATE_EVERY_S, min(UPDATE_EVERY_S, self._watchdog_s / 3))

    def ready(self) -> None:
        if not self._stopping:
            self._send("READY=1")

    def stopping(self) -> None:
        self._stopping = True
        self._send("STOPPING=1\nSTATUS=Stopping")

    @contextmanager
    def reloading(self) -> Iterator[None]:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            yield
        finally:
            self.ready()

    def update(self, node: Node) -> None:
        """Send the node's status if it has changed, and reset the watchdog unless the sweep is stuck."""
        if self._watchdog_s and not node.sweep_loop.is_stuck:
            self._send("WATCHDOG=1")
        if self._address and (status := _status(node)) != self._status:
            self._status = status if self._send(f"STATUS={printable(status)[:_MAX_STATUS_CHARS]}") else None

    def _send(self, message: str) -> bool:
        if not self._address:
            return False
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.setblocking(False)
                sender.sendto(message.encode(), self._address)
        except OSError as error:
            if not self._warned_unreachable:
                log.warning("Cannot notify systemd at NOTIFY_SOCKET: %s", error.strerror or error)
            self._warned_unreachable = True
            return False
        return True


def _status(node: Node) -> str:
    status = ", ".join(node.roles).replace("_", " ").capitalize()
    if node.problem:
        status = f"Not ready: {node.problem}"
    elif report := node.sweep_loop.report:
        status += f"; {format_summary(report)}"
    if (last := node.reloader.last) and not last.ok:
        status += ". The last reload was refused"
    return status
