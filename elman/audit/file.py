"""Appends to `audit.jsonl` and rotates it. Of the rotated files, `audit.jsonl.1` is the newest."""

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
"""The free disk space that a batch of changes needs before it may start."""
MAX_SUFFIX_DIGITS = 5
"""A file with a longer number in its name, such as a date, is someone's copy and not a rotated file."""
TAIL_BYTES = 4096


class AuditFile:
    """The current file and the rotated ones. Writing needs the folder's lock. Reading creates nothing."""

    def __init__(self, folder: StateFolder, max_bytes: int, keep: int) -> None:
        self.folder = folder
        self.max_bytes = max_bytes
        self.keep = keep

    def prepare(self) -> None:
        """Do everything that could make the next append fail, so that it fails before a change is made."""
        with self.folder.translate_errors("write", NAME):
            with self.folder.open(NAME, os.O_APPEND) as file:
                _repair_last_line(file)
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

    @contextmanager
    def opened(self) -> Iterator[list[IO[bytes]]]:
        """Open every file for reading, and yield them oldest first.

        They are opened newest first, the direction in which rotation moves them, and one further than the
        oldest. A rotation by another process can then show a file twice, but can never hide one.
        """
        with self.folder.translate_errors("read", NAME), ExitStack() as stack:
            files: dict[int, IO[bytes]] = {}
            for age in range(self._oldest_age() + 2):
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

    def _path(self, age: int) -> Path:
        return self.folder.path / (f"{NAME}.{age}" if age else NAME)

    def _oldest_age(self) -> int:
        suffixes = (path.suffix[1:] for path in self.folder.path.glob(f"{NAME}.*"))
        ages = [int(suffix) for suffix in suffixes if suffix.isdecimal() and len(suffix) <= MAX_SUFFIX_DIGITS]
        return max(ages, default=0)

    def _rotate(self) -> None:
        for age in range(self._oldest_age(), -1, -1):
            with suppress(FileNotFoundError):
                if age >= max(1, self.keep):
                    self._path(age).unlink()
                else:
                    self._path(age).rename(self._path(age + 1))
        self.folder.open(NAME, 0).close()


def _last_lines(file: IO[bytes], number: int) -> list[bytes]:
    size, span = file.seek(0, os.SEEK_END), TAIL_BYTES
    while True:
        file.seek(max(0, size - span))
        lines = file.read().splitlines(keepends=True)
        if span >= size or len(lines) > number:
            return lines[-number:]
        span *= 4


def _repair_last_line(file: IO[bytes]) -> None:
    """Remove a last line that a crash has torn. If it recorded a change, the journal still has the intent."""
    last = b"".join(_last_lines(file, 1))
    if not last or last.endswith(b"\n"):
        return
    if AuditRecord.from_line(last) is None:
        # An append-only file cannot be truncated, so it keeps the fragment on a line of its own.
        with suppress(PermissionError):
            file.truncate(file.seek(0, os.SEEK_END) - len(last))
            return
    file.write(b"\n")
    file.flush()
