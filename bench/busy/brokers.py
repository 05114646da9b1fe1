"""Three Kafka brokers on loopback, each of which is a controller too."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.field import BROKER_PROPERTIES
from elman.demo.broker import SMALL_BROKER
from elman.demo.jars import DEFAULT_VERSION, kafka_jars
from elman.demo.server import HOST, Server, free_ports, new_cluster_id

IDS = (1, 2, 3)
_PROPERTIES = {
    **SMALL_BROKER,
    **BROKER_PROPERTIES,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "offsets.topic.num.partitions": "6",
    # All three share two cores, so a broker that is busy making logs must not be taken for dead.
    "broker.session.timeout.ms": "120000",
    "controller.quorum.fetch.timeout.ms": "30000",
    "replica.lag.time.max.ms": "300000",
}


@contextmanager
def three_brokers(folder: Path) -> Iterator[dict[str, int]]:
    """Yields the process id of each broker, by its address."""
    jars, cluster_id = kafka_jars(DEFAULT_VERSION), new_cluster_id()
    addresses, controllers = ([f"{HOST}:{port}" for port in free_ports(len(IDS))] for _ in range(2))
    voters = ",".join(f"{node}@{address}" for node, address in zip(IDS, controllers, strict=True))
    servers = {}
    with ExitStack() as stack:
        for node, address, controller in zip(IDS, addresses, controllers, strict=True):
            properties = _PROPERTIES | {
                "node.id": str(node),
                "controller.quorum.voters": voters,
                "listeners": f"PLAINTEXT://{address},CONTROLLER://{controller}",
                "advertised.listeners": f"PLAINTEXT://{address}",
            }
            server = Server(jars, folder / f"broker-{node}", properties, heap="2g", fast_start=False)
            servers[address] = server
            stack.callback(server.kill)
            server.format(cluster_id)
        for server in servers.values():
            server.launch()
        for server in servers.values():
            server.wait_ready()
        yield {address: server.child.pid for address, server in servers.items()}
