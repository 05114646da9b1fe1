"""What a long audit history costs: shipping it as a backlog, listing it, and its newest page."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from bench import contenders
from bench.field import Field, wait_for
from bench.peers import DAY
from bench.score import Score, heading
from bench.watching import seconds_to_undo_a_cut
from elman.audit.file import AuditFile
from elman.audit.record import AuditRecord
from elman.audit.tail import FileCursor, end_of
from elman.cli import output
from elman.clock import now_ms
from elman.storage.folder import StateFolder

TOPICS = 200
FILES = 20
"""One less than the default rotation keeps, so that the daemon's own lines push none out."""
INTERVAL_S = 2
CUTS = 5
SPAN_MS = 300 * DAY
_PRINTING_ITS_PEAK = (
    "import atexit, sys; from elman.__main__ import main; "
    "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); main()"
)


def measure(field: Field, score: Score, lines: int) -> None:
    """The field must be empty."""
    field.grow(TOPICS)
    state = field.folder / "state"
    _write_history(state, field.topics, lines)
    waits, shipping_s = _ship(field, state)
    heading(f"Shipping a backlog of {lines:,} lines, at an interval of {INTERVAL_S} s")
    output.facts(
        [("Took", f"{shipping_s:.0f} s"), ("Cuts undone after", ", ".join(f"{s:.1f} s" for s in waits))]
    )
    score.at_most("A cut during the shipping is undone after", max(waits) / INTERVAL_S, 2, " intervals")

    commands = {"audit list": lines, "audit list --json": 1, "audit list --tenant tenant07": lines // 100}
    runs = {command: _run(field, command, least) for command, least in commands.items()}
    runs["report --from 365d"] = _run(field, "report --from 365d", TOPICS)
    heading(f"Reading {lines:,} lines, which are in both the files and the topic")
    rows = [(command, f"{seconds:.1f} s", f"{mib:.0f} MiB") for command, (seconds, mib) in runs.items()]
    page_s = _newest_page(field)
    output.table(
        ("WHAT", "TIME", "PEAK MEMORY"), [*rows, ("A new daemon's newest page", f"{page_s:.2f} s", "")]
    )
    score.at_most(
        "Peak memory of a command that reads the history", max(m for _, m in runs.values()), 150, " MiB"
    )
    score.at_most("The newest page over a whole listing", page_s / runs["audit list --json"][0], 0.05)


def _write_history(state: Path, topics: list[str], lines: int) -> None:
    """Corrections with their impact, evenly over the last months."""
    state.mkdir()
    start_ms = now_ms() - SPAN_MS
    for age in range(FILES):
        numbers = range(lines * (FILES - 1 - age) // FILES, lines * (FILES - age) // FILES)
        with (state / f"audit.jsonl.{age}".removesuffix(".0")).open("wb") as file:
            for number in numbers:
                record = AuditRecord(
                    at_ms=start_ms + number * SPAN_MS // lines,
                    node="broker-1",
                    principal="elman",
                    action="correct",
                    topic=topics[number % len(topics)],
                    reason="above_max",
                    rule="default",
                    before={"retention.ms": str(30 * DAY)},
                    after={"retention.ms": str(3 * DAY)},
                    impact={"records": number % 1000, "bytes": number, "unreadGroups": [], "groups": []},
                    outcome="applied",
                )
                file.write(record.to_line())


def _ship(field: Field, state: Path) -> tuple[list[float], float]:
    """The waits of cuts that were made and undone while the backlog was being shipped, and its time."""

    def is_shipped() -> bool:
        cursors = [
            FileCursor.from_json(json.loads(path.read_text())) for path in state.glob("shipped-*.json")
        ]
        return end_of(AuditFile(StateFolder(state), 0, FILES)) in cursors

    victims = sorted(set(field.topics).difference(field.in_drift))[:CUTS]
    with contenders.elman(field, f"{INTERVAL_S}s") as daemon:
        daemon.turn("begun")
        started = time.perf_counter()
        waits = [seconds_to_undo_a_cut(field.client, topic) for topic in victims]
        if is_shipped():
            sys.exit("The backlog was shipped before the last cut was undone. Give it more lines.")
        wait_for(is_shipped, 0.5)
        return waits, time.perf_counter() - started


def _run(field: Field, command: str, least_lines: int) -> tuple[float, float]:
    """The seconds and the peak MiB of a whole process, which must print at least this many lines."""
    arguments = [sys.executable, "-c", _PRINTING_ITS_PEAK, *command.split(), "-c", field.config()]
    started, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(arguments, cwd=contenders.CHECKOUT, stdout=pipe, stderr=pipe) as process:
        printed = sum(chunk.count(b"\n") for chunk in iter(lambda: process.stdout.read(2**20), b""))
        errors = process.stderr.read().decode()
    if process.returncode or printed < least_lines:
        sys.exit(f"elman {command} printed {printed:,} lines:\n{errors[:2000]}")
    return time.perf_counter() - started, int(re.search(r"VmHWM:\s+(\d+)", errors)[1]) / 1024


def _newest_page(field: Field) -> float:
    with contenders.elman(field) as daemon:
        url = daemon.turn()["url"]
        started = time.perf_counter()
        with build_opener(ProxyHandler({})).open(f"{url}/admin/audit?order=desc&limit=50") as answer:
            assert len(json.load(answer)["items"]) == 50
        return time.perf_counter() - started
