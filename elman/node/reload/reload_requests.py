"""How `elman reload` reaches the daemons of a state folder: a file with the request, and one with the answer.

No process is signalled, so a reused pid harms nobody, and it works across containers that share the folder.
"""

import json
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from elman.node.instance_lock import FORMAT_VERSION, InstanceLock, live_instances
from elman.node.reload.outcome import ReloadOutcome
from elman.storage.folder import StateFolder

_ASK, _ANSWER = ".ask", ".answer"
_ABANDONED_S = 3600
_POLL_S = 0.05
_MAX_PRINCIPAL_LENGTH = 100


def take_requests(instance_lock: InstanceLock) -> list[tuple[Path, str | None]]:
    """Remove this daemon's requests from the folder, and return each with the user who made it.

    This also deletes old answers that no command has collected.
    """
    if not instance_lock.name:
        return []
    requests = []
    with suppress(OSError):
        for path in sorted(instance_lock.folder.path.glob(f"{instance_lock.name}.reload-*")):
            if path.suffix == _ASK and path.is_file():
                principal = _read(path).get("principal")
                path.unlink()
                requests.append((path, str(principal)[:_MAX_PRINCIPAL_LENGTH] if principal else None))
            elif time.time() - path.lstat().st_mtime > _ABANDONED_S:
                path.unlink()
    return requests


def answer(instance_lock: InstanceLock, request: Path, outcome: ReloadOutcome) -> None:
    """Raises StateError."""
    content = {"node": instance_lock.node_id} | outcome.to_json()
    _write(instance_lock.folder, request.with_suffix(_ANSWER), content)


def ask_to_reload(folder: StateFolder, principal: str, timeout_s: float) -> dict[str, dict[str, Any] | None]:
    """Ask every daemon of the folder, and return the outcomes by the names of their instance locks.

    An outcome is None if its daemon stopped or did not answer in time. Raises StateError.
    """
    request_id, deadline = uuid.uuid4().hex[:12], time.monotonic() + timeout_s
    requests = {name: folder.path / f"{name}.reload-{request_id}{_ASK}" for name in live_instances(folder)}
    answers: dict[str, dict[str, Any] | None] = dict.fromkeys(requests)
    try:
        for request in requests.values():
            _write(folder, request, {"principal": principal})
        while True:
            alive = live_instances(folder)
            answers = {name: _read(path.with_suffix(_ANSWER)) or None for name, path in requests.items()}
            if time.monotonic() > deadline or all(answers[name] or name not in alive for name in answers):
                return answers
            time.sleep(_POLL_S)
    finally:
        for request in requests.values():
            for path in (request, request.with_suffix(_ANSWER)):
                with suppress(OSError):
                    path.unlink()


def _write(folder: StateFolder, path: Path, content: dict[str, Any]) -> None:
    folder.replace(path.name, json.dumps({"v": FORMAT_VERSION} | content).encode())


def _read(path: Path) -> dict[str, Any]:
    """A missing or damaged file reads as empty."""
    try:
        content = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):
        return {}
    content.pop("v", None)
    return content
