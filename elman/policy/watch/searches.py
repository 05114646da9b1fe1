"""Which searches by time a topic still needs. They need no Read ACL, and one request asks many partitions.

A request may name a partition only once, so the caller asks in passes until no search is left. A group's
oldest unread record is dated by bisection, after the times that decide whether it is at risk.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from elman.policy.durations import DAY, HOUR, MINUTE, SECOND
from elman.policy.watch.growth import RATE_WINDOWS_MS
from elman.policy.watch.lag import positions_of
from elman.policy.watch.settings import RELAXED
from elman.policy.watch.timeline import FUTURE_MS, Bracket, Timeline
from elman.policy.watch.topic_log import LogConfig, TopicLog

OVERDUE_GRACE_MS = HOUR
"""A record is overdue once it is older than the maximum by this much."""
ROUGH_SHARE = 0.02
"""A rough date is early by at most this share of the time that the record has left, or by a minute."""


@dataclass(frozen=True, slots=True)
class Search:
    """What one measurement is for."""

    now: int
    unread_at: float
    unread_age_ms: int
    only_lag: bool = False


def next_searches(log: TopicLog, search: Search, *, exact: bool = False) -> dict[int, int]:
    """The time to ask for next in each partition that has one. With `exact`, dates are to the second."""
    if log.config is None:
        return {}
    unread = _first_unread(log)
    wanted = {partition for offsets in unread for partition in offsets} if search.only_lag else log.partitions
    times = {}
    for partition in wanted:
        timeline = log.partitions[partition]
        for at_ms in _standard_times(log, log.config, timeline, search):
            if timeline.since(at_ms) is None:
                times[partition] = max(0, at_ms)
                break
    return times or _narrowing(log, log.config, unread, search, exact)


def risk_times(config: LogConfig, search: Search) -> list[int]:
    """The stamps that decide whether an unread record is at risk. The latest of the first two comes first."""
    times = []
    if config.lifetime_ms < math.inf:
        used_ms = config.lifetime_ms * search.unread_at
        times += [search.now - int(used_ms * RELAXED), search.now - int(used_ms)]
    if config.is_size_limited:
        times.append(search.now - search.unread_age_ms)
    return times


def _standard_times(log: TopicLog, config: LogConfig, timeline: Timeline, search: Search) -> Iterator[int]:
    """The oldest comes first, since its answer often settles the later ones."""
    now = search.now
    yield 0
    if search.only_lag and not config.is_size_limited:
        return
    for window_ms in RATE_WINDOWS_MS:
        yield now - window_ms
    yield now + FUTURE_MS
    if log.bounds and not search.only_lag:
        if (timeline.oldest_at_ms or now) < (cutoff_ms := log.bounds.max.cutoff_ms(now)):
            yield cutoff_ms
        if config.is_size_limited:
            yield log.bounds.min.cutoff_ms(now)


def _first_unread(log: TopicLog) -> list[dict[int, int]]:
    """For each group that is behind, its first unread offset in each partition that has one."""
    groups = (
        {
            position.partition: position.next_offset
            for position in positions_of(log, reader)
            if position.unread
        }
        for reader in log.readers
    )
    return [offsets for offsets in groups if offsets]


def _narrowing(
    log: TopicLog, config: LogConfig, unread: list[dict[int, int]], search: Search, exact: bool
) -> dict[int, int]:
    """In each partition, split the widest bracket that may hold some group's oldest unread record."""
    decisive = risk_times(config, search)
    widest: dict[int, tuple[float, int]] = {}
    for offsets in unread:
        brackets = {
            partition: log.partitions[partition].bracket(offset, search.now)
            for partition, offset in offsets.items()
            if not log.partitions[partition].undated
        }
        oldest_by_ms = min((bracket.latest_ms for bracket in brackets.values()), default=0)
        for partition, bracket in brackets.items():
            earliest, latest = bracket
            if earliest > oldest_by_ms:
                continue
            if within := [at_ms for at_ms in decisive if earliest < at_ms <= latest]:
                widest[partition] = math.inf, within[0]
            elif latest - earliest > (SECOND if exact else _rough_ms(config, bracket, search.now)):
                split = latest - earliest, (earliest + latest + 1) // 2
                widest[partition] = max(widest.get(partition, split), split)
    return {partition: at_ms for partition, (_, at_ms) in widest.items()}


def _rough_ms(config: LogConfig, bracket: Bracket, now: int) -> float:
    left_ms = bracket.earliest_ms + config.lifetime_ms - now
    return max(MINUTE, min(DAY, left_ms * ROUGH_SHARE))
