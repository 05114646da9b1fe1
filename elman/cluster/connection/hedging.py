"""Asks several addresses the same thing, one after another, so that a silent one costs only a short wait."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.errors import KafkaError
from elman.tasks import mark_exception_seen

T = TypeVar("T")
Work = Callable[[Endpoint], Coroutine[Any, Any, T]]
Failures = dict[Endpoint, KafkaError]


class Answer(NamedTuple, Generic[T]):
    endpoint: Endpoint
    value: T


async def first_answer(
    endpoints: Sequence[Endpoint], work: Work[T], head_start: float, failures: Failures
) -> Answer[T] | None:
    """Runs `work` on the endpoints in order, and returns the first result.

    The next endpoint starts when the latest has failed, or has been silent for `head_start` seconds. Each
    failure is added to `failures`. None means that all of them failed.
    """

    waiting = list(endpoints)
    running: dict[asyncio.Task[T], Endpoint] = {}
    latest: Endpoint | None = None
    started_at = 0.0

    def head_start_left() -> float:
        if latest is None or latest not in running.values():
            return 0
        return max(started_at, latest.heard_at) + head_start - time.monotonic()

    try:
        while waiting or running:
            while waiting and head_start_left() <= 0:
                latest, started_at = waiting.pop(0), time.monotonic()
                task = asyncio.create_task(work(latest))
                task.add_done_callback(mark_exception_seen)
                running[task] = latest
            timeout = head_start_left() if waiting else None
            await asyncio.wait(running, timeout=timeout, return_when="FIRST_COMPLETED")
            for task in [task for task in running if task.done()]:
                endpoint = running.pop(task)
                try:
                    return Answer(endpoint, task.result())
                except KafkaError as error:
                    failures[endpoint] = error
        return None
    finally:
        for task in running:
            task.cancel()
