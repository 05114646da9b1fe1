"""The scene in which every topic is corrected: a plain client's burst, then `elman run` undoing it."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench.contenders import CHECKOUT
from bench.field import Client, Field, wait_for
from bench.peers import DAY
from bench.score import Score, heading
from elman.cli import output

INTERVAL_S = 10


def _with_bystander(field: Field, work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that the work took, and the longest that another client's change waited meanwhile."""
    client, done = Client(field.bootstrap), threading.Event()

    def keep_changing() -> float:
        waits = [0.0]
        while not done.wait(0.5):
            waits.append(client.change_and_wait(time.time_ns() // 1_000_000))
        return max(waits)

    with ThreadPoolExecutor() as pool:
        longest = pool.submit(keep_changing)
        started = time.perf_counter()
        try:
            work()
        finally:
            done.set()
        return time.perf_counter() - started, longest.result()


def burst(field: Field, retention_ms: int | None) -> None:
    """Change every topic in one request, and wait until the broker shows it."""
    field.client.set_retention(field.topics, retention_ms)
    wait_for(lambda: field.client.retention(field.topics[-1]) == (retention_ms or 7 * DAY))


def mass_correction(field: Field, score: Score) -> None:
    """Each cut is measured and audited. Optimal is above the records' age, so that none is held."""
    field.wait_until_calm()
    burst_s, burst_wait = _with_bystander(field, lambda: burst(field, 30 * DAY))
    field.wait_until_calm()
    victim, last = min(field.topics), max(field.topics)
    audit = field.folder / "state" / "audit.jsonl"
    undone_s = 0.0

    def correct() -> None:
        nonlocal undone_s
        wait_for(lambda: field.client.retention(victim) == 3 * DAY)
        cut_at = time.perf_counter()  # just after a sweep has read the topics, which is the worst moment
        field.client.set_retention([victim], 1000)
        wait_for(lambda: field.client.retention(victim) == 1000)
        wait_for(lambda: field.client.retention(victim) == 3 * DAY, 0.2)
        undone_s = time.perf_counter() - cut_at
        wait_for(lambda: field.client.retention(last) == 3 * DAY, 0.2)

    started_ms = time.time() * 1000
    command = [sys.executable, "-m", "elman", "run", "-c", field.config(f"{INTERVAL_S}s", optimal="3d")]
    with (
        (field.folder / "elman.log").open("ab") as log,
        subprocess.Popen(command, cwd=CHECKOUT, stderr=log) as daemon,
    ):
        try:
            elman_s, elman_wait = _with_bystander(field, correct)
        finally:
            daemon.terminate()
    lines = (
        json.loads(line)
        for path in audit.parent.glob("audit.jsonl*")
        for line in path.read_bytes().splitlines()
    )
    applied = sorted(
        line["topic"] for line in lines if line["outcome"] == "applied" and line["atMs"] > started_ms
    )
    if applied != sorted([*field.topics, victim]):
        sys.exit(f"elman audited {len(applied)} corrections, and not {len(field.topics) + 1}")

    heading(f"Changing all {len(field.topics):,} topics")
    rows = [("one request", burst_s, burst_wait), ("elman run, from its start", elman_s, elman_wait)]
    output.table(
        ("BY", "UNTIL READABLE", "ANOTHER CHANGE WAITED"),
        [(by, f"{a:.1f} s", f"{b:.2f} s") for by, a, b in rows],
    )
    output.line(f"An accidental cut meanwhile was undone after {undone_s:.1f} s.")
    score.at_most("Correcting every topic over a burst", elman_s / burst_s, 1.5)
    score.at_most("Another client's wait over that behind the burst", elman_wait / burst_wait, 0.1)
    score.at_most("An accidental cut meanwhile is undone after", undone_s / INTERVAL_S, 2, " intervals")
