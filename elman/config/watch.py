"""Tells whether the files behind a configuration have changed.

It hashes their content, because times and inodes mislead when an editor renames a file or Kubernetes swaps
a symlink.
"""

import glob
import hashlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from elman.config.limits import MAX_FILE_BYTES, MAX_FILES


@dataclass(frozen=True, slots=True)
class Watched:
    paths: tuple[Path, ...] = ()
    """The paths are absolute, with symlinks left unresolved. Some may not exist yet."""
    globs: tuple[str, ...] = ()

    @classmethod
    def of(cls, paths: Iterable[Path], globs: Iterable[str]) -> "Watched":
        return cls(tuple(dict.fromkeys(paths)), tuple(dict.fromkeys(globs)))

    def __or__(self, other: "Watched") -> "Watched":
        return Watched.of(self.paths + other.paths, self.globs + other.globs)


def fingerprint(watched: Watched) -> str:
    """A hash of the files' present content. It also changes when a file goes missing or unreadable."""
    digest = hashlib.sha256()
    matches = [path for pattern in watched.globs for path in matching_files(pattern)[: MAX_FILES + 1]]
    for path in (*watched.paths, *matches):
        digest.update(os.fsencode(path) + b"\0" + _content_hash(path))
    return digest.hexdigest()[:16]


def matching_files(pattern: str) -> list[Path]:
    """The files that a glob names, in the order of their names."""
    try:
        return [path for path in map(Path, sorted(glob.glob(pattern))) if not path.is_dir()]  # noqa: PTH207
    except (OSError, ValueError):
        return []


def _content_hash(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return b"not a file"
        with path.open("rb") as file:
            return hashlib.sha256(file.read(MAX_FILE_BYTES + 1)).digest()
    except (OSError, ValueError) as error:
        return type(error).__name__.encode()
