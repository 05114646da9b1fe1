"""What searches by time have shown of one partition: which offsets were written when.

Kafka answers a search with the first record that is at least as young as was asked. So the *stamp* of an
offset, here, is the latest timestamp among the records up to it. Kafka expires a log from its start, which
makes that stamp the one that decides when the record may go.
"""

import math
from bisect import bisect_right, insort
from operator import attrgetter
from typing import NamedTuple

from elman.policy.durations import HOUR

FUTURE_MS = HOUR
"""A record that is stamped this far ahead is in the future. Less is taken for a producer's clock skew."""


class Answer(NamedTuple):
    asked_ms: int
    offset: int
    """It is the log's end if no record is that young."""
    at_ms: float
    """It is infinity if no record is that young."""


class Bracket(NamedTuple):
    """The times between which a stamp lies."""

    earliest_ms: int
    latest_ms: int


_ASKED, _OFFSET = attrgetter("asked_ms"), attrgetter("offset")


class Timeline:
    """Holds a partition's start and end offsets, and the answers so far in the order of their times."""

    __slots__ = ("_answers", "_blocker", "end", "start")

    def __init__(self, start: int, end: int) -> None:
        self.start, self.end = min(start, end), end
        self._answers: list[Answer] = []
        self._blocker: Answer | None = None

    def note(self, asked_ms: int, found: tuple[int, int] | None) -> None:
        """Take in Kafka's answer, an offset and its timestamp. A record past `end` counts as none."""
        offset, at_ms = found if found and found[0] < self.end else (self.end, math.inf)
        insort(self._answers, Answer(asked_ms, max(offset, self.start), at_ms))

    def may_be_blocked(self, now: int) -> bool:
        """Whether a search of the past has found nothing, in a log of which records may have been deleted.

        Kafka searches only the first segment that has held a record young enough. If that record was deleted
        and the segment is still there, the search finds nothing, whatever follows.
        """
        last = next((answer for answer in self._answers if answer.offset == self.end), None)
        return 0 < self.start < self.end and last is not None and last.asked_ms < now

    def note_newest(self, found: tuple[int, int] | None) -> None:
        """Take in the record with the latest timestamp. No search for an earlier time may have failed."""
        failed_ms = next(answer.asked_ms for answer in self._answers if answer.offset == self.end)
        if found and found[0] < self.end and found[1] >= failed_ms:
            self._blocker = Answer(failed_ms, *found)

    def since(self, at_ms: int) -> Answer | None:
        """The first record stamped at or after the time, or None if the answers so far do not tell."""
        if self.start == self.end:
            return Answer(at_ms, self.end, math.inf)
        index = bisect_right(self._answers, max(0, at_ms), key=_ASKED)
        if index and at_ms <= (answer := self._answers[index - 1]).at_ms:
            return answer
        return None

    @property
    def oldest_at_ms(self) -> int | None:
        """The first record's stamp. It is None for an empty log, and if Kafka has not found it."""
        first = self.since(0)
        return int(first.at_ms) if first and first.offset < self.end else None

    @property
    def undated(self) -> bool:
        """Whether the log has records, and searches by time do not tell their age.

        That happens when they have no timestamps, and while a deleted record blocks the searches.
        """
        has_found_any = bool(self._answers) and self._answers[0].offset < self.end
        return self.start < self.end and (not has_found_any or self._blocker is not None)

    def future(self, now: int) -> Answer | None:
        """The first record that is stamped in the future, if one was found."""
        if self._blocker and self._blocker.at_ms >= now + FUTURE_MS:
            return self._blocker
        found = self.since(now + FUTURE_MS)
        return found if found and found.offset < self.end else None

    def reaches(self, offset: int) -> bool:
        """Whether a search has gone back as far as the offset, or as far as any can."""
        first = self._answers[0] if self._answers else None
        return first is not None and (first.offset <= offset or first.asked_ms == 0)

    def bracket(self, offset: int, now: int) -> Bracket:
        """Where the offset's stamp lies. The searches must reach it, and the log not be `undated`."""
        answers = self._answers
        index = max(1, bisect_right(answers, offset, key=_OFFSET))
        before = answers[index - 1]
        earliest = int(before.at_ms)
        if before.offset >= offset:
            return Bracket(earliest, earliest)
        latest = min(now, answers[index].asked_ms - 1) if index < len(answers) else now
        return Bracket(earliest, max(earliest, latest))
