"""Which consumer groups read which topics, including the groups that Kafka has forgotten.

By default Kafka drops a stopped group's offsets after seven days, and a blocked consumer's subscription after
five minutes. Their unread records then matter most, so elman stores each group's last offsets itself.
"""

import asyncio
import sys
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple, Self

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.codes import can_name_group
from elman.cluster.errors import Denied, KafkaError
from elman.cluster.model import Group, GroupSurvey, Subscriptions
from elman.policy.durations import DAY
from elman.policy.guard import Evidence
from elman.policy.measured import CommittedOffsets
from elman.policy.rules import first_match, is_internal
from elman.state.entries import READER, decode_offsets, encode_offsets
from elman.state.store import SharedStore
from elman.state.warnings import WarningText
from elman.text import some_of

FORGET_GROUP_AFTER_MS = 30 * DAY
"""A vanished group is forgotten after this, unless it is holding the topic."""
_MAX_NAMED_GROUPS = 20

OffsetsByTopic = dict[str, CommittedOffsets]
"""One group's offsets in each topic that it reads."""

_REBALANCING = CommittedOffsets({}, Evidence.REBALANCING)


@dataclass(frozen=True, slots=True)
class GroupOffsets:
    """The result of one survey. `by_topic` is keyed by topic and then by group."""

    by_topic: Mapping[str, Mapping[str, CommittedOffsets]]
    error: KafkaError | None = None
    """Some groups could not be read, so any topic may have a reader that is missing here."""
    blind_spots: tuple[WarningText, ...] = ()
    """Warnings about what ACLs hide."""
    rebalancing: tuple[str, ...] = ()
    """Groups whose topics are unknown, because they are rebalancing and elman has stored nothing of them."""
    denied: tuple[str, ...] = ()
    """Groups that exist, and that ACLs keep elman from reading."""
    subscribed: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The topics that each group's members read now, for the groups of which Kafka says so."""

    def has_left(self, group: str, topic: str) -> bool:
        """Whether the group has members, and none of them reads the topic any more."""
        return group in self.subscribed and topic not in self.subscribed[group]

    def of(self, topic: str) -> Mapping[str, CommittedOffsets]:
        """The groups that read the topic, or may."""
        return {**dict.fromkeys(self.rebalancing, _REBALANCING), **self.by_topic.get(topic, {})}


class _Surveyed(NamedTuple):
    """`CommittedOffsets` in under half the memory, for keeping one for each group and topic."""

    numbers: tuple[int, ...]
    """Each partition, followed by its offset."""
    evidence: Evidence
    vanished_at_ms: int | None

    @classmethod
    def of(cls, position: CommittedOffsets) -> Self:
        return cls(tuple(chain(*position.offsets.items())), position.evidence, position.vanished_at_ms)

    @property
    def position(self) -> CommittedOffsets:
        offsets = dict(zip(self.numbers[::2], self.numbers[1::2], strict=True))
        return CommittedOffsets(offsets, self.evidence, self.vanished_at_ms)


class GroupOffsetTracker:
    """Surveys the consumer groups, and fills in from the shared state what Kafka no longer shows.

    The shared state has an entry for each topic and group, which goes through these states:

    - Reading: Kafka shows the group in the topic. The entry is written when the group appears, stops or goes
      back. It is not written while the group moves on, since older offsets only make the guard more careful.
    - Vanished: Kafka no longer shows the group there. The entry keeps the last offsets and the time. If the
      group returns, it is reading again.
    - Forgotten: `forget` has deleted the entry.

    The tracker itself holds only what the last survey with `persist` saw.
    """

    def __init__(self, admin: Admin, store: SharedStore) -> None:
        self._admin = admin
        self._store = store
        self._last_surveyed: dict[str, dict[str, _Surveyed]] = {}
        """Each group's offsets, which may be ahead of the stored ones."""
        self._live: set[str] = set()
        """The groups that had members, except those whose topics were still unknown."""

    async def survey(
        self, ignore: Collection[str], *, persist: bool, existing: Container[str] = ()
    ) -> GroupOffsets:
        """Read every group that matches no pattern in `ignore`.

        With `persist`, changes are put in the store, and the caller flushes it. A subscription without
        commits is stored only for the `existing` topics, since a consumer can subscribe to any name.
        """
        stored = self._stored_topics()
        names = {name for name in stored.keys() | self._last_surveyed.keys() if not first_match(ignore, name)}
        try:
            survey = await self._admin.survey_groups(sorted(names))
        except KafkaError as error:
            return GroupOffsets({}, error)
        groups = {name: group for name, group in survey.groups.items() if not first_match(ignore, name)}
        by_topic: dict[str, dict[str, CommittedOffsets]] = {}
        failure = survey.error
        persist = persist and not survey.error  # A group that was not listed would be stored as vanished.
        rebalancing = []
        for name in sorted(names | groups.keys()):
            group, topics = groups.get(name, Group({})), stored.get(name, [])
            if isinstance(group, Group):
                positions = self._offsets_of(name, group, topics)
                if persist:
                    self._persist(name, positions, topics, existing)
                if group.subscriptions is Subscriptions.PENDING and not topics:
                    rebalancing.append(name)
            elif not isinstance(group, Denied):
                failure, positions = failure or group, {}
            elif survey.some_hidden:  # A grant may be missing by accident, so the last offsets still count.
                positions = {
                    topic: replace(self._last_known(topic, name), evidence=Evidence.HIDDEN)
                    for topic in topics
                }
            else:  # Only a DENY ACL can hide this group, and an admin sets one on purpose.
                positions = {}
            for topic, position in positions.items():
                by_topic.setdefault(topic, {})[name] = position
            await asyncio.sleep(0)
        if persist:
            self._live = {
                name for name, group in groups.items() if _is_live(group) and name not in rebalancing
            }
        denied = tuple(name for name, group in groups.items() if isinstance(group, Denied))
        subscribed = {
            name: group.subscribed
            for name, group in groups.items()
            if isinstance(group, Group) and group.subscribed
        }
        return GroupOffsets(
            by_topic, failure, blind_spots(survey, ignore), tuple(rebalancing), denied, subscribed
        )

    def stored_groups(self) -> list[str]:
        return sorted(self._stored_topics())

    async def has_new_live_groups(self, ignore: Collection[str]) -> bool:
        """Whether a group has gained its first members since the last survey, or may have."""
        try:
            live = await self._admin.live_groups()
        except KafkaError:
            return True
        return any(not first_match(ignore, name) for name in live - self._live)

    def forget(self, topics: Collection[str], *, vanished_before_ms: int | None = None) -> None:
        """Delete the entries of the topics' groups: all of them, or those that vanished before a time."""
        if not topics:
            return
        for key in self._store.names(READER):
            topic, _, name = key.partition(":")
            if topic in topics:
                vanished_at_ms = self._stored(topic, name).vanished_at_ms
                if vanished_before_ms is None or (vanished_at_ms and vanished_at_ms <= vanished_before_ms):
                    self._store.put(READER, key, None)

    def _stored_topics(self) -> dict[str, list[str]]:
        """By group. A key that names no group that Kafka could have is not elman's, and is skipped."""
        stored: dict[str, list[str]] = {}
        for topic, colon, name in (key.partition(":") for key in self._store.names(READER)):
            if colon:
                stored.setdefault(name, []).append(sys.intern(topic))
        return {name: topics for name, topics in stored.items() if can_name_group(name)}

    def _offsets_of(self, name: str, group: Group, stored: Collection[str]) -> OffsetsByTopic:
        """What Kafka shows of the group, and its last known offsets in the other `stored` topics."""
        positions = {
            topic: CommittedOffsets(offsets)
            for topic, offsets in group.offsets.items()
            if not is_internal(topic)
        }
        hides_its_topics = group.live and group.subscriptions is not Subscriptions.KNOWN
        for topic in stored:
            if topic not in positions:
                last = self._last_known(topic, name)
                may_subscribe = hides_its_topics and not last.offsets
                positions[topic] = CommittedOffsets({}) if may_subscribe else last.vanished(now_ms())
        return positions

    def _persist(
        self, name: str, positions: OffsetsByTopic, stored: Collection[str], existing: Container[str]
    ) -> None:
        """Store the group's offsets where they are due. A group has stopped if two surveys agree."""
        seen, known = self._last_surveyed.pop(name, {}), set(stored)
        for topic, position in positions.items():
            if topic in known:
                was = self._stored(topic, name)
                has_stopped = topic not in seen or seen[topic].position == position
                offsets = position.offsets
                went_back = any(offsets.get(partition, 0) < old for partition, old in was.offsets.items())
                came_or_went = position.vanished_at_ms != was.vanished_at_ms
                is_due = position != was and (has_stopped or went_back or came_or_went)
            else:
                is_due = bool(position.offsets) or topic in existing
            if is_due:
                self._store.put(READER, f"{topic}:{name}", encode_offsets(position))
        if positions:
            self._last_surveyed[name] = {topic: _Surveyed.of(at) for topic, at in positions.items()}

    def _last_known(self, topic: str, name: str) -> CommittedOffsets:
        """The last survey's offsets if this process has them, since the stored ones may be older."""
        stored, surveyed = self._stored(topic, name), self._last_surveyed.get(name, {}).get(topic)
        return stored if stored.vanished_at_ms or surveyed is None else surveyed.position

    def _stored(self, topic: str, name: str) -> CommittedOffsets:
        return decode_offsets(self._store.get(READER, f"{topic}:{name}") or {})


def blind_spots(survey: GroupSurvey, ignore: Collection[str]) -> tuple[WarningText, ...]:
    """Warnings about the groups that ACLs hide, in whole or in part."""
    groups = {name: group for name, group in survey.groups.items() if not first_match(ignore, name)}
    denied = [name for name, group in groups.items() if isinstance(group, Denied)]
    commits_only = [
        name
        for name, group in groups.items()
        if isinstance(group, Group) and group.subscriptions is Subscriptions.HIDDEN
    ]
    warnings = []
    if survey.some_hidden:
        detail = "ACLs may hide consumer groups from elman. Grant it Describe on group '*'."
        warnings.append(WarningText("The unread guard is partly blind", detail))
    if denied:
        names = some_of(denied, _MAX_NAMED_GROUPS)
        consequence = "its present offsets are not known" if survey.some_hidden else "it cannot hold a cut"
        detail = (
            f"ACLs deny elman Describe on such a group, so {consequence}. "
            "Allow that, or add the group to ignore_groups."
        )
        warnings.append(WarningText(f"The unread guard is partly blind to {names}", detail))
    if commits_only:
        names = some_of(commits_only, _MAX_NAMED_GROUPS)
        detail = (
            "such a group also uses a topic that elman may not describe, so Kafka hides where it reads "
            "without having committed. Grant elman Describe on all of the group's topics."
        )
        warnings.append(WarningText(f"The unread guard sees only the commits of {names}", detail))
    return tuple(warnings)


def unseen_readers(group_offsets: GroupOffsets) -> str | None:
    """Why a topic may have a reader that the survey missed, or None if it saw every group."""
    if group_offsets.error:
        return f"the consumer groups could not be read ({group_offsets.error})"
    if not group_offsets.blind_spots:
        return None
    named = f", such as {some_of(list(group_offsets.denied), 5)}" if group_offsets.denied else ""
    return f"some consumer groups may be hidden from elman{named}"


def _is_live(group: Group | KafkaError) -> bool:
    """A denied group counts as live, or `has_new_live_groups` would report it every time."""
    return group.live if isinstance(group, Group) else isinstance(group, Denied)
