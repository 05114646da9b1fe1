"""Sorts the audit lines of a report's period into each topic's exemptions, holds, adjustments and changes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from fnmatch import fnmatchcase

from elman.audit.record import AuditRecord, Outcome
from elman.audit.wording import cause_of, expired_records, format_change
from elman.policy.actions import Action
from elman.policy.exemptions import Exemption
from elman.policy.report.periods import Period
from elman.policy.rules import is_pattern
from elman.report.shape import ReportEvent
from elman.text import count

MAX_EVENTS = 100
"""Of each kind, for one topic."""
_LISTS: dict[str, str] = {Action.HOLD: "holds", Action.ADJUST: "adjustments", Action.LOST: "losses"}


class TopicEvents:
    """Holds one topic's first events of each kind, and counts the rest."""

    __slots__ = ("lists", "lost_unread", "omitted")

    def __init__(self) -> None:
        self.lists: dict[str, list[ReportEvent]] = {}
        self.omitted: Counter[str] = Counter()
        self.lost_unread = 0

    def add_line(self, line: AuditRecord) -> None:
        if line.action == Action.LOST:
            self.lost_unread += line.records or 0
        name = _LISTS.get(line.action, "changes")
        if len(events := self.lists.setdefault(name, [])) < MAX_EVENTS:
            events.append(_event_of(line))
        else:
            self.omitted[name] += 1


class Exemptions:
    """Holds the exemptions that overlap the period, by pattern. It needs the lines from before it too."""

    def __init__(self, period: Period) -> None:
        self._period = period
        self._by_pattern: dict[str, list[ReportEvent]] = defaultdict(list)
        self._globs: set[str] = set()

    def add_line(self, line: AuditRecord) -> None:
        if not line.topic or line.outcome == Outcome.FAILED or line.action == Action.EXEMPT_EXPIRE:
            return
        events = self._by_pattern[line.topic]
        if events and (events[-1].until_ms or line.at_ms) >= line.at_ms:
            events[-1] = replace(events[-1], until_ms=line.at_ms)
        until_ms = _time_of(line.after.get("until"))
        if line.action == Action.EXEMPT_ADD:
            self._add(
                ReportEvent(line.at_ms, until_ms, line.action, line.topic, _by(line), line.note, line.id)
            )
        elif until_ms and len(events) > 1:  # The one that the removed exemption had replaced is back.
            events.append(replace(events[-2], at_ms=line.at_ms, until_ms=until_ms))

    def add_in_force(self, exemptions: Iterable[Exemption]) -> None:
        """For those whose lines have left the audit log."""
        for one in exemptions:
            if not self._by_pattern.get(one.pattern):
                times = one.created_at_ms, one.expires_at_ms
                self._add(
                    ReportEvent(*times, Action.EXEMPT_ADD, one.pattern, one.principal, one.reason, None)
                )

    def covering(self, topic: str) -> list[ReportEvent]:
        patterns = [topic, *(glob for glob in self._globs if fnmatchcase(topic, glob))]
        events = (event for pattern in patterns for event in self._by_pattern.get(pattern, ()))
        start, end = self._period
        found = [event for event in events if event.at_ms < end and (event.until_ms or end) > start]
        return sorted(found, key=lambda event: event.at_ms)

    def _add(self, event: ReportEvent) -> None:
        self._by_pattern[event.what].append(event)
        if is_pattern(event.what):
            self._globs.add(event.what)


def _event_of(line: AuditRecord) -> ReportEvent:
    what = count(line.records or 0, "record") if line.action == Action.LOST else format_change(line)
    if line.action == Action.DELETED and what:
        what = f"(it had {what})"
    if line.outcome and line.outcome != Outcome.APPLIED:
        what += f" (outcome {line.outcome})"
    by = None if line.action == Action.LOST else _by(line)
    return ReportEvent(line.at_ms, None, line.action, what, by, _why(line), line.id)


def _by(line: AuditRecord) -> str | None:
    return line.principal and (f"{line.principal}@{line.node}" if line.node else line.principal)


def _why(line: AuditRecord) -> str | None:
    """A sweep's note also advises the admin of that moment, so only its facts are given."""
    if line.action not in (Action.HOLD, Action.ADJUST, Action.CORRECT):
        return line.error or line.note
    facts = [f"because {cause_of(line)}"]
    if expired := expired_records(line):
        facts.append(f"it {'expired' if line.outcome == Outcome.APPLIED else 'would expire'} {expired}")
    return "; ".join(filter(None, (*facts, line.error)))


def _time_of(text: str | None) -> int | None:
    with suppress(ValueError):
        return int(datetime.fromisoformat(text or "").timestamp() * 1000)
    return None
