"""Decides what is a risk. A check is told whether its risk is open, and is then slower to clear."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from elman.policy.durations import DAY
from elman.policy.rules import Bounds
from elman.policy.watch.disks import Disk
from elman.policy.watch.lag import Lag
from elman.policy.watch.searches import OVERDUE_GRACE_MS, Search
from elman.policy.watch.settings import RELAXED, RiskKind
from elman.policy.watch.timeline import Answer
from elman.policy.watch.topic_log import LogConfig, TopicLog

FULL_WITHIN_MS = DAY
_RATE_SLACK = 1.5
"""Rates move more than ages and sizes do, so a risk that rests on a rate needs this much more room to end."""


class RiskKey(NamedTuple):
    """What makes a risk the same one from round to round."""

    kind: RiskKind
    topic: str | None = None
    group: str | None = None
    broker: int | None = None
    path: str | None = None


@dataclass(frozen=True, slots=True)
class SizeLimit:
    """`retention.bytes` has no room for the records that are younger than the minimum."""

    bounds: Bounds
    limit: int
    reach_ms: int
    """About how far back the limit reaches, in the partition where that is shortest."""
    needed_bytes: int
    """About what that partition would hold over the whole minimum."""


@dataclass(frozen=True, slots=True)
class Overdue:
    """Records have outlived the maximum, or one that is stamped in the future may make them."""

    bounds: Bounds
    config: LogConfig
    records: int
    """How many are known to be older than the maximum."""
    oldest_at_ms: int | None
    """None if none is."""
    future: tuple[int, Answer] | None
    """The partition and the place of a record that is stamped in the future."""


def is_expiring(lag: Lag, search: Search, *, is_open: bool) -> bool:
    if lag.has_left or lag.config is None or not lag.unread:
        return False
    share = search.unread_at * RELAXED if is_open else search.unread_at
    lifetime_ms = lag.config.lifetime_ms
    age_ms = 0 if lag.oldest_unread_at_ms is None else search.now - lag.oldest_unread_at_ms
    if age_ms > lifetime_ms * share:
        return True
    if lag.size_due_at_ms is None:
        return False
    warning_ms = DAY if lifetime_ms == math.inf else lifetime_ms * (1 - search.unread_at)
    is_soon = lag.size_due_at_ms - search.now <= (warning_ms * _RATE_SLACK if is_open else warning_ms)
    # A busy topic reaches its limit within hours, also for a group that keeps up and is in no danger.
    is_behind = age_ms > search.unread_age_ms or lag.size_used >= share
    return is_soon and is_behind


def is_filling(disk: Disk, disk_at: float, *, is_open: bool) -> bool:
    if is_open:
        return disk.used_ratio > disk_at * RELAXED or disk.full_in_ms <= FULL_WITHIN_MS * _RATE_SLACK
    return disk.used_ratio > disk_at or disk.full_in_ms <= FULL_WITHIN_MS


def size_limit_of(log: TopicLog, now: int, *, is_open: bool) -> SizeLimit | None:
    config, bounds = log.config, log.bounds
    if not (config and bounds and config.is_size_limited):
        return None
    found = []
    for partition, timeline in log.partitions.items():
        first, record_bytes = timeline.since(bounds.min.cutoff_ms(now)), log.record_bytes(partition)
        if timeline.undated or first is None or record_bytes is None or first.at_ms >= now:
            continue
        young_bytes, span_ms = (timeline.end - first.offset) * record_bytes, now - first.at_ms
        if young_bytes >= config.size_limit * (RELAXED if is_open else 1):
            reach_ms = int(span_ms * min(1.0, config.size_limit / young_bytes))
            needed_bytes = int(young_bytes * bounds.min.ms / span_ms)
            found.append(SizeLimit(bounds, int(config.size_limit), reach_ms, needed_bytes))
    return min(found, key=lambda limit: limit.reach_ms, default=None)


def overdue_of(log: TopicLog, now: int, *, is_open: bool) -> Overdue | None:
    config, bounds = log.config, log.bounds
    if not (config and bounds) or bounds.max.unlimited:
        return None
    cutoff_ms = bounds.max.cutoff_ms(now)
    records, oldest_at_ms, future = 0, now, None
    for partition, timeline in log.partitions.items():
        first_at_ms = timeline.oldest_at_ms
        if first_at_ms is not None and first_at_ms < cutoff_ms and (kept := timeline.since(cutoff_ms)):
            records += 1 if timeline.undated else kept.offset - timeline.start
            oldest_at_ms = min(oldest_at_ms, first_at_ms)
        if config.deletes and future is None and (ahead := timeline.future(now)):
            future = partition, ahead
    if records and oldest_at_ms < cutoff_ms - (0 if is_open else OVERDUE_GRACE_MS):
        return Overdue(bounds, config, records, oldest_at_ms, future)
    return Overdue(bounds, config, 0, None, future) if future else None
