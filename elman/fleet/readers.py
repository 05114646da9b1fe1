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

KIND = "group"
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
        names = {
            name for name in self._store.names(KIND) | self._seen.keys() if not first_match(ignore, name)
        }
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
            for topic, position in self._positions(
                name, found, remember=remember and not survey.error
            ).items():
                by_topic.setdefault(topic, {})[name] = position
            await asyncio.sleep(0)
        return Readership(by_topic, failure, _blind_spots(survey, ignore))

    def forget(self, topics: Collection[str], *, vanished_before_ms: int | None = None) -> None:
        """Drop what is remembered of the topics' readers: all, or those that vanished before a time."""
        for name in self._store.names(KIND) if topics else ():
            stored = self._stored(name)
            gone = {
                topic
                for topic, position in stored.items()
                if topic in topics
                and (vanished_before_ms is None or (position.vanished_at_ms or 2**63) <= vanished_before_ms)
            }
            if gone:
                self._put(name, {topic: stored[topic] for topic in stored.keys() - gone})

    def _positions(self, name: str, group: Group, *, remember: bool) -> Positions:
        stored, seen = self._stored(name), self._seen.get(name, {})
        positions = {
            topic: Position(dict(offsets))
            for topic, offsets in group.offsets.items()
            if not is_internal(topic)
        }
        for topic in stored.keys() - positions.keys():
            last = stored[topic] if stored[topic].vanished_at_ms else seen.get(topic, stored[topic])
            positions[topic] = replace(last, vanished_at_ms=last.vanished_at_ms or now_ms())
        if remember:
            settled = {
                topic: position
                if _has_settled(position, seen.get(topic), stored.get(topic))
                else stored[topic]
                for topic, position in positions.items()
                if position.offsets or topic in stored  # a group that never committed leaves no trace
            }
            if settled != stored:
                self._put(name, settled)
            self._seen[name] = positions
            if not positions:
                del self._seen[name]
        return positions

    def _stored(self, name: str) -> Positions:
        try:
            return {
                topic: Position(
                    {int(partition): int(offset) for partition, offset in entry["offsets"].items()},
                    entry["vanishedAtMs"] and int(entry["vanishedAtMs"]),
                )
                for topic, entry in (self._store.get(KIND, name) or {}).get("topics", {}).items()
            }
        except (ValueError, KeyError, TypeError, AttributeError):
            return {}

    def _put(self, name: str, positions: Positions) -> None:
        topics = {
            topic: {
                "offsets": {str(partition): offset for partition, offset in position.offsets.items()},
                "vanishedAtMs": position.vanished_at_ms,
            }
            for topic, position in positions.items()
        }
        self._store.put(KIND, name, {"topics": topics} if topics else None)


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
