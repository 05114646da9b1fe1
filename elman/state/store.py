"""The shared state: the compacted topic `_elman.state`, and its copy in the state folder.

Two files stand in for the topic when it cannot be used. `state-<cluster>.json` is what the topic held when
it was last read. `unsent-<cluster>.json` has this folder's changes that the topic has not taken yet; where
ACLs deny the topic, that is all of them. Each keeps the entry that it replaced, and is dropped if the topic
turns out to hold another: it was made on old knowledge.

If the topic is deleted or emptied, the copy's entries stay in force, and the next flush writes them back.
"""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from elman import timings
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError
from elman.state.entries import KINDS
from elman.state.files import StateFile, dump_origin, parse_origin
from elman.state.recovery import is_as_far, may_be_lost, recovered, recovery_in_words, was_lost
from elman.storage.compacted_topic import CompactedTopic, Entry, Origin, is_known_version
from elman.storage.folder import StateError, StateFolder
from elman.tasks import off_loop

STATE_TOPIC = "_elman.state"
RECOVERY_SHOWN_S = 3600.0

Entries = dict[str, Entry | None]

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Restart:
    """The topic was read from its start, and that has not been compared with what was known before."""

    before: dict[str, Entry] | None
    """None if the copy on disk is all that was known."""
    origin: Origin | None
    was_unsaved: bool
    """The copy on disk may lack some of `before`."""
    deleted: set[str] = field(default_factory=set)


class SharedStore:
    """Keys are `<kind>:<name>`. Call `refresh` before reading and `flush` after `put`."""

    def __init__(self, admin: Admin, folder: StateFolder) -> None:
        self.error: KafkaError | None = None
        """Why the last refresh did not reach the topic's end. Being denied is no error."""
        self.restarts = 0
        """How often the content was replaced as a whole."""
        self._mirror = CompactedTopic(
            admin, STATE_TOPIC, "memory and exemptions stay in this node's state folder"
        )
        self._folder = folder
        self._cluster_id = ""
        self._changed: Entries = {}
        self._unsent: Entries = {}
        self._replaced: Entries = {}
        """For each unsent key, what the topic was believed to hold."""
        self._unsent_content = b""
        self._unsent_in_file = 0
        self._published: dict[str, Entry] = {}
        self._origin: Origin | None = None
        """Of `_published`."""
        self._restored: dict[str, Entry] = {}
        """What the topic has lost, until it is written back."""
        self._recovery = "", 0.0
        """The warning about the last such loss, and until when it is shown."""
        self._restart: _Restart | None = None
        self._keys: dict[str, set[str]] = {}
        """By kind. Some may have been deleted since."""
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

    @property
    def recovery(self) -> str | None:
        """A warning, if the topic has lately lost its content. It has been logged."""
        warning, until = self._recovery
        return warning if time.monotonic() < until else None

    def get(self, kind: str, name: str) -> Entry | None:
        return self._entry(f"{kind}:{name}")

    def names(self, kind: str) -> set[str]:
        keys = self._keys.setdefault(kind, set())
        keys -= {key for key in keys if self._entry(key) is None}
        return {key.partition(":")[2] for key in keys}

    def put(self, kind: str, name: str, entry: Entry | None) -> None:
        key = f"{kind}:{name}"
        if entry != self._entry(key):
            self._changed[key] = entry
            self._index(key)

    async def refresh(self, cluster_id: str) -> None:
        """Read the topic to its end, or else fall back on the copy. Creates nothing."""
        self._cluster_id = cluster_id
        if time.monotonic() >= self._denied_until:
            try:
                await self._mirror.read(self._receive, self._start_over)
                self.error, self._has_content, self._is_current = None, True, True
                self._origin = self._mirror.origin
            except Denied as error:
                self._mirror.topic.warn_unusable(error)
                self.error, self._is_current = None, False
                self._denied_until = time.monotonic() + timings.CHECK_TOPIC_EVERY_S
            except KafkaError as error:
                self.error, self._is_current = error, False
        if self._restart:
            self._recover(self._restart)
        if not self._has_content:
            self._published, self._origin = self._read_copy(), self._read_origin()
            self._has_content = True
            for key in self._published:
                self._index(key)
        self._load_unsent()

    async def flush(self) -> None:
        """Make what was `put` durable: in the topic if it takes it, else in the folder."""
        if not (self._changed or self._unsent_content or self._restored):
            return
        async with self._folder.lock():
            self._load_unsent()
            changed = dict(self._changed)
            restored = dict(self._restored) if self._is_current else {}
            pending = restored | self._unsent | changed
            replaced = {key: self._replaced.get(key, self._published.get(key)) for key in pending}
            if await self._publish(pending):
                for key, entry in pending.items():
                    self._receive(key, entry, 0)
                pending = {}
            await self._save_unsent(pending, replaced)
            for key in restored:
                self._restored.pop(key, None)
            for key, entry in changed.items():
                if self._changed.get(key) is entry:
                    self._changed.pop(key, None)

    async def save_copy(self) -> None:
        """Keep the copy up to date, and the topic's config fit to keep its records."""
        if self._is_current:
            await self._mirror.topic.look_after()
        if self._copy_is_behind and not (self.error or self._restored or self._restart):
            self._copy_is_behind = False
            copy, origin = StateFile(dict(self._published)), self._origin or Origin()
            if origin.topic_id is None and self._is_current:  # This process has only just created the topic.
                with suppress(KafkaError):
                    origin = replace(origin, topic_id=await self._mirror.topic_id())
            async with self._folder.lock():
                await off_loop(lambda: self._folder.replace_in_pieces(self._copy_name, copy.pieces()))
                await off_loop(lambda: self._folder.replace(self._origin_name, dump_origin(origin)))

    @property
    def _copy_name(self) -> str:
        return f"state-{self._cluster_id}.json"

    @property
    def _origin_name(self) -> str:
        return f"origin-{self._cluster_id}.json"

    @property
    def _unsent_name(self) -> str:
        return f"unsent-{self._cluster_id}.json"

    def _entry(self, key: str) -> Entry | None:
        for layer in (self._changed, self._unsent, self._restored, self._published):
            if key in layer:
                return layer[key]
        return None

    def _start_over(self) -> None:
        before = self._published | self._restored if self._has_content else None
        self._restart = self._restart or _Restart(before, self._origin, self._copy_is_behind)
        self._copy_is_behind |= bool(before)
        self._published, self._restored = {}, {}
        self.restarts += 1

    def _recover(self, restart: _Restart) -> None:
        """Put back what the topic has lost. It does not wait, so no task sees the state without that."""
        then = self._read_origin() if restart.before is None else restart.origin
        now = self._mirror.origin
        if may_be_lost(then, now):
            mentioned = self._published.keys() | restart.deleted
            try:
                before = self._best_known(restart)
            except StateError:
                if restart.before is None and (not mentioned or (then and then.topic_id)):
                    raise
                before = restart.before or {}  # The next save replaces the damaged copy.
            if was_lost(before, then, now, mentioned):
                self._restored = recovered(before, self._published, mentioned)
        self._restart = None
        for key in self._restored:
            self._index(key)
        if self._restored:
            warning = recovery_in_words(STATE_TOPIC, self._restored)
            self._recovery = warning, time.monotonic() + RECOVERY_SHOWN_S
            log.warning("%s", warning)

    def _best_known(self, restart: _Restart) -> dict[str, Entry]:
        """A command may have saved an exemption into the copy since this process last read the topic."""
        if restart.before is None:
            return self._read_copy()
        if not is_as_far(self._read_origin(), restart.origin):
            return restart.before
        copy = self._read_copy()
        return copy if copy and not restart.was_unsaved else restart.before | copy

    def _read_copy(self) -> dict[str, Entry]:
        copy = StateFile.parse(self._folder.read(self._copy_name), self._folder.path / self._copy_name)
        return {key: entry for key, entry in copy.entries.items() if entry is not None}

    def _read_origin(self) -> Origin | None:
        return parse_origin(self._folder.read(self._origin_name))

    def _index(self, key: str) -> None:
        self._keys.setdefault(key.partition(":")[0], set()).add(key)

    def _receive(self, key: str, entry: Entry | None, at_ms: int) -> None:
        if entry is not None and not is_known_version(entry) and key.partition(":")[0] not in KINDS:
            raise ValueError("not an entry of elman's")
        if entry != self._published.get(key):
            self._copy_is_behind = True
        self._restored.pop(key, None)
        if entry is None:
            self._published.pop(key, None)
            if self._restart:
                self._restart.deleted.add(key)
        else:
            self._published[key] = entry
            self._index(key)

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
            self._take_unsent(content, StateFile.parse(content, self._folder.path / self._unsent_name))
        if self._is_current:
            for key in [key for key in self._unsent if self._published.get(key) != self._replaced.get(key)]:
                del self._unsent[key]
                self._replaced.pop(key, None)

    async def _save_unsent(self, entries: Entries, replaced: Entries) -> None:
        # A deletion of what the topic never had need not be kept, or the file would grow for ever.
        entries = {key: entry for key, entry in entries.items() if entry != replaced[key]}
        replaced = {key: replaced[key] for key in entries}
        if entries != self._unsent or len(entries) != self._unsent_in_file:
            unsent = StateFile(entries, replaced)
            content = b"".join(unsent.pieces()) if entries else b""
            await off_loop(lambda: self._folder.replace(self._unsent_name, content))
            self._take_unsent(content, unsent)

    def _take_unsent(self, content: bytes, unsent: StateFile) -> None:
        self._unsent_content, self._unsent_in_file = content, len(unsent.entries)
        self._replaced = {key: unsent.replaced.get(key) for key in unsent.entries}
        self._unsent = dict(unsent.entries)
        for key in self._unsent:
            self._index(key)
