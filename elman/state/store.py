"""The state that all nodes share: the compacted topic `_elman.state`, backed by files in the state folder."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from elman import timings
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError
from elman.state import local_copy
from elman.state.entries import DAY, KINDS
from elman.state.local_copy import StateFile
from elman.storage.compacted_topic import CompactedTopic, Entry, LogRange, is_known_version
from elman.storage.folder import StateError, StateFolder
from elman.tasks import batched, off_loop

STATE_TOPIC = "_elman.state"
RECOVERY_SHOWN_S = 3600.0
"""How long reports carry the warning that the topic was lost."""
_KEYS_PER_WRITE = 2000
"""A first sweep stores every topic, and encoding them all at once would set the daemon's peak of memory."""

Entries = dict[str, Entry | None]
"""Changes by key. None deletes the key."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Reread:
    """What was known before the topic was read from its start, kept until the two have been compared."""

    before: dict[str, Entry] | None
    """None if this process knew nothing yet, so that the copy on disk is all there is."""
    range_before: LogRange | None
    was_unsaved: bool
    """The copy on disk may lack some of `before`."""
    deleted: set[str] = field(default_factory=set)
    """The keys for which the topic has a tombstone."""


class SharedStore:
    """A key-value store with keys of the form `<kind>:<name>`. `refresh` before reading; `flush` after `put`.

    It holds four layers of entries. A key has the value of the first layer that has the key:

    1. `_changed` has what was `put` and is not flushed yet. It is only in memory.
    2. `_unsent` has what was saved, or flushed while the topic could not be written. It mirrors a file that
       all processes of this folder share. Each change records the entry that it replaces, and is dropped if
       the topic turns out to hold another, because it was then made on old knowledge.
    3. `_restored` has what the topic has lost, taken from the copy. The next flush writes it back.
    4. `_published` has what the topic held at the last read. Until a read succeeds, it has the copy instead.

    Each `refresh` leaves the store in one of three states:

    - Current (`_is_current`): the topic was read to its end. `flush` writes layers 1 to 3 to the topic, or
      to the file if the topic refuses them, or has lately left a write hanging (`_write_again_at`).
    - Unreachable (`error`): the read failed, so the content may be old. `flush` adds layer 1 to the file.
    - Denied (`_denied_until`): ACLs refuse the read, so this folder is the only state. `flush` does the
      same, and the topic is not asked again for some minutes.
    """

    def __init__(self, admin: Admin, folder: StateFolder) -> None:
        self.error: KafkaError | None = None
        """Why the last refresh did not reach the topic's end. Being denied does not count as an error."""
        self.rereads = 0
        """How often the topic was read from its start, which may change any entry."""
        consequence = "memory and exemptions stay in this node's state folder"
        self._compacted = CompactedTopic(admin, STATE_TOPIC, consequence)
        self.topic = self._compacted.topic
        self._folder = folder
        self._cluster_id = ""
        self._is_current = False
        self._denied_until = 0.0
        self._write_again_at = 0.0
        """After a write has failed slowly, flushes go to the file for a while. Each would hold up a sweep."""

        self._changed: Entries = {}
        self._unsent: Entries = {}
        self._restored: dict[str, Entry] = {}
        self._published: dict[str, Entry] = {}
        self._keys: dict[str, dict[str, None]] = {}
        """The keys of all layers, by kind. It may still have deleted keys, which `names` removes.

        They are in dicts, because a large set takes over twice the memory.
        """

        self._unsent_replaces: Entries = {}
        """For each unsent key, what the topic was believed to hold when the change was made."""
        self._unsent_content = b""
        """The file's bytes as last read or written, so that it is parsed only when it has changed."""
        self._unsent_in_file = 0
        """The number of changes in the file. It exceeds `len(_unsent)` after some have been dropped."""

        self._has_content = False
        """`_published` has been filled, from the topic or from the copy."""
        self._range: LogRange | None = None
        """The part of the log that `_published` was read from."""
        self._copy_is_behind = False
        """`_published` has changed since the copy was saved."""
        self._reread: _Reread | None = None
        """Set from a read that starts over until `_recover` has checked whether anything was lost."""
        self._recovery_warning: str | None = None
        self._recovery_shown_until = 0.0

    @property
    def shared(self) -> bool:
        """Whether other nodes can see all that was flushed here."""
        return not self._unsent

    def is_shared(self, kind: str) -> bool:
        """The same of one kind of entries."""
        return not any(key.startswith(f"{kind}:") for key in self._unsent)

    @property
    def denied(self) -> bool:
        """Whether ACLs keep this principal from the topic, so that unsent changes will stay unsent."""
        return time.monotonic() < self._denied_until or isinstance(self.topic.refusal, Denied)

    @property
    def recovery(self) -> str | None:
        """A warning if the topic has lately lost its content. It is in the log already."""
        return self._recovery_warning if time.monotonic() < self._recovery_shown_until else None

    def get(self, kind: str, name: str) -> Entry | None:
        return self._entry(f"{kind}:{name}")

    def names(self, kind: str) -> set[str]:
        keys = self._keys.setdefault(kind, {})
        for key in [key for key in keys if self._entry(key) is None]:
            del keys[key]
        return {key.partition(":")[2] for key in keys}

    def put(self, kind: str, name: str, entry: Entry | None) -> None:
        key = f"{kind}:{name}"
        if entry != self._entry(key):
            self._changed[key] = entry
            self._index_key(key)

    async def refresh(self, cluster_id: str) -> None:
        """Read the topic to its end, or fall back on the copy. It creates neither the topic nor a file."""
        self._cluster_id = cluster_id
        if time.monotonic() >= self._denied_until:
            try:
                await self._compacted.read(self._receive, self._start_over)
                self.error, self._has_content, self._is_current = None, True, True
                self._range = self._compacted.range_read
            except Denied as error:
                self.topic.warn_unusable(error)
                self.error, self._is_current = None, False
                self._denied_until = time.monotonic() + timings.CHECK_TOPIC_EVERY_S
            except KafkaError as error:
                self.error, self._is_current = error, False
        self._complete()

    def use_copy(self, cluster_id: str, error: KafkaError) -> None:
        """Take it that a `refresh` has failed with this error, without waiting for it to."""
        self._cluster_id, self.error, self._is_current = cluster_id, error, False
        self._complete()

    def _complete(self) -> None:
        """Add what only this node has to what was read of the topic."""
        if self._reread:
            self._recover(self._reread)
        if not self._has_content:
            self._published, self._range = self._read_copy(), self._read_copy_range()
            self._has_content = True
            for key in self._published:
                self._index_key(key)
        self._load_unsent()

    async def flush(self) -> None:
        """Make what was `put` durable: in the topic if that can be written, and otherwise in the folder."""
        if self._changed or self._unsent_content or self._restored:
            await self._make_durable(publish=True)

    async def save(self) -> None:
        """Make what was `put` durable in the folder, without waiting for Kafka. The next `flush` sends it."""
        if self._changed:
            await self._make_durable(publish=False)

    async def _make_durable(self, *, publish: bool) -> None:
        async with self._folder.lock():
            self._load_unsent()
            changed = dict(self._changed)
            restored = dict(self._restored) if self._is_current and publish else {}
            pending = restored | self._unsent | changed
            replaced = {key: self._unsent_replaces.get(key, self._published.get(key)) for key in pending}
            if publish and await self._publish(pending):
                for key, entry in pending.items():
                    self._receive(key, entry, 0)
                pending = {}
            await self._save_unsent(pending, replaced)
            for key in restored:
                self._restored.pop(key, None)
            for key, entry in changed.items():
                if self._changed.get(key) is entry:  # Another task may have put a newer value meanwhile.
                    self._changed.pop(key, None)
            self._changed = dict(self._changed)  # An emptied dict would keep the memory of its largest size.

    async def save_copy(self) -> None:
        """Bring the copy up to date, and check that the topic's config keeps its records.

        The copy is left alone while it may have entries that the topic has lost.
        """
        if self._is_current:
            await self.topic.check_config()
        if self._copy_is_behind and not (self.error or self._restored or self._reread):
            self._copy_is_behind = False  # An entry that arrives during the save sets it again.
            try:
                await self._write_copy()
            except BaseException:
                self._copy_is_behind = True
                raise

    async def _write_copy(self) -> None:
        copy, copied = StateFile(dict(self._published)), self._range or LogRange()
        if copied.topic_id is None and self._is_current:  # This process has only just created the topic.
            with suppress(KafkaError):
                copied = replace(copied, topic_id=await self.topic.topic_id())
            if self._range == LogRange():
                # Without the id, `_content_before` could not tell that a command has saved a newer copy.
                self._range = copied
        async with self._folder.lock():
            await off_loop(lambda: self._folder.replace(self._copy_name, copy.pieces()))
            await off_loop(lambda: self._folder.replace(self._range_name, local_copy.dump_range(copied)))

    @property
    def _copy_name(self) -> str:
        return f"state-{self._cluster_id}.json"

    @property
    def _range_name(self) -> str:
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
        """Set the content aside, because the topic is about to deliver all of its entries anew."""
        before = self._published | self._restored if self._has_content else None
        self._reread = self._reread or _Reread(before, self._range, self._copy_is_behind)
        if before:
            self._copy_is_behind = True
        self._published, self._restored = {}, {}
        self.rereads += 1

    def _recover(self, reread: _Reread) -> None:
        """Fill `_restored` with what the topic has lost.

        This must not await, or another task could see the state without its exemptions.
        """
        then = self._read_copy_range() if reread.before is None else reread.range_before
        now = self._compacted.range_read
        if local_copy.may_be_lost(then, now):
            keys_in_log = self._published.keys() | reread.deleted
            try:
                before = self._content_before(reread)
            except StateError:
                # A damaged copy stops elman if the topic has surely lost content, and nothing else is known.
                if reread.before is None and (not keys_in_log or (then and then.topic_id)):
                    raise
                before = reread.before or {}  # The next save replaces the damaged copy.
            if local_copy.was_lost(before, then, now, keys_in_log):
                self._restored = local_copy.entries_to_restore(before, self._published, keys_in_log)
        self._reread = None
        for key in self._restored:
            self._index_key(key)
        if self._restored:
            self._recovery_warning = local_copy.recovery_warning(STATE_TOPIC, self._restored)
            self._recovery_shown_until = time.monotonic() + RECOVERY_SHOWN_S
            log.warning("%s", self._recovery_warning)

    def _content_before(self, reread: _Reread) -> dict[str, Entry]:
        """The latest content that is known from before the reread, in memory or in the copy.

        The copy can be the newer: a command may have saved an exemption since this process last read.
        """
        if reread.before is None:
            return self._read_copy()
        if not local_copy.reaches_as_far(self._read_copy_range(), reread.range_before):
            return reread.before
        copy = self._read_copy()
        return copy if copy and not reread.was_unsaved else reread.before | copy

    def _read_copy(self) -> dict[str, Entry]:
        copy = StateFile.parse(self._folder.read(self._copy_name), self._folder.path / self._copy_name)
        return {key: entry for key, entry in copy.entries.items() if entry is not None}

    def _read_copy_range(self) -> LogRange | None:
        return local_copy.parse_range(self._folder.read(self._range_name))

    def _index_key(self, key: str) -> None:
        self._keys.setdefault(key.partition(":")[0], {})[key] = None

    def _receive(self, key: str, entry: Entry | None, at_ms: int) -> None:
        """Take in an entry that is in the topic. One that is unreadable is kept if its kind is elman's."""
        if entry is not None and not is_known_version(entry) and key.partition(":")[0] not in KINDS:
            raise ValueError("not an entry of elman's")
        # A day changes too often to save a copy for it. An old one only makes a report more careful.
        if entry != self._published.get(key) and not key.startswith(f"{DAY}:"):
            self._copy_is_behind = True
        self._restored.pop(key, None)
        if entry is None:
            self._published.pop(key, None)
            if self._reread:
                self._reread.deleted.add(key)
        else:
            self._published[key] = entry
            self._index_key(key)

    async def _publish(self, entries: Entries) -> bool:
        """Return whether the topic took the entries."""
        if self.error or time.monotonic() < max(self._denied_until, self._write_again_at):
            return False
        for keys in batched(list(entries), _KEYS_PER_WRITE):
            started = time.monotonic()
            try:
                async with asyncio.timeout(timings.WRITE_STATE_S):
                    await self._compacted.write({key: entries[key] for key in keys})
            except (KafkaError, TimeoutError):
                if time.monotonic() - started > timings.WRITE_STATE_S / 2:
                    self._write_again_at = time.monotonic() + timings.WRITE_STATE_AGAIN_S
                return False
        return True

    def _load_unsent(self) -> None:
        """Read the file, which another process may have changed, and drop what the topic has overtaken."""
        content = self._folder.read(self._unsent_name)
        if content != self._unsent_content:
            self._set_unsent(content, StateFile.parse(content, self._folder.path / self._unsent_name))
        if self._is_current:
            for key in list(self._unsent):
                if self._published.get(key) != self._unsent_replaces.get(key):
                    del self._unsent[key]
                    self._unsent_replaces.pop(key, None)

    async def _save_unsent(self, entries: Entries, replaced: Entries) -> None:
        # An entry that equals the topic's is left out. Deletions would otherwise pile up in the file.
        entries = {key: entry for key, entry in entries.items() if entry != replaced[key]}
        replaced = {key: replaced[key] for key in entries}
        if entries != self._unsent or len(entries) != self._unsent_in_file:
            unsent = StateFile(entries, replaced)
            content = b"".join(unsent.pieces()) if entries else b""
            await off_loop(lambda: self._folder.replace(self._unsent_name, content))
            self._set_unsent(content, unsent)

    def _set_unsent(self, content: bytes, unsent: StateFile) -> None:
        self._unsent_content, self._unsent_in_file = content, len(unsent.entries)
        self._unsent_replaces = {key: unsent.replaced.get(key) for key in unsent.entries}
        self._unsent = dict(unsent.entries)
        for key in self._unsent:
            self._index_key(key)
