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

from elman.audit.folder import StateFolder
from elman.node.outcome import ReloadOutcome
from elman.node.seat import FORMAT_VERSION, Seat, occupied

_ASK, _ANSWER = ".ask", ".answer"
_ABANDONED_S = 3600


def take_requests(seat: Seat) -> Iterator[tuple[Path, str | None]]:
    """Each request that waits for this daemon, with who made it. It is gone from the folder once taken."""
    with suppress(OSError):
        for path in sorted(seat.folder.path.glob(f"{seat.name}.reload-*")) if seat.name else ():
            if path.suffix == _ASK and path.is_file():
                principal = _read(path).get("principal")
                path.unlink()
                yield path, str(principal)[:100] if principal else None
            elif time.time() - path.lstat().st_mtime > _ABANDONED_S:
                path.unlink()


def answer(seat: Seat, request: Path, outcome: ReloadOutcome) -> None:
    """Raises StateError."""
    _write(seat.folder, request.with_suffix(_ANSWER), {"node": seat.node_id} | outcome.to_json())


def ask_to_reload(folder: StateFolder, principal: str, timeout_s: float) -> dict[str, dict[str, Any] | None]:
    """Each live daemon's outcome, by its seat. None where it stopped or took too long. Raises StateError."""
    token, deadline = uuid.uuid4().hex[:12], time.monotonic() + timeout_s
    requests = {name: folder.path / f"{name}.reload-{token}{_ASK}" for name in occupied(folder)}
    answers: dict[str, dict[str, Any] | None] = dict.fromkeys(requests)
    try:
        for request in requests.values():
            _write(folder, request, {"principal": principal})
        while True:
            alive = occupied(folder)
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
