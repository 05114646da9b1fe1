"""How much, and how often, a client may send."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from elman.web.http.errors import HttpError

MAX_CLIENTS = 4096


@dataclass(frozen=True, slots=True)
class Rate:
    burst: int
    per_minute: int


@dataclass(frozen=True, slots=True)
class RequestLimits:
    body_bytes: int = 256 * 1024
    writes: Rate = field(default=Rate(100, 300))
    """For each token."""
    failed_logins: Rate = field(default=Rate(10, 10))
    """For each client address."""


class Throttle:
    """A token bucket for each client. The one that has been quiet longest is forgotten to make room."""

    def __init__(self, what: str, rate: Rate, clock: Callable[[], float] = time.monotonic) -> None:
        self._what, self._rate, self._clock = what, rate, clock
        self._buckets: dict[str, tuple[float, float]] = {}

    def __len__(self) -> int:
        return len(self._buckets)

    def count(self, client: str, cost: int = 1) -> None:
        """Raises a 429 when the client is over its rate. With no `cost`, it only looks."""
        rate, now = self._rate, self._clock()
        left, at = self._buckets.pop(client, (rate.burst, now))
        left = min(rate.burst, left + (now - at) * rate.per_minute / 60)
        self._buckets[client] = left - cost * (left >= 1), now
        if len(self._buckets) > MAX_CLIENTS:
            del self._buckets[next(iter(self._buckets))]
        if left < 1:
            wait_s = math.ceil((1 - left) * 60 / rate.per_minute)
            limit = f"the limit is {rate.burst} at once, then {rate.per_minute} a minute"
            message = f"too many {self._what}: {limit}. Try again in {wait_s}s"
            raise HttpError(429, message, {"Retry-After": str(wait_s)})
