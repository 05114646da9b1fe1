"""Reads the audit files onwards from a cursor, which stays valid when they rotate."""

import hashlib
import os
from dataclasses import dataclass
from typing import IO, Any

from elman.audit.file import AuditFile

CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class FileCursor:
    """With the defaults, and once its file is gone, it stands before the oldest line."""

    file: str = ""
    """A hash of the file's first line, which stays the same when the file is rotated or moved."""
    offset: int = 0

    @classmethod
    def from_json(cls, fields: Any) -> "FileCursor":
        """Raises ValueError, KeyError or TypeError."""
        return cls(str(fields["file"]), max(0, int(fields["offset"])))

    @classmethod
    def at(cls, file: IO[bytes], offset: int) -> "FileCursor":
        return cls(_hash_of(file), offset)


def lines_after(audit_file: AuditFile, cursor: FileCursor) -> tuple[list[bytes], FileCursor]:
    """The next few whole lines, and the cursor after them. At the end there are none. Raises StateError."""
    with audit_file.opened() as files:
        hashes = list(map(_hash_of, files))
        first = hashes.index(cursor.file) if cursor.file in hashes else 0
        for file_hash, file in zip(hashes[first:], files[first:], strict=True):
            start = file.seek(cursor.offset if file_hash == cursor.file else 0)
            if lines := [line for line in file.readlines(CHUNK_BYTES) if line.endswith(b"\n")]:
                return lines, FileCursor(file_hash, start + sum(map(len, lines)))
    return [], cursor


def end_of(audit_file: AuditFile) -> FileCursor:
    """The cursor after the last whole line. Raises StateError."""
    with audit_file.opened() as files:
        for file in reversed(files):
            if end := line_start(file, file.seek(0, os.SEEK_END)):
                return FileCursor.at(file, end)
    return FileCursor()


def line_start(file: IO[bytes], position: int) -> int:
    """Where the line begins that holds the byte at this position."""
    while position > 0:
        start = file.seek(max(0, position - 4096))
        if (found := file.read(position - start).rfind(b"\n")) >= 0:
            return start + found + 1
        position = start
    return 0


def _hash_of(file: IO[bytes]) -> str:
    file.seek(0)
    return hashlib.sha256(file.readline()).hexdigest()[:16]
