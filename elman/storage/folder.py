"""The state folder, which the daemon and the command line share under one lock."""

import asyncio
import fcntl
import os
import stat
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import IO

LOCK_WAIT_S = 60.0
_LOCK_POLL_S = 0.005


class StateError(Exception):
    """The state folder cannot be used. While that lasts, elman changes nothing."""


class StateFolder:
    """Reads, writes and locks the files of the state folder. The first write creates the folder.

    The lock has two levels. A task first takes `task_lock`, which keeps out this process's other tasks, and
    then a `flock` on the file `lock`, which keeps out other processes. It is then `_holder` until it lets go.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.task_lock = asyncio.Lock()
        """Take this alone to wait until no task of this process is in the middle of a write."""
        self._holder: asyncio.Task[object] | None = None

    @contextmanager
    def translate_errors(self, verb: str, name: str) -> Iterator[None]:
        """Turn an OSError into a StateError that names the file and says what to do."""
        try:
            yield
        except OSError as error:
            raise StateError(
                f"cannot {verb} {self.path / name}: {error.strerror or error}. Mend that, or use another "
                "folder with state_dir in [elman] or ELMAN_ELMAN__STATE_DIR"
            ) from error

    def open(self, name: str, flags: int) -> IO[bytes]:
        """Open for writing, creating what is missing.

        A new file takes the folder's owner, so that `sudo elman` does not lock the daemon out. Symbolic
        links are refused, so that the folder's owner cannot make root write to some other file.
        """
        self.path.mkdir(mode=0o750, parents=True, exist_ok=True)
        flags |= os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = os.open(self.path / name, flags, 0o640)
        try:
            status, folder = os.fstat(descriptor), self.path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise OSError(0, "it is not a regular file")
            if os.geteuid() == 0 and status.st_uid != folder.st_uid and status.st_nlink == 1:
                with suppress(PermissionError):  # Some volumes have one fixed owner.
                    os.fchown(descriptor, folder.st_uid, folder.st_gid)
        except OSError:
            os.close(descriptor)
            raise
        return os.fdopen(descriptor, "r+b")

    def read(self, name: str) -> bytes:
        """The file's content. A missing file is an empty one."""
        with self.translate_errors("read", name):
            try:
                return (self.path / name).read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                return b""

    def replace(self, name: str, content: bytes | Iterable[bytes]) -> None:
        """Replace the file so that a crash leaves the old content or the new. The caller holds the lock.

        Pass large content in pieces, so that it is never in memory as a whole.
        """
        with self.translate_errors("write", name):
            with self.open(f"{name}.new", os.O_TRUNC) as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
            (self.path / f"{name}.new").replace(self.path / name)
            self.sync()

    def sync(self) -> None:
        """Make the creation or renaming of a file in the folder survive a crash."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        """Keep out other processes and other tasks. The task that holds the lock may take it again."""
        if self._holder is asyncio.current_task():
            yield
            return
        async with self.task_lock:
            with self.translate_errors("write", "lock"):
                file = self.open("lock", 0)
            with file:
                await self._flock(file)
                self._holder = asyncio.current_task()
                try:
                    yield
                finally:
                    self._holder = None

    async def _flock(self, file: IO[bytes]) -> None:
        deadline = time.monotonic() + LOCK_WAIT_S
        while time.monotonic() < deadline:
            with self.translate_errors("lock", "lock"), suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            await asyncio.sleep(_LOCK_POLL_S)
        raise StateError(
            f"another elman has held {self.path / 'lock'} for {LOCK_WAIT_S:.0f} s; see whether it is frozen"
        )
