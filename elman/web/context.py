"""The context that every handler is given, and two steps that the handlers of writes share."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.node.node import Node
from elman.web.caches import Caches
from elman.web.http.access import Caller
from elman.workspace.workspace import Workspace

METADATA_WAIT_S = 3.0
METADATA_POLL_S = 0.02


@dataclass(frozen=True, slots=True)
class RequestContext:
    node: Node
    caches: Caches
    caller: Caller
    asked_at_ms: int = field(default_factory=now_ms)
    """When the request came, which may be long before its turn."""

    @property
    def workspace(self) -> Workspace:
        return self.node.workspace


@contextmanager
def invalidating(context: RequestContext, *topics: str) -> Iterator[None]:
    """Invalidate the topics after the block, even if it fails: a write whose reply was lost may be made."""
    try:
        yield
    finally:
        context.caches.invalidate(*topics)


async def wait_for_partitions(context: RequestContext, partitions: Mapping[str, int]) -> None:
    """Wait briefly until Kafka's metadata shows each topic with at least this many partitions.

    The controller answers before the brokers know of a change, so the client's next request could miss it.
    """
    with suppress(TimeoutError, KafkaError):
        async with asyncio.timeout(METADATA_WAIT_S):
            while partitions:
                found = await context.workspace.admin.describe_topics(list(partitions))
                partitions = {
                    topic: count
                    for topic, count in partitions.items()
                    if isinstance(layout := found[topic], KafkaError) or len(layout) < count
                }
                if partitions:
                    await asyncio.sleep(METADATA_POLL_S)
