"""A daemon's lock file in the state folder. It shows that the daemon is alive, and keeps its ids.

`daemon-1.json` is locked for as long as its daemon runs, and a second daemon takes `daemon-2.json`. The
kernel releases the lock when the process ends, so whoever gets it knows that the last holder is dead.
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
_MAX_FILE_BYTES = 65536
_MAX_MEMBER_ID_CHARS = 1000
_LOCK_RETRY_S = 0.01
_LOCK_TRIES = 3
"""A free lock can look taken for an instant, because `live_instances` takes it to see that it is free."""


class InstanceLock:
    """Holds the locked file, what its previous holder wrote in it, and the node id chosen at the start.

    - Held: `name` is the file's name without its suffix, such as `daemon-1`.
    - Not held: `name` is None. The folder is unusable, which the sweep reports, or a dry run found no folder.
    """

    def __init__(self, settings: ElmanSettings) -> None:
        self.folder = StateFolder(settings.state_dir)
        self.name: str | None = None
        self._settings = settings
        self._file: IO[bytes] | None = None
        self._number = 1
        self._previous: dict[str, Any] = {}
        self._reservation: socket.socket | None = None
        self._acquire(dry_run=settings.dry_run)
        self.node_id = self._choose_id()
        self.save_member_id(self.previous_member_id() or "")

    def ensure_held(self, *, dry_run: bool) -> None:
        """Take a lock if none is held, or if its file has been deleted."""
        with suppress(OSError):
            if self._file and os.fstat(self._file.fileno()).st_nlink:
                return
        if self._file:
            self._file.close()
        self._file = self.name = None
        self._acquire(dry_run=dry_run)
        self._previous = {}
        self.save_member_id("")

    def previous_member_id(self) -> str | None:
        """The previous holder's member id. A copied folder gives None, as that daemon may still be alive."""
        previous = self._previous
        if self._file and all(previous.get(key) == value for key, value in self._identity().items()):
            return str(previous.get("memberId") or "")[:_MAX_MEMBER_ID_CHARS] or None
        return None

    def save_member_id(self, member_id: str) -> None:
        if member_id != self._previous.get("memberId"):
            self._previous = {}
        if self._file:
            content = {"v": FORMAT_VERSION, "pid": os.getpid(), "node": self.node_id, "memberId": member_id}
            with suppress(OSError):  # Without the saved id, a restart is slower but just as safe.
                size = os.pwrite(self._file.fileno(), json.dumps(content | self._identity()).encode(), 0)
                os.ftruncate(self._file.fileno(), size)

    def close(self) -> None:
        for held in (self._file, self._reservation):
            if held:
                held.close()
        self._file = self._reservation = self.name = None

    def _identity(self) -> dict[str, object]:
        """What must match for a saved member id to be that of this file's own last holder."""
        assert self._file
        inode = os.fstat(self._file.fileno()).st_ino
        return {"host": socket.gethostname(), "inode": inode, "group": self._settings.group}

    def _acquire(self, *, dry_run: bool) -> None:
        with suppress(OSError):
            if dry_run and not self.folder.path.is_dir():
                return
            for number in itertools.count(1):
                file = self.folder.open(f"daemon-{number}.json", 0)
                if _try_lock(file):
                    self._file, self._number, self.name = file, number, f"daemon-{number}"
                    with suppress(ValueError, TypeError, RecursionError):
                        self._previous = dict(json.loads(file.read(_MAX_FILE_BYTES)))
                    return
                file.close()

    def _choose_id(self) -> str:
        """The configured id or the host name, with a number if it is taken. A restart keeps its old id."""
        if self._settings.node_id:
            return _numbered(self._settings.node_id, self._number)
        host = socket.gethostname()
        previous = str(self._previous.get("node"))
        if re.fullmatch(rf"{re.escape(host)}(-[0-9]+)?", previous) and self._reserve(previous):
            return previous
        names = (_numbered(host, number) for number in itertools.count(self._number))
        return next(name for name in names if self._reserve(name))

    def _reserve(self, name: str) -> bool:
        """Reserve an id on this host, across all state folders. Returns False if another daemon has it.

        The id is bound as the name of an abstract socket. That never listens, so nothing can connect to it.
        """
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
    """The names, such as `daemon-1`, of the locks that a running daemon holds. Raises StateError."""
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


def _try_lock(file: IO[bytes]) -> bool:
    for _ in range(_LOCK_TRIES):
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(_LOCK_RETRY_S)
    return False
