"""Turns the age of a record into a retention that an admin can read, and that still covers it."""

import math

from elman.policy.durations import DAY, HOUR, MINUTE, SECOND


def at_the_write(age_ms: int) -> int:
    """A record goes on ageing between the look that has dated it and the write."""
    return age_ms + min(MINUTE, max(2 * SECOND, age_ms // 20))


def rounded_up(ms: float) -> int:
    step = HOUR if ms >= 2 * DAY else MINUTE if ms >= HOUR else SECOND
    return math.ceil(ms / step) * step
