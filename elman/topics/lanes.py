"""Event lanes: listing them, and creating the three topics of one."""

import asyncio
from dataclasses import dataclass

from elman.cluster.model import NewTopic
from elman.policy.rules import lane_topics, parse_lane_topic
from elman.shapes import Shape
from elman.topics.change.create import Creation, create_topics
from elman.topics.errors import Invalid
from elman.topics.targets import all_topics
from elman.workspace.workspace import Workspace

PARTITIONS = 6


@dataclass(frozen=True, slots=True)
class Lane(Shape):
    """Each of a lane's three topics is in `topics` if it exists, and otherwise in `missing`."""

    tenant: str
    stream: str
    topics: tuple[str, ...]
    missing: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class LaneCreation(Shape):
    tenant: str
    stream: str
    items: tuple[Creation, ...]


async def list_lanes(workspace: Workspace, *, tenant: str | None = None) -> list[Lane]:
    """The lanes that have their `received` or their `events` topic, sorted by tenant and then stream."""
    topics = set(await all_topics(workspace))
    return await asyncio.to_thread(_lanes_among, topics, tenant)


async def create_lane(
    workspace: Workspace,
    tenant: str,
    stream: str,
    *,
    partitions: int = PARTITIONS,
    replication_factor: int | None = None,
    principal: str | None = None,
) -> LaneCreation:
    """Create the lane's missing topics. Each gets its rule's optimal retention, if there is one."""
    if not tenant or "." in tenant or not stream:
        raise Invalid("a lane needs a tenant without dots, and a stream; for example acme and firewall")

    def new_topic(name: str) -> NewTopic:
        rule = workspace.config.policy.rule_for(name)
        optimal = rule.bounds.optimal if rule else None
        config = {"retention.ms": str(optimal.to_kafka())} if optimal else {}
        return NewTopic(name, partitions, replication_factor, config)

    topics = [new_topic(name) for name in lane_topics(tenant, stream)]
    return LaneCreation(tenant, stream, tuple(await create_topics(workspace, topics, principal=principal)))


def _lanes_among(topics: set[str], tenant: str | None) -> list[Lane]:
    found = {(name.tenant, name.stream) for name in map(parse_lane_topic, topics) if name and name.stream}
    lanes = []
    for owner, stream in sorted(found):
        if tenant in (None, owner):
            names = lane_topics(owner, stream)
            existing = tuple(name for name in names if name in topics)
            missing = tuple(name for name in names if name not in topics)
            lanes.append(Lane(owner, stream, existing, missing))
    return lanes
