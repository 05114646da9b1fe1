import asyncio
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elman import tasks


@given(st.lists(st.integers(0, 15)), st.integers(1, 5))
def test_weighed_batches_keep_the_order_and_both_limits(items, size):
    batches = list(tasks.batched_by_weight(items, int, 10, size))
    assert [item for batch in batches for item in batch] == items
    assert all(len(batch) == 1 or (len(batch) <= size and sum(batch) <= 10) for batch in batches)


async def test_a_pipeline_keeps_its_width_and_its_order():
    running, max_running = set(), 0

    async def work(number):
        nonlocal max_running
        running.add(number)
        max_running = max(max_running, len(running))
        for _ in range(10 - number):
            await asyncio.sleep(0)
        running.remove(number)
        return number

    assert await tasks.pipelined(range(10), work, 3) == list(range(10))
    assert max_running == 3


async def test_a_failure_stops_the_rest_of_a_pipeline():
    started, cancelled = [], asyncio.Event()

    async def work(number):
        started.append(number)
        if number == 1:
            raise KeyError
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with pytest.raises(KeyError):
        await tasks.pipelined(range(10), work, 2)
    await cancelled.wait()
    assert started == [0, 1]


async def test_many_tasks_share_one_budget_for_each_turn_of_the_loop(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    clock, pacer, turns = Clock(), tasks.Pacer(), [0.0]
    monkeypatch.setattr(tasks, "time", clock)

    async def work():
        await pacer.checkpoint()
        clock.now += 0.003

    running = asyncio.gather(*(work() for _ in range(100)))
    while not running.done():
        await asyncio.sleep(0)
        turns.append(clock.now)
    assert clock.now == pytest.approx(0.3)
    assert max(later - earlier for earlier, later in itertools.pairwise(turns)) < 0.015
