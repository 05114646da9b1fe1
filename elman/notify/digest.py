"""Gathers any number of audit lines into counts and the worst few, in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from elman.audit.record import AuditRecord
from elman.policy.actions import Action

WORST_FEW = 5
_MOST_URGENT_FIRST = (Action.LOST, Action.RISK, Action.HOLD, Action.ADJUST)


@dataclass(slots=True)
class Section:
    """The lines of one action."""

    action: str
    count: int = 0
    records: int = 0
    """The sum of the lines' `records`."""
    worst: list[AuditRecord] = field(default_factory=list)


class Digest:
    def __init__(self) -> None:
        self.count = 0
        self.first: AuditRecord | None = None
        self.newest_ms = self.oldest_ms = 0
        self._sections: dict[str, Section] = {}

    @property
    def sections(self) -> list[Section]:
        def urgency(section: Section) -> int:
            return (*_MOST_URGENT_FIRST, section.action).index(section.action)

        return sorted(self._sections.values(), key=urgency)

    def add(self, records: Iterable[AuditRecord]) -> None:
        for record in records:
            if self.first is None:
                self.first, self.oldest_ms = record, record.at_ms
            self.oldest_ms, self.newest_ms = (
                min(self.oldest_ms, record.at_ms),
                max(self.newest_ms, record.at_ms),
            )
            self.count += 1
            section = self._sections.setdefault(record.action, Section(record.action))
            section.count += 1
            section.records += record.records or 0
            section.worst = sorted([*section.worst, record], key=_worst_first)[:WORST_FEW]


def _worst_first(record: AuditRecord) -> tuple[bool, float, bool, int]:
    """Failures, then the nearest deadline, then consumers that are behind, then the most records."""
    impact = record.impact or {}
    records = record.records or impact.get("records")
    return (
        record.error is None,
        float("inf") if record.due_at_ms is None else record.due_at_ms,
        not impact.get("unreadGroups"),
        -records if isinstance(records, int) else 0,
    )
