"""Works out a topic's settings over time, and for which of that time there is evidence.

A summary says what the topic's values were when it was written. The audit lines of its day lead back from
there, each by its `before`. If they do not lead to the previous summary's values, a line is missing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from elman.policy.durations import DAY
from elman.policy.recorded import DEFAULT, UNKNOWN_VALUES, Values, by_key, with_values
from elman.policy.report.day import Finding, Findings
from elman.policy.report.periods import OPEN_END, Period, common, merged, within, without
from elman.policy.retention import Retention

_DECISIVE_KEYS = ("retention.ms", "retention.bytes", "cleanup.policy")
LOOK_BACK_MS = 2 * DAY
"""A timeline needs the lines from this long before its period, to check its first day too."""


@dataclass(frozen=True, slots=True)
class Terms:
    """What was in force for a topic."""

    rule: str
    min: Retention
    max: Retention
    values: Values


class Span(NamedTuple):
    from_ms: int
    to_ms: int
    terms: Terms


class Change(NamedTuple):
    """One audit line's effect. A value of None is not known."""

    at_ms: int
    before: Mapping[str, str | None]
    after: Mapping[str, str | None]
    is_write: bool = False
    """A write's `before` is what it replaced, which someone else may have set only a moment earlier."""


@dataclass(frozen=True, slots=True)
class Watch:
    """What one summary says of all its topics. Both lists lie within `period`."""

    period: Period
    written_at_ms: int
    pause_ms: int
    watched: Sequence[Period]
    looked: Sequence[Period]

    def has_seen(self, at_ms: int) -> bool:
        """The sweep after which the summary was written counts too, although a new policy puts it outside."""
        is_last_sweep = at_ms >= self.written_at_ms - self.pause_ms
        return is_last_sweep or any(start <= at_ms <= end for start, end in self.watched)


class Timeline:
    """Holds one topic's spans within the report's period, and its changes that no summary has covered yet.

    It is given lines and summaries in the order of their times.
    """

    __slots__ = (
        "_changes", "_lines_from_ms", "_period", "_until_ms", "_values", "absent", "findings", "known",
        "looked", "oldest_age_ms", "pause_ms", "spans", "unexplained",
    )  # fmt: skip

    def __init__(self, period: Period, lines_from_ms: int) -> None:
        """Lines from before `lines_from_ms` may be missing."""
        self.spans: list[Span] = []
        self.known: list[Period] = []
        """When a node watched the topic and could read it, and the lines account for all its changes."""
        self.looked: list[Period] = []
        """When the ages of its records were measured."""
        self.absent: list[Period] = []
        """When it did not exist."""
        self.unexplained: list[Period] = []
        self.findings: dict[Finding, list[Period]] = {}
        self.oldest_age_ms: int | None = None
        self.pause_ms = 0
        self._period, self._lines_from_ms = period, lines_from_ms
        self._changes: list[Change] = []
        self._until_ms, self._values = 0, UNKNOWN_VALUES
        """The end of the last summary, and the values at that time."""

    @property
    def life(self) -> list[Period]:
        return without([self._period], self.absent)

    def add_change(self, change: Change) -> None:
        """A crash can repeat a line."""
        is_repeat = bool(self._changes) and self._changes[-1][1:] == change[1:] and bool(change.after)
        if self._until_ms < self._period[1] and not is_repeat:
            self._changes.append(change)

    def add_deletion(self, at_ms: int) -> None:
        self.absent = merged([*self.absent, (at_ms, OPEN_END)])

    def add_appearance(self, at_ms: int, *, is_new: bool) -> None:
        """A topic that is not known to be new may have existed before, unless it was seen to be deleted."""
        if self.absent and self.absent[-1][1] == OPEN_END:
            self.absent[-1] = self.absent[-1][0], at_ms
        elif is_new and not (self.absent or self._until_ms):
            self.absent = [(0, at_ms)]

    def widen_life(self, watched: Sequence[Period]) -> None:
        """A topic that was found after an unwatched time may have been there for all of that time."""

        def last_seen_absent(found_ms: int) -> int:
            return max((min(end, found_ms) for start, end in watched if start < found_ms), default=0)

        widened = ((start, end if end == OPEN_END else last_seen_absent(end)) for start, end in self.absent)
        self.absent = [(start, end) for start, end in widened if start < end]

    def add_summary(self, watch: Watch, terms: Terms, findings: Findings, oldest_age_ms: int | None) -> None:
        start, end = watch.period
        if end <= self._until_ms or self._until_ms >= self._period[1]:
            return
        spans, is_explained, end_values = self._traced_back(watch, terms)
        if start == self._until_ms and start >= self._period[0] - LOOK_BACK_MS:
            is_explained = is_explained and _agree(by_key(self._values), spans[0].terms.values)
        part = max(start, self._until_ms, self._period[0]), min(end, self._period[1])
        self._changes = [change for change in self._changes if change.at_ms >= end]
        self._until_ms, self._values = end, end_values
        if part[0] < part[1]:
            self._add_part(part, watch, spans, findings, is_explained=is_explained)
            if oldest_age_ms is not None:
                self.oldest_age_ms = max(oldest_age_ms, self.oldest_age_ms or 0)

    def _traced_back(self, watch: Watch, terms: Terms) -> tuple[list[Span], bool, Values]:
        """The spans of the summary's day, whether each line fits the next, and the values at its end."""
        (start, end), is_explained = watch.period, True
        spans, to_ms, end_values = [], OPEN_END, terms.values
        for change in reversed(self._changes):
            if start <= change.at_ms <= watch.written_at_ms:
                spans.append(Span(change.at_ms, to_ms, terms))
                is_explained = is_explained and _agree(change.after, terms.values)
                # Where no leader watched, a change of someone else's before a write may have no line.
                is_in_doubt = change.is_write and not watch.has_seen(change.at_ms)
                before = dict.fromkeys(change.before) if is_in_doubt else change.before
                values, to_ms = with_values(terms.values, before), change.at_ms
                terms = Terms(terms.rule, terms.min, terms.max, values)
                if change.at_ms >= end:
                    end_values = values
        return [Span(start, to_ms, terms), *reversed(spans)], is_explained, end_values

    def _add_part(
        self, part: Period, watch: Watch, spans: Sequence[Span], findings: Findings, *, is_explained: bool
    ) -> None:
        self.pause_ms = max(self.pause_ms, watch.pause_ms)
        for kind, periods in findings.items():
            if found := within(periods, part):
                self.findings[kind] = merged([*self.findings.get(kind, ()), *found])
        unexplained = within([(0, self._lines_from_ms - watch.pause_ms)], part) if is_explained else [part]
        self.unexplained[-1:] = merged([*self.unexplained[-1:], *unexplained])
        known = []
        for span in spans:
            for from_ms, to_ms in within([span[:2]], part):
                self._add_span(Span(from_ms, to_ms, span.terms))
                if _is_known(span.terms.values):
                    known.append((from_ms, to_ms))
        known = without(without(common(known, watch.watched), unexplained), findings.get(Finding.UNREAD, ()))
        looked = without(within(watch.looked, part), findings.get(Finding.UNDATED, ()))
        self.known[-1:] = merged([*self.known[-1:], *known])
        self.looked[-1:] = merged([*self.looked[-1:], *looked])

    def _add_span(self, span: Span) -> None:
        last = self.spans[-1] if self.spans else None
        if last and last.to_ms == span.from_ms and last.terms == span.terms:
            self.spans[-1] = last._replace(to_ms=span.to_ms)
        else:
            self.spans.append(span)


@lru_cache(maxsize=256)
def _is_known(values: Values) -> bool:
    known = by_key(values)
    return all(known.get(key, DEFAULT) != DEFAULT for key in _DECISIVE_KEYS)


def _agree(said: Mapping[str, str | None], values: Values) -> bool:
    known = by_key(values)
    pairs = ((value, known.get(key)) for key, value in said.items())
    return all(one == other or {one, other} & {None, DEFAULT} for one, other in pairs)
