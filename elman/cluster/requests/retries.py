"""Paces the retries of a request while the cluster settles, such as when a leader moves."""

import asyncio
import time
from collections.abc import AsyncIterator

from elman import timings

_RETRY_DELAYS_S = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.4, 0.4)


async def brief_retries() -> AsyncIterator[int]:
    """Yields 0 at once, then 1, 2 and so on, for up to `BRIEF_RETRIES_S` after the first try has ended."""
    yield 0
    deadline = time.monotonic() + timings.BRIEF_RETRIES_S
    for number, delay in enumerate(_RETRY_DELAYS_S, 1):
        if time.monotonic() + delay > deadline:
            return
        await asyncio.sleep(delay)
        yield number
