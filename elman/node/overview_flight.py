"""One run of a costly read, shared by all who ask while it lasts."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from elman.cluster.pacing import retrieve

T = TypeVar("T")


class Flight(Generic[T]):
    def __init__(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._work = work
        self._task: asyncio.Task[T] | None = None

    async def join(self) -> T:
        """A caller who gives up does not end it for the others."""
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
            self._task.add_done_callback(retrieve)
        task = self._task
        await asyncio.wait([task])
        return task.result()

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
