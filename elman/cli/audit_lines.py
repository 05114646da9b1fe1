"""Prints audit lines as they are read, so that no listing is in memory as a whole."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence

import click

from elman.audit.record import AuditRecord, Outcome
from elman.audit.wording import expired_records, format_change
from elman.cli import output
from elman.cli.output import Cell
from elman.clock import format_time
from elman.policy.actions import Action
from elman.policy.decide import Reason
from elman.text import group_name

ROWS_AT_ONCE = 5000
"""A table's columns are aligned over this many rows. A shorter listing also leaves its empty columns out."""
MAX_CHANGE_WIDTH = 60
"""A longer change, such as a reload's, moves to the last column, where it widens no other row."""
_HEADERS = ("ID", "TIME", "ACTION", "TOPIC", "CHANGE", "REASON", "OUTCOME", "BY", "DETAIL")
_OUTCOME_STYLES: dict[str | None, str] = {
    Outcome.APPLIED: "green",
    Outcome.FAILED: "red",
    Outcome.UNKNOWN: "yellow",
}


class Printer(ABC):
    def __init__(self) -> None:
        self.lines = 0

    def add(self, records: Sequence[AuditRecord]) -> None:
        self.lines += len(records)
        self._print(records)

    def flush(self) -> None:  # noqa: B027
        """Print what is waiting."""

    def end(self, *, complete: bool) -> None:  # noqa: B027
        """The history has been read to its end."""

    @abstractmethod
    def _print(self, records: Sequence[AuditRecord]) -> None: ...


class JsonLines(Printer):
    def _print(self, records: Sequence[AuditRecord]) -> None:
        click.echo("".join(f"{json.dumps(record.to_json())}\n" for record in records), nl=False)


class JsonDocument(Printer):
    def __init__(self) -> None:
        super().__init__()
        self._items = output.JsonItems()

    def end(self, *, complete: bool) -> None:
        self._items.end(complete=complete)

    def _print(self, records: Sequence[AuditRecord]) -> None:
        self._items.add([record.to_json() for record in records])


class Rows(Printer):
    def __init__(self, *, follow: bool) -> None:
        super().__init__()
        self._table, self._follow = output.Table(_HEADERS), follow
        self._waiting: list[list[Cell]] = []

    def flush(self, *, is_all: bool = False) -> None:
        if self._waiting:
            self._table.add(self._waiting, is_all=is_all)
            self._waiting = []

    def end(self, *, complete: bool) -> None:
        self.flush(is_all=not (self._table.has_rows or self._follow))

    def _print(self, records: Sequence[AuditRecord]) -> None:
        self._waiting += map(_row, records)
        if len(self._waiting) >= ROWS_AT_ONCE:
            self.flush()


def printer_for(*, as_json: bool, follow: bool) -> Printer:
    if as_json:
        return JsonLines() if follow else JsonDocument()
    return Rows(follow=follow)


def _row(record: AuditRecord) -> list[Cell]:
    change, detail = format_change(record), _detail(record)
    if len(change) > MAX_CHANGE_WIDTH:
        change, detail = "", ". ".join(filter(None, (change, detail)))
    return [
        record.id,
        format_time(record.at_ms),
        record.action,
        record.topic or "",
        change,
        record.hold or record.reason or "",
        (record.outcome or "", _OUTCOME_STYLES.get(record.outcome, "")),
        f"{record.principal}@{record.node}" if record.principal else "someone else",
        detail,
    ]


def _detail(record: AuditRecord) -> str:
    if record.error:
        return record.error
    if record.action == Action.ADJUST and record.reason != Reason.RESTORED:
        return f"for {group_name(record.group)}" if record.broker is None else f"for broker {record.broker}"
    # The notes that a sweep writes are too long for a table.
    if record.note and record.action not in (Action.HOLD, Action.OBSERVED, Action.APPEARED, Action.CORRECT):
        return record.note
    if expired := expired_records(record):
        return f"{'would expire' if record.action == Action.HOLD else 'expires'} {expired}"
    return ""
