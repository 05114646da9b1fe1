"""systemd's notification protocol: datagrams to the socket that `$NOTIFY_SOCKET` names."""

import logging
import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from elman.node.node import Node
from elman.text import count, printable

MAX_STALL_S = 120.0
"""No step of a cycle takes this long, since each wait for Kafka or the state folder ends sooner."""
UPDATE_EVERY_S = 1.0
_MAX_STATUS = 500

log = logging.getLogger("elman")


class Notifier:
    """Without systemd it does nothing. It never blocks and never raises."""

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        address = environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        usec, pid = environ.get("WATCHDOG_USEC", ""), environ.get("WATCHDOG_PID")
        is_watched = usec.isdecimal() and len(usec) < 20 and pid in (None, str(os.getpid()))
        self._watchdog_s = int(usec) / 1e6 if is_watched else 0
        self._status: str | None = None
        self._stopping = self._said_failure = self._said_wedged = False

    @property
    def update_every_s(self) -> float:
        """How often to call `update`."""
        return max(0.01, min(UPDATE_EVERY_S, self._watchdog_s / 3)) if self._watchdog_s else UPDATE_EVERY_S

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
        """Say how the node is, if that is new, and feed the watchdog unless its cycle is wedged."""
        is_wedged = node.sweep_loop.stalled_s > MAX_STALL_S
        if is_wedged and not self._said_wedged:
            log.error("The sweep has made no progress for %.0f s", node.sweep_loop.stalled_s)
        self._said_wedged = is_wedged
        if self._watchdog_s and not is_wedged:
            self._send("WATCHDOG=1")
        if self._address and (status := _status(node)) != self._status:
            self._status = status if self._send(f"STATUS={printable(status)[:_MAX_STATUS]}") else None

    def _send(self, message: str) -> bool:
        if not self._address:
            return False
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.setblocking(False)
                link.sendto(message.encode(), self._address)
        except OSError as error:
            if not self._said_failure:
                log.warning("Cannot notify systemd at NOTIFY_SOCKET: %s", error.strerror or error)
            self._said_failure = True
            return False
        return True


def _status(node: Node) -> str:
    status = ", ".join(node.roles).replace("_", " ").capitalize()
    if node.problem:
        status = f"Not ready: {node.problem}"
    elif report := node.sweep_loop.report:
        counts = ", ".join(f"{number:,} {state}" for state, number in report.summary.items() if number)
        status += f"; {count(len(report.results), 'topic')}{counts and f': {counts}'}"
    if (last := node.reloader.last) and not last.ok:
        status += ". The last reload was refused"
    return status
