"""Asks one broker about the groups that it coordinates."""

from collections.abc import Callable

from elman.cluster.codes import ErrorCode, broker_error, group_error
from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.errors import KafkaError, Unsupported
from elman.cluster.protocol import group_codec, wire
from elman.cluster.protocol.group_codec import Commits, GroupDescription, ListedGroup, ShareOffsets
from elman.tasks import Pacer, batched

_DESCRIBE_BATCH = 50
_NEWER_KINDS = (
    (wire.CONSUMER_GROUP_DESCRIBE, group_codec.read_consumer_group),
    (wire.STREAMS_GROUP_DESCRIBE, group_codec.read_streams_group),
    (wire.SHARE_GROUP_DESCRIBE, group_codec.read_share_group),
)


class Coordinator:
    def __init__(self, endpoint: Endpoint, pacer: Pacer) -> None:
        self._endpoint = endpoint
        self._pacer = pacer

    async def list_groups(self) -> list[ListedGroup]:
        in_any_state = wire.compact_strings([]) + wire.NO_TAGS
        with wire.decoding(await self._endpoint.ask(wire.LIST_GROUPS, in_any_state)) as reader:
            if code := reader.int16():
                raise broker_error(code, f"the groups on {self._endpoint.address}", "Describe")
            listed = await self._pacer.collect(group_codec.read_listed_group(reader) for _ in reader.items())
            reader.end()
        return listed

    async def commits(self, group: str) -> Commits | KafkaError:
        """The group's committed offsets in all topics, or the broker's error."""
        commits: Commits = {}
        body = wire.string(group) + wire.array(None)
        with wire.decoding(await self._endpoint.ask(wire.OFFSET_FETCH, body)) as reader:
            topic_codes = await self._pacer.collect(group_codec.read_commits(reader, commits))
            code = reader.int16() or next(filter(None, topic_codes), 0)
            reader.end()
        if code and code != ErrorCode.GROUP_ID_NOT_FOUND:
            return group_error(code, group, "Describe")
        return commits

    async def share_offsets(self, group: str) -> ShareOffsets | KafkaError:
        """A share group's offsets. OffsetFetch answers for such a group with no offsets and no error."""
        all_topics = wire.compact_array(None)
        body = wire.compact_array([wire.compact_string(group) + all_topics + wire.NO_TAGS]) + wire.NO_TAGS
        try:
            reply = await self._endpoint.ask(wire.DESCRIBE_SHARE_GROUP_OFFSETS, body)
        except Unsupported:
            # Kafka 4.0's preview lacks the request. The members then count as having read nothing.
            return {}
        with wire.decoding(reply) as reader:
            return group_codec.read_share_offsets(reader, reply.version, group)

    async def describe(self, groups: list[str]) -> dict[str, GroupDescription]:
        """Describes the groups that exist. Each kind has its own request, and they are tried in turn."""
        found: dict[str, GroupDescription] = {}
        for batch in batched(groups, _DESCRIBE_BATCH):
            reply = await self._endpoint.ask(wire.DESCRIBE_GROUPS, wire.array(map(wire.string, batch)))
            found |= await self._decode(reply, group_codec.read_classic_group, batch)
        for api, read_group in _NEWER_KINDS:
            for batch in batched([group for group in groups if group not in found], _DESCRIBE_BATCH):
                body = wire.compact_strings(batch) + wire.FALSE + wire.NO_TAGS  # no authorized operations
                try:
                    reply = await self._endpoint.ask(api, body)
                except Unsupported:
                    break  # A broker that lacks the request has no groups of this kind.
                found |= await self._decode(reply, read_group, batch)
        return found

    async def _decode(
        self, reply: wire.Reply, read_group: Callable[[wire.Reader], GroupDescription], asked: list[str]
    ) -> dict[str, GroupDescription]:
        """The groups that the reply describes or has an error for. The others may be of another kind."""
        groups = []
        with wire.decoding(reply) as reader:
            for _ in reader.items():
                await self._pacer.checkpoint()
                groups.append(read_group(reader))
            reader.end()
            groups = [group for group in groups if group.code != ErrorCode.UNSUPPORTED_VERSION]
            if groups:
                wire.expect((group.name for group in groups), asked)
        groups = [group for group in groups if group.code != ErrorCode.GROUP_ID_NOT_FOUND]
        return {group.name: group for group in groups if group.known or group.code}
