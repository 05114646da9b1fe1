"""What happens in the year, whoever manages retention: the writes, the segments and the outages."""

import math
import random
from array import array
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

from elman.policy.durations import DAY, HOUR
from elman.policy.retention import Retention
from elman.policy.rules import Bounds

EPOCH = 20_000 * DAY
"""Virtual time begins here, far enough from 1970 for any cut-off."""
DISK_BYTES = 2 * 2**40
RECORD_BYTES = 1000
SEGMENT_BYTES, SEGMENT_MS = 2**30, 6 * HOUR
BOUNDS = Bounds(Retention(DAY), Retention(3 * DAY), Retention(7 * DAY))
USUAL_SHARE = 0.55
"""Three days of the usual writes take this share of the disk."""
TOPICS_OF_A_TENANT = 10
DAYS_BETWEEN_EVENTS = 15
"""On average there is one flood in this time, and one outage."""
QUIET_DAYS = 4
"""The logs fill in these first days, which are not scored."""


@dataclass(frozen=True)
class Weather:
    flood_per_day: tuple[float, float]
    """The share of the disk that one flooding topic adds in a day."""
    outage_ms: tuple[int, int]


WITHIN_THE_FLOORS = Weather((0.1, 0.4), (HOUR, 6 * DAY))
"""One flood fits beside a day of everything else, and every consumer returns before the ceiling."""
BEYOND_THE_FLOORS = Weather((0.4, 1.0), (HOUR, 10 * DAY))


class Stream:
    """The records of one partition. Its rate is constant within each hour."""

    def __init__(self, hourly: list[float]) -> None:
        self._written = array("d", accumulate(hourly, initial=0.0))

    def offset_at(self, ms: float) -> int:
        """The first offset that is stamped at or after the time."""
        hour, part = divmod(max(0, ms - EPOCH), HOUR)
        before, after = self._written[int(hour)], self._written[int(hour) + 1]
        return math.ceil(before + (after - before) * part / HOUR)

    def stamp_of(self, offset: int) -> int:
        hour = min(max(1, bisect_left(self._written, offset)), len(self._written) - 1) - 1
        before, after = self._written[hour], self._written[hour + 1]
        return EPOCH + math.ceil(HOUR * (hour + (offset - before) / (after - before)))

    def segment_end(self, first: int, until_ms: int) -> int:
        """The offset with which the next segment begins."""
        by_time = self.offset_at(min(self.stamp_of(first) + SEGMENT_MS, until_ms))
        return max(first + 1, min(first + SEGMENT_BYTES // RECORD_BYTES, by_time))


@dataclass(frozen=True)
class Outage:
    topics: range
    from_ms: int
    until_ms: int


@dataclass(frozen=True)
class Scene:
    streams: list[Stream]
    total: Stream
    outages: list[Outage]
    end_ms: int


def make_scene(seed: int, topics: int, days: int, weather: Weather) -> Scene:
    chance, hours = random.Random(seed), (days + QUIET_DAYS + 2) * 24
    weights = [chance.lognormvariate(0, 1) for _ in range(topics)]
    records_an_hour = USUAL_SHARE * DISK_BYTES / RECORD_BYTES / (BOUNDS.optimal.ms / HOUR)
    hourly = []
    for weight in weights:
        mean, peak = records_an_hour * weight / sum(weights), chance.uniform(11, 17)
        day = [mean * (1 + 0.5 * math.cos((hour - peak) * math.tau / 24)) for hour in range(24)]
        hourly.append(day * (hours // 24))
    outages = []
    for _ in range(max(1, days // DAYS_BETWEEN_EVENTS)):
        rates, first = chance.choice(hourly), chance.randrange(QUIET_DAYS * 24, hours - 7 * 24)
        extra = chance.uniform(*weather.flood_per_day) * DISK_BYTES / RECORD_BYTES / 24
        for hour in range(first, first + chance.randint(12, 72)):
            rates[hour] += extra
        tenant = chance.randrange(0, topics, TOPICS_OF_A_TENANT)
        from_ms = EPOCH + chance.randrange(QUIET_DAYS * DAY, (hours - 9 * 24) * HOUR)
        span = range(tenant, min(topics, tenant + TOPICS_OF_A_TENANT))
        outage = Outage(span, from_ms, from_ms + chance.randint(*weather.outage_ms))
        # A consumer that is down or still catching up cannot fail again.
        if all(other.topics != span or abs(other.from_ms - from_ms) > 15 * DAY for other in outages):
            outages.append(outage)
    total = Stream([sum(rates) for rates in zip(*hourly, strict=True)])
    outages.sort(key=lambda outage: outage.from_ms)
    return Scene([Stream(rates) for rates in hourly], total, outages, EPOCH + (QUIET_DAYS + days) * DAY)
