"""Who reads which topic: the groups that Kafka knows, and those that it has forgotten.

Kafka drops a stopped group's offsets after seven days, which is just when its records matter. So elman keeps
each group's last offsets. They are stored when the group stops, vanishes or changes its topics, and not
while it moves: older offsets only make the guard more careful.
"""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from elman.audit.clock import now_ms
from elman.audit.text import some_of
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError
from elman.cluster.model import Group, GroupSurvey
from elman.fleet.store import Store
from elman.policy.durations import DAY
from elman.policy.rules import first_match, is_internal

KIND = "reader"
"""Named `<topic>:<group>`. One entry for a whole group would outgrow a record at a few thousand topics."""
FORGET_AFTER_MS = 30 * DAY
"""A vanished group is forgotten after this, unless it is holding the topic."""


@dataclass(frozen=True, slots=True)
class Position:
    offsets: Mapping[int, int]
    """By partition. The group may need a partition that is missing here from its start."""
    vanished_at_ms: int | None = None


Positions = dict[str, Position]
"""One group's, by topic."""


@dataclass(frozen=True, slots=True)
class Readership:
    by_topic: Mapping[str, Mapping[str, Position]]
    error: KafkaError | None = None
    """Some groups could not be read, so any topic may have a reader that is missing here."""
    blind_spots: tuple[str, ...] = ()


class Readers:
    def __init__(self, admin: Admin, store: Store) -> None:
        self._admin = admin
        self._store = store
        self._seen: dict[str, Positions] = {}

    async def survey(self, ignore: Collection[str], *, remember: bool) -> Readership:
        stored: dict[str, list[str]] = {}
        for topic, _, name in (key.partition(":") for key in self._store.names(KIND)):
            stored.setdefault(name, []).append(topic)
        names = {name for name in stored.keys() | self._seen.keys() if not first_match(ignore, name)}
        try:
            survey = await self._admin.survey_groups(sorted(names))
        except KafkaError as error:
            return Readership({}, error)
        names |= {name for name in survey.groups if not first_match(ignore, name)}
        by_topic: dict[str, dict[str, Position]] = {}
        failure = survey.error
        for name in sorted(names):
            group = survey.groups.get(name)
            if isinstance(group, KafkaError) and not isinstance(group, Denied):
                failure = failure or group
                continue
            found = group if isinstance(group, Group) else Group({})
            remembers = remember and not survey.error
            needed = (topic for topic in stored.get(name, ()) if remembers or topic not in found.offsets)
            known = {topic: one for topic in needed if (one := self._stored(topic, name))}
            positions = self._positions(name, found, known, remember=remembers)
            for topic, position in positions.items():
                by_topic.setdefault(topic, {})[name] = position
            await asyncio.sleep(0)
        return Readership(by_topic, failure, _blind_spots(survey, ignore))

    def forget(self, topics: Collection[str], *, vanished_before_ms: int | None = None) -> None:
        """Drop what is remembered of the topics' readers: all, or those that vanished before a time."""
        for key in self._store.names(KIND) if topics else ():
            topic, _, name = key.partition(":")
            if topic in topics:
                position = self._stored(topic, name)
                vanished_at_ms = position and position.vanished_at_ms
                if vanished_before_ms is None or (vanished_at_ms and vanished_at_ms <= vanished_before_ms):
                    self._store.put(KIND, key, None)

    def _positions(self, name: str, group: Group, stored: Positions, *, remember: bool) -> Positions:
        seen = self._seen.get(name, {})
        positions = {
            topic: Position(dict(offsets))
            for topic, offsets in group.offsets.items()
            if not is_internal(topic)
        }
        for topic in stored.keys() - positions.keys():
            last = stored[topic] if stored[topic].vanished_at_ms else seen.get(topic, stored[topic])
            positions[topic] = replace(last, vanished_at_ms=last.vanished_at_ms or now_ms())
        if remember:
            for topic, position in positions.items():
                was = stored.get(topic)
                # A group that never committed leaves no trace.
                if (
                    position != was
                    and (position.offsets or was)
                    and _has_settled(position, seen.get(topic), was)
                ):
                    self._put(topic, name, position)
            self._seen[name] = positions
            if not positions:
                del self._seen[name]
        return positions

    def _stored(self, topic: str, name: str) -> Position | None:
        """An entry that cannot be understood still names a reader, which may need the whole log."""
        if (entry := self._store.get(KIND, f"{topic}:{name}")) is None:
            return None
        try:
            return Position(
                {int(partition): int(offset) for partition, offset in entry["offsets"].items()},
                int(entry["vanishedAtMs"]) if entry["vanishedAtMs"] else None,
            )
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            return Position({})

    def _put(self, topic: str, name: str, position: Position) -> None:
        offsets = {str(partition): offset for partition, offset in position.offsets.items()}
        self._store.put(
            KIND, f"{topic}:{name}", {"offsets": offsets, "vanishedAtMs": position.vanished_at_ms}
        )


def _has_settled(position: Position, seen: Position | None, stored: Position | None) -> bool:
    return (
        stored is None or seen is None or seen == position or position.vanished_at_ms != stored.vanished_at_ms
    )


def _blind_spots(survey: GroupSurvey, ignore: Collection[str]) -> tuple[str, ...]:
    spots = []
    if survey.some_hidden:
        spots.append(
            "The unread guard is partly blind: ACLs may hide consumer groups from elman. "
            "Grant it Describe on group '*'."
        )
    if shared := sorted(name for name in survey.share_groups if not first_match(ignore, name)):
        spots.append(
            f"The unread guard is partly blind: Kafka gives no offsets for share groups ({some_of(shared)})."
        )
    return tuple(spots)
