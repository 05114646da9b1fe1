"""The scene in which every topic is corrected: a plain client's burst, then the daemon undoing it."""

import json
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench import contenders
from bench.field import Client, Field, wait_for
from bench.peers import DAY
from bench.score import Score, heading
from bench.wire import BATCH
from elman.cli import output

INTERVAL_S = 10


class Timing(NamedTuple):
    readable_s: float
    applied_s: float
    """Kafka shows a batch of changes before it has worked through them. A later change waits for that."""
    wait_s: float
    """The longest that another client's change waited meanwhile."""


class Correction(NamedTuple):
    sweeps: Timing
    """From the start of the sweep that finds the drift. The plain client's own start is not timed either."""
    whole_process: Timing
    undone_s: float
    """How long an accidental cut lasted meanwhile."""


def _with_bystander(field: Field, work: Callable[[], object]) -> Timing:
    client, done = Client(field.bootstrap), threading.Event()

    def keep_changing() -> float:
        waits: list[float] = []
        while not (done.wait(0.5) and waits):
            waits.append(client.change_and_wait(time.time_ns() // 1_000_000))
        return max(waits)

    with ThreadPoolExecutor() as pool:
        longest = pool.submit(keep_changing)
        started = time.perf_counter()
        try:
            work()
        finally:
            done.set()
        readable_s, wait_s = time.perf_counter() - started, longest.result()
    client.change_and_wait(time.time_ns() // 1_000_000)
    return Timing(readable_s, time.perf_counter() - started, wait_s)


def _burst(field: Field, retention_ms: int, size: int) -> Timing:
    """A plain client changes every topic in requests of this size, each once the last is acknowledged."""

    def change() -> None:
        for start in range(0, len(field.topics), size):
            field.client.set_retention(field.topics[start : start + size], retention_ms)
        wait_for(lambda: field.client.retention(field.topics[-1]) == retention_ms)

    return _with_bystander(field, change)


def _elman(field: Field) -> Correction:
    victim, last = min(field.topics), max(field.topics)
    corrected_at: dict[str, float] = {}

    def corrected(topic: str) -> None:
        wait_for(lambda: field.client.retention(topic) == 3 * DAY, 0.1)
        corrected_at[topic] = time.time()

    def slip() -> float:
        """Just after a sweep has read the topics, which is the worst moment."""
        corrected(victim)
        cut_at = time.perf_counter()
        field.client.set_retention([victim], 1000)
        wait_for(lambda: field.client.retention(victim) == 1000, 0.1)
        corrected(victim)
        return time.perf_counter() - cut_at

    started_at = time.time()
    with ThreadPoolExecutor() as pool, contenders.elman(field, f"{INTERVAL_S}s", optimal="3d") as daemon:
        accident = pool.submit(slip)
        whole = _with_bystander(field, lambda: corrected(last))
        undone_s = accident.result()
        sweeping_s = corrected_at[last] - daemon.turn()["first_sweep_at"]
    if (applied := _audited(field, started_at * 1000)) != sorted([*field.topics, victim]):
        sys.exit(f"elman audited {len(applied)} corrections, and not {len(field.topics) + 1}")
    sweeps = Timing(sweeping_s, sweeping_s + whole.applied_s - whole.readable_s, whole.wait_s)
    return Correction(sweeps, whole, undone_s)


def _audited(field: Field, since_ms: float) -> list[str]:
    lines = (
        json.loads(line)
        for path in (field.folder / "state").glob("audit.jsonl*")
        for line in path.read_bytes().splitlines()
    )
    return sorted(line["topic"] for line in lines if line["outcome"] == "applied" and line["atMs"] > since_ms)


def _median(timings: list[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def _cells(timings: list[Timing]) -> list[str]:
    return [
        f"{statistics.median(column):.1f} s"
        + f" ({min(column):.1f} to {max(column):.1f})" * (len(column) > 1)
        for column in zip(*timings, strict=True)
    ]


def mass_correction(field: Field, score: Score, turns: int) -> None:
    """Each cut is measured and audited, and none is held.

    They take turns because the broker's own time for one and the same burst varies twofold.
    """
    bursts, corrections = [], []
    for _ in range(turns):
        field.wait_until_calm()
        bursts.append(_burst(field, 30 * DAY, BATCH))
        field.wait_until_calm()
        corrections.append(_elman(field))
    sweeps, undone_s = [one.sweeps for one in corrections], max(one.undone_s for one in corrections)
    field.wait_until_calm()
    single = _burst(field, 30 * DAY, len(field.topics))

    heading(f"Changing all {len(field.topics):,} topics: the median of {turns} turns, and their range")
    output.table(
        ("BY", "UNTIL READABLE", "UNTIL APPLIED", "ANOTHER CHANGE WAITED"),
        [
            (f"a burst of {BATCH} to a request", *_cells(bursts)),
            ("one request, once", *_cells([single])),
            ("elman, from its first sweep", *_cells(sweeps)),
            ("elman, from the start of its process", *_cells([one.whole_process for one in corrections])),
        ],
    )
    output.line(f"An accidental cut meanwhile was undone after {undone_s:.1f} s at worst.")
    burst, elman = _median(bursts), _median(sweeps)
    score.at_most(
        "Correcting every topic over a burst, until readable", elman.readable_s / burst.readable_s, 1.5
    )
    score.at_most(
        "Correcting every topic over a burst, until applied", elman.applied_s / burst.applied_s, 1.5
    )
    score.at_most("Another client's wait over that behind the burst", elman.wait_s / burst.wait_s, 0.1)
    score.at_most("An accidental cut meanwhile is undone after", undone_s / INTERVAL_S, 2, " intervals")
