"""Which searches by time a topic still needs. They need no Read ACL, and one request asks many partitions.

A request may name a partition only once, so the caller asks in passes until no search is left. A group's
oldest unread record is dated by bisection, after the times that decide whether it is at risk.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from elman.policy.durations import DAY, HOUR, MINUTE, SECOND
from elman.policy.watch.growth import rate_windows
from elman.policy.watch.removal import witness_time
from elman.policy.watch.settings import RELAXED
from elman.policy.watch.timeline import FUTURE_MS, Timeline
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
    acts_at: float | None = None
    """Adjusting acts at this share of a retention, so no date may be on the wrong side of it."""
    recent_ms: int | None = None
    """Adjusting wants the write rate over this span too."""
    wants_witnesses: bool = False


def next_searches(log: TopicLog, search: Search, *, exact: bool = False) -> dict[int, int]:
    """The time to ask for next in each partition that has one. With `exact`, dates are to the second."""
    if (config := log.config) is None:
        return {}
    if search.only_lag and not config.is_size_limited:
        times = _reaching_back(log, config, search.now)
    else:
        times = {}
        for partition, timeline in log.partitions.items():
            for at_ms in _standard_times(log, config, timeline, search):
                if timeline.since(at_ms) is None:
                    times[partition] = max(0, at_ms)
                    break
    return times or (_narrowing(log, config, search, exact) if log.is_anyone_behind else {})


def risk_times(config: LogConfig, search: Search) -> list[int]:
    """The stamps that decide whether an unread record is at risk. The latest of the first two comes first."""
    times = []
    if config.lifetime_ms < math.inf:
        used_ms = config.lifetime_ms * search.unread_at
        times += [search.now - int(used_ms * RELAXED), search.now - int(used_ms)]
        if search.acts_at:
            times.append(search.now - int(config.lifetime_ms * search.acts_at))
    if config.is_size_limited:
        times.append(search.now - search.unread_age_ms)
    return times


def _standard_times(log: TopicLog, config: LogConfig, timeline: Timeline, search: Search) -> Iterator[int]:
    """The oldest comes first, since its answer often settles the later ones."""
    now = search.now
    yield 0
    for window_ms in rate_windows(search.recent_ms):
        yield now - window_ms
    yield now + FUTURE_MS
    if log.bounds and not search.only_lag:
        if (timeline.oldest_at_ms or now) < (cutoff_ms := log.bounds.max.cutoff_ms(now)):
            yield cutoff_ms
        if config.is_size_limited:
            yield log.bounds.min.cutoff_ms(now)
        if search.wants_witnesses:
            yield witness_time(log.bounds, now)


def _reaching_back(log: TopicLog, config: LogConfig, now: int) -> dict[int, int]:
    """Most groups are only a little behind, and one search of the recent past dates them well enough."""
    recent_ms = max(0, now - int(_rough_ms(config.lifetime_ms) * (1 - ROUGH_SHARE)))
    times = {}
    for at in chain(log.uncommitted.values(), *(reader.committed for reader in log.readers)):
        if at.unread and not (timeline := log.partitions[at.partition]).reaches(at.next_offset):
            times[at.partition] = 0 if timeline.since(recent_ms) else recent_ms
    return times


def _narrowing(log: TopicLog, config: LogConfig, search: Search, exact: bool) -> dict[int, int]:
    """In each partition, split the widest bracket that may hold some group's oldest unread record."""
    decisive = risk_times(config, search)
    widest: dict[int, tuple[float, int]] = {}
    # A log's first record is dated exactly, so a partition with no commit is never split.
    oldest_first = log.rank_uncommitted(lambda at: log.first_stamp(at, search.now))
    for reader in log.readers:
        brackets = {
            at.partition: timeline.bracket(at.next_offset, search.now)
            for at in reader.behind(oldest_first)
            if not (timeline := log.partitions[at.partition]).undated
        }
        oldest_by_ms = min((bracket.latest_ms for bracket in brackets.values()), default=0)
        for partition, (earliest, latest) in brackets.items():
            if earliest > oldest_by_ms:
                continue
            if within := [at_ms for at_ms in decisive if earliest < at_ms <= latest]:
                widest[partition] = math.inf, within[0]
            elif latest - earliest > (
                SECOND if exact else _rough_ms(earliest + config.lifetime_ms - search.now)
            ):
                split = latest - earliest, (earliest + latest + 1) // 2
                widest[partition] = max(widest.get(partition, split), split)
    return {partition: at_ms for partition, (_, at_ms) in widest.items()}


def _rough_ms(left_ms: float) -> float:
    return max(MINUTE, min(DAY, left_ms * ROUGH_SHARE))
