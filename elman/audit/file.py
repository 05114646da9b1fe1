"""`audit.jsonl` and its rotated predecessors, `audit.jsonl.1` (the newest) and up."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from elman.audit.record import AuditRecord
from elman.storage.folder import StateFolder

NAME = "audit.jsonl"
ROOM_BYTES = 1024 * 1024
"""Free space that a batch of changes needs before it may start."""


class AuditFile:
    """Writing needs the folder's lock. Reading needs none, and creates nothing."""

    def __init__(self, folder: StateFolder, max_bytes: int, keep: int) -> None:
        self.folder = folder
        self.max_bytes = max_bytes
        self.keep = keep

    def prepare(self) -> None:
        """Do now whatever could make the next append fail, while no change depends on it yet."""
        with self.folder.translate_errors("write", NAME):
            with self.folder.open(NAME, os.O_APPEND) as file:
                _mend_tail(file)
                size = file.seek(0, os.SEEK_END)
            if shutil.disk_usage(self.folder.path).free < ROOM_BYTES:
                raise OSError(0, "its disk is full")
            if size >= self.max_bytes:
                self._rotate()

    def append(self, records: Sequence[AuditRecord]) -> None:
        self.prepare()
        with self.folder.translate_errors("write", NAME), self.folder.open(NAME, os.O_APPEND) as file:
            is_new = file.seek(0, os.SEEK_END) == 0
            file.write(b"".join(record.to_line() for record in records))
            file.flush()
            os.fsync(file.fileno())
            if is_new:
                self.folder.sync()

    def _path(self, age: int) -> Path:
        return self.folder.path / (f"{NAME}.{age}" if age else NAME)

    def _oldest(self) -> int:
        suffixes = (path.suffix[1:] for path in self.folder.path.glob(f"{NAME}.*"))
        return max((int(suffix) for suffix in suffixes if suffix.isdecimal() and len(suffix) < 6), default=0)

    def _rotate(self) -> None:
        for age in range(self._oldest(), -1, -1):
            with suppress(FileNotFoundError):
                if age >= max(1, self.keep):
                    self._path(age).unlink()
                else:
                    self._path(age).rename(self._path(age + 1))
        self.folder.open(NAME, 0).close()

    @contextmanager
    def opened(self) -> Iterator[list[IO[bytes]]]:
        """Every file, oldest first.

        They are opened newest first, the way that rotation moves them, so that a rotation by another
        process can show a file twice but never hide one.
        """
        with self.folder.translate_errors("read", NAME), ExitStack() as stack:
            files: dict[int, IO[bytes]] = {}
            for age in range(self._oldest() + 2):
                with suppress(FileNotFoundError, NotADirectoryError):
                    file = stack.enter_context(self._path(age).open("rb"))
                    files.setdefault(os.fstat(file.fileno()).st_ino, file)
            yield list(reversed(files.values()))

    def last_ids(self, number: int) -> set[str]:
        """The ids of the last `number` lines, and maybe of a few more."""
        lines: list[bytes] = []
        with self.opened() as files:
            while files and len(lines) < number:
                lines += _last_lines(files.pop(), number)
        return {record.id for record in map(AuditRecord.from_line, lines) if record}


def _last_lines(file: IO[bytes], number: int) -> list[bytes]:
    size, span = file.seek(0, os.SEEK_END), 4096
    while True:
        file.seek(max(0, size - span))
        lines = file.read().splitlines(keepends=True)
        if span >= size or len(lines) > number:
            return lines[-number:]
        span *= 4


def _mend_tail(file: IO[bytes]) -> None:
    """A crash can tear the last line. If it recorded a change, the journal still has all of it."""
    last = b"".join(_last_lines(file, 1))
    if not last or last.endswith(b"\n"):
        return
    if AuditRecord.from_line(last) is None:
        with suppress(PermissionError):  # an append-only file keeps the fragment, on a line of its own
            file.truncate(file.seek(0, os.SEEK_END) - len(last))
            return
    file.write(b"\n")
    file.flush()
