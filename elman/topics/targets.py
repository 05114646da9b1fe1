"""Which topics an operation is about, and whether it may touch them."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TypeVar

from elman.cluster.errors import KafkaError, UnknownTopic, answered
from elman.cluster.model import Cluster, Partition
from elman.policy.rules import OWN_PREFIX, first_match, is_internal, is_pattern
from elman.topics.errors import Conflict
from elman.workspace.lookup import no_such_topic
from elman.workspace.workspace import Workspace

T = TypeVar("T")

Failure = KafkaError | Conflict
"""Why one topic or partition of several was left as it is."""

_MAX_SUGGESTIONS = 20


async def all_topics(workspace: Workspace) -> tuple[str, ...]:
    listing = await workspace.list_topics()
    return listing.topics


async def select(workspace: Workspace, wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The topics that the names and patterns stand for, and the patterns that match none.

    A pattern never matches Kafka's own topics or elman's.
    """
    await _check_cluster_once(workspace)
    candidates = await all_topics(workspace) if any(map(is_pattern, wanted)) else ()
    topics: list[str] = []
    unmatched = []
    for text in wanted:
        if not is_pattern(text):
            topics.append(text)
        elif found := [one for one in candidates if not is_internal(one) and first_match([text], one)]:
            topics += found
        else:
            unmatched.append(text)
    return list(dict.fromkeys(topics)), unmatched


async def with_suggestions(workspace: Workspace, answers: Mapping[str, T]) -> dict[str, T | KafkaError]:
    """The answers, with a near name in the error of each topic that does not exist."""
    missing = [topic for topic, answer in answers.items() if isinstance(answer, UnknownTopic)]
    known = set(await all_topics(workspace)).difference(missing) if missing else ()
    # In a thread, since comparing a name with 10,000 others takes most of a second.
    near = {one: await asyncio.to_thread(no_such_topic, one, known) for one in missing[:_MAX_SUGGESTIONS]}
    return {**answers, **near}


async def layout_of(workspace: Workspace, topic: str) -> tuple[Partition, ...]:
    """Raises UnknownTopic with a near name."""
    await _check_cluster_once(workspace)
    return answered(
        (await with_suggestions(workspace, await workspace.admin.describe_topics([topic])))[topic]
    )


def no_such_partition(topic: str, partition: int, partitions: int) -> UnknownTopic:
    name = "UNKNOWN_TOPIC_OR_PARTITION"
    has = "only partition 0" if partitions == 1 else f"partitions 0 to {partitions - 1}"
    return UnknownTopic(name, f"{name}: {topic} has no partition {partition}; it has {has}", code=3)


def off_limits(topic: str) -> Conflict | None:
    if not is_internal(topic):
        return None
    owner = "elman" if topic.startswith(OWN_PREFIX) else "Kafka"
    return Conflict(f"{topic} is named as one of {owner}'s own topics, which this would put at risk")


async def writable(workspace: Workspace) -> Cluster:
    if workspace.config.elman.dry_run:
        raise Conflict(f"dry_run is on ({workspace.config.origin('elman', 'dry_run')}), so nothing changes")
    return workspace.cluster or await workspace.connect()


async def _check_cluster_once(workspace: Workspace) -> None:
    if workspace.cluster is None:
        await workspace.describe_cluster()


def out_of_range(topic: str, partition: int, offset: int, start: int, end: int) -> KafkaError:
    name = "OFFSET_OUT_OF_RANGE"
    words = f"{name} for topic {topic}, partition {partition}: {offset} is outside the log; choose"
    return KafkaError(name, f"{words} an offset from {start} to {end}", code=1)
