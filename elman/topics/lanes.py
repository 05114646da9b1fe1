"""Event lanes: listing them, and creating the three topics of one."""

import asyncio
from dataclasses import dataclass
from typing import Any

from elman.cluster.model import NewTopic
from elman.policy.rules import lane_topics, parse_lane_topic
from elman.topics.change.create import Creation, create_topics
from elman.topics.errors import Invalid
from elman.topics.targets import all_topics
from elman.workspace.workspace import Workspace

PARTITIONS = 6


@dataclass(frozen=True, slots=True)
class Lane:
    tenant: str
    stream: str
    topics: tuple[str, ...]
    missing: tuple[str, ...]
    """Those of its three topics that do not exist."""

    def to_json(self) -> dict[str, Any]:
        names = {"topics": list(self.topics), "missing": list(self.missing)}
        return {"tenant": self.tenant, "stream": self.stream, **names}


@dataclass(frozen=True, slots=True)
class LaneCreation:
    tenant: str
    stream: str
    items: tuple[Creation, ...]

    def to_json(self) -> dict[str, Any]:
        return {"tenant": self.tenant, "stream": self.stream, "items": [one.to_json() for one in self.items]}


async def list_lanes(workspace: Workspace, *, tenant: str | None = None) -> list[Lane]:
    """By tenant, then stream. A lane is there once its `received` or its `events` topic is."""
    topics = set(await all_topics(workspace))
    return await asyncio.to_thread(_lanes_among, topics, tenant)


def _lanes_among(topics: set[str], tenant: str | None) -> list[Lane]:
    found = {(one.tenant, one.stream) for one in map(parse_lane_topic, topics) if one and one.stream}
    lanes = []
    for owner, stream in sorted(found):
        if tenant in (None, owner):
            names = lane_topics(owner, stream)
            there = tuple(name for name in names if name in topics)
            lanes.append(Lane(owner, stream, there, tuple(name for name in names if name not in topics)))
    return lanes


async def create_lane(
    workspace: Workspace,
    tenant: str,
    stream: str,
    *,
    partitions: int = PARTITIONS,
    replication_factor: int | None = None,
    principal: str | None = None,
) -> LaneCreation:
    """Each topic is born with its rule's optimal retention, or where there is none with the broker's."""
    if not tenant or "." in tenant or not stream:
        raise Invalid("a lane needs a tenant without dots, and a stream; for example acme and firewall")

    def new(name: str) -> NewTopic:
        rule = workspace.config.policy.rule_for(name)
        optimal = rule.bounds.optimal if rule else None
        config = {"retention.ms": str(optimal.to_kafka())} if optimal else {}
        return NewTopic(name, partitions, replication_factor, config)

    topics = [new(name) for name in lane_topics(tenant, stream)]
    return LaneCreation(tenant, stream, tuple(await create_topics(workspace, topics, principal=principal)))
