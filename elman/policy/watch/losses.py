"""Counts each unread record that was lost once, and says when an audit line about them is due."""

from dataclasses import dataclass
from typing import NamedTuple

from elman.policy.durations import HOUR
from elman.policy.watch.lag import Lag

REPORT_EVERY_MS = HOUR


@dataclass(frozen=True, slots=True)
class LossTally:
    """What is remembered of one group's losses in one topic."""

    counted: tuple[tuple[int, int], ...] = ()
    """Each partition with a loss, and the offset up to which that was counted."""
    unreported: int = 0
    reported_at_ms: int = 0


class Counted(NamedTuple):
    tally: LossTally | None
    """None once there is nothing left to remember."""
    newly_lost: int
    to_report: int
    """The records for an audit line that is due now, or 0."""


def count_losses(tally: LossTally, lag: Lag | None, now: int) -> Counted:
    """`lag` is None if the group is known to have no loss in the topic now."""
    before, counted, newly_lost = dict(tally.counted), [], 0
    for position in lag.committed if lag else ():
        if position.lost:
            counted.append((position.partition, position.start))
            # A log's start never goes back, so a higher offset is that of an earlier topic of this name.
            done = before.get(position.partition, 0)
            newly_lost += min(
                position.lost, position.start - done if done <= position.start else position.lost
            )
    if lag and lag.has_left:
        newly_lost = 0
    unreported = tally.unreported + newly_lost
    may_report = abs(now - tally.reported_at_ms) >= REPORT_EVERY_MS
    if unreported and may_report:
        return Counted(LossTally(tuple(counted), 0, now), newly_lost, unreported)
    if may_report and (not counted or (lag and lag.has_left and not before)):
        return Counted(None, 0, 0)
    return Counted(LossTally(tuple(counted), unreported, tally.reported_at_ms), newly_lost, 0)
