"""Real Kafka clusters on loopback, which a test may hurt."""

import json
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from elman.demo.broker import SMALL_BROKER
from elman.demo.server import HOST, Server, new_cluster_id, start_or_clean_up
from tests.rigs.brokers.cache import cached, java_stamp
from tests.rigs.brokers.proxy import Proxy
from tests.rigs.ports import Ports
from tests.rigs.programs import KAFKA_VERSION, require_kafka
from tests.rigs.waiting import wait_until
from tests.rigs.witness import Witness

QUICK_BROKER = {
    "log.retention.check.interval.ms": "1000",
    "log.initial.task.delay.ms": "1000",
    "log.segment.delete.delay.ms": "1000",
    "log.cleaner.backoff.ms": "1000",
    "group.min.session.timeout.ms": "1000",
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "5000",
    "zookeeper.session.timeout.ms": "6000",
    "zookeeper.connection.timeout.ms": "60000",
    "replica.lag.time.max.ms": "10000",
    "auto.leader.rebalance.enable": "false",
}


class Broker(Server):
    """It spares most of the work of a start, of which a run has dozens."""

    def __init__(self, jars, folder, properties, *, heap, java_options):
        super().__init__(jars, folder, properties, heap=heap)
        self._java += java_options
        self._properties = properties

    def format_from_copy(self, version, cluster_id):
        """Formatted storage differs only in the ids in meta.properties, so Kafka's tool runs only once."""
        if self._properties["log.dirs"] != "data" or "metadata.log.dir" in self._properties:
            self.format(cluster_id)
            return
        data = self._folder / "data"

        def format_and_keep(folder):
            self.format(cluster_id)
            shutil.move(data, folder)

        shutil.copytree(cached(f"formatted-{version}", format_and_keep) / "data", data)
        ids = {"cluster": cluster_id, "node": self._properties["node.id"], "directory": new_cluster_id()}
        lines = ["version=1\n", *(f"{key}.id={value}\n" for key, value in ids.items())]
        (data / "meta.properties").write_text("".join(lines))


class ZooKeeper(Server):
    main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
    ready = re.compile("binding to port")

    def _run(self, arguments):
        logger = "-Dorg.slf4j.simpleLogger.log.org.apache.zookeeper.server.NIOServerCnxnFactory=info"
        return super()._run([logger, *arguments])

    def broker_ids(self, address):
        command = [
            *self._java,
            "org.apache.zookeeper.ZooKeeperMain",
            "-server",
            address,
            "ls",
            "/brokers/ids",
        ]
        shell = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        listed = re.search(r"^\[[\d, ]*\]$", shell.stdout, re.MULTILINE)
        assert listed, shell.stdout + shell.stderr
        return json.loads(listed[0])


class Kafka:
    """Brokers with ids from 1. Versions before 3.6 run in ZooKeeper mode.

    Under KRaft each broker is a controller too, so three brokers can do without one, not without two.
    """

    listeners = (("PLAINTEXT", "PLAINTEXT"), ("PROXIED", "PLAINTEXT"))

    def __init__(self, brokers=1, *, version=KAFKA_VERSION, properties=None, heap="384m"):
        self.version = version
        self.release = tuple(int(part) for part in version.split("."))
        self.zookeeper_mode = self.release < (3, 6)
        self.ids = tuple(range(1, brokers + 1))
        self.folder = self.witness = self.proxy = self._zookeeper = None
        self._extra = {key: str(value) for key, value in (properties or {}).items()}
        self._heap = heap
        self._servers, self._ports, self._reserved = {}, {}, Ports()
        self._frozen, self._hurt = set(), False

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def bootstrap(self):
        return ",".join(self.address(broker) for broker in self.ids)

    def address(self, broker=1, listener="PLAINTEXT"):
        return f"{HOST}:{self._ports[broker][listener]}"

    def pid(self, broker=1):
        return self._servers[broker].child.pid

    def is_running(self, broker=1):
        return self._servers[broker].child.running

    def log(self, broker=1):
        return self._servers[broker].log.read_text(errors="replace")

    def kill(self, broker=1):
        self._hurt = True
        self._frozen.discard(broker)
        self._servers[broker].kill()

    def restart(self, *brokers):
        """Kill those that still run, and start them on their old ports and data."""
        for broker in brokers or (1,):
            self.kill(broker)
        self._launch(brokers or (1,))

    def freeze(self, broker=1):
        self._hurt = True
        self._frozen.add(broker)
        self._servers[broker].child.signal(signal.SIGSTOP)
        if awake := [self.address(other) for other in self.ids if other not in self._frozen]:
            self.witness.reconnect(",".join(awake))  # It would keep asking over a link that looks alive.

    def wait_without(self, lost):
        """Until every other broker has dropped it. Before that, one may send the witness to it for good."""
        others = [self.address(broker) for broker in self.ids if broker != lost]
        for address in others:
            self.witness.reconnect(address)
            wait_until(lambda: lost not in self.witness.brokers(), 90)
        self.witness.reconnect(",".join(others))

    def thaw(self, broker=1):
        self._frozen.discard(broker)
        self._servers[broker].child.signal(signal.SIGCONT)

    def heal(self):
        """Undo `kill` and `freeze`, and wait until every replica is in sync."""
        for broker in tuple(self._frozen):
            self.thaw(broker)
        dead = [broker for broker, server in self._servers.items() if not server.child.running]
        if dead:
            self.restart(*dead)
        if self._hurt:
            self._meet_witness()
            self._hurt = False

    def tidy(self):
        """Undo what a test did, but for its topics and groups."""
        self.heal()
        self.witness.stop_consumers()
        self.witness.reset_defaults()
        self.proxy.reset()

    def start(self):
        jars = require_kafka(self.version)
        start_or_clean_up(lambda: self._start(jars), self.stop)
        return self

    def stop(self):
        for part in (self.witness, self.proxy):
            if part:
                part.close()
        for server in (*self._servers.values(), self._zookeeper):
            if server:
                server.kill()
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
        self.folder = self.witness = self.proxy = self._zookeeper = None
        self._servers = {}
        self._reserved.release()

    def _start(self, jars):
        self.folder = Path(tempfile.mkdtemp(prefix="elman-rig-"))
        self.proxy = Proxy()
        names = [*dict(self.listeners), "CONTROLLER"]
        self._ports = {broker: {name: self._reserved.take() for name in names} for broker in self.ids}
        java = {"heap": self._heap, "java_options": self._java_options(jars)}
        for broker in self.ids:
            properties = self._properties(broker) | self._extra
            self._servers[broker] = Broker(jars, self.folder / str(broker), properties, **java)
        if self.zookeeper_mode:
            self._start_zookeeper(jars)
        else:
            cluster_id = new_cluster_id()
            for server in self._servers.values():
                server.format_from_copy(self.version, cluster_id)
        self._launch(self.ids)
        self._meet_witness()

    def _java_options(self, jars):
        """An archive of the classes that a broker loads saves two fifths of its start. It is made once."""
        if self.version != KAFKA_VERSION:
            return []
        name = f"classes-{self.version}-{java_stamp(jars.stat().st_mtime)}"
        folder = cached(name, lambda folder: _Rehearsal(folder / "broker.jsa").run())
        return [f"-XX:SharedArchiveFile={folder / 'broker.jsa'}"]

    def _start_zookeeper(self, jars):
        properties = {
            "dataDir": "data",
            "clientPort": str(self._ports[1]["CONTROLLER"]),
            "clientPortAddress": HOST,
            "admin.enableServer": "false",
            "tickTime": "500",
            "forceSync": "no",
        }
        self._zookeeper = ZooKeeper(jars, self.folder / "zookeeper", properties, heap="128m")
        self._zookeeper.launch()
        self._zookeeper.wait_ready()

    def _launch(self, brokers):
        for broker in brokers:
            if self.zookeeper_mode and self._hurt:
                self._wait_out_session(broker)
            self._servers[broker].launch()
        for broker in brokers:
            self._servers[broker].wait_ready()

    def _wait_out_session(self, broker):
        """A broker exits if ZooKeeper still holds the registration of its killed self."""
        address = self.address(1, "CONTROLLER")
        wait_until(lambda: broker not in self._zookeeper.broker_ids(address), 60)

    def _meet_witness(self):
        """A new client, because an old one backs off from brokers that were away."""
        if self.witness:
            self.witness.reconnect(self.bootstrap)
        else:
            self.witness = Witness(self.bootstrap)
        if len(self.ids) > 1 or self._hurt:
            self.witness.catch_up(self.ids)  # A broker that has just thawed still believes that all is well.
        wait_until(lambda: self.witness.is_whole(self.ids), 120, "every broker and replica to be in sync")

    def _properties(self, broker):
        addresses = {name: self.address(broker, name) for name, _ in self.listeners}
        advertised = addresses | {"PROXIED": self.proxy.listen(broker, self._ports[broker]["PROXIED"])}
        protocols = dict(self.listeners)
        if self.zookeeper_mode:
            role = {"broker.id": str(broker), "zookeeper.connect": self.address(1, "CONTROLLER")}
        else:
            addresses["CONTROLLER"] = self.address(broker, "CONTROLLER")
            protocols["CONTROLLER"] = "PLAINTEXT"
            voters = [f"{voter}@{self.address(voter, 'CONTROLLER')}" for voter in self.ids]
            role = {
                "process.roles": "broker,controller",
                "node.id": str(broker),
                "controller.quorum.voters": ",".join(voters),
                "controller.listener.names": "CONTROLLER",
                # How long a broker forwards changes to a frozen controller before it tries the new one.
                "controller.socket.timeout.ms": "5000" if len(self.ids) > 1 else "30000",
                # Kafka 4.4 keeps the overrides of a deleted topic that a restart replays from the log, and
                # gives them to the next topic of that name. A recent snapshot leaves nothing to replay.
                "metadata.log.max.snapshot.interval.ms": "1000",
                # These empty records are half the work of an idle broker. Only where brokers are often
                # restarted are they worth it, for the snapshots that they bring about.
                "metadata.max.idle.interval.ms": "500" if len(self.ids) > 1 else "0",
            }
        copies = str(min(3, len(self.ids)))
        return {
            **SMALL_BROKER,
            **QUICK_BROKER,
            **role,
            "listeners": _joined(addresses, "://"),
            "advertised.listeners": _joined(advertised, "://"),
            "listener.security.protocol.map": _joined(protocols, ":"),
            "offsets.topic.num.partitions": copies,
            "offsets.topic.replication.factor": copies,
            "transaction.state.log.replication.factor": copies,
        }


class _Rehearsal(Kafka):
    """A broker that does a little of everything, and writes the classes that it has loaded as it exits."""

    def __init__(self, archive):
        super().__init__()
        self._archive = archive

    def run(self):
        with self:
            topic = self.witness.create_topic("rehearsal")
            self.witness.produce(topic, ["record"])
            self.witness.set_retention(topic, -1)
            self.witness.commit("rehearsal", topic, {0: 0})
            self.witness.live_consumer("rehearsal", topic)
            self.witness.wipe()
            self._servers[1].child.signal(signal.SIGTERM)
            assert self._servers[1].child.finish(240) is not None, self.log()

    def _java_options(self, jars):
        return [f"-XX:ArchiveClassesAtExit={self._archive}"]


def _joined(by_listener, separator):
    return ",".join(f"{name}{separator}{value}" for name, value in by_listener.items())
