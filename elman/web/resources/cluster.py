"""`/admin/cluster`, `/admin/access` and `/admin/overview`: the cluster as a whole, and who asks."""

from dataclasses import asdict, dataclass

from elman.cluster.model import Broker
from elman.node.overview import Overview, overview_of
from elman.shapes import Shape
from elman.version import VERSION
from elman.web.context import RequestContext
from elman.web.http.access import Caller
from elman.web.http.route import Route


@dataclass(frozen=True)
class BrokerJson(Shape, Broker):
    schema_name = "Broker"


@dataclass(frozen=True)
class ClusterJson(Shape):
    schema_name = "Cluster"

    node_id: str
    roles: list[str]
    version: str
    dry_run: bool
    interval_ms: int
    cluster_id: str
    brokers: list[BrokerJson]
    access: Caller


@dataclass(frozen=True)
class Rights(Shape):
    access: Caller
    dry_run: bool


async def get_access(context: RequestContext) -> Rights:
    return Rights(context.caller, context.node.config.elman.dry_run)


async def get_cluster(context: RequestContext) -> ClusterJson:
    node, cluster = context.node, await context.workspace.describe_cluster()
    return ClusterJson(
        node_id=node.id,
        roles=node.roles,
        version=VERSION,
        dry_run=node.config.elman.dry_run,
        interval_ms=node.config.elman.interval_ms,
        cluster_id=cluster.id,
        brokers=[BrokerJson(**asdict(broker)) for broker in cluster.brokers],
        access=context.caller,
    )


async def get_overview(context: RequestContext) -> Overview:
    return await overview_of(context.node)


ROUTES = (
    Route("GET", "/admin/cluster", get_cluster, "This node, Kafka and the caller"),
    Route("GET", "/admin/access", get_access, "What the caller may do; it needs no Kafka"),
    Route("GET", "/admin/overview", get_overview, "Sums, and what stands out"),
)
