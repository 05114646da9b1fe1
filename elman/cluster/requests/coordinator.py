"""What one broker knows of the consumer groups that it coordinates."""

from collections.abc import Callable

from elman.cluster.codes import ErrorCode, broker_error, group_error
from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.errors import KafkaError, Unsupported
from elman.cluster.protocol import group_codec
from elman.cluster.protocol.group_codec import Listed, Members, ShareOffsets
from elman.cluster.protocol.wire import (
    CONSUMER_GROUP_DESCRIBE,
    DESCRIBE_GROUPS,
    DESCRIBE_SHARE_GROUP_OFFSETS,
    LIST_GROUPS,
    NO_TAGS,
    OFFSET_FETCH,
    SHARE_GROUP_DESCRIBE,
    STREAMS_GROUP_DESCRIBE,
    Reader,
    Reply,
    array,
    compact_array,
    compact_string,
    compact_strings,
    decoding,
    expect,
    string,
)
from elman.tasks import Pacer, batched

_DESCRIBE_BATCH = 50
_NEWER_PROTOCOLS = (
    (CONSUMER_GROUP_DESCRIBE, group_codec.read_members),
    (STREAMS_GROUP_DESCRIBE, group_codec.read_streams_members),
    (SHARE_GROUP_DESCRIBE, group_codec.read_share_members),
)


class Coordinator:
    def __init__(self, endpoint: Endpoint, pacer: Pacer) -> None:
        self._endpoint = endpoint
        self._pacer = pacer

    async def list_groups(self) -> list[Listed]:
        with decoding(await self._endpoint.ask(LIST_GROUPS, compact_strings([]) + b"\0")) as reader:
            if code := reader.int16():
                raise broker_error(code, f"the groups on {self._endpoint.address}", "Describe")
            listed = await self._pacer.collect(group_codec.read_listed(reader) for _ in reader.items())
            reader.end()
        return listed

    async def commits(self, group: str) -> dict[str, dict[int, int]] | KafkaError:
        """The group's offsets in all topics, or the broker's refusal."""
        with decoding(await self._endpoint.ask(OFFSET_FETCH, string(group) + array(None))) as reader:
            topics = await self._pacer.collect(group_codec.read_commits(reader))
            code = reader.int16() or next((code for _, _, code in topics if code), 0)
            reader.end()
        if code and code != ErrorCode.GROUP_ID_NOT_FOUND:
            return group_error(code, group, "Describe")
        return {topic: offsets for topic, offsets, _ in topics if offsets}

    async def share_offsets(self, group: str) -> ShareOffsets | KafkaError:
        """The same for a share group, which OffsetFetch answers with no offsets and no error."""
        all_topics = compact_array(None)
        body = compact_array([compact_string(group) + all_topics + NO_TAGS]) + NO_TAGS
        try:
            reply = await self._endpoint.ask(DESCRIBE_SHARE_GROUP_OFFSETS, body)
        except Unsupported:
            return {}  # Kafka 4.0's preview; the members are then taken to need their topics from the start
        with decoding(reply) as reader:
            expect([len(reader.items())], [1])
            answered, topics, code = group_codec.read_share_offsets(reader, reply.version)
            reader.end()
            expect([answered], [group])
        if code and code != ErrorCode.GROUP_ID_NOT_FOUND:
            return group_error(code, group, "Describe")
        return topics

    async def members(self, groups: list[str]) -> dict[str, Members]:
        """Each protocol has a request of its own, which knows nothing of the others' groups."""
        found: dict[str, Members] = {}
        for batch in batched(groups, _DESCRIBE_BATCH):
            reply = await self._endpoint.ask(DESCRIBE_GROUPS, array(map(string, batch)))
            found |= await self._read(reply, group_codec.read_classic_members, batch)
        for api, read in _NEWER_PROTOCOLS:
            for batch in batched([group for group in groups if group not in found], _DESCRIBE_BATCH):
                try:
                    reply = await self._endpoint.ask(api, compact_strings(batch) + b"\0" + NO_TAGS)
                except Unsupported:
                    break  # then no group uses this protocol
                found |= await self._read(reply, read, batch)
        return found

    async def _read(
        self, reply: Reply, read: Callable[[Reader], Members], asked: list[str]
    ) -> dict[str, Members]:
        groups = []
        with decoding(reply) as reader:
            for _ in reader.items():
                await self._pacer.breathe()
                groups.append(read(reader))
            reader.end()
            groups = [group for group in groups if group.code != ErrorCode.UNSUPPORTED_VERSION]
            if groups:
                expect((members.group for members in groups), asked)
        return {
            it.group: it for it in groups if it.code != ErrorCode.GROUP_ID_NOT_FOUND and (it.known or it.code)
        }
