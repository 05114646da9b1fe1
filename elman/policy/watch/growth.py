"""How fast a partition is written, and how much it will grow before Kafka's expiry keeps pace."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from elman.policy.durations import DAY, HOUR, MINUTE
from elman.policy.retention import Retention
from elman.policy.watch.timeline import FUTURE_MS
from elman.policy.watch.topic_log import LogConfig, TopicLog

RATE_WINDOWS_MS = (DAY, HOUR)
"""A write rate is the highest over these spans of the past."""


class Ramp(NamedTuple):
    """Growth at a steady rate, from now until some time has passed."""

    for_ms: float
    bytes_per_ms: float


@dataclass(frozen=True, slots=True)
class Growth:
    """The figures are of one replica of one partition."""

    bytes_per_ms: float = 0.0
    bytes_today: int = 0
    """What it holds of the last 24 hours."""
    ramps: tuple[Ramp, ...] = ()


_IDLE = Growth()


def rate_windows(recent_ms: int | None) -> Sequence[int]:
    """`RATE_WINDOWS_MS`, with one more span if that is given. The longest comes first."""
    return RATE_WINDOWS_MS if recent_ms is None else sorted((*RATE_WINDOWS_MS, recent_ms), reverse=True)


def growth_of(log: TopicLog, partition: int, now: int, recent_ms: int | None = None) -> Growth | None:
    """Returns None if the rate cannot be known, as behind a record that is stamped in the future."""
    timeline, config = log.partitions[partition], log.config
    if timeline.start == timeline.end:
        return _IDLE
    if config is None or timeline.undated or (oldest_at_ms := timeline.oldest_at_ms) is None:
        return None
    written, rates = [], []
    for window_ms in rate_windows(recent_ms):
        first = timeline.since(now - window_ms)
        if first is None or now + FUTURE_MS <= first.at_ms < math.inf:
            break  # The search has stopped at a future stamp, and so will any over a shorter span.
        span_ms = _span_ms(window_ms, now - oldest_at_ms, timeline.start > 0, config)
        written.append(timeline.end - first.offset)
        rates.append(written[-1] / span_ms)
    if not rates:
        return None
    if not any(rates):
        return _IDLE
    if partition not in log.sizes:
        return None
    record_bytes = log.record_bytes(partition) or 0.0
    rate, today = max(rates) * record_bytes, min(log.sizes[partition], round(max(written) * record_bytes))
    if not (rate and config.deletes):  # Only the cleaner limits a compacted topic, and not by any rate.
        return Growth(rate, today)
    local_start = log.local_start.get(partition, timeline.start)
    age_ms = math.inf if local_start > timeline.start else max(1, now - oldest_at_ms)
    ramps = _ramps(config, rate, log.sizes[partition], age_ms, has_expired=local_start > 0)
    if timeline.future(now):  # Nothing behind that record expires by time.
        ramps = _within_size_limit((Ramp(math.inf, rate),), config, log.sizes[partition], 1.0)
    return Growth(rate, today, ramps)


def added_by(log: TopicLog, partition: int, retention: Retention, now: int) -> int | None:
    """The bytes that one replica will gain until it holds this retention, or None if its rate is unknown."""
    growth, config = growth_of(log, partition, now), log.config
    if growth is None or config is None or not growth.bytes_per_ms:
        return None if growth is None else 0
    if config.local_retention:  # Only the remote store keeps more.
        return 0
    return round(max(0, min(growth.bytes_per_ms * retention.ms, _local_limit(config)) - log.sizes[partition]))


def grown_after(ramps: Iterable[Ramp], ms: float) -> float:
    """The bytes that are added within this time."""
    return sum(ramp.bytes_per_ms * min(ms, ramp.for_ms) for ramp in ramps)


def time_to_grow(ramps: Iterable[Ramp], amount: float) -> float:
    """The milliseconds until `amount` bytes are added, or infinity if the growth levels off before."""
    if amount <= 0:
        return 0.0
    ordered = sorted(ramp for ramp in ramps if ramp.bytes_per_ms > 0)
    rates = list(accumulate(ramp.bytes_per_ms for ramp in reversed(ordered)))
    elapsed_ms = 0.0
    for ramp, rate in zip(ordered, reversed(rates), strict=True):  # `rate` is that of all ramps still going.
        if amount <= (step := rate * (ramp.for_ms - elapsed_ms)):
            return elapsed_ms + amount / rate
        amount, elapsed_ms = amount - step, ramp.for_ms
    return math.inf


def _span_ms(window_ms: int, age_ms: int, has_expired: bool, config: LogConfig) -> float:
    """The time over which the window's records were written. It is shorter if Kafka keeps less than that."""
    if not has_expired:
        return window_ms
    kept_ms = MINUTE if config.is_size_limited else config.lifetime_ms
    return min(window_ms, max(age_ms, kept_ms, 1))


def _ramps(
    config: LogConfig, rate: float, size: int, age_ms: float, *, has_expired: bool
) -> tuple[Ramp, ...]:
    """A partition grows at its full rate until its oldest record expires.

    From then on it grows by what is written less what expires, until all of today's records are gone. Kafka
    expires whole segments, so a log outgrows its retention by one segment before it first expires any, and
    by half of one on average afterwards.
    """
    segments = 0.5 if has_expired else 1.0
    segment_ms = min(config.segment_ms, config.segment_bytes / rate)
    kept_ms = (config.local_retention or config.longest).ms + segments * segment_ms
    if kept_ms == math.inf:
        return _within_size_limit((Ramp(math.inf, rate),), config, size, segments)
    age_ms = min(age_ms, kept_ms)
    expiring = min(rate, size / age_ms)
    ramps = Ramp(kept_ms - age_ms, expiring), Ramp(kept_ms, rate - expiring)
    return _within_size_limit(ramps, config, size, segments)


def _within_size_limit(
    ramps: tuple[Ramp, ...], config: LogConfig, size: int, segments: float
) -> tuple[Ramp, ...]:
    limit, until_ms = _local_limit(config), math.inf
    if limit < math.inf:
        until_ms = time_to_grow(ramps, limit + segments * config.segment_bytes - size)
    limited = (Ramp(min(ramp.for_ms, until_ms), ramp.bytes_per_ms) for ramp in ramps)
    return tuple(ramp for ramp in limited if ramp.for_ms > 0 and ramp.bytes_per_ms > 0)


def _local_limit(config: LogConfig) -> float:
    return config.size_limit if config.local_size_limit is None else config.local_size_limit
