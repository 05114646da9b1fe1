"""Which topics an operation is about, and whether it may change them."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from elman.cluster.codes import ErrorCode, no_such_topic
from elman.cluster.errors import KafkaError, UnknownTopic, answered
from elman.cluster.model import Partition
from elman.policy.rules import OWN_PREFIX, first_match, is_internal, is_pattern
from elman.topics.errors import Conflict, Invalid
from elman.topics.values import LEGAL_NAME
from elman.workspace.workspace import Workspace

T = TypeVar("T")

_MAX_SUGGESTIONS = 20
_MAX_QUOTED_NAME = 260


async def all_topics(workspace: Workspace) -> tuple[str, ...]:
    return (await workspace.list_topics()).topics


async def select(workspace: Workspace, wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The topics that the names and patterns stand for, and the patterns that match no topic.

    A pattern never matches Kafka's own topics or elman's. A name is returned whether or not it exists.
    """
    await _check_cluster_once(workspace)
    existing = await all_topics(workspace) if any(map(is_pattern, wanted)) else ()
    topics: list[str] = []
    unmatched = []
    for text in wanted:
        if not is_pattern(text):
            topics.append(text)
        elif found := [topic for topic in existing if not is_internal(topic) and first_match([text], topic)]:
            topics += found
        else:
            unmatched.append(text)
    return list(dict.fromkeys(topics)), unmatched


def without_vanished(answers: Mapping[str, T], named: Collection[str]) -> dict[str, T]:
    """Leave out the topics that a listing had and that are gone. One that was named keeps its error."""
    return {
        topic: answer
        for topic, answer in answers.items()
        if not isinstance(answer, UnknownTopic) or topic in named
    }


async def with_suggestions(workspace: Workspace, answers: Mapping[str, T]) -> dict[str, T | KafkaError]:
    """Kafka's answers by topic, with a similar name suggested in the errors of topics that do not exist."""
    improved: dict[str, T | KafkaError] = dict(answers)
    if missing := [topic for topic, answer in answers.items() if isinstance(answer, UnknownTopic)]:
        known = set(await all_topics(workspace)).difference(missing)
        for topic in missing[:_MAX_SUGGESTIONS]:
            # This runs in a thread, because comparing a name with 10,000 others takes most of a second.
            improved[topic] = await asyncio.to_thread(no_such_topic, topic, known)
    return improved


async def layout_of(workspace: Workspace, topic: str) -> tuple[Partition, ...]:
    """The topic's partitions. Raises UnknownTopic, which suggests a similar name."""
    await _check_cluster_once(workspace)
    layouts = await with_suggestions(workspace, await workspace.admin.describe_topics([topic]))
    return answered(layouts[topic])


async def writable(workspace: Workspace) -> None:
    """Raise Conflict if `dry_run` is configured. Otherwise connect, unless the cluster is known already."""
    if workspace.config.elman.dry_run:
        raise Conflict(f"dry_run is on ({workspace.config.origin('elman', 'dry_run')}), so nothing changes")
    if workspace.cluster is None:
        await workspace.connect()


def checked_name(name: str) -> str:
    """Raises Invalid unless Kafka allows a topic to have this name."""
    if name in (".", "..") or not LEGAL_NAME.fullmatch(name):
        quoted = repr(name[:_MAX_QUOTED_NAME])
        raise Invalid(f"{quoted} is no topic name; use 1 to 249 ASCII letters, digits, '.', '_' and '-'")
    return name


def off_limits(topic: str) -> Conflict | None:
    """The refusal to change one of Kafka's own topics or elman's, or None for any other topic."""
    if not is_internal(topic):
        return None
    owner = "elman" if topic.startswith(OWN_PREFIX) else "Kafka"
    return Conflict(f"{topic} is named as one of {owner}'s own topics, which this would put at risk")


def no_such_partition(topic: str, partition: int, partitions: int) -> UnknownTopic:
    code = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    existing = "only partition 0" if partitions == 1 else f"partitions 0 to {partitions - 1}"
    message = f"{code.name}: {topic} has no partition {partition}; it has {existing}"
    return UnknownTopic(code.name, message, code=code.value)


def out_of_range(topic: str, partition: int, offset: int, start: int, end: int) -> KafkaError:
    code = ErrorCode.OFFSET_OUT_OF_RANGE
    problem = f"{code.name} for topic {topic}, partition {partition}: {offset} is outside the log"
    return KafkaError(code.name, f"{problem}; choose an offset from {start} to {end}", code=code.value)


async def _check_cluster_once(workspace: Workspace) -> None:
    if workspace.cluster is None:
        await workspace.describe_cluster()
