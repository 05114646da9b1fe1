"""Tools for asyncio tasks: batching, sharing the event loop fairly, and running work in the background."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_BATCH = 500
_TURN_SECONDS = 0.004
_CHUNK = 64

log = logging.getLogger("elman")


class Pacer:
    """Keeps CPU-heavy tasks from stalling the event loop.

    All tasks that share a pacer share one time budget for each turn of the loop, so that many short pieces
    of work do not add up to a long stall. The pacer holds the time at which the present turn's work began,
    or None between turns.
    """

    def __init__(self) -> None:
        self._turn_began: float | None = None

    async def checkpoint(self) -> None:
        """Return at once while this turn has budget left, and otherwise in a later turn."""
        while self._turn_began is not None and time.monotonic() - self._turn_began > _TURN_SECONDS:
            await asyncio.sleep(0)
        if self._turn_began is None:
            self._turn_began = time.monotonic()
            asyncio.get_running_loop().call_soon(self._end_turn)

    async def collect(self, items: Iterable[T]) -> list[T]:
        """Like `list`, but it lets other tasks run while it draws items that take work to produce."""
        source = iter(items)
        collected: list[T] = []
        while True:
            await self.checkpoint()
            chunk = list(islice(source, _CHUNK))
            collected += chunk
            if len(chunk) < _CHUNK:
                return collected

    def _end_turn(self) -> None:
        self._turn_began = None


def batched(items: Sequence[T], size: int = DEFAULT_BATCH) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def batched_by_weight(
    items: Iterable[T], weight: Callable[[T], int], max_weight: int, size: int = DEFAULT_BATCH
) -> Iterator[list[T]]:
    """Batches of at most `size` items and `max_weight`. An item above that weight gets its own batch."""
    batch: list[T] = []
    total = 0
    for item in items:
        load = weight(item)
        if batch and (len(batch) == size or total + load > max_weight):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += load
    if batch:
        yield batch


async def pipelined(items: Iterable[T], work: Callable[[T], Awaitable[R]], width: int = 4) -> list[R]:
    """Run `work` on `width` items at a time, and return the results in order. A failure stops the rest.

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


async def concurrently(*steps: Callable[[], Awaitable[None]]) -> None:
    """A failure of one step stops the others."""
    await pipelined(steps, lambda step: step(), len(steps))


def mark_exception_seen(task: "asyncio.Future[Any]") -> None:
    """A done callback for a task whose callers may all have left, so that asyncio does not complain."""
    if not task.cancelled():
        task.exception()


class SingleFlight(Generic[T]):
    """Shares one run of a costly read among all callers who ask while it lasts.

    It is either idle or running. A result is not kept, so the first caller after a run starts another.
    """

    def __init__(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._work = work
        self._task: asyncio.Task[T] | None = None

    async def join(self) -> T:
        """Wait for the result. Cancelling one caller does not cancel the run for the others."""
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
            self._task.add_done_callback(mark_exception_seen)
        task = self._task
        await asyncio.wait([task])
        return task.result()

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])


async def off_loop(work: Callable[[], T]) -> T:
    """Run disk work in a thread. A cancelled caller still waits for it, so no write outlives its lock."""
    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.gather(future, return_exceptions=True)
        raise


def in_own_thread(work: Callable[[], T], name: str) -> Future[T]:
    """Start work that waits for another host.

    If that hangs, it must not use up the threads that write the audit log, or delay a stop.
    """
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return done


async def forever(work: Callable[[], Awaitable[None]]) -> None:
    """Call `work` in a loop. A bug in it is logged, and does not end that part of the daemon unnoticed."""
    last_error = None
    while True:
        try:
            await work()
        except Exception as error:
            if repr(error) != last_error:
                log.exception("A fault in elman; trying again")
            last_error = repr(error)
            await asyncio.sleep(1)
