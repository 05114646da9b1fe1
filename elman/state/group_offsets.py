"""Who reads which topic: the groups that Kafka knows, and those that it has forgotten.

Kafka drops a stopped group's offsets after seven days, and a blocked consumer's subscription after minutes,
which is just when their records matter. So elman keeps each group's last position. It is stored when the
group stops, goes back, vanishes or changes its topics, and not while it moves on: older offsets only make the
guard more careful.
"""

import asyncio
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, replace

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError
from elman.cluster.model import Group, GroupSurvey, Subscriptions
from elman.policy.durations import DAY
from elman.policy.guard import Evidence
from elman.policy.measured import CommittedOffsets
from elman.policy.rules import first_match, is_internal
from elman.state.entries import READER, position_entry, position_of
from elman.state.store import SharedStore
from elman.state.warnings import WarningText
from elman.text import some_of

FORGET_GROUP_AFTER_MS = 30 * DAY
"""A vanished group is forgotten after this, unless it is holding the topic."""
MAX_NAMED = 20
"""Groups in one warning."""

Positions = dict[str, CommittedOffsets]
"""One group's, by topic."""

_REBALANCING = CommittedOffsets({}, Evidence.REBALANCING)


@dataclass(frozen=True, slots=True)
class GroupOffsets:
    by_topic: Mapping[str, Mapping[str, CommittedOffsets]]
    error: KafkaError | None = None
    """Some groups could not be read, so any topic may have a reader that is missing here."""
    blind_spots: tuple[str, ...] = ()
    """Warnings about what ACLs hide."""
    rebalancing: tuple[str, ...] = ()
    """Groups of which neither Kafka nor elman's state says what they read."""
    denied: tuple[str, ...] = ()
    """Groups that exist, and that ACLs keep elman from reading."""

    def of(self, topic: str) -> Mapping[str, CommittedOffsets]:
        """The groups that read the topic, or may."""
        return {**dict.fromkeys(self.rebalancing, _REBALANCING), **self.by_topic.get(topic, {})}


class GroupOffsetTracker:
    def __init__(self, admin: Admin, store: SharedStore) -> None:
        self._admin = admin
        self._store = store
        self._seen: dict[str, Positions] = {}
        self._live: set[str] = set()
        """The groups with members, whose topics the last survey that remembered has learnt."""

    async def survey(
        self, ignore: Collection[str], *, persist: bool, existing: Container[str] = ()
    ) -> GroupOffsets:
        """A subscription without commits is remembered only for the `existing` topics."""
        stored: dict[str, list[str]] = {}
        for topic, _, name in (key.partition(":") for key in self._store.names(READER)):
            stored.setdefault(name, []).append(topic)
        names = {name for name in stored.keys() | self._seen.keys() if not first_match(ignore, name)}
        try:
            survey = await self._admin.survey_groups(sorted(names))
        except KafkaError as error:
            return GroupOffsets({}, error)
        groups = {name: group for name, group in survey.groups.items() if not first_match(ignore, name)}
        by_topic: dict[str, dict[str, CommittedOffsets]] = {}
        failure, persist = survey.error, persist and not survey.error
        rebalancing = []
        for name in sorted(names | groups.keys()):
            group, topics = groups.get(name, Group({})), stored.get(name, [])
            if isinstance(group, Group):
                positions = self._positions(name, group, topics)
                if persist:
                    self._remember(name, positions, topics, existing)
                if group.subscriptions is Subscriptions.PENDING and not topics:
                    rebalancing.append(name)
            elif not isinstance(group, Denied):
                failure, positions = failure or group, {}
            elif survey.some_hidden:  # A grant that is missing may be an accident. A DENY is meant.
                positions = {
                    topic: replace(self._last(topic, name), evidence=Evidence.HIDDEN) for topic in topics
                }
            else:
                positions = {}
            for topic, position in positions.items():
                by_topic.setdefault(topic, {})[name] = position
            await asyncio.sleep(0)
        if persist:
            self._live = {
                name for name, group in groups.items() if _is_live(group) and name not in rebalancing
            }
        denied = tuple(name for name, group in groups.items() if isinstance(group, Denied))
        return GroupOffsets(by_topic, failure, blind_spots(survey, ignore), tuple(rebalancing), denied)

    def stored_groups(self) -> list[str]:
        return sorted({key.partition(":")[2] for key in self._store.names(READER)})

    async def has_newcomers(self, ignore: Collection[str]) -> bool:
        """Whether a group has gained its first members since the last survey, or may have."""
        try:
            live = await self._admin.live_groups()
        except KafkaError:
            return True
        return any(not first_match(ignore, name) for name in live - self._live)

    def forget(self, topics: Collection[str], *, vanished_before_ms: int | None = None) -> None:
        """Drop what is remembered of the topics' readers: all, or those that vanished before a time."""
        for key in self._store.names(READER) if topics else ():
            topic, _, name = key.partition(":")
            if topic in topics:
                vanished_at_ms = self._stored(topic, name).vanished_at_ms
                if vanished_before_ms is None or (vanished_at_ms and vanished_at_ms <= vanished_before_ms):
                    self._store.put(READER, key, None)

    def _positions(self, name: str, group: Group, stored: Collection[str]) -> Positions:
        positions = {
            topic: CommittedOffsets(at) for topic, at in group.offsets.items() if not is_internal(topic)
        }
        hides_its_topics = group.live and group.subscriptions is not Subscriptions.KNOWN
        for topic in stored:
            if topic not in positions:
                last = self._last(topic, name)
                may_subscribe = hides_its_topics and not last.offsets
                positions[topic] = CommittedOffsets({}) if may_subscribe else last.vanished(now_ms())
        return positions

    def _remember(
        self, name: str, positions: Positions, stored: Collection[str], existing: Container[str]
    ) -> None:
        seen, known = self._seen.pop(name, {}), set(stored)
        for topic, position in positions.items():
            if topic in known:
                was = self._stored(topic, name)
                has_stopped = seen.get(topic, position) == position
                went_back = any(position.offsets.get(index, 0) < at for index, at in was.offsets.items())
                came_or_went = position.vanished_at_ms != was.vanished_at_ms
                is_due = position != was and (has_stopped or went_back or came_or_went)
            else:
                is_due = bool(position.offsets) or topic in existing
            if is_due:
                self._store.put(READER, f"{topic}:{name}", position_entry(position))
        if positions:
            self._seen[name] = positions

    def _last(self, topic: str, name: str) -> CommittedOffsets:
        """This process may have seen later offsets than it has stored."""
        stored = self._stored(topic, name)
        return stored if stored.vanished_at_ms else self._seen.get(name, {}).get(topic, stored)

    def _stored(self, topic: str, name: str) -> CommittedOffsets:
        return position_of(self._store.get(READER, f"{topic}:{name}") or {})


def blind_spots(survey: GroupSurvey, ignore: Collection[str]) -> tuple[str, ...]:
    """Warnings about the groups that ACLs hide, in whole or in part."""
    groups = {name: group for name, group in survey.groups.items() if not first_match(ignore, name)}
    denied = [name for name, group in groups.items() if isinstance(group, Denied)]
    veiled = [
        name
        for name, group in groups.items()
        if isinstance(group, Group) and group.subscriptions is Subscriptions.HIDDEN
    ]
    spots = []
    if survey.some_hidden:
        spots.append(
            WarningText(
                "The unread guard is partly blind",
                "ACLs may hide consumer groups from elman. Grant it Describe on group '*'.",
            )
        )
    if denied:
        consequence = "its present offsets are not known" if survey.some_hidden else "it cannot hold a cut"
        spots.append(
            WarningText(
                f"The unread guard is partly blind to {some_of(denied, MAX_NAMED)}",
                "ACLs deny elman Describe on "
                f"such a group, so {consequence}. Allow that, or add the group to ignore_groups.",
            )
        )
    if veiled:
        spots.append(
            WarningText(
                f"The unread guard sees only the commits of {some_of(veiled, MAX_NAMED)}",
                "such a group also "
                "uses a topic that elman may not describe, so Kafka hides where it reads without having "
                "committed. Grant elman Describe on all of the group's topics.",
            )
        )
    return tuple(spots)


def _is_live(group: Group | KafkaError) -> bool:
    return group.live if isinstance(group, Group) else isinstance(group, Denied)


def unseen_readers(group_offsets: GroupOffsets) -> str | None:
    if group_offsets.error:
        return f"the consumer groups could not be read ({group_offsets.error})"
    if not group_offsets.blind_spots:
        return None
    named = f", such as {some_of(list(group_offsets.denied), 5)}" if group_offsets.denied else ""
    return f"some consumer groups may be hidden from elman{named}"
