"""Surveys all consumer groups, and reports every reason why one might be missing from the result.

A listed group is read from the broker that listed it. FindCoordinator is sent only when `__consumer_offsets`
is known to exist, since it would create that topic.
"""

from collections import defaultdict
from collections.abc import Awaitable, Collection
from itertools import chain

from elman.cluster.codes import ErrorCode, broker_error, can_name_group, group_error, has_code
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import Denied, KafkaError, UnknownTopic
from elman.cluster.model import Edge, Group, GroupSurvey, Subscriptions
from elman.cluster.protocol.group_codec import Commits, GroupDescription, ListedGroup
from elman.cluster.requests.coordinator import Coordinator
from elman.cluster.requests.leaders import Leaders
from elman.cluster.requests.metadata import describe_topics
from elman.cluster.requests.offsets import Offsets, list_offsets
from elman.cluster.requests.retries import brief_retries
from elman.tasks import pipelined

_OFFSETS_TOPIC = "__consumer_offsets"
_READING_PROTOCOLS = ("consumer", "streams", "share", "")
_SETTLING = (ErrorCode.COORDINATOR_LOAD_IN_PROGRESS, ErrorCode.NOT_COORDINATOR)
_OFFSET_REQUESTS_IN_FLIGHT = 8
_PROBE_GROUPS = [f"0-no-such-group-{number // 31}{chr(ord('A') + number % 31)}" for number in range(50)]
"""Groups that do not exist. Java hashes their names to consecutive numbers, so one falls on each of the
offsets topic's usual 50 partitions. They share no prefix with elman's own group, which an ACL may allow."""

Groups = dict[str, Group | KafkaError]


class GroupSurveyor:
    """Holds the topics that each group's members were last seen to read.

    They stand in while a group rebalances and the broker shows none. A group's entry is dropped when a survey
    that listed every broker's groups no longer has it.
    """

    def __init__(self, pool: Pool, leaders: Leaders) -> None:
        self._pool = pool
        self._leaders = leaders
        self._last_topics: dict[str, frozenset[str]] = {}

    async def survey(self, known: Collection[str]) -> GroupSurvey:
        async for _ in brief_retries():
            survey = await self._survey_once(known)
            if not any(has_code(answer, *_SETTLING) for answer in (survey.error, *survey.groups.values())):
                break
        if survey.error is None:
            for name in self._last_topics.keys() - survey.groups.keys():
                del self._last_topics[name]
        return survey

    async def live(self) -> set[str]:
        brokers = list(self._pool.brokers)
        if not brokers:
            brokers = [broker.id for broker in (await self._pool.refresh()).cluster.brokers]
        listed = chain.from_iterable(await pipelined(brokers, self._list_on, len(brokers)))
        return {group.name for group in listed if group.live and group.protocol in _READING_PROTOCOLS}

    async def _survey_once(self, known: Collection[str]) -> GroupSurvey:
        pool = self._pool
        layout = (await describe_topics(pool, [_OFFSETS_TOPIC]))[_OFFSETS_TOPIC]
        # A broker checks the ACL before it checks that it coordinates the group, so any broker can tell.
        probe = await pool.on_any(
            lambda endpoint: Coordinator(endpoint, pool.pacer).commits(_PROBE_GROUPS[0])
        )
        some_hidden = has_code(probe, ErrorCode.GROUP_AUTHORIZATION_FAILED)
        groups: Groups = {}
        listed: dict[str, ListedGroup] = {}
        errors: dict[int, KafkaError] = {}

        async def survey_broker(broker: int) -> None:
            try:
                listed_here = await self._list_on(broker)
            except KafkaError as error:
                errors[broker] = error
                return
            listed.update((group.name, group) for group in listed_here)
            groups.update(await self._read(broker, listed_here))

        await pipelined(list(pool.brokers), survey_broker, len(pool.brokers))
        error = errors[min(errors)] if errors else None
        unlisted = sorted(filter(can_name_group, set(known) - listed.keys()))
        # No broker lists the groups of an offline partition of the offsets topic, so that is an error too.
        if not isinstance(layout, Denied):
            topic_exists = bool(listed) or not isinstance(layout, UnknownTopic)
            offline = isinstance(layout, KafkaError) or any(partition.leader is None for partition in layout)
            if topic_exists and offline:
                error = error or _coordinator_down()
        elif some_hidden:
            # The probe groups are denied too, so only a known group shows that the topic exists.
            topic_exists = bool(listed or unlisted)
        else:
            topic_exists = bool(listed) or await self._any_broker_coordinates()
            if topic_exists:
                error = error or await self._find_dead_coordinator()
        if topic_exists:
            groups |= await self._read_by_name(unlisted)
        share_groups = tuple(sorted(name for name, group in listed.items() if group.protocol == "share"))
        return GroupSurvey(dict(sorted(groups.items())), error, some_hidden, share_groups)

    async def _any_broker_coordinates(self) -> bool:
        """Tells a principal that may not describe the offsets topic whether that topic exists."""

        async def coordinates(broker: int) -> bool:
            try:
                answers = await pipelined(_PROBE_GROUPS, (await self._coordinator(broker)).commits)
            except KafkaError:
                return False  # This broker's listing has failed too, and the survey reports that.
            loading = ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
            return any(isinstance(answer, dict) or answer.code == loading for answer in answers)

        return any(await pipelined(list(self._pool.brokers), coordinates, len(self._pool.brokers)))

    async def _find_dead_coordinator(self) -> KafkaError | None:
        """Tells a principal that may not describe the offsets topic whether part of it is offline."""
        try:
            await pipelined(_PROBE_GROUPS, self._pool.find_coordinator)
        except KafkaError as error:
            return _coordinator_down() if error.code == ErrorCode.COORDINATOR_NOT_AVAILABLE else error
        return None

    async def _read_by_name(self, names: list[str]) -> Groups:
        groups: Groups = {}
        by_coordinator: dict[int, list[ListedGroup]] = defaultdict(list)

        async def locate(name: str) -> None:
            try:
                coordinator = await self._pool.find_coordinator(name)
                by_coordinator[coordinator.id].append(ListedGroup(name, protocol="", live=False))
            except KafkaError as error:
                if error.code is None:  # No broker has answered, so the failure is not this group's own.
                    raise
                groups[name] = error

        async def read_on(broker: int) -> Groups:
            return await self._read(broker, by_coordinator[broker], describe_all=True)

        await pipelined(names, locate)
        for found in await pipelined(by_coordinator, read_on, len(by_coordinator)):
            groups |= found
        return groups

    async def _read(self, broker: int, listed: list[ListedGroup], *, describe_all: bool = False) -> Groups:
        def read_offsets(group: ListedGroup) -> Awaitable[Commits | KafkaError]:
            description = descriptions.get(group.name)
            if group.protocol == "share" or (description and description.is_share_group):
                return self._share_offsets(coordinator, group.name)
            return coordinator.commits(group.name)

        names = [group.name for group in listed if describe_all or group.live or group.protocol == "streams"]
        names = list(filter(None, names))  # The empty id can commit but have no members, and is refused here.
        try:
            coordinator = await self._coordinator(broker)
            # The members are read first, so that one that commits and leaves in between shows in the offsets.
            descriptions = await coordinator.describe(names)
            commits = await pipelined(listed, read_offsets, _OFFSET_REQUESTS_IN_FLIGHT)
        except KafkaError as error:
            return {group.name: error for group in listed}
        groups: Groups = {}
        for group, offsets in zip(listed, commits, strict=True):
            await self._pool.pacer.checkpoint()
            if isinstance(offsets, KafkaError):
                groups[group.name] = offsets
            elif found := self._combine(group, offsets, descriptions.get(group.name)):
                groups[group.name] = found
        return groups

    async def _share_offsets(self, coordinator: Coordinator, name: str) -> Commits | KafkaError:
        """A share group that has no lag is at the log's end, although its start offset may be far behind."""
        starts = await coordinator.share_offsets(name)
        if isinstance(starts, KafkaError):
            return starts
        caught_up = [topic for topic in starts if any(offset.caught_up for offset in starts[topic].values())]
        ends: Offsets = {}
        if caught_up:
            ends = await list_offsets(self._leaders, dict.fromkeys(caught_up, Edge.LATEST))
            # Only a lag of zero that is read after an end offset proves that the group has reached it.
            starts = await coordinator.share_offsets(name)
            if isinstance(starts, KafkaError):
                return starts
        offsets: Commits = {}
        for topic, partitions in starts.items():
            found = ends.get(topic)
            end = found if isinstance(found, dict) else {}
            offsets[topic] = {
                index: max(offset.start, end.get(index) or 0) if offset.caught_up else offset.start
                for index, offset in partitions.items()
            }
        return offsets

    def _combine(
        self, listed: ListedGroup, offsets: Commits, description: GroupDescription | None
    ) -> Group | KafkaError | None:
        """Joins what the three requests say about a group. Returns None for a group that reads nothing."""
        name, live, subscriptions = listed.name, listed.live, Subscriptions.KNOWN
        topics = description.topics if description else frozenset()
        subscribed = None
        if description and description.code == ErrorCode.TOPIC_AUTHORIZATION_FAILED:
            # One topic that may not be described hides all the members, but not the other topics' offsets.
            subscriptions = Subscriptions.HIDDEN
        elif description and description.code:
            return group_error(description.code, name, "Describe")
        elif description:
            live = description.live
            if topics:
                self._last_topics[name] = topics
            elif description.pending:
                topics = self._last_topics.get(name, frozenset())
                subscriptions = Subscriptions.KNOWN if topics else Subscriptions.PENDING
            subscribed = topics if live and topics else None
        if not (offsets or topics or (live and listed.protocol in _READING_PROTOCOLS)):
            return None
        offsets = offsets | {topic: {} for topic in sorted(topics - offsets.keys())}
        return Group(offsets, live, subscriptions, subscribed)

    async def _list_on(self, broker: int) -> list[ListedGroup]:
        return await (await self._coordinator(broker)).list_groups()

    async def _coordinator(self, broker: int) -> Coordinator:
        return Coordinator(await self._pool.endpoint(broker), self._pool.pacer)


def _coordinator_down() -> KafkaError:
    return broker_error(ErrorCode.COORDINATOR_NOT_AVAILABLE, "some consumer groups")
