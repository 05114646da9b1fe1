"""elman's contender: the real daemon, which sweeps whenever a line on stdin gives it its turn.

    python -m bench.daemon CONFIG

A word on the line asks for something else:

- `stalls`: a sweep during which the event loop's longest stall is measured too.
- `round`: a sweep that is a round.
- `begun`: no sweep. The next scheduled one is made a round, and the answer comes as that begins.
- `read`: no sweep. The answer comes once that round has read the topics' settings.
"""

import asyncio
import json
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import Listing
from elman.config.address import Address
from elman.config.connection import Connection
from elman.config.load import load_config
from elman.daemon.application import run_daemon
from elman.node.node import Node

TICK_S = 0.002


class Admin(KafkaAdmin):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.first_sweep_at: float | None = None
        self.has_listed, self.has_described = asyncio.Event(), asyncio.Event()

    async def list_topics(self) -> Listing:
        self.first_sweep_at = self.first_sweep_at or time.time()
        self.has_listed.set()
        return await super().list_topics()

    async def describe_configs(self, topics: Sequence[str], *args: object, **options: object) -> dict:
        described = await super().describe_configs(topics, *args, **options)
        if topics and topics[0].startswith("events."):
            self.has_described.set()
        return described


async def _time_stalls(stalls: list[float]) -> None:
    while True:
        slept = time.perf_counter()
        await asyncio.sleep(TICK_S)
        stalls.append(time.perf_counter() - slept - TICK_S)


def _memory_mib(field: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def _requests(admin: Admin, node: Node) -> Counter[str]:
    return admin.requests + node.watcher._own_admin.requests


def _make_round_due(node: Node) -> None:
    node.sweep_loop._sweeper._sweeps_until_round = 0


async def _sweep(admin: Admin, node: Node) -> dict:
    """A round's look is awaited, or it would run during another contender's turn. It is timed apart.

    So is the publishing of a quiet sweep's state, whose CPU counts as the sweep's.
    """
    requests, look_before = _requests(admin, node), node.watcher.of_last_round
    started, cpu = time.perf_counter(), time.process_time()
    await node.sweep_loop.run()
    swept_at = time.perf_counter()
    await node.sweep_loop.published()
    published_at, swept_cpu = time.perf_counter(), time.process_time()
    await node.watcher.idle()
    assert node.ready, node.problem
    report, look = node.sweep_loop.report, node.watcher.of_last_round
    return {
        "seconds": swept_at - started,
        "published_seconds": published_at - started,
        "cpu": swept_cpu - cpu,
        "look_cpu": time.process_time() - swept_cpu,
        "look_seconds": 0 if look is look_before else time.perf_counter() - swept_at,
        "risks": look and len(look.items),
        "blind_spots": look and look.warnings,
        "drift": [topic for topic, result in report.results.items() if result.target],
        "summary": report.summary,
        "requests": _requests(admin, node) - requests,
        "mib": _memory_mib("VmRSS"),
        "peak_mib": _memory_mib("VmHWM"),
        "first_sweep_at": admin.first_sweep_at,
    }


async def _until_round_begins(admin: Admin, node: Node) -> None:
    """Make the next scheduled sweep a round, and return when it asks for the list of topics."""
    async with node.sweep_loop.sweeping:
        _make_round_due(node)
        admin.has_listed.clear()
        admin.has_described.clear()
    await admin.has_listed.wait()


async def _take_turns(admin: Admin, node: Node, address: Address) -> None:
    stalls: list[float] = []
    timer = None
    while not (node.ready and node.sweep_loop.report):
        await asyncio.sleep(0.05)
    while line := await asyncio.to_thread(sys.stdin.readline):
        word, answer = line.strip(), {}
        if word == "stalls":
            timer = timer or asyncio.create_task(_time_stalls(stalls))
        elif timer:
            timer.cancel()
            timer = None
        if word != "read":
            await node.watcher.idle()
        if word == "begun":
            await _until_round_begins(admin, node)
        elif word == "read":
            await admin.has_described.wait()
        else:
            if word == "round":
                _make_round_due(node)
            answer = await _sweep(admin, node)
        print(json.dumps(answer | {"stall": max(stalls, default=0), "url": f"http://{address}"}), flush=True)
        stalls.clear()


def main() -> None:
    config = load_config([Path(sys.argv[1])], environ={})
    admin = Admin(config.connection)
    sys.exit(run_daemon(config, admin, side_task=lambda node, address: _take_turns(admin, node, address)))


if __name__ == "__main__":
    main()
