"""The cap on `segment.ms`, and how many segments it leads to."""

import math

from elman.policy.retention import Retention

MANY_SEGMENTS = 30_000
"""A segment takes two memory maps, and Linux gives a process 65,530 by default."""


def segment_target(segment_ms: int | None, cap_ms: float) -> int | None:
    """The value to which `segment.ms` is lowered, or None if it stays."""
    return int(cap_ms) if segment_ms is not None and segment_ms > cap_ms else None


def segments_of(retention: Retention, segment_ms: float, size: int, segment_bytes: float) -> int:
    """The segments of a replica that is written all the time. If nothing expires, only its size counts."""
    by_time = 0.0 if retention.unlimited else retention.ms / segment_ms
    return math.ceil(max(by_time, size / segment_bytes)) + 1
