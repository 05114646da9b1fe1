"""Things that are slow to make, kept beside Kafka's jars for every worker and every later run."""

import contextlib
import fcntl
import hashlib
import shutil
from pathlib import Path

from elman.demo.jars import DEFAULT_VERSION, cache_folder


@contextlib.contextmanager
def locked(name):
    """One process at a time is inside. It is given the path in the cache that goes by this name."""
    path = cache_folder(DEFAULT_VERSION).with_name(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield path


def cached(name, make):
    """The folder of this name. The first to ask fills it by `make(folder)`, while the others wait."""
    with locked(name) as folder:
        if not any(folder.glob("*")):
            draft = folder.with_name(f"{name}.partial")
            shutil.rmtree(draft, ignore_errors=True)  # A run that was killed may have left one.
            draft.mkdir()
            make(draft)
            draft.replace(folder)
    return folder


def java_stamp(*inputs):
    """A part of a name, which changes with the installed Java and with these strings."""
    java = Path(shutil.which("java")).resolve()
    return hashlib.sha256(repr([str(java), java.stat().st_mtime, *inputs]).encode()).hexdigest()[:10]
