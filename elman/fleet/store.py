"""The shared state: the compacted topic `_elman.state`, and its copy in the state folder.

Two files stand in for the topic when it cannot be used. `state-<cluster>.json` is what the topic held when
it was last read. `unsent-<cluster>.json` has this folder's changes that the topic has not taken yet; where
ACLs deny the topic, that is all of them. Each keeps the entry that it replaced, and is dropped if the topic
turns out to hold another: it was made on old knowledge.
"""

import json
import logging
import time
from typing import Any

from elman.audit.folder import StateError, StateFolder, off_loop
from elman.audit.own_topic import CHECK_EVERY_S
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError
from elman.fleet.mirror import FORMAT_VERSION, Entry, Mirror

STATE_TOPIC = "_elman.state"

Entries = dict[str, Entry | None]

log = logging.getLogger(__name__)


class Store:
    """Keys are `<kind>:<name>`. Call `refresh` before reading and `flush` after `put`."""

    def __init__(self, admin: Admin, folder: StateFolder) -> None:
        self.error: KafkaError | None = None
        """Why the last refresh did not reach the topic's end. Being denied is no error."""
        self.restarts = 0
        """How often the content was replaced as a whole."""
        self._mirror = Mirror(admin, STATE_TOPIC, "memory and exemptions stay in this node's state folder")
        self._folder = folder
        self._cluster_id = ""
        self._changed: Entries = {}
        self._unsent: Entries = {}
        self._replaced: Entries = {}
        """For each unsent key, what the topic was believed to hold."""
        self._unsent_content = b""
        self._unsent_in_file = 0
        self._published: Entries = {}
        self._names: dict[str, set[str]] = {}
        self._has_content = False
        self._is_current = False
        self._copy_is_behind = False
        self._denied_until = 0.0

    @property
    def shared(self) -> bool:
        """Whether other nodes can see all that was flushed here."""
        return not self._unsent

    @property
    def denied(self) -> bool:
        """Whether ACLs keep this principal from the topic, so that waiting will share nothing."""
        return time.monotonic() < self._denied_until or isinstance(self._mirror.topic.refusal, Denied)

    def get(self, kind: str, name: str) -> Entry | None:
        key = f"{kind}:{name}"
        for layer in (self._changed, self._unsent, self._published):
            if key in layer:
                return layer[key]
        return None

    def names(self, kind: str) -> set[str]:
        names = self._names.setdefault(kind, set())
        names -= {name for name in names if self.get(kind, name) is None}
        return set(names)

    def put(self, kind: str, name: str, entry: Entry | None) -> None:
        if entry != self.get(kind, name):
            self._set(self._changed, f"{kind}:{name}", entry)

    async def refresh(self, cluster_id: str) -> None:
        """Read the topic to its end, or else fall back on the copy. Creates nothing."""
        self._cluster_id = cluster_id
        if time.monotonic() >= self._denied_until:
            had_content, restarts = self._is_current and bool(self._published), self.restarts
            try:
                await self._mirror.read(self._receive, self._start_over)
                self.error, self._has_content, self._is_current = None, True, True
            except Denied as error:
                self._mirror.topic.say_once(error)
                self.error, self._is_current = None, False
                self._denied_until = time.monotonic() + CHECK_EVERY_S
            except KafkaError as error:
                self.error, self._is_current = error, False
            if had_content and self.restarts > restarts and not self._published:
                log.warning(
                    "%s was deleted or emptied. Renew any exemptions. Cuts that would expire records are "
                    "held until their topics have been seen within bounds again",
                    STATE_TOPIC,
                )
        if not self._has_content:
            for key, entry in self._parse(self._copy_name, self._folder.read(self._copy_name))[0].items():
                self._set(self._published, key, entry)
            self._has_content = True
        self._load_unsent()

    async def flush(self) -> None:
        """Make what was `put` durable: in the topic if it takes it, else in the folder."""
        if not self._changed and not self._unsent_content:
            return
        async with self._folder.lock():
            self._load_unsent()
            changed = dict(self._changed)
            pending = self._unsent | changed
            replaced = {key: self._replaced.get(key, self._published.get(key)) for key in pending}
            if await self._publish(pending):
                for key, entry in pending.items():
                    self._receive(key, entry, 0)
                pending = {}
            await self._save_unsent(pending, replaced)
            for key, entry in changed.items():
                if self._changed.get(key) is entry:
                    self._changed.pop(key, None)

    async def save_copy(self) -> None:
        """Keep the copy up to date, and the topic's config fit to keep its records."""
        if self._is_current:
            await self._mirror.topic.look_after()
        if self._copy_is_behind and not self.error:
            self._copy_is_behind = False
            entries = dict(self._published)
            async with self._folder.lock():
                await off_loop(lambda: self._folder.replace(self._copy_name, _dump(entries, {})))

    @property
    def _copy_name(self) -> str:
        return f"state-{self._cluster_id}.json"

    @property
    def _unsent_name(self) -> str:
        return f"unsent-{self._cluster_id}.json"

    def _set(self, layer: Entries, key: str, entry: Entry | None) -> None:
        layer[key] = entry
        kind, _, name = key.partition(":")
        self._names.setdefault(kind, set()).add(name)

    def _receive(self, key: str, entry: Entry | None, at_ms: int) -> None:
        if entry != self._published.get(key):
            self._copy_is_behind = True
        if entry is None:
            self._published.pop(key, None)
        else:
            self._set(self._published, key, entry)

    def _start_over(self) -> None:
        self._copy_is_behind |= bool(self._published)
        self._published.clear()
        self.restarts += 1

    async def _publish(self, entries: Entries) -> bool:
        if self.error or time.monotonic() < self._denied_until:
            return False
        try:
            if entries:
                await self._mirror.write(entries)
        except KafkaError:
            return False
        return True

    def _load_unsent(self) -> None:
        content = self._folder.read(self._unsent_name)
        if content != self._unsent_content:
            self._take_unsent(content, *self._parse(self._unsent_name, content))
        if self._is_current:
            for key in [key for key in self._unsent if self._published.get(key) != self._replaced.get(key)]:
                del self._unsent[key]
                self._replaced.pop(key, None)

    async def _save_unsent(self, entries: Entries, replaced: Entries) -> None:
        # A deletion of what the topic never had need not be kept, or the file would grow for ever.
        entries = {key: entry for key, entry in entries.items() if entry != replaced[key]}
        replaced = {key: replaced[key] for key in entries}
        if entries != self._unsent or len(entries) != self._unsent_in_file:
            content = _dump(entries, replaced) if entries else b""
            await off_loop(lambda: self._folder.replace(self._unsent_name, content))
            self._take_unsent(content, entries, replaced)

    def _take_unsent(self, content: bytes, entries: Entries, replaced: Entries) -> None:
        self._unsent_content, self._unsent_in_file = content, len(entries)
        self._replaced = {key: replaced.get(key) for key in entries}
        self._unsent.clear()
        for key, entry in entries.items():
            self._set(self._unsent, key, entry)

    def _parse(self, name: str, content: bytes) -> tuple[Entries, Entries]:
        try:
            document: dict[str, Any] = json.loads(content) if content else {"entries": {}}
            entries: Entries = {
                key: None if entry is None else dict(entry) for key, entry in document["entries"].items()
            }
            return entries, dict(document.get("replaced", {}))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise StateError(
                f"{self._folder.path / name} is damaged. Restore it, or remove it and renew any exemptions"
            ) from error


def _dump(entries: Entries, replaced: Entries) -> bytes:
    known = {key: entry for key, entry in replaced.items() if entry is not None}
    return json.dumps({"v": FORMAT_VERSION, "entries": entries, "replaced": known}).encode()
