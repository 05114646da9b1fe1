"""A survey of all consumer groups, in which none goes missing without a word.

A listed group is read from the broker that listed it. FindCoordinator is kept for when `__consumer_offsets`
is known to exist, since it would create that topic.
"""

from collections import defaultdict
from collections.abc import Awaitable, Collection

from elman.cluster.codes import ErrorCode, broker_error, group_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import Denied, KafkaError, UnknownTopic
from elman.cluster.model import Edge, Group, GroupSurvey, Subscriptions
from elman.cluster.protocol.group_codec import Listed, Members
from elman.cluster.requests.coordinator import Coordinator
from elman.cluster.requests.leaders import Leaders
from elman.cluster.requests.metadata import describe_topics
from elman.cluster.requests.offsets import list_offsets
from elman.cluster.requests.retries import brief_retries
from elman.tasks import pipelined

Groups = dict[str, Group | KafkaError]

_OFFSETS_TOPIC = "__consumer_offsets"
_READERS = ("consumer", "streams", "share", "")
_SETTLING = (ErrorCode.COORDINATOR_LOAD_IN_PROGRESS, ErrorCode.NOT_COORDINATOR)
# Java hashes these to consecutive numbers, so one falls on each of the offsets topic's usual 50 partitions.
# They do not begin like any group of elman's, which an ACL may allow by prefix.
_MADE_UP = [f"0-no-such-group-{number // 31}{chr(ord('A') + number % 31)}" for number in range(50)]


class GroupSurveyor:
    def __init__(self, pool: Pool, leaders: Leaders) -> None:
        self._pool = pool
        self._leaders = leaders
        self._last_topics: dict[str, frozenset[str]] = {}

    async def survey(self, known: Collection[str]) -> GroupSurvey:
        async for _ in brief_retries():
            survey = await self._survey(known)
            errors = [survey.error, *survey.groups.values()]
            if not any(isinstance(error, KafkaError) and error.code in _SETTLING for error in errors):
                break
        if survey.error is None:
            self._last_topics = {name: it for name, it in self._last_topics.items() if name in survey.groups}
        return survey

    async def live(self) -> set[str]:
        async def list_on(broker: int) -> list[Listed]:
            return await (await self._coordinator(broker)).list_groups()

        brokers = list(self._pool.brokers) or [one.id for one in (await self._pool.refresh()).cluster.brokers]
        listings = await pipelined(brokers, list_on, len(brokers))
        return {one.name for listed in listings for one in listed if one.live and one.protocol in _READERS}

    async def _survey(self, known: Collection[str]) -> GroupSurvey:
        pool = self._pool
        layout = (await describe_topics(pool, [_OFFSETS_TOPIC]))[_OFFSETS_TOPIC]
        hidden = await pool.on_any(lambda endpoint: _refusal(Coordinator(endpoint, pool.pacer), _MADE_UP[0]))
        some_hidden = hidden == ErrorCode.GROUP_AUTHORIZATION_FAILED
        groups: Groups = {}
        listed: dict[str, Listed] = {}
        errors: dict[int, KafkaError] = {}

        async def survey_broker(broker: int) -> None:
            try:
                here = await (await self._coordinator(broker)).list_groups()
            except KafkaError as error:
                errors[broker] = error
                return
            listed.update((group.name, group) for group in here)
            groups.update(await self._read(broker, here))

        await pipelined(list(pool.brokers), survey_broker, len(pool.brokers))
        error = errors[min(errors)] if errors else None
        missing = sorted(set(known) - listed.keys())
        if isinstance(layout, Denied):
            exists = bool(listed) or (bool(missing) if some_hidden else await self._any_coordinator())
            if exists and not some_hidden:
                error = error or await self._dead_coordinator()
        else:
            exists = bool(listed) or not isinstance(layout, UnknownTopic)
            if exists and (isinstance(layout, KafkaError) or any(part.leader is None for part in layout)):
                error = error or _coordinator_down()
        if exists:
            groups |= await self._read_by_name(missing)
        share_groups = tuple(sorted(name for name, group in listed.items() if group.protocol == "share"))
        return GroupSurvey(dict(sorted(groups.items())), error, some_hidden, share_groups)

    async def _any_coordinator(self) -> bool:
        """Whether the offsets topic exists, for a principal that may not describe it."""

        async def coordinates(broker: int) -> bool:
            try:
                coordinator = await self._coordinator(broker)
                codes = await pipelined(_MADE_UP, lambda name: _refusal(coordinator, name))
            except KafkaError:
                return False  # its listing has failed too, which the survey reports
            return None in codes or ErrorCode.COORDINATOR_LOAD_IN_PROGRESS in codes

        return any(await pipelined(list(self._pool.brokers), coordinates, len(self._pool.brokers)))

    async def _dead_coordinator(self) -> KafkaError | None:
        """For the same principal, which cannot see that topic's offline partitions either."""
        try:
            await pipelined(_MADE_UP, self._pool.find_coordinator)
        except KafkaError as error:
            return _coordinator_down() if error.code == ErrorCode.COORDINATOR_NOT_AVAILABLE else error
        return None

    async def _read_by_name(self, names: list[str]) -> Groups:
        groups: Groups = {}
        homes: dict[int, list[Listed]] = defaultdict(list)

        async def locate(name: str) -> None:
            try:
                homes[(await self._pool.find_coordinator(name)).id].append(Listed(name, "", live=False))
            except KafkaError as error:
                if error.code is None:
                    raise
                groups[name] = error

        await pipelined(names, locate)
        for found in await pipelined(
            homes, lambda id_: self._read(id_, homes[id_], unlisted=True), len(homes)
        ):
            groups |= found
        return groups

    async def _read(self, broker: int, listed: list[Listed], *, unlisted: bool = False) -> Groups:
        def read_offsets(group: Listed) -> Awaitable[dict[str, dict[int, int]] | KafkaError]:
            described = members.get(group.name)
            if group.protocol == "share" or (described and described.share):
                return self._share_offsets(coordinator, group.name)
            return coordinator.commits(group.name)

        try:
            coordinator = await self._coordinator(broker)
            # Members first: one that commits and leaves in between is then seen by its offsets.
            members = await coordinator.members(
                [group.name for group in listed if group.live or group.protocol == "streams" or unlisted]
            )
            commits = await pipelined(listed, read_offsets, 8)
        except KafkaError as error:
            return {group.name: error for group in listed}
        groups: Groups = {}
        for group, offsets in zip(listed, commits, strict=True):
            await self._pool.pacer.breathe()
            if isinstance(offsets, KafkaError):
                groups[group.name] = offsets
            elif found := self._group(group, offsets, members.get(group.name)):
                groups[group.name] = found
        return groups

    async def _share_offsets(
        self, coordinator: Coordinator, name: str
    ) -> dict[str, dict[int, int]] | KafkaError:
        """A share group that has no lag is at the log's end, although its start offset may be far behind."""
        positions = await coordinator.share_offsets(name)
        if isinstance(positions, KafkaError):
            return positions
        finished = [topic for topic, some in positions.items() if any(one.caught_up for one in some.values())]
        ends = await list_offsets(self._leaders, dict.fromkeys(finished, Edge.LATEST)) if finished else {}
        # Ask again, since only a lag of zero that is read after an end offset proves that it was reached.
        if finished and isinstance(positions := await coordinator.share_offsets(name), KafkaError):
            return positions
        offsets: dict[str, dict[int, int]] = {}
        for topic, partitions in positions.items():
            found = ends.get(topic)
            end = found if isinstance(found, dict) else {}
            offsets[topic] = {
                index: max(one.start, end.get(index) or 0) if one.caught_up else one.start
                for index, one in partitions.items()
            }
        return offsets

    def _group(
        self, listed: Listed, offsets: dict[str, dict[int, int]], members: Members | None
    ) -> Group | KafkaError | None:
        """None for a group that reads nothing."""
        name, live = listed.name, members.live if members else listed.live
        topics, subscriptions = members.topics if members else frozenset(), Subscriptions.KNOWN
        if members and members.code == ErrorCode.TOPIC_AUTHORIZATION_FAILED:
            # One topic that may not be described hides all the members, but not the other topics' offsets.
            live, subscriptions = listed.live, Subscriptions.HIDDEN
        elif members and members.code:
            return group_error(members.code, name, "Describe")
        elif topics:
            self._last_topics[name] = topics
        elif members and members.pending:
            # While a group rebalances, the broker does not say what its members read.
            topics = self._last_topics.get(name, frozenset())
            subscriptions = Subscriptions.KNOWN if topics else Subscriptions.PENDING
        if not (offsets or topics or (live and listed.protocol in _READERS)):
            return None
        return Group(offsets | {topic: {} for topic in sorted(topics - offsets.keys())}, live, subscriptions)

    async def _coordinator(self, broker: int) -> Coordinator:
        return Coordinator(await self._pool.endpoint(broker), self._pool.pacer)


async def _refusal(coordinator: Coordinator, group: str) -> int | None:
    """A broker checks the ACL first, and only then whether the group is its own."""
    answer = await coordinator.commits(group)
    return answer.code if isinstance(answer, KafkaError) else None


def _coordinator_down() -> KafkaError:
    return broker_error(ErrorCode.COORDINATOR_NOT_AVAILABLE, "some consumer groups", "Describe")
