"""Sets of periods. Each function takes and gives them sorted, with no two that overlap."""

from collections.abc import Iterable, Sequence

Period = tuple[int, int]
"""From one time up to another, in epoch milliseconds."""
OPEN_END = 2**62
"""The end of a period that still goes on."""


def merged(periods: Iterable[Period], bridge_ms: int = 0) -> list[Period]:
    """It takes periods in any order, and also joins those that are no more than `bridge_ms` apart."""
    result: list[Period] = []
    for start, end in sorted(periods):
        if result and start <= result[-1][1] + bridge_ms:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def within(periods: Iterable[Period], outer: Period) -> list[Period]:
    clipped = ((max(start, outer[0]), min(end, outer[1])) for start, end in periods)
    return [(start, end) for start, end in clipped if start < end]


def without(periods: Iterable[Period], holes: Sequence[Period]) -> list[Period]:
    result = []
    for start, end in periods:
        for hole_start, hole_end in within(holes, (start, end)):
            result.append((start, hole_start))
            start = hole_end
        result.append((start, end))
    return [(start, end) for start, end in result if start < end]


def common(periods: Iterable[Period], others: Sequence[Period]) -> list[Period]:
    return [part for period in periods for part in within(others, period)]


def length(periods: Iterable[Period]) -> int:
    return sum(end - start for start, end in periods)
