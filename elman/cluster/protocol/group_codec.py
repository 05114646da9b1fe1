"""Decodes the replies that list and describe groups, and those that give their offsets.

Each kind of group (classic, consumer, share and streams) is described by a request of its own. aiokafka
declares only the classic one, so the others' layouts are declared here.
"""

import struct
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from aiokafka.protocol.admin import DescribeGroupsResponse_v1
from aiokafka.protocol.types import Array, Int8, Int16, Int32, Int64, String

from elman.cluster.codes import ErrorCode, group_error
from elman.cluster.errors import KafkaError
from elman.cluster.protocol.schemas import item_schema, read, structure
from elman.cluster.protocol.wire import INT16, Reader, expect

_DEAD = "Dead"
_STATES_WITHOUT_MEMBERS = ("Empty", _DEAD)
_REBALANCING = ("PreparingRebalance", "CompletingRebalance")
_INDEX_AND_OFFSET = struct.Struct(">iq")

_STRING = String()
_CLASSIC_GROUP = item_schema(DescribeGroupsResponse_v1.SCHEMA, "groups")

# These runs of fields recur in the layouts below.
_ERROR = {"error_code": Int16, "error_message": _STRING}
_GROUP = {**_ERROR, "group": _STRING, "state": _STRING, "group_epoch": Int32, "assignment_epoch": Int32}
_CLIENT = {"client_id": _STRING, "client_host": _STRING}


def _read_assigned_topics(reader: Reader) -> list[str]:
    """An assignment can name thousands of topics, so it is read by hand, which is faster than by a schema."""
    topics = []
    for _ in reader.items():
        reader.take(16)  # the topic's id
        topics.append(reader.string())
        reader.int32s()  # the partitions
        reader.skip_tags()
    reader.skip_tags()
    return topics


_CONSUMER_MEMBER = structure(
    member_id=_STRING,
    instance_id=_STRING,
    rack_id=_STRING,
    member_epoch=Int32,
    **_CLIENT,
    subscribed_topics=Array(_STRING),
    subscribed_regex=_STRING,
    assignment=_read_assigned_topics,
    target_assignment=_read_assigned_topics,
)
_CONSUMER_GROUP = structure(**_GROUP, assignor=_STRING, members=Array(_CONSUMER_MEMBER), operations=Int32)

_SHARE_MEMBER = structure(
    member_id=_STRING,
    rack_id=_STRING,
    member_epoch=Int32,
    **_CLIENT,
    subscribed_topics=Array(_STRING),
    assignment=_read_assigned_topics,
)
_SHARE_GROUP = structure(**_GROUP, assignor=_STRING, members=Array(_SHARE_MEMBER), operations=Int32)

_KEY_VALUES = Array(structure(key=_STRING, value=_STRING))
_INTERNAL_TOPICS = Array(structure(name=_STRING, partitions=Int32, replicas=Int16, config=_KEY_VALUES))
_SUBTOPOLOGY = structure(
    id=_STRING,
    source_topics=Array(_STRING),
    repartition_sinks=Array(_STRING),
    changelogs=_INTERNAL_TOPICS,
    repartition_sources=_INTERNAL_TOPICS,
)
_TASK_OFFSETS = Array(structure(subtopology=_STRING, partition=Int32, offset=Int64))
_TASKS = Array(structure(subtopology=_STRING, partitions=Array(Int32)))
_TASK_ASSIGNMENT = structure(active=_TASKS, standby=_TASKS, warmup=_TASKS)
_STREAMS_MEMBER = structure(
    member_id=_STRING,
    member_epoch=Int32,
    instance_id=_STRING,
    rack_id=_STRING,
    **_CLIENT,
    topology_epoch=Int32,
    process_id=_STRING,
    user_endpoint=structure(host=_STRING, port=Int16),
    client_tags=_KEY_VALUES,
    task_offsets=_TASK_OFFSETS,
    task_end_offsets=_TASK_OFFSETS,
    assignment=_TASK_ASSIGNMENT,
    target_assignment=_TASK_ASSIGNMENT,
    is_classic=Int8,
)
_TOPOLOGY = structure(epoch=Int32, subtopologies=Array(_SUBTOPOLOGY))
_STREAMS_GROUP = structure(**_GROUP, topology=_TOPOLOGY, members=Array(_STREAMS_MEMBER), operations=Int32)

_SHARE_PARTITION_V0 = structure(index=Int32, start_offset=Int64, leader_epoch=Int32, **_ERROR)
_SHARE_PARTITION_V1 = structure(index=Int32, start_offset=Int64, leader_epoch=Int32, lag=Int64, **_ERROR)


class ListedGroup(NamedTuple):
    name: str
    protocol: str
    live: bool


class GroupDescription(NamedTuple):
    name: str
    code: int
    known: bool
    """False for a group that does not exist, or that is of another kind than the request describes."""
    live: bool
    topics: frozenset[str]
    """The topics that the members have subscribed to or are assigned."""
    pending: bool
    """The members have subscribed to topics, but the broker does not show which ones yet."""
    is_share_group: bool


class ShareOffset(NamedTuple):
    start: int
    """The group has acknowledged every record before this offset. Kafka may store it long after the fact."""
    caught_up: bool
    """The group has acknowledged every record of the partition."""


Commits = dict[str, dict[int, int]]
ShareOffsets = dict[str, dict[int, ShareOffset]]


def read_listed_group(reader: Reader) -> ListedGroup:
    """Reads one group of a ListGroups reply."""
    name, protocol, state = reader.string(), reader.string(), reader.string()
    reader.skip_tags()
    return ListedGroup(name, protocol, live=state not in _STATES_WITHOUT_MEMBERS)


def read_commits(reader: Reader, into: Commits) -> Iterator[int]:
    """Reads the topics of an OffsetFetch reply. After each it yields one of its error codes, or 0."""
    for _ in reader.items():
        topic, offsets, code = reader.string(), {}, 0
        for _ in reader.items():
            index, offset = reader.fields(_INDEX_AND_OFFSET)
            reader.take(max(reader.int16(), 0))  # the consumer's metadata
            code = reader.int16() or code
            if offset >= 0:
                offsets[index] = offset
        if offsets:
            into[sys.intern(topic)] = offsets  # The listing and the other groups have the same names.
        yield code


def read_share_offsets(reader: Reader, version: int, group: str) -> ShareOffsets | KafkaError:
    """Reads a DescribeShareGroupOffsets reply about one group."""
    partition_schema = _SHARE_PARTITION_V1 if version >= 1 else _SHARE_PARTITION_V0
    topic_schema = structure(name=_STRING, id_high=Int64, id_low=Int64, partitions=Array(partition_schema))
    (answer,) = read(reader, Array(structure(name=_STRING, topics=Array(topic_schema), **_ERROR)))
    reader.end()
    expect([answer.name], [group])
    offsets: ShareOffsets = {topic.name: {} for topic in answer.topics}
    code = 0
    for topic in answer.topics:
        for partition in topic.partitions:
            code = partition.error_code or code
            if partition.start_offset >= 0:
                caught_up = version >= 1 and partition.lag == 0
                offsets[topic.name][partition.index] = ShareOffset(partition.start_offset, caught_up)
    code = answer.error_code or code
    if code and code != ErrorCode.GROUP_ID_NOT_FOUND:
        return group_error(code, group, "Describe")
    return offsets


def read_classic_group(reader: Reader) -> GroupDescription:
    group = read(reader, _CLASSIC_GROUP)
    topics: set[str] = set()
    consumes = group.protocol_type == "consumer"
    if consumes:
        for member in group.members:
            topics.update(_topics_in(member.member_metadata, with_partitions=False))
            topics.update(_topics_in(member.member_assignment, with_partitions=True))
    return _description(group, topics, topics_may_follow=consumes and group.state in _REBALANCING)


def read_consumer_group(reader: Reader) -> GroupDescription:
    """The topics that a member subscribes to by regex appear only in its assignments."""
    group = read(reader, _CONSUMER_GROUP)
    topics: set[str] = set()
    for member in group.members:
        topics.update(member.subscribed_topics, member.assignment, member.target_assignment)
    return _description(group, topics)


def read_share_group(reader: Reader) -> GroupDescription:
    group = read(reader, _SHARE_GROUP)
    topics: set[str] = set()
    for member in group.members:
        topics.update(member.subscribed_topics, member.assignment)
    return _description(group, topics, is_share_group=True)


def read_streams_group(reader: Reader) -> GroupDescription:
    """The topology names the topics even while the group has no members. It is null until it is set up."""
    group = read(reader, _STREAMS_GROUP)
    topics: set[str] = set()
    if group.topology:
        for subtopology in group.topology.subtopologies:
            topics.update(subtopology.source_topics)
            topics.update(topic.name for topic in subtopology.repartition_sources)
    return _description(group, topics, topics_may_follow=True)


def _description(
    group: Any, topics: set[str], *, topics_may_follow: bool = False, is_share_group: bool = False
) -> GroupDescription:
    known, live = group.state != _DEAD, bool(group.members)
    pending = topics_may_follow and live and not topics
    return GroupDescription(
        group.group, group.error_code, known, live, frozenset(topics), pending, is_share_group
    )


def _topics_in(blob: bytes, *, with_partitions: bool) -> list[str]:
    """The topics in a classic member's subscription or assignment.

    Clients write these bytes and the broker does not check them. Bad bytes count as no topics, so that one
    client cannot make the reply unreadable for every other group.
    """
    reader, topics = Reader(blob, INT16.size), []  # A version number comes first.
    try:
        for _ in reader.items():
            topics.append(reader.string())
            if with_partitions:
                reader.int32s()
    except (struct.error, ValueError):
        return []
    return topics
