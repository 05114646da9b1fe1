"""One Apache Kafka broker on loopback, with data that lasts only as long as it does."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from elman.demo.jars import DEFAULT_VERSION, kafka_jars
from elman.demo.process import LaunchError
from elman.demo.server import HOST, Server, free_ports, new_cluster_id, start_or_clean_up

SMALL_BROKER = {
    "log.dirs": "data",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.min.isr": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.num.partitions": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "log.index.size.max.bytes": "4096",
    "log.cleaner.dedupe.buffer.size": "4194304",
}


class LocalBroker:
    """`with LocalBroker() as broker:` gives a KRaft broker, id 1, at `broker.bootstrap`.

    Starting blocks for some seconds, and longer when the jars must be fetched. It raises `LaunchError`.
    `fast_start` gives up peak speed for a quicker start, so turn it off to measure anything.
    """

    def __init__(
        self,
        version: str = DEFAULT_VERSION,
        *,
        properties: Mapping[str, str] | None = None,
        heap: str = "512m",
        fast_start: bool = True,
    ) -> None:
        self.version = version
        self.bootstrap = ""
        """It is `host:port` once the broker has started."""
        self._properties = dict(properties or {})
        self._heap = heap
        self._fast_start = fast_start
        self._folder: Path | None = None
        self._server: Server | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int | None:
        """The JVM's process id, or None unless it is running."""
        child = self._server.child if self._server else None
        return child.pid if child and child.running else None

    def start(self) -> None:
        if self._folder is not None:
            raise LaunchError("this broker has been started already")
        jars = kafka_jars(self.version)
        try:
            start_or_clean_up(lambda: self._start(jars), self.stop)
        except OSError as error:
            raise LaunchError(f"Kafka did not start: {error}") from error

    def stop(self) -> None:
        """Kill the broker and delete its data. It is safe to call this again."""
        if self._server is not None:
            self._server.kill()
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._server = self._folder = None

    def _start(self, jars: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="elman-kafka-"))
        address, controller = (f"{HOST}:{port}" for port in free_ports(2))
        properties = {
            **SMALL_BROKER,
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            **self._properties,
        }
        self._server = Server(jars, self._folder, properties, heap=self._heap, fast_start=self._fast_start)
        self._server.format(new_cluster_id())
        self._server.launch()
        self._server.wait_ready()
        self.bootstrap = address
