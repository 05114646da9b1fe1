"""Limits on the size of a request's body, and on how often a client may write or fail to log in."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from elman.web.http.errors import HttpError

MAX_CLIENTS = 4096


@dataclass(frozen=True, slots=True)
class Rate:
    burst: int
    per_minute: int


@dataclass(frozen=True, slots=True)
class RequestLimits:
    body_bytes: int = 256 * 1024
    writes: Rate = Rate(100, 300)
    """This applies to each token."""
    failed_logins: Rate = Rate(10, 10)
    """This applies to each client address."""


class Throttle:
    """Holds a token bucket for each of `MAX_CLIENTS` clients, and forgets the one that was quiet longest."""

    def __init__(self, what: str, rate: Rate, clock: Callable[[], float] = time.monotonic) -> None:
        self._what, self._rate, self._clock = what, rate, clock
        self._buckets: dict[str, tuple[float, float]] = {}
        """For each client: the requests that it has left, and when that was computed."""

    def __len__(self) -> int:
        return len(self._buckets)

    def count(self, client: str) -> None:
        """Like `check`, and then uses up one of the client's requests."""
        self.check(client)
        left, at = self._buckets[client]
        self._buckets[client] = left - 1, at

    def check(self, client: str) -> None:
        """Raises a 429 if the client has no request left."""
        rate, now = self._rate, self._clock()
        left, at = self._buckets.pop(client, (rate.burst, now))
        left = min(rate.burst, left + (now - at) * rate.per_minute / 60)
        self._buckets[client] = left, now
        if len(self._buckets) > MAX_CLIENTS:
            del self._buckets[next(iter(self._buckets))]
        if left < 1:
            wait_s = math.ceil((1 - left) * 60 / rate.per_minute)
            limit = f"the limit is {rate.burst} at once, then {rate.per_minute} a minute"
            message = f"too many {self._what}: {limit}. Try again in {wait_s}s"
            raise HttpError(429, message, {"Retry-After": str(wait_s)})
