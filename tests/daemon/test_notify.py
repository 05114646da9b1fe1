"""systemd's notification protocol, on a real socket."""

import asyncio
import os
import signal
import socket
import time
from contextlib import suppress

import pytest

from elman import timings
from elman.daemon.notify import Notifier
from elman.node.node import Node
from tests.rigs.waiting import eventually, wait_until
from tests.rigs.witness import DAY
from tests.stories.desk import desk_fixture  # noqa: F401


class Systemd:
    def __init__(self, link, address):
        link.bind(address.replace("@", "\0"))
        link.setblocking(False)
        self.env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "300000"}
        self._link, self._lines = link, []

    def heard(self, *keys):
        """The assignments to these keys so far."""
        with suppress(BlockingIOError):
            while True:
                self._lines += self._link.recv(4096).decode().split("\n")
        return [line for line in self._lines if line.partition("=")[0] in keys]


@pytest.fixture
def systemd(request, tmp_path_factory, tenant):
    is_abstract = getattr(request, "param", "") == "abstract"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        yield Systemd(link, f"@{tenant}" if is_abstract else str(tmp_path_factory.mktemp("sd") / "notify"))


def test_a_daemon_without_kafka_is_ready_feeds_the_watchdog_reloads_and_stops(elman, systemd):
    daemon = elman.start("-c", elman.config("[elman]\nlanes=events"), env=systemd.env, interval="100ms")

    wait_until(lambda: systemd.heard("READY"))
    assert daemon.get("/health").status == 200, "it listens by the time that it says so"
    wait_until(lambda: any(elman.bootstrap in status for status in systemd.heard("STATUS")))
    fed = len(systemd.heard("WATCHDOG"))
    wait_until(lambda: systemd.heard("WATCHDOG").count("WATCHDOG=1") > fed + 5)
    assert daemon.get("/ready").status == 503

    elman.config("[elman]\nlanes=evnets")
    asked_at = time.monotonic_ns() // 1000
    daemon.signal(signal.SIGHUP)
    wait_until(lambda: len(systemd.heard("READY")) == 2)
    [stamp] = systemd.heard("MONOTONIC_USEC")
    assert asked_at <= int(stamp.partition("=")[2]) <= time.monotonic_ns() // 1000
    wait_until(lambda: systemd.heard("STATUS")[-1].endswith("The last reload was refused"))

    daemon.signal(signal.SIGTERM)
    wait_until(lambda: systemd.heard("STOPPING"))
    assert daemon.wait() == 0
    assert systemd.heard("READY", "RELOADING", "STOPPING") == [
        "READY=1",
        "RELOADING=1",
        "READY=1",
        "STOPPING=1",
    ]


@pytest.mark.parametrize("systemd", ["path", "abstract"], indirect=True)
async def test_the_watchdog_starves_while_a_sweep_makes_no_progress(desk, systemd, monkeypatch):
    await desk.kafka.topic("events.acme.fw", 30 * DAY)
    node, notifier, unstuck = Node(desk.node()), Notifier(systemd.env), asyncio.Event()
    desk.kafka.while_measuring = unstuck.wait
    cycle = asyncio.create_task(node.sweep_loop.run())
    await eventually(lambda: desk.kafka.calls["survey_groups"])
    notifier.update(node)
    assert systemd.heard("WATCHDOG") == ["WATCHDOG=1"]

    monkeypatch.setattr(timings, "STUCK_AFTER_S", 0.01)
    await eventually(lambda: node.sweep_loop.is_stuck)
    notifier.update(node)
    assert len(systemd.heard("WATCHDOG")) == 1
    assert "Not ready: the sweep has made no progress" in systemd.heard("STATUS")[-1]

    unstuck.set()
    await cycle
    notifier.update(node)
    assert len(systemd.heard("WATCHDOG")) == 2
    assert systemd.heard("STATUS")[-1] == "STATUS=Leader; 1 topic: 1 corrected"


@pytest.mark.parametrize(
    "env", [{"WATCHDOG_PID": str(os.getppid())}, {"WATCHDOG_USEC": "soon"}, {"WATCHDOG_USEC": ""}]
)
def test_a_watchdog_that_is_not_this_processs_is_not_fed(desk, systemd, env):
    Notifier(systemd.env | env).update(Node(desk.node()))
    assert (systemd.heard("WATCHDOG"), len(systemd.heard("STATUS"))) == ([], 1)


def test_a_socket_that_is_gone_costs_one_warning(tmp_path, caplog):
    notifier = Notifier({"NOTIFY_SOCKET": str(tmp_path / "gone")})
    notifier.ready()
    notifier.stopping()
    assert caplog.text.count("Cannot notify systemd") == 1
