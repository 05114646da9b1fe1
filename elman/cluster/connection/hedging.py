"""Trying several addresses for one answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.errors import KafkaError
from elman.tasks import mark_exception_seen

T = TypeVar("T")


async def first_answer(
    endpoints: Sequence[Endpoint],
    work: Callable[[Endpoint], Awaitable[T]],
    head_start: float,
    failures: dict[Endpoint, KafkaError],
) -> tuple[Endpoint, T] | None:
    """Starts the next endpoint when the last has failed, or has been silent for `head_start` seconds.

    None means that all failed, each as noted in `failures`.
    """

    async def attempt(endpoint: Endpoint) -> T:
        return await work(endpoint)

    waiting = list(endpoints)
    running: dict[asyncio.Task[T], Endpoint] = {}
    latest: Endpoint | None = None
    started_at = 0.0

    def lead() -> float:
        if latest is None or latest not in running.values():
            return 0
        return max(started_at, latest.heard_at) + head_start - time.monotonic()

    try:
        while waiting or running:
            while waiting and lead() <= 0:
                latest, started_at = waiting.pop(0), time.monotonic()
                task = asyncio.create_task(attempt(latest))
                task.add_done_callback(mark_exception_seen)
                running[task] = latest
            await asyncio.wait(running, timeout=lead() if waiting else None, return_when="FIRST_COMPLETED")
            for task in [task for task in running if task.done()]:
                endpoint = running.pop(task)
                try:
                    return endpoint, task.result()
                except KafkaError as error:
                    failures[endpoint] = error
        return None
    finally:
        for task in running:
            task.cancel()
