"""The records that a change would destroy, as far as they can be measured."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from elman.audit.clock import now_ms
from elman.audit.record import impact_json
from elman.audit.text import count, some_of
from elman.cluster.errors import KafkaError
from elman.config.sizes import format_size
from elman.fleet.readers import Readership
from elman.policy.guard import GroupLag, Impact
from elman.policy.retention import UNLIMITED, Retention
from elman.sweep.measure import Extent, lag_of, measure_extents, measure_impacts
from elman.sweep.notes import lag_in_words, loss_in_words
from elman.sweep.workspace import Workspace
from elman.topics.values import listed

KEYS = ("retention.ms", "retention.bytes", "cleanup.policy", "remote.storage.enable")

Values = Mapping[str, str | None]
"""A topic's values in force. None is a value that is not known, and is taken at its worst."""


class Cause(StrEnum):
    TIME = "retention.ms"
    SIZE = "retention.bytes"
    COMPACTION = "compaction"
    TIERING = "tiering"
    DELETION = "deletion"


@dataclass(frozen=True, slots=True)
class Loss:
    cause: Cause
    impact: Impact | None
    """None when nothing could be measured."""
    at_most: bool = False
    """The impact is all that is exposed; how much of it would go cannot be told."""
    doubt: str | None = None
    """What could not be found out, and why."""

    @property
    def unread_groups(self) -> tuple[GroupLag, ...]:
        """The groups that have not read records which would go."""
        return tuple(lag for lag in self.impact.lags if lag.at_risk) if self.impact else ()

    def __str__(self) -> str:
        impact = self.impact
        if impact is None:
            amount = "an unknown number of records"
        elif self.at_most or self.cause is Cause.DELETION:
            size = f" (about {format_size(impact.bytes)})" if impact.bytes else ""
            amount = "up to " * self.at_most + count(impact.records, "record") + size
        else:
            amount = loss_in_words(impact)
        words = _SENTENCES[self.cause].format(amount)
        if self.unread_groups:
            words += f"; not yet read by {some_of([lag_in_words(lag) for lag in self.unread_groups], 5)}"
        return words + (f"; {self.doubt}" if self.doubt else "")

    def to_json(self) -> dict[str, Any]:
        return {
            "cause": self.cause,
            "impact": impact_json(self.impact),
            "atMost": self.at_most,
            "message": str(self),
        }


_SENTENCES = {
    Cause.TIME: "retention.ms would expire {}",
    Cause.SIZE: "retention.bytes would expire {}",
    Cause.COMPACTION: "compaction keeps only the last record of each key, and would remove {}",
    Cause.TIERING: "turning remote storage off would remove {}",
    Cause.DELETION: "this would delete {}",
}


def largest(losses: Iterable[Loss]) -> Impact | None:
    impacts = (loss.impact for loss in losses if loss.impact)
    return max(impacts, key=lambda impact: (impact.records, impact.records_soon), default=None)


def within(losses: Iterable[Loss], accepted: Iterable[Loss]) -> bool:
    """Whether consent to `accepted` covers `losses`: no other cause, and no other group that loses records.

    Counts are not compared, since records age and arrive while the admin reads.
    """
    known = {loss.cause: loss for loss in accepted}
    for loss in losses:
        if (shown := known.get(loss.cause)) is None:
            return False
        groups = {lag.group for lag in loss.unread_groups} - {lag.group for lag in shown.unread_groups}
        if groups and not (shown.doubt or shown.at_most):
            return False
    return True


def cut_impact(topic: str, extent: Extent, sizes: Mapping[int, int] | None, readership: Readership) -> Impact:
    """Of losing what lies before `extent.cut`, taking a partition's records to be of one size."""
    size = sum(
        (sizes or {}).get(index, 0) * (cut - extent.start[index]) // (extent.end[index] - extent.start[index])
        for index, cut in extent.cut.items()
        if cut > extent.start[index]
    )
    readers = readership.by_topic.get(topic, {})
    lags = (lag_of(group, position, extent, extent.cut, extent.cut) for group, position in readers.items())
    records = extent.records_before(extent.cut)
    return Impact(records, size if sizes else None, records, tuple(lag for lag in lags if lag.at_risk))


def unseen_readers(readership: Readership) -> str | None:
    if readership.error:
        return f"the consumer groups could not be read ({readership.error})"
    return "some consumer groups may be hidden from elman" if readership.blind_spots else None


async def measure_losses(
    workspace: Workspace, changes: Mapping[str, tuple[Values, Values]]
) -> dict[str, tuple[Loss, ...]]:
    """For each topic's values before and after. A change that tightens nothing costs no request."""
    causes = {topic: found for topic, sides in changes.items() if (found := _causes(*sides))}
    if not causes:
        return {}
    admin, guard, now = workspace.admin, workspace.config.guard, now_ms()
    readership = await workspace.readers.survey(guard.ignore_groups, remember=False)
    timed = {
        topic: Retention.from_kafka(changes[topic][1]["retention.ms"] or 0)
        for topic in causes
        if Cause.TIME in causes[topic]
    }
    extents = await measure_extents(admin, dict.fromkeys(causes, UNLIMITED) | timed, now)
    by_time = await measure_impacts(
        admin, timed, extents, replace(readership, error=None), unread_age_ms=guard.unread_age_ms, now_ms=now
    )
    sizes: dict[str, dict[int, int]] = {}
    with suppress(KafkaError):
        sizes = await admin.partition_sizes([topic for topic in causes if causes[topic] != [Cause.TIME]])

    def measure(topic: str, cause: Cause) -> Loss:
        extent, doubt = extents[topic], unseen_readers(readership)
        impact = by_time[topic] if cause is Cause.TIME else None
        if isinstance(extent, KafkaError) or isinstance(impact, KafkaError):
            return Loss(cause, None, doubt=f"its offsets could not be read ({impact or extent})")
        limit = changes[topic][1].get(cause)
        if cause in (Cause.TIME, Cause.SIZE) and limit is None:
            doubt = "the broker's default is not known, since no other topic inherits it"
        if impact:
            return Loss(cause, impact, limit is None, doubt)
        exact = limit is not None and topic in sizes
        cut = _size_cut(extent, sizes[topic], int(limit or 0)) if exact else extent.end
        impact = cut_impact(topic, replace(extent, cut=cut), sizes.get(topic), readership)
        return Loss(cause, impact, not exact, doubt)

    measured = {topic: [measure(topic, cause) for cause in causes[topic]] for topic in causes}
    return {
        topic: tuple(loss for loss in losses if loss.impact is None or loss.impact.records_soon)
        for topic, losses in measured.items()
    }


def has_policy(values: Values, word: str) -> bool:
    return (policy := values.get("cleanup.policy")) is None or word in listed(policy)


def _causes(before: Values, after: Values) -> list[Cause]:
    def limit(values: Values, key: str) -> float:
        applies = key in values and has_policy(values, "delete")
        return Retention.from_kafka(values[key] or 0).ms if applies else UNLIMITED.ms

    causes = [cause for cause in (Cause.TIME, Cause.SIZE) if limit(after, cause) < limit(before, cause)]
    if has_policy(after, "compact") and not has_policy(before, "compact"):
        causes.append(Cause.COMPACTION)
    if before.get("remote.storage.enable") == "true" != after.get("remote.storage.enable"):
        causes.append(Cause.TIERING)
    return causes


def _size_cut(extent: Extent, sizes: Mapping[int, int], limit: int) -> dict[int, int]:
    cut = dict(extent.start)
    for index, size in sizes.items():
        if size > limit and index in cut:
            cut[index] = extent.end[index] - (extent.end[index] - extent.start[index]) * limit // size
    return cut
