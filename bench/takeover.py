"""How long a standby takes to succeed the leader: three daemons on three brokers, all on loopback.

    python -m bench.takeover [--runs N]

The clock runs from the signal until another daemon's `elman_leader` is 1, which is polled every 50 ms.
"""

import argparse
import os
import signal
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.rigs.brokers.kafka import Kafka
from tests.rigs.processes.command import Elman
from tests.rigs.processes.daemon import Daemon, leader_of
from tests.rigs.waiting import wait_until

STOCK_TIMEOUTS = {
    "broker.heartbeat.interval.ms": 2000,
    "broker.session.timeout.ms": 9000,
    "controller.socket.timeout.ms": 30000,
    "group.initial.rebalance.delay.ms": 3000,
    "group.min.session.timeout.ms": 6000,
    "metadata.log.max.snapshot.interval.ms": 3600000,
    "replica.lag.time.max.ms": 30000,
    "zookeeper.session.timeout.ms": 18000,
}
"""Kafka's defaults, where the tests' brokers are quicker."""
ENDINGS = {
    "Clean stop": (signal.SIGTERM, False),
    "kill -9": (signal.SIGKILL, False),
    "kill -9 with the coordinating broker": (signal.SIGKILL, True),
}


def take_over(kafka: Kafka, daemons: dict[Daemon, Elman], ending: signal.Signals, with_broker: bool) -> float:
    """End the leader, time its succession, and start again whatever was ended."""
    leader = leader_of([daemon.wait_ready() for daemon in daemons])
    broker = kafka.witness.coordinator("elman")
    home = daemons.pop(leader)
    started = time.perf_counter()
    leader.signal(ending)
    if with_broker:
        kafka.kill(broker)
    wait_until(lambda: any(daemon.metric("elman_leader") for daemon in daemons), 180)
    seconds = time.perf_counter() - started
    leader.wait()
    kafka.heal()
    daemons[home.start(interval=None)] = home
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.takeover", description=__doc__.split("\n")[0])
    parser.add_argument("--runs", type=int, default=5, choices=range(1, 101), metavar="N")
    runs = parser.parse_args().runs
    with (
        tempfile.TemporaryDirectory() as folder,
        Kafka(3, properties=STOCK_TIMEOUTS) as kafka,
        ExitStack() as stack,
    ):
        homes = [Elman(Path(folder, str(number)), kafka.bootstrap) for number in kafka.ids]
        daemons = {home.start(interval=None): home for home in homes}
        stack.callback(lambda: [daemon.kill() for daemon in daemons])
        print(f"Kafka {kafka.version}, {os.cpu_count()} cores, {runs} runs each", flush=True)
        for name, ending in ENDINGS.items():
            times = [take_over(kafka, daemons, *ending) for _ in range(runs)]
            spread = f"median {statistics.median(times):.1f} s, {min(times):.1f} to {max(times):.1f} s"
            print(f"{name}: {spread} (load average {os.getloadavg()[0]:.0f})", flush=True)


if __name__ == "__main__":
    main()
