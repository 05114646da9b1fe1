"""`/admin/cluster` and `/admin/overview`: the cluster as a whole."""

from dataclasses import asdict
from typing import Literal

from pydantic import Field

from elman.version import VERSION
from elman.web.context import RequestContext
from elman.web.http.models import Model
from elman.web.http.route import Json, Route
from elman.web.resources.plan import Summary


class Access(Model):
    token: str | None = Field(description="The name of the caller's token.")
    role: Literal["read", "write"]
    records: bool = Field(description="Whether the caller may see the contents of records.")


class Broker(Model):
    id: int
    host: str
    port: int
    rack: str | None


class Cluster(Model):
    node_id: str
    roles: list[str]
    version: str
    dry_run: bool
    interval_ms: int
    cluster_id: str
    brokers: list[Broker]
    access: Access


class TopicSize(Model):
    topic: str
    bytes: int
    records: int | None


class TopicLag(Model):
    topic: str
    group: str = Field(description="The group that is furthest behind.")
    lag: int


class Expiry(Model):
    topic: str
    group: str
    unread: int
    oldest_unread_at_ms: int
    expires_at_ms: int = Field(description="When Kafka may delete that record. It can be in the past.")


class Overview(Model):
    computed_at_ms: int
    topics: int = Field(description="All but Kafka's own and elman's. The sums and lists are of these.")
    managed: int
    summary: Summary
    nodes: int
    records: int
    bytes: int | None = Field(description="In one replica. Null where the brokers do not tell.")
    most_bytes: list[TopicSize]
    most_lag: list[TopicLag]
    closest_to_expiry: list[Expiry]
    warnings: list[str]


async def get_cluster(context: RequestContext) -> Json:
    node, cluster = context.node, await context.workspace.describe_cluster()
    return {
        "nodeId": node.id,
        "roles": node.roles,
        "version": VERSION,
        "dryRun": node.config.elman.dry_run,
        "intervalMs": node.config.elman.interval_ms,
        "clusterId": cluster.id,
        "brokers": [asdict(broker) for broker in cluster.brokers],
        "access": context.caller.to_json(),
    }


async def get_overview(context: RequestContext) -> Json:
    return await context.caches.overview.current()


ROUTES = (
    Route("GET", "/admin/cluster", get_cluster, "This node, Kafka and the caller", described_by=Cluster),
    Route("GET", "/admin/overview", get_overview, "Sums, and what stands out", described_by=Overview),
)
