"""What the leader has watched since its last summary, and what it has found of each topic."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from elman.policy.durations import DAY, HOUR
from elman.policy.report.periods import OPEN_END, Period, merged, within, without

LOOK_COVERS_MS = HOUR
"""A look at the records' ages stands for this long before and after it."""
MAX_PERIODS = 100
MAX_FINDING_PERIODS = 5


class Finding(StrEnum):
    """What the audit lines alone would not tell of a topic."""

    UNREAD = "unread"
    """Its settings could not be read, or differ between its replicas."""
    UNDATED = "undated"
    """Its records' ages could not be measured."""
    UNSIZED = "unsized"
    """It has a `retention.bytes`, and its size could not be measured."""
    OVERDUE = "overdue"
    SIZE_LIMIT = "size_limit"
    REMOVED_EARLY = "removed_early"
    DELETED = "deleted"


Findings = Mapping[Finding, tuple[Period, ...]]


@dataclass(frozen=True, slots=True)
class Day:
    """It lasts until the first sweep after midnight UTC, or until the policy changes."""

    from_ms: int
    until_ms: int
    """The end of the last sweep."""
    pause_ms: int
    """The longest pause between two sweeps that counts as watched."""
    watched: tuple[Period, ...] = ()
    looked: tuple[Period, ...] = ()

    @property
    def is_past_midnight(self) -> bool:
        return self.until_ms // DAY > self.from_ms // DAY

    @property
    def awaits_look(self) -> bool:
        """Whether no look covers the latest sweeps, and one that came now would cover them all."""
        unlooked = without(self.watched[-1:], self.looked)
        return bool(unlooked) and self.until_ms - unlooked[0][0] < LOOK_COVERS_MS

    def with_more(self, watched: Sequence[Period], looked: Sequence[Period], pause_ms: int) -> "Day":
        """If there are too many periods, the shortest lose their credit."""
        all_watched = _longest(merged([*self.watched, *watched], pause_ms))
        until_ms = max([self.until_ms, *(end for _, end in watched)])
        return Day(self.from_ms, until_ms, pause_ms, all_watched, _longest(merged([*self.looked, *looked])))

    def next(self, *, is_same_policy: bool) -> "Day":
        """The day that begins where this one ends. A look under another policy says nothing of it."""
        end = self.until_ms
        looked = within(self.looked, (end, OPEN_END)) if is_same_policy else ()
        return replace(self, from_ms=end, watched=((end, end),), looked=tuple(looked))


def covered_by_look(at_ms: int) -> Period:
    return at_ms - LOOK_COVERS_MS, at_ms + LOOK_COVERS_MS


def noted(
    findings: Findings, checked: Collection[Finding], found: Collection[Finding], at_ms: int, pause_ms: int
) -> Findings:
    """Begin a period for each finding that is new, and end that of each which was checked and not found.

    A blindness that ends soon is dropped, as a short pause between two sweeps or two looks is.
    """
    forgiven_ms = {Finding.UNREAD: pause_ms, Finding.UNDATED: LOOK_COVERS_MS, Finding.UNSIZED: LOOK_COVERS_MS}
    result = {}
    for kind in Finding:
        periods = list(findings.get(kind, ()))
        is_open = bool(periods) and periods[-1][1] == OPEN_END
        if kind in found and not is_open:
            periods.append((at_ms, OPEN_END))
        elif is_open and kind in checked and kind not in found:
            start, _ = periods.pop()
            if at_ms - start > forgiven_ms.get(kind, -1):
                periods.append((start, max(at_ms, start + 1)))
        if len(periods) > MAX_FINDING_PERIODS:
            periods[:2] = [(periods[0][0], periods[1][1])]
        if periods:
            result[kind] = tuple(periods)
    return result


def still_open(findings: Findings) -> Findings:
    return {kind: periods[-1:] for kind, periods in findings.items() if periods[-1][1] == OPEN_END}


def _longest(periods: list[Period]) -> tuple[Period, ...]:
    """The last is always kept, since it may grow."""
    by_length = sorted(periods[:-1], key=lambda period: period[0] - period[1])
    return (*sorted(by_length[: MAX_PERIODS - 1]), *periods[-1:])
