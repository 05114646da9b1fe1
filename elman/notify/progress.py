"""How far a target has been told, and whether it is failing. It is stored in one of two places."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from elman.audit.record import optional_text
from elman.shapes import Shape
from elman.state.entries import BAD_SHAPE
from elman.state.store import SharedStore
from elman.storage.compacted_topic import is_known_version
from elman.storage.folder import StateFolder
from elman.tasks import off_loop

NOTIFY = "notify"


@dataclass(frozen=True, slots=True)
class Progress(Shape):
    since_ms: int
    """Earlier lines are never sent."""
    source: str
    """What `offset` is in: the id of `_elman.audit`, or the hash of an audit file."""
    offset: int
    error: str | None = None
    """Why the last try failed."""
    failing_since_ms: int | None = None
    retry_at_ms: int | None = None
    """The target has asked not to be tried before then."""
    told_until_ms: int | None = None
    """The time of the newest line that was sent."""

    @classmethod
    def parse(cls, entry: Any) -> "Progress | None":
        """None if it cannot be understood. The target then starts anew."""
        with suppress(*BAD_SHAPE):
            if is_known_version(entry):
                times = (
                    int(entry.get(key) or 0) or None for key in ("failingSinceMs", "retryAtMs", "toldUntilMs")
                )
                place = int(entry["sinceMs"]), str(entry["source"]), int(entry["offset"])
                return cls(*place, optional_text(entry.get("error")), *times)
        return None

    def moved(self, source: str, offset: int) -> "Progress":
        return replace(self, source=source, offset=offset)

    def recovered(self) -> "Progress":
        return replace(self, error=None, failing_since_ms=None, retry_at_ms=None)


class SharedProgress:
    """The progress in `_elman.audit`. It is in the shared state, so that the next leader goes on from it."""

    def __init__(self, store: SharedStore, group: str) -> None:
        self._store, self._group = store, group

    def get(self, target: str) -> Progress | None:
        return Progress.parse(self._store.get(NOTIFY, f"{self._group}:{target}"))

    async def put(self, target: str, progress: Progress | None) -> None:
        self._store.put(NOTIFY, f"{self._group}:{target}", progress.to_json() if progress else None)
        await self._store.flush()


class LocalProgress:
    """The progress in this node's files, for all targets in one file. Its methods raise StateError."""

    def __init__(self, folder: StateFolder, cluster_id: str, group: str) -> None:
        self._folder, self._name = folder, f"notify-{cluster_id}-{group}.json"

    def targets(self) -> dict[str, Any]:
        with suppress(*BAD_SHAPE):
            return dict(json.loads(self._folder.read(self._name))["targets"])
        return {}

    def get(self, target: str) -> Progress | None:
        return Progress.parse(self.targets().get(target))

    async def put(self, target: str, progress: Progress | None) -> None:
        async with self._folder.lock():
            targets = self.targets() | {target: progress.to_json() if progress else None}
            document = {"v": 1, "targets": {name: entry for name, entry in targets.items() if entry}}
            await off_loop(partial(self._folder.replace, self._name, json.dumps(document).encode()))
