"""The doctor's check of the state folder. It creates nothing, writes nothing, and takes no lock."""

import os
import shlex
import shutil
import stat
from pathlib import Path

from elman.audit.file import ROOM_BYTES
from elman.config.model import Config
from elman.config.sizes import MIB
from elman.doctor.findings import Finding, Level
from elman.text import some_of

CHECK = "state folder"
_ELSEWHERE = "choose another folder with state_dir in [elman]"
_WRITTEN_IN_PLACE = ("lock", "audit.jsonl")
"""The files that elman must open for writing. Replacing a file takes only the right to its folder."""


def check_folder(config: Config) -> Finding:
    try:
        return _check_path(config)
    except OSError as error:
        message = f"Cannot look at {error.filename or config.elman.state_dir}: {error.strerror}"
        return _error(message, f"Run this as the daemon's user, or {_ELSEWHERE}")


def _check_path(config: Config) -> Finding:
    path = config.elman.state_dir
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    if not nearest.is_dir():
        return _error(f"{nearest} is not a folder", f"Move it away, or {_ELSEWHERE}")
    if os.statvfs(nearest).f_flag & os.ST_RDONLY:
        return _error(f"{path} is on a read-only file system", f"Mount a volume there, or {_ELSEWHERE}")
    if not os.access(nearest, os.W_OK | os.X_OK):
        verb = "write to" if nearest == path else "create"
        return _error(f"This user may not {verb} {path}", f"Run this as the daemon's user, or {_ELSEWHERE}")
    if nearest == path and (finding := _check_files(path)):
        return finding

    free = shutil.disk_usage(nearest).free
    room = f"{free // MIB:,} MiB free"
    if free < ROOM_BYTES:
        return _error(f"The disk of {path} is full, so elman changes nothing", f"Make room, or {_ELSEWHERE}")
    written = sum(file.stat().st_size for file in path.glob("audit.jsonl*"))
    if free < (growth := config.audit.max_bytes * (config.audit.keep + 1) - written):
        message = f"{path} has {room}, and the audit log may grow by {growth // MIB:,} MiB"
        return Finding(CHECK, Level.WARNING, message, "Make room, or lower max_size or keep in [audit]")
    state = "is writable" if nearest == path else "does not exist yet, and can be created"
    return Finding(CHECK, Level.OK, f"{path} {state}; {room}")


def _check_files(path: Path) -> Finding | None:
    owner = path.stat().st_uid
    files = {name: (path / name).lstat() for name in _WRITTEN_IN_PLACE if os.path.lexists(path / name)}
    if irregular := [name for name, status in files.items() if not stat.S_ISREG(status.st_mode)]:
        message = f"In {path}, elman needs a regular file for {some_of(irregular)}"
        return _error(message, "Move away what is there")
    if unwritable := [name for name in files if not os.access(path / name, os.R_OK | os.W_OK)]:
        message = f"In {path}, this user may not write to {some_of(unwritable)}"
        return _error(message, "Run this as the daemon's user, or mend the owner and the mode")
    # root may write to anything, so under sudo the question is whether the folder's owner can.
    foreign = [name for name, status in files.items() if owner not in (0, status.st_uid)]
    if foreign and os.geteuid() == 0:
        message = f"In {path}, another user than the folder's owner owns {some_of(foreign)}"
        command = shlex.join(["chown", "-R", str(owner), str(path)])
        return Finding(CHECK, Level.WARNING, message, "The daemon may be locked out; hand them back", command)
    return None


def _error(message: str, remedy: str) -> Finding:
    return Finding(CHECK, Level.ERROR, message, remedy)
