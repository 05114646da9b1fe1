"""Doing much work without hogging the event loop or a broker."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

BATCH = 500
_TURN_SECONDS = 0.004
_CHUNK = 64
_RETRY_DELAYS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.4, 0.4)
_RETRY_SECONDS = 2.0


class Pacer:
    """A time budget for each turn of the event loop, shared so that many short tasks do not add up."""

    def __init__(self) -> None:
        self._turn_began: float | None = None

    async def breathe(self) -> None:
        while self._turn_began is not None and time.monotonic() - self._turn_began > _TURN_SECONDS:
            await asyncio.sleep(0)
        if self._turn_began is None:
            self._turn_began = time.monotonic()
            asyncio.get_running_loop().call_soon(self._end_turn)

    async def collect(self, items: Iterable[T]) -> list[T]:
        """Like `list`, for items that take work to produce."""
        source = iter(items)
        collected: list[T] = []
        while True:
            await self.breathe()
            chunk = list(islice(source, _CHUNK))
            collected += chunk
            if len(chunk) < _CHUNK:
                return collected

    def _end_turn(self) -> None:
        self._turn_began = None


def batched(items: Sequence[T], size: int = BATCH) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def weighed(
    items: Iterable[T], weight: Callable[[T], int], most: int, size: int = BATCH
) -> Iterator[list[T]]:
    """Batches of at most `size` items and `most` weight. An item that is heavier still goes alone."""
    batch: list[T] = []
    total = 0
    for item in items:
        load = weight(item)
        if batch and (len(batch) == size or total + load > most):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += load
    if batch:
        yield batch


async def pipelined(items: Iterable[T], work: Callable[[T], Awaitable[R]], width: int = 4) -> list[R]:
    """Results in order, with `width` items under way at a time. The first failure stops the rest.

    A broker answers a connection's requests one by one, so a few in flight keep it busy while the client
    decodes, and another caller's request queues behind no more than those few.
    """
    numbered = list(enumerate(items))
    if len(numbered) == 1:
        return [await work(numbered[0][1])]
    queue = iter(numbered)
    results: dict[int, R] = {}

    async def worker() -> None:
        for number, item in queue:
            results[number] = await work(item)

    workers = [asyncio.create_task(worker()) for _ in numbered[:width]]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
    return [results[number] for number, _ in numbered]


async def briefly() -> AsyncIterator[int]:
    """Numbers tries: the first at once, and others for about two seconds after it has ended."""
    yield 0
    deadline = time.monotonic() + _RETRY_SECONDS
    for number, delay in enumerate(_RETRY_DELAYS, 1):
        if time.monotonic() + delay > deadline:
            return
        await asyncio.sleep(delay)
        yield number


def retrieve(task: "asyncio.Future[Any]") -> None:
    """A done callback for a task whose callers may all have left, so that asyncio does not complain."""
    if not task.cancelled():
        task.exception()
