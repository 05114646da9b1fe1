"""The write-ahead journal and the audit file, kept so that each intent ends as exactly one line.

`journal.jsonl` holds the intents that have no audit line yet, in the audit format. Finishing appends the
lines first and rewrites the journal second. After a crash between the two, the lines are the last ones in
the file, because whoever takes the lock next looks there before it appends anything.
"""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from elman.audit.file import AuditFile
from elman.audit.record import Action, AuditRecord
from elman.audit.wording import log_line
from elman.tasks import off_loop

JOURNAL = "journal.jsonl"

log = logging.getLogger("elman.changes")


class AuditLog:
    def __init__(self, file: AuditFile) -> None:
        self.file = file
        self.folder = file.folder
        self.listeners: list[Callable[[AuditRecord], None]] = []
        """Each is told of every line that this process writes."""
        self._journal: tuple[bytes, tuple[AuditRecord, ...]] = b"", ()
        self._is_recovered = False
        """No intent in the journal has its line. That is known only while the lock stays held."""

    def open_intents(self) -> list[AuditRecord]:
        """The file is read each time, since other processes share it, and parsed only if it has changed."""
        content, (known, intents) = self.folder.read(JOURNAL), self._journal
        if content != known:
            intents = tuple(filter(None, map(AuditRecord.from_line, content.splitlines())))
            self._journal = content, intents
        return list(intents)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Take the folder. Raises StateError unless lines can be written."""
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
        await off_loop(lambda: self._rewrite(drop={intent.id for intent in intents}, add=intents))

    async def write(self, records: Sequence[AuditRecord]) -> None:
        """Append the lines, which closes the intents with the same ids."""
        if records:
            async with self.locked():
                await off_loop(lambda: self._append(records))
        for record in records:
            level = logging.WARNING if record.error or record.action == Action.HOLD else logging.INFO
            if log.isEnabledFor(level):
                log.log(level, "%s", log_line(record), extra={"fields": record.to_json()})
            for listener in self.listeners:
                listener(record)

    def _recover(self) -> None:
        if intents := self.open_intents():
            # One more than the intents: a torn line may follow theirs.
            self._rewrite(drop=self.file.last_ids(len(intents) + 1))
        self.file.prepare()

    def _append(self, records: Sequence[AuditRecord]) -> None:
        open_ids = {intent.id for intent in self.open_intents()}
        self._is_recovered = False
        self.file.append(sorted(records, key=lambda record: record.id in open_ids))
        self._rewrite(drop={record.id for record in records})
        self._is_recovered = True

    def _rewrite(self, drop: set[str], add: Sequence[AuditRecord] = ()) -> None:
        intents = self.open_intents()
        kept = (*(intent for intent in intents if intent.id not in drop), *add)
        if add or len(kept) < len(intents):
            content = b"".join(intent.to_line() for intent in kept)
            self.folder.replace(JOURNAL, content)
            self._journal = content, kept
