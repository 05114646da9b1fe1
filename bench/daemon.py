"""elman's contender: the real daemon, which sweeps whenever a line on stdin gives it its turn.

    python -m bench.daemon CONFIG

The line `watch` asks for a sweep during which the event loop's longest stall is measured too.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import Listing
from elman.config.address import Address
from elman.config.load import load_config
from elman.daemon.application import run_daemon
from elman.node.node import Node

TICK_S = 0.002


class Admin(KafkaAdmin):
    first_sweep_at: float | None = None

    async def list_topics(self) -> Listing:
        self.first_sweep_at = self.first_sweep_at or time.time()
        return await super().list_topics()


async def _watch(stalls: list[float]) -> None:
    while True:
        slept = time.perf_counter()
        await asyncio.sleep(TICK_S)
        stalls.append(time.perf_counter() - slept - TICK_S)


def _resident_mib() -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024


async def _take_turns(admin: Admin, node: Node, address: Address) -> None:
    stalls: list[float] = []
    watcher = None
    while not (node.ready and node.sweep_loop.report):
        await asyncio.sleep(0.05)
    while line := await asyncio.to_thread(sys.stdin.readline):
        if line.strip() == "watch":
            watcher = watcher or asyncio.create_task(_watch(stalls))
        elif watcher:
            watcher.cancel()
            watcher = None
        requests = admin.requests.copy()
        started, cpu = time.perf_counter(), time.process_time()
        await node.sweep_loop.run()
        answer = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
        assert node.ready, node.problem
        answer |= {
            "drift": [topic for topic, result in node.sweep_loop.report.results.items() if result.target],
            "summary": node.sweep_loop.report.summary,
            "requests": admin.requests - requests,
            "stall": max(stalls, default=0),
            "mib": _resident_mib(),
            "first_sweep_at": admin.first_sweep_at,
            "url": f"http://{address}",
        }
        stalls.clear()
        print(json.dumps(answer), flush=True)


def main() -> None:
    config = load_config([Path(sys.argv[1])], environ={})
    admin = Admin(config.connection)
    sys.exit(run_daemon(config, admin, side_task=lambda node, address: _take_turns(admin, node, address)))


if __name__ == "__main__":
    main()
