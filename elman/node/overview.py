"""The overview of the cluster: totals, and the topics with the most bytes, lag or risk of expiry."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from elman.node.node import Node
from elman.policy.rules import is_internal
from elman.policy.watch.lag import Lag
from elman.shapes import Shape

TOP_TOPICS = 10


@dataclass(frozen=True)
class Summary(Shape):
    ok: int
    drift: int
    corrected: int
    held: int
    skipped: int
    failed: int


@dataclass(frozen=True)
class TopicSize(Shape):
    topic: str
    bytes: int
    records: int | None


@dataclass(frozen=True)
class TopicLag(Shape):
    topic: str
    group: Annotated[str, Field(description="The group that is furthest behind.")]
    lag: int
    lost: Annotated[
        int, Field(description="Records that expired before it read them. They are not in `lag`.")
    ]
    at_most: Annotated[bool, Field(description="The topic is compacted, so both counts are upper limits.")]


@dataclass(frozen=True)
class Expiry(Shape):
    topic: str
    group: str
    unread: int
    at_most: Annotated[bool, Field(description="The topic is compacted, so `unread` is an upper limit.")]
    oldest_unread_at_ms: int
    expires_at_ms: Annotated[
        int, Field(description="When Kafka may delete that record. It can be in the past.")
    ]


@dataclass(frozen=True)
class Overview(Shape):
    computed_at_ms: int
    topics: Annotated[
        int, Field(description="All but Kafka's own and elman's. The sums and lists are of these.")
    ]
    managed: int
    summary: Summary
    nodes: int
    records: int
    bytes: Annotated[int | None, Field(description="In one replica. Null where the brokers do not tell.")]
    most_bytes: list[TopicSize]
    most_lag: list[TopicLag]
    closest_to_expiry: list[Expiry]
    warnings: list[str]


async def overview_of(node: Node) -> Overview:
    """It is made from the node's last plan and its last look for risks. Raises KafkaError or StateError."""
    report, look = await node.sweep_loop.plan(), await node.watcher.current()
    seen = look.seen
    topics = sum(not is_internal(topic) for topic in seen.listing.topics)
    uses = seen.tally.topics if seen.tally else {}
    sizes = {topic: use.replica_bytes for topic, use in uses.items() if not is_internal(topic)}
    largest = heapq.nlargest(TOP_TOPICS, filter(sizes.get, sizes), key=sizes.__getitem__)
    lags = [lag for lag in seen.lags if not lag.has_left]
    expiring = (lag for lag in lags if lag.expires_at_ms is not None and lag.oldest_unread_at_ms is not None)
    return Overview(
        computed_at_ms=seen.at_ms,
        topics=topics,
        managed=len(report.results),
        summary=Summary(**report.summary),
        nodes=len(await node.nodes()),
        records=seen.records,
        bytes=sum(sizes.values()) if sizes or not topics else None,
        most_bytes=[TopicSize(topic, sizes[topic], uses[topic].records) for topic in largest],
        most_lag=[
            TopicLag(lag.topic, lag.group, lag.unread, lag.lost, lag.is_upper_limit)
            for lag in _first_of_each_topic(lags, lambda lag: -lag.unread - lag.lost)
        ],
        closest_to_expiry=[
            Expiry(
                lag.topic,
                lag.group,
                lag.unread,
                lag.is_upper_limit,
                lag.oldest_unread_at_ms or 0,
                lag.expires_at_ms or 0,
            )
            for lag in _first_of_each_topic(expiring, lambda lag: lag.expires_at_ms or 0)
        ],
        warnings=list(look.risks.warnings),
    )


def _first_of_each_topic(lags: Iterable[Lag], rank: Callable[[Lag], int]) -> list[Lag]:
    """The top topics by their lowest rank, each with the lag that has it."""
    first: dict[str, Lag] = {}
    for lag in sorted(lags, key=lambda lag: (rank(lag), lag.topic, lag.group)):
        first.setdefault(lag.topic, lag)
        if len(first) == TOP_TOPICS:
            break
    return list(first.values())
