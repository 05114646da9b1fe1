"""What a change of a topic's config would expire. Every path that changes a config asks `loss`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeVar

from elman.policy.guard import Freed, GroupLag, Impact
from elman.policy.measured import Measured, Needs, cut_impact, in_whole_segments, retention_impact
from elman.policy.retention import UNLIMITED, Retention
from elman.policy.unknown import Unknown

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class RetentionConfig:
    """The configs that decide what a topic keeps. For an unknown value, `loss` assumes the worst."""

    retention: Retention | Unknown = UNLIMITED
    size: float | Unknown = math.inf
    """`retention.bytes`, with infinity for no limit."""
    deletes: bool | Unknown = True
    compacts: bool | Unknown = False
    tiered: bool = False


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
    """None if nothing could be measured. `doubt` then says why."""
    at_most: bool = False
    """The impact is an upper bound: elman cannot tell how many of those records would really go."""
    doubt: Unknown | None = None

    @property
    def unread_groups(self) -> tuple[GroupLag, ...]:
        return self.impact.losing_groups if self.impact else ()


def causes(before: RetentionConfig, after: RetentionConfig) -> list[Cause]:
    """The ways in which `after` may keep less than `before`.

    An unknown value is assumed to have kept everything before, and to keep nothing after. The comparisons
    with `!=` leave out a value that is unknown on both sides because the change does not touch it.
    """
    found = []
    deleted, deletes = _known_or(before.deletes, False), _known_or(after.deletes, True)
    begins_to_delete = deletes and not deleted and before.deletes != after.deletes
    if deletes and (begins_to_delete or before.retention != after.retention):
        old = _known_or(before.retention, UNLIMITED) if deleted else UNLIMITED
        if _known_or(after.retention, Retention(0)) < old:
            found.append(Cause.TIME)
    if deletes and (begins_to_delete or before.size != after.size):
        old_size = _known_or(before.size, math.inf) if deleted else math.inf
        if _known_or(after.size, 0.0) < old_size:
            found.append(Cause.SIZE)
    compacted, compacts = _known_or(before.compacts, False), _known_or(after.compacts, True)
    if compacts and not compacted and before.compacts != after.compacts:
        found.append(Cause.COMPACTION)
    if before.tiered and not after.tiered:
        found.append(Cause.TIERING)
    return found


def loss_needs(before: RetentionConfig, after: RetentionConfig) -> Needs | None:
    """What must be measured before `loss` is called, or None if the change cannot lose records."""
    found = causes(before, after)
    if not found:
        return None
    retention = _known_or(after.retention, Retention(0)) if Cause.TIME in found else UNLIMITED
    return Needs(retention, sizes=found != [Cause.TIME])


def loss(before: RetentionConfig, after: RetentionConfig, measured: Measured | Unknown) -> tuple[Loss, ...]:
    """One loss for each cause that would expire records within the loss horizon, or that may."""
    candidates = (_loss(cause, after, measured) for cause in causes(before, after))
    return tuple(found for found in candidates if found.impact is None or found.impact.lossy)


def unmeasured(cause: Cause, why: Unknown) -> Loss:
    return Loss(cause, None, doubt=Unknown(f"its offsets could not be read ({why})"))


def largest(losses: Iterable[Loss]) -> Impact | None:
    impacts = (loss.impact for loss in losses if loss.impact)
    return max(impacts, key=lambda impact: (impact.records, impact.records_soon), default=None)


def _loss(cause: Cause, after: RetentionConfig, measured: Measured | Unknown) -> Loss:
    if isinstance(measured, Unknown):
        return unmeasured(cause, measured)
    if cause is Cause.SIZE:
        return _size_loss(after.size, measured)
    if cause is not Cause.TIME:  # Offsets cannot show which records would go, so all are counted.
        everything = cut_impact(measured, measured.extent.end)
        return _upper_bound(
            cause, everything if cause is Cause.COMPACTION else replace(everything, freed=None)
        )
    impact = retention_impact(measured)
    if isinstance(impact, Unknown):
        return unmeasured(cause, impact)
    if isinstance(after.retention, Unknown):
        return _upper_bound(cause, impact, after.retention)
    return Loss(cause, impact)


def _size_loss(limit: float | Unknown, measured: Measured) -> Loss:
    extent, sizes, local_start = measured.extent, measured.sizes, measured.local_start
    if isinstance(limit, Unknown) or isinstance(sizes, Unknown) or isinstance(local_start, Unknown):
        doubt = limit if isinstance(limit, Unknown) else None
        return _upper_bound(Cause.SIZE, cut_impact(measured, extent.end), doubt)
    cut = {partition: local_start[partition] for partition in extent.end}
    freed = Freed()
    for partition, end in extent.end.items():
        if (size := sizes.get(partition, 0)) > limit:
            records_kept = (end - local_start[partition]) * int(limit) // size
            cut[partition] = end - records_kept
            takes_all = limit == 0 and not measured.tiered
            freed += Freed(size, size, size) if takes_all else in_whole_segments(size - int(limit), measured)
    impact = replace(cut_impact(measured, cut), freed=freed)
    if local_start == extent.start:
        return Loss(Cause.SIZE, impact)
    doubt = Unknown("the limit counts remote storage too, and Kafka does not say how large that is")
    return _upper_bound(Cause.SIZE, impact, doubt)


def _upper_bound(cause: Cause, impact: Impact, doubt: Unknown | None = None) -> Loss:
    """A loss of which any part may stay, so that it may also free nothing."""
    freed = Freed(most=impact.freed.most) if impact.freed else None
    return Loss(cause, replace(impact, freed=freed, at_most=True), at_most=True, doubt=doubt)


def _known_or(value: T | Unknown, worst: T) -> T:
    return worst if isinstance(value, Unknown) else value
