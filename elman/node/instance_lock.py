"""A daemon's place in the state folder: its id, its group membership, and the proof that it is alive.

`daemon-1.json` is locked for as long as its daemon runs, and a second daemon takes `daemon-2.json`. The
kernel ends the lock with the process, so whoever gets it knows that the last holder is dead.
"""

import errno
import fcntl
import itertools
import json
import os
import re
import socket
import sys
import time
from contextlib import suppress
from typing import IO, Any

from elman.config.model import ElmanSettings
from elman.storage.folder import StateFolder

FORMAT_VERSION = 1
_TRIES = 3
"""`elman reload` holds a free seat's lock for an instant, to see that it is free."""


class InstanceLock:
    def __init__(self, settings: ElmanSettings) -> None:
        self.folder = StateFolder(settings.state_dir)
        self.name: str | None = None
        """Such as `daemon-1`. None while the folder cannot be used, which the sweep reports."""
        self._settings = settings
        self._file: IO[bytes] | None = None
        self._number = 1
        self._before: dict[str, Any] = {}
        self._reservation: socket.socket | None = None
        self._sit(dry_run=settings.dry_run)
        self.node_id = self._choose_id()
        self.save_member_id(self.previous_member_id() or "")

    def ensure_held(self, *, dry_run: bool) -> None:
        """Take a seat if the folder has become usable, or was wiped."""
        with suppress(OSError):
            if self._file and os.fstat(self._file.fileno()).st_nlink:
                return
        if self._file:
            self._file.close()
        self._file = self.name = None
        self._sit(dry_run=dry_run)
        self._before = {}
        self.save_member_id("")

    def previous_member_id(self) -> str | None:
        """The member id of the daemon that last sat here, unless this folder is a copy of a live one's."""
        before = self._before
        if self._file and all(before.get(key) == value for key, value in self._place().items()):
            return str(before.get("memberId") or "")[:1000] or None
        return None

    def save_member_id(self, member_id: str) -> None:
        if member_id != self._before.get("memberId"):
            self._before = {}
        if self._file:
            content = {"v": FORMAT_VERSION, "pid": os.getpid(), "node": self.node_id, "memberId": member_id}
            with suppress(OSError):  # without it a restart is slower, and no less safe
                size = os.pwrite(self._file.fileno(), json.dumps(content | self._place()).encode(), 0)
                os.ftruncate(self._file.fileno(), size)

    def close(self) -> None:
        for held in (self._file, self._reservation):
            if held:
                held.close()
        self._file = self._reservation = self.name = None

    def _place(self) -> dict[str, object]:
        assert self._file
        inode = os.fstat(self._file.fileno()).st_ino
        return {"host": socket.gethostname(), "inode": inode, "group": self._settings.group}

    def _sit(self, *, dry_run: bool) -> None:
        with suppress(OSError):
            if dry_run and not self.folder.path.is_dir():
                return
            for number in itertools.count(1):
                file = self.folder.open(f"daemon-{number}.json", 0)
                if _lock(file):
                    self._file, self._number, self.name = file, number, f"daemon-{number}"
                    with suppress(ValueError, TypeError, RecursionError):
                        self._before = dict(json.loads(file.read(65536)))
                    return
                file.close()

    def _choose_id(self) -> str:
        if self._settings.node_id:
            return _numbered(self._settings.node_id, self._number)
        host = socket.gethostname()
        last = str(self._before.get("node"))
        is_ours = re.fullmatch(rf"{re.escape(host)}(-[0-9]+)?", last) is not None
        fresh = (_numbered(host, number) for number in itertools.count(self._number))
        return next(name for name in itertools.chain([last] * is_ours, fresh) if self._reserve(name))

    def _reserve(self, name: str) -> bool:
        """Among daemons with different folders, by an abstract socket's name. Nothing can connect to it."""
        if sys.platform != "linux":
            return True
        try:
            self._reservation = socket.socket(socket.AF_UNIX)
            self._reservation.bind(f"\0elman-node/{name}")
        except OSError as error:
            if self._reservation:
                self._reservation.close()
            return error.errno != errno.EADDRINUSE
        return True


def live_instances(folder: StateFolder) -> list[str]:
    """The names of the seats whose daemon is alive. Raises StateError."""
    names = []
    with folder.translate_errors("read", ""), suppress(FileNotFoundError):
        for path in sorted(folder.path.iterdir()):
            if path.match("daemon-*.json") and path.is_file():
                with path.open("rb") as file:
                    try:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    except BlockingIOError:
                        names.append(path.stem)
    return names


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}-{number}"


def _lock(file: IO[bytes]) -> bool:
    for _ in range(_TRIES):
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.01)
    return False
