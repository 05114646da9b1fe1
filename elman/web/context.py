"""What a handler is given: the node, the caller, and what is kept between requests."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from elman.cluster.errors import KafkaError
from elman.node.node import Node
from elman.web.caches import Caches
from elman.web.http.access import Caller
from elman.workspace.workspace import Workspace

SHOW_WAIT_S = 3.0


@dataclass(frozen=True, slots=True)
class RequestContext:
    node: Node
    caches: Caches
    caller: Caller

    @property
    def workspace(self) -> Workspace:
        return self.node.workspace


@contextmanager
def invalidating(context: RequestContext, *topics: str) -> Iterator[None]:
    """Also after a failure, since a write whose reply was lost may have been made."""
    try:
        yield
    finally:
        context.caches.invalidate(*topics)


async def wait_for_partitions(context: RequestContext, partitions: Mapping[str, int]) -> None:
    """The controller answers before the brokers know, and the client's next request would find no change."""
    with suppress(TimeoutError, KafkaError):
        async with asyncio.timeout(SHOW_WAIT_S):
            while partitions:
                found = await context.workspace.admin.describe_topics(list(partitions))
                partitions = {
                    topic: count
                    for topic, count in partitions.items()
                    if isinstance(layout := found[topic], KafkaError) or len(layout) < count
                }
                await asyncio.sleep(0.02 * bool(partitions))
