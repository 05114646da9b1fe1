"""How `elman reload` reaches the daemons of a state folder: a file with the request, and one with the answer.

No process is signalled, so a reused pid harms nobody, and it works across containers that share the folder.
"""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from elman.node.instance_lock import FORMAT_VERSION, InstanceLock, live_instances
from elman.node.reload.outcome import ReloadOutcome
from elman.storage.folder import StateFolder

_ASK, _ANSWER = ".ask", ".answer"
_ABANDONED_S = 3600


def take_requests(instance_lock: InstanceLock) -> Iterator[tuple[Path, str | None]]:
    """Each request that waits for this daemon, with who made it. It is gone from the folder once taken."""
    with suppress(OSError):
        for path in (
            sorted(instance_lock.folder.path.glob(f"{instance_lock.name}.reload-*"))
            if instance_lock.name
            else ()
        ):
            if path.suffix == _ASK and path.is_file():
                principal = _read(path).get("principal")
                path.unlink()
                yield path, str(principal)[:100] if principal else None
            elif time.time() - path.lstat().st_mtime > _ABANDONED_S:
                path.unlink()


def answer(instance_lock: InstanceLock, request: Path, outcome: ReloadOutcome) -> None:
    """Raises StateError."""
    _write(
        instance_lock.folder,
        request.with_suffix(_ANSWER),
        {"node": instance_lock.node_id} | outcome.to_json(),
    )


def ask_to_reload(folder: StateFolder, principal: str, timeout_s: float) -> dict[str, dict[str, Any] | None]:
    """Each live daemon's outcome, by its seat. None where it stopped or took too long. Raises StateError."""
    token, deadline = uuid.uuid4().hex[:12], time.monotonic() + timeout_s
    requests = {name: folder.path / f"{name}.reload-{token}{_ASK}" for name in live_instances(folder)}
    answers: dict[str, dict[str, Any] | None] = dict.fromkeys(requests)
    try:
        for request in requests.values():
            _write(folder, request, {"principal": principal})
        while True:
            alive = live_instances(folder)
            answers = {name: _read(path.with_suffix(_ANSWER)) or None for name, path in requests.items()}
            if time.monotonic() > deadline or all(answers[name] or name not in alive for name in answers):
                return answers
            time.sleep(0.05)
    finally:
        for request in requests.values():
            for path in (request, request.with_suffix(_ANSWER)):
                with suppress(OSError):
                    path.unlink()


def _write(folder: StateFolder, path: Path, content: dict[str, Any]) -> None:
    folder.replace(path.name, json.dumps({"v": FORMAT_VERSION} | content).encode())


def _read(path: Path) -> dict[str, Any]:
    try:
        content = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):
        return {}
    content.pop("v", None)
    return content
