"""The answers about nodes, and about the cluster as a whole."""

from typing import Literal

from pydantic import Field

from elman.web.models import Model
from elman.web.models_plan import Page, Summary


class Readiness(Model):
    ready: bool
    node_id: str
    roles: list[str]
    error: str | None = None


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


class LastSweep(Model):
    at_ms: int
    summary: dict[str, int]


class Node(Model):
    id: str
    host: str
    version: str
    roles: list[str]
    ready: bool
    group: str
    lanes: list[str]
    policy_hash: str
    admin_address: str | None
    metrics_address: str | None
    last_sweep: LastSweep | None
    started_at_ms: int
    seen_at_ms: int


class Nodes(Page[Node]):
    warnings: list[str] = Field(description="Says when the nodes of a group have different policies.")


class NodeDetail(Node):
    settings: dict[str, str]


class Lease(Model):
    group: str
    holder: str
    epoch: int
    expires_at_ms: int


class Leases(Page[Lease]):
    pass


class SettingChange(Model):
    key: str
    before: str | None
    after: str | None


class Move(Model):
    target_ms: int
    topics: int


class Reload(Model):
    result: Literal["applied", "unchanged"]
    problems: list[str]
    changes: list[SettingChange]
    needs_restart: list[str]
    moves: list[Move] | None
    notes: list[str]
    warnings: list[str]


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
