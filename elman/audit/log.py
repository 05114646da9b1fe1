"""Writes the journal of intents and the audit file, so that each intent ends as exactly one audit line.

`journal.jsonl` holds the intents that have no audit line yet, in the audit format. To close intents, their
lines are appended to the audit file first, and the journal is rewritten second. A crash in between leaves
them in both. Whoever takes the lock next finds those lines at the end of the audit file, before it appends
anything, and drops their intents from the journal.
"""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from elman.audit.capping import capped
from elman.audit.file import AuditFile
from elman.audit.record import AuditRecord
from elman.audit.wording import log_line
from elman.policy.actions import Action
from elman.policy.decide import Reason
from elman.tasks import off_loop

JOURNAL = "journal.jsonl"
_WARNINGS = (Action.HOLD, Action.RISK, Action.LOST)

log = logging.getLogger("elman.changes")


class AuditLog:
    """Holds the journal as it was last read, and whether it is recovered.

    It is recovered when no intent in it has an audit line. That is known only while this process holds the
    folder's lock, so `locked` recovers it each time that it takes the lock, and again after a failed append.
    """

    def __init__(self, file: AuditFile) -> None:
        self.file = file
        self.folder = file.folder
        self.listeners: list[Callable[[AuditRecord], None]] = []
        """Each is called with every line that this process writes."""
        self._journal: tuple[bytes, tuple[AuditRecord, ...]] = b"", ()
        self._is_recovered = False

    def open_intents(self) -> list[AuditRecord]:
        """The file is read each time, since other processes share it, and parsed only if it has changed."""
        content = self.folder.read(JOURNAL)
        last_content, intents = self._journal
        if content != last_content:
            intents = tuple(filter(None, map(AuditRecord.from_line, content.splitlines())))
            self._journal = content, intents
        return list(intents)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Hold the folder's lock. Raises StateError if audit lines cannot be written."""
        async with self.folder.lock():
            if self._is_recovered:
                yield
                return
            await off_loop(self._recover)
            try:
                self._is_recovered = True
                yield
            finally:
                self._is_recovered = False

    async def intend(self, intents: Sequence[AuditRecord]) -> None:
        """Make the intents durable. Call it under `locked`, before the request is sent."""
        ids = {intent.id for intent in intents}
        await off_loop(lambda: self._rewrite_journal(drop=ids, add=list(map(capped, intents))))

    async def write(self, records: Sequence[AuditRecord]) -> None:
        """Append the lines, which closes the intents with the same ids."""
        records = list(map(capped, records))
        if records:
            async with self.locked():
                await off_loop(lambda: self._append(records))
        for record in records:
            is_warning = record.error or record.action in _WARNINGS or record.reason == Reason.DISK_PRESSURE
            level = logging.WARNING if is_warning else logging.INFO
            if log.isEnabledFor(level):
                brief = replace(record, summary=None) if record.summary else record
                log.log(level, "%s", log_line(record), extra={"fields": brief.to_json()})
            for listener in self.listeners:
                listener(record)

    def _recover(self) -> None:
        if intents := self.open_intents():
            # Read one extra line, because a torn line may follow the intents' lines.
            self._rewrite_journal(drop=self.file.last_ids(len(intents) + 1))
        self.file.prepare()

    def _append(self, records: Sequence[AuditRecord]) -> None:
        open_ids = {intent.id for intent in self.open_intents()}
        self._is_recovered = False
        # The lines that close intents go last, which is where `_recover` looks for them.
        self.file.append(sorted(records, key=lambda record: record.id in open_ids))
        self._rewrite_journal(drop={record.id for record in records})
        self._is_recovered = True

    def _rewrite_journal(self, drop: set[str], add: Sequence[AuditRecord] = ()) -> None:
        intents = self.open_intents()
        kept = (*(intent for intent in intents if intent.id not in drop), *add)
        if add or len(kept) < len(intents):
            content = b"".join(intent.to_line() for intent in kept)
            self.folder.replace(JOURNAL, content)
            self._journal = content, kept
