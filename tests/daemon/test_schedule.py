import asyncio

from elman.daemon.schedule import Schedule
from tests.rigs.waiting import eventually


async def test_the_first_run_does_not_wait_for_the_interval():
    ran = asyncio.Event()

    async def work():
        ran.set()

    schedule = Schedule(work, 3_600_000)
    schedule.start()
    assert await eventually(ran.is_set)
    schedule.close()


async def test_runs_that_outlast_the_interval_never_overlap():
    events = []

    async def work():
        events.append("start")
        await asyncio.sleep(0.05)
        events.append("end")

    schedule = Schedule(work, 10)
    schedule.start()
    await eventually(lambda: len(events) >= 6)
    schedule.close()
    assert events[:6] == ["start", "end"] * 3
