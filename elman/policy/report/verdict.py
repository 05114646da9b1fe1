"""Whether a topic's records were kept at least the minimum, and no longer than the maximum.

A breach that was seen fails the topic. Otherwise it passes only if there is evidence for all of its time.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from elman.policy.decide import has_cleanup_policy
from elman.policy.recorded import DEFAULT, by_key
from elman.policy.report.day import Finding
from elman.policy.report.periods import Period, common, length, merged, within, without
from elman.policy.report.timeline import Span, Terms, Timeline
from elman.policy.retention import Retention


class Verdict(StrEnum):
    """The worst comes first."""

    FAIL = "fail"
    UNKNOWN = "unknown"
    PASS = "pass"


class Cause(Enum):
    """Why a topic does not pass."""

    BELOW_MIN = auto()
    SIZE_LIMIT = auto()
    REMOVED_EARLY = auto()
    OVERDUE = auto()
    UNWATCHED = auto()
    UNEXPLAINED = auto()
    UNSEEN = auto()
    """A node watched, but did not manage this topic or could not read it."""
    UNDATED = auto()
    UNSIZED = auto()
    COMPACTED = auto()
    RECORDS_DELETED = auto()
    TOPIC_DELETED = auto()
    INCOMPLETE = auto()
    """The history could not be read whole."""


_BREACHES_OF_MIN = {Cause.BELOW_MIN, Cause.SIZE_LIMIT, Cause.REMOVED_EARLY}
_BLIND = {Cause.UNWATCHED, Cause.UNEXPLAINED, Cause.UNSEEN, Cause.INCOMPLETE}
_DOUBTS_OF_MIN = {*_BLIND, Cause.UNSIZED, Cause.COMPACTED, Cause.RECORDS_DELETED, Cause.TOPIC_DELETED}


@dataclass(frozen=True, slots=True)
class Judgement:
    causes: dict[Cause, list[Period]]
    """Each with the periods that it concerns."""
    below_min_ms: int
    above_max_ms: int
    unknown: list[Period]
    """When the topic may have existed, and its settings are not known."""

    @property
    def kept_minimum(self) -> Verdict:
        return self._verdict(_BREACHES_OF_MIN, _DOUBTS_OF_MIN)

    @property
    def within_maximum(self) -> Verdict:
        return self._verdict({Cause.OVERDUE}, {*_BLIND, Cause.UNDATED})

    def _verdict(self, breaches: set[Cause], doubts: set[Cause]) -> Verdict:
        if not breaches.isdisjoint(self.causes):
            return Verdict.FAIL
        return Verdict.PASS if doubts.isdisjoint(self.causes) else Verdict.UNKNOWN


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Nothing at all does not pass."""
    return min(verdicts, key=list(Verdict).index, default=Verdict.UNKNOWN)


def judge(timeline: Timeline, unwatched: Sequence[Period], seen: dict[Cause, list[Period]]) -> Judgement:
    """`seen` has the causes that the audit lines show by themselves, such as a deletion."""
    life = _life(timeline, unwatched)
    known = common(life, timeline.known)
    unknown, unlooked = without(life, known), without(known, timeline.looked)

    def while_(spans: Iterable[Span], periods: Sequence[Period]) -> list[Period]:
        return common(merged(span[:2] for span in spans), periods)

    spans = timeline.spans
    below = [span for span in spans if _is_below(span.terms)]
    breaches = [span for span in below if not _is_harmless(span, timeline, known)]
    causes = {
        Cause.BELOW_MIN: while_(breaches, known),
        Cause.SIZE_LIMIT: timeline.findings.get(Finding.SIZE_LIMIT, []),
        Cause.REMOVED_EARLY: timeline.findings.get(Finding.REMOVED_EARLY, []),
        Cause.OVERDUE: timeline.findings.get(Finding.OVERDUE, []),
        Cause.UNWATCHED: common(unknown, unwatched),
        Cause.UNEXPLAINED: without(common(unknown, timeline.unexplained), unwatched),
        Cause.UNSEEN: without(without(unknown, unwatched), timeline.unexplained),
        Cause.UNDATED: while_((span for span in spans if not span.terms.max.unlimited), unlooked),
        Cause.UNSIZED: while_((span for span in spans if _has_size_limit(span.terms)), unlooked),
        Cause.COMPACTED: while_((span for span in spans if _has_policy(span.terms, "compact")), known),
    }
    return Judgement(
        {cause: periods for cause, periods in (causes | seen).items() if periods},
        below_min_ms=length(while_(below, known)),
        above_max_ms=length(while_((span for span in spans if _is_above(span.terms)), known)),
        unknown=unknown,
    )


def retention_of(terms: Terms) -> Retention | None:
    value = terms.values[0]
    return None if value is None or value == DEFAULT else Retention.from_kafka(value)


def _life(timeline: Timeline, unwatched: Sequence[Period]) -> list[Period]:
    """A topic that the first sweep after an unwatched time has found may have been there all that time."""
    life = timeline.life
    starts = [start for start, _ in life]
    before = [gap for gap in unwatched if any(gap[0] < at <= gap[1] for at in starts)]
    return merged([*life, *before])


def _is_harmless(span: Span, timeline: Timeline, known: Sequence[Period]) -> bool:
    """A retention below the minimum is no breach while the topic is younger than that retention.

    Nor is it one when the minimum itself has just been raised, and the first sweep has lengthened it.
    """
    retention = retention_of(span.terms)
    born_ms = max((end for _, end in timeline.absent if end <= span.to_ms), default=None)
    if retention and born_ms is not None and span.to_ms - born_ms + timeline.pause_ms < retention.ms:
        return True
    earlier = next((other.terms for other in timeline.spans if other.to_ms == span.from_ms), None)
    was_within = earlier is not None and earlier.values == span.terms.values and not _is_below(earlier)
    return was_within and length(within(known, span[:2])) <= timeline.pause_ms


def _is_below(terms: Terms) -> bool:
    retention = retention_of(terms)
    return retention is not None and retention < terms.min and _has_policy(terms, "delete")


def _is_above(terms: Terms) -> bool:
    retention = retention_of(terms)
    return retention is not None and retention > terms.max


def _has_size_limit(terms: Terms) -> bool:
    return not by_key(terms.values).get("retention.bytes", "").startswith("-")


def _has_policy(terms: Terms, word: str) -> bool:
    """A policy that is not known may be either."""
    value = by_key(terms.values).get("cleanup.policy")
    is_known = value is not None and all(one in ("compact", "delete", "") for one in value.split(","))
    return not is_known or has_cleanup_policy(value or "", word)
