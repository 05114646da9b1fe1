"""Trying a request again while the cluster settles, such as when a leader moves."""

import asyncio
import time
from collections.abc import AsyncIterator

from elman import timings

_RETRY_DELAYS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.4, 0.4)


async def brief_retries() -> AsyncIterator[int]:
    """Numbers tries: the first at once, and others for about two seconds after it has ended."""
    yield 0
    deadline = time.monotonic() + timings.BRIEF_RETRIES_S
    for number, delay in enumerate(_RETRY_DELAYS, 1):
        if time.monotonic() + delay > deadline:
            return
        await asyncio.sleep(delay)
        yield number
