"""Limits how many requests are worked on at once, so that no mix of them can use up the daemon's memory."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import Enum

from aiohttp import web

from elman import timings
from elman.web.http.errors import HttpError

MAX_WAITING = 64
"""In each queue."""


class Queue(Enum):
    """The kinds of request, each with how many are served at once. No kind waits for another."""

    LIGHT = "requests", 16
    """They are answered from what the node holds or shares, or cost Kafka one small request."""
    METRICS = "scrapes", 4
    WRITES = "changes", 4
    LISTS = "requests for long lists", 2
    GROUPS = "requests that read the consumer groups", 1
    RECORDS = "requests for records", 1
    REPORTS = "reports", 1

    def __init__(self, label: str, at_once: int) -> None:
        self.label, self.at_once = label, at_once


class Queues:
    """Holds the free turns of each queue, and how many requests wait for one."""

    def __init__(self) -> None:
        self._turns = {queue: asyncio.Semaphore(queue.at_once) for queue in Queue}
        self._waiting: Counter[Queue] = Counter()

    @asynccontextmanager
    async def turn(self, queue: Queue) -> AsyncIterator[None]:
        """Raises a 503 if the queue is full or too slow. `send` the answer inside the block."""
        refusal = HttpError(
            503, f"this node is busy with other {queue.label}; try again", {"Retry-After": "5"}
        )
        if self._waiting[queue] >= MAX_WAITING:
            raise refusal
        self._waiting[queue] += 1
        try:
            async with asyncio.timeout(timings.QUEUE_WAIT_S):
                await self._turns[queue].acquire()
        except TimeoutError:
            raise refusal from None
        finally:
            self._waiting[queue] -= 1
        try:
            yield
        finally:
            self._turns[queue].release()


async def send(request: web.Request, response: web.Response) -> web.Response:
    """Wait until the client has taken the answer, which is in memory until then. Drop one that does not."""
    try:
        async with asyncio.timeout(timings.SEND_ANSWER_S):
            await response.prepare(request)
            await response.write_eof()
    except (TimeoutError, ConnectionError):
        if request.transport:
            request.transport.abort()
    return response
