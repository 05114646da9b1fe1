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
    CUT = auto()
    """The audit lines alone show a cut below the minimum, in a time that is otherwise unknown."""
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


_BREACHES_OF_MIN = {Cause.BELOW_MIN, Cause.CUT, Cause.SIZE_LIMIT, Cause.REMOVED_EARLY}
_BLIND = {Cause.UNWATCHED, Cause.UNEXPLAINED, Cause.UNSEEN, Cause.INCOMPLETE}
_DOUBTS_OF_MIN = {*_BLIND, Cause.UNSIZED, Cause.COMPACTED, Cause.RECORDS_DELETED, Cause.TOPIC_DELETED}


@dataclass(frozen=True, slots=True)
class Judgement:
    causes: dict[Cause, list[Period]]
    """Each with the periods that it concerns."""
    below_min_ms: int
    above_max_ms: int
    known: list[Period]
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
    """`seen` has the causes that need no summary, such as a deletion."""
    life = timeline.life
    known = common(life, timeline.known)
    unknown, unlooked = without(life, known), without(known, timeline.looked)

    def while_(spans: Iterable[Span], periods: Sequence[Period]) -> list[Period]:
        return common(merged(span[:2] for span in spans), periods)

    def found(kind: Finding) -> list[Period]:
        """A finding stays open while nobody watches, but says nothing of that time."""
        return without(timeline.findings.get(kind, ()), unwatched)

    spans = timeline.spans
    below = [span for span in spans if _is_below(span.terms)]
    breaches = [
        span
        for earlier, span in zip([None, *spans], spans, strict=False)
        if _is_below(span.terms) and not _is_harmless(earlier, span, timeline, known)
    ]
    unsized = merged([*unlooked, *common(known, timeline.findings.get(Finding.UNSIZED, ()))])
    causes = {
        Cause.BELOW_MIN: while_(breaches, known),
        Cause.SIZE_LIMIT: found(Finding.SIZE_LIMIT),
        Cause.REMOVED_EARLY: found(Finding.REMOVED_EARLY),
        Cause.OVERDUE: found(Finding.OVERDUE),
        Cause.UNWATCHED: common(unknown, unwatched),
        Cause.UNEXPLAINED: without(common(unknown, timeline.unexplained), unwatched),
        Cause.UNSEEN: without(without(unknown, unwatched), timeline.unexplained),
        Cause.UNDATED: while_((span for span in spans if not span.terms.max.unlimited), unlooked),
        Cause.UNSIZED: while_((span for span in spans if _has_size_limit(span.terms)), unsized),
        Cause.COMPACTED: while_((span for span in spans if _has_policy(span.terms, "compact")), known),
    }
    for cause, periods in seen.items():
        causes[cause] = causes.get(cause) or periods
    # Where the settings are known, they have told of a cut already.
    causes[Cause.CUT] = [] if causes[Cause.BELOW_MIN] else without(seen.get(Cause.CUT, ()), known)
    return Judgement(
        {cause: periods for cause, periods in causes.items() if periods},
        below_min_ms=length(while_(below, known)),
        above_max_ms=length(while_((span for span in spans if _is_above(span.terms)), known)),
        known=known,
        unknown=unknown,
    )


def retention_of(terms: Terms) -> Retention | None:
    value = terms.values[0]
    return None if value is None or value == DEFAULT else Retention.from_kafka(value)


def _is_harmless(earlier: Span | None, span: Span, timeline: Timeline, known: Sequence[Period]) -> bool:
    """A retention below the minimum is no breach if the first sweep ends it, and nobody has cut it.

    Either the topic is new, or the minimum itself has just been raised.
    """
    if length(within(known, span[:2])) > timeline.pause_ms:
        return False
    if earlier and earlier.to_ms == span.from_ms and earlier.terms.values == span.terms.values:
        return not _is_below(earlier.terms)
    retention = retention_of(span.terms)
    born_ms = max((end for _, end in timeline.absent if end <= span.to_ms), default=None)
    return bool(retention and born_ms and span.to_ms - born_ms + timeline.pause_ms < retention.ms)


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
