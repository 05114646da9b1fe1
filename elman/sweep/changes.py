"""Audits what a sweep has found and did not do: others' changes, new topics, and deleted ones.

A line is written before its state, so a crash in between may repeat a line, and never loses one.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence

from elman import timings
from elman.audit.record import AuditRecord
from elman.clock import now_ms
from elman.cluster.model import Cluster
from elman.policy.actions import Action
from elman.policy.decide import Setting
from elman.policy.events import (
    ChangesRecorded,
    Deleted,
    Event,
    SettingSeen,
    TopicRecorded,
    TopicSeen,
    next_state,
    taken_over,
)
from elman.policy.exemptions import covering
from elman.policy.recorded import Changes, Presence, Recorded, Values, by_key, changes, completed, notable
from elman.policy.rules import Policy
from elman.policy.topic_state import TopicState
from elman.policy.unknown import NOT_ASKED
from elman.state.days import DayStore
from elman.state.entries import START
from elman.sweep.adjust.notes import on_takeover
from elman.sweep.scan import Scanner
from elman.tasks import batched
from elman.text import count
from elman.workspace.describe import MEASURE_BATCH
from elman.workspace.kept import read_kept
from elman.workspace.observed import observed_line
from elman.workspace.workspace import Workspace
from elman.workspace.write import writing

NEW, FIRST_SEEN = "new", "first_seen"
"""The reasons of an `appeared` line."""
_APPEARED_NOTES = {
    NEW: "The leader's earlier sweeps did not find it.",
    FIRST_SEEN: "elman has no earlier record of it. It is new, or was not managed before.",
}


class ChangeRecorder:
    """Serves one sweep. `write_lines` comes before the topics' other state is stored, and `finish` after.

    In between it holds the topics whose values are stored with no line of their own, as at a first start.
    `store_silently` lets the record stage store those with the rest of their state, in one write.
    """

    def __init__(
        self,
        workspace: Workspace,
        scanner: Scanner,
        cluster: Cluster,
        flush: Callable[[], Awaitable[None]],
        *,
        is_whole: bool,
    ) -> None:
        """`is_whole` is False for a sweep of only some topics, which is no first start."""
        self.flush = flush
        """Makes the state of topics that are new, or were left alone, durable."""
        self.has_waited = False
        """Whether another elman has had its time to record a change as its own."""
        self._workspace, self._scanner, self._cluster, self._is_whole = workspace, scanner, cluster, is_whole
        self._silent: set[str] = set()
        self._is_first_start = False

    async def write_lines(self, written: Mapping[str, frozenset[str]]) -> None:
        """`written` has the keys that this sweep has changed since it read them, by topic."""
        workspace, readings = self._workspace, self._scanner.kept
        for topic, keys in written.items():
            if topic in readings and self._state(topic).recorded.presence is Presence.RECORDED:
                readings[topic] = readings[topic].without(keys)
        has_started = workspace.store.get(START, workspace.config.elman.group) is not None
        appeared, changed = await self._sort(has_started)
        if workspace.store.error:  # Without the shared state, a topic only seems to have no record.
            appeared, self._silent = [], set()
        elif self._is_whole and not has_started:
            await self._write_start()
        for batch in batched(appeared, MEASURE_BATCH):
            await self._write_appeared(batch)
        if changed:
            await asyncio.sleep(timings.OTHER_ELMAN_S)
            self.has_waited = True
        for batch in batched(list(changed), MEASURE_BATCH):
            await self._write_changed({topic: changed[topic] for topic in batch})

    def store_silently(self, topics: Collection[str]) -> None:
        for topic in sorted(self._silent.intersection(topics)):
            self._workspace.topic_states.note(topic, *self._events(topic))
            self._silent.discard(topic)

    async def finish(self) -> None:
        store = self._workspace.store
        for batch in batched(sorted(self._silent), MEASURE_BATCH):
            self.store_silently(batch)
            await store.flush()
        if self._is_first_start:
            store.put(START, self._workspace.config.elman.group, {"atMs": self._scanner.read_at_ms})

    async def _sort(self, has_started: bool) -> tuple[list[str], dict[str, Recorded]]:
        """The topics that have appeared, and those that seem changed, with what is recorded of them."""
        appeared, changed, readings = [], {}, self._scanner.kept
        for batch in batched(list(readings), MEASURE_BATCH):
            for topic in batch:
                state, read = self._state(topic), readings[topic]
                recorded = state.recorded
                if recorded.presence is not Presence.RECORDED:
                    if has_started or recorded.presence is Presence.REPLACED:
                        appeared.append(topic)
                    else:
                        self._silent.add(topic)
                elif recorded.values == read.values or state.has_unverified_write(now_ms()):
                    continue
                elif changes(recorded.values, read):
                    changed[topic] = recorded
                elif completed(recorded.values, read) != recorded.values:
                    self._silent.add(topic)
            await asyncio.sleep(0)
        return appeared, changed

    async def _write_start(self) -> None:
        workspace, group = self._workspace, self._workspace.config.elman.group
        async with writing(workspace):
            if workspace.store.get(START, group) is None:
                topics = count(len(self._scanner.rules), "managed topic")
                note = f"Group {group} begins to record changes, with {topics}."
                at_ms = self._scanner.read_at_ms
                await workspace.audit.write([workspace.record(Action.START, at_ms=at_ms, note=note)])
                self._is_first_start = True

    async def _write_appeared(self, topics: Sequence[str]) -> None:
        workspace = self._workspace
        async with writing(workspace):  # Entering it reads the state. Another process may have been first.
            watched = DayStore(workspace.store, workspace.config.elman.group).policy()
            known = {topic: self._state(topic).recorded for topic in topics}
            due = {topic: was for topic, was in known.items() if was.presence is not Presence.RECORDED}
            await workspace.audit.write(
                [line for item in due.items() for line in self._appeared(*item, watched)]
            )
            for topic in due:
                workspace.topic_states.note(topic, *self._events(topic))
            await self.flush()

    def _appeared(self, topic: str, recorded: Recorded, watched: Policy | None) -> list[AuditRecord]:
        """`watched` is the policy under which a leader has last swept."""
        workspace, scanner, lines = self._workspace, self._scanner, []
        setting = scanner.settings.get(topic)
        # Release d6e569e forgets the topics that are only compacted.
        would_be_known = (
            watched and watched.rule_for(topic) and isinstance(setting, Setting) and setting.deletes
        )
        reason = NEW if topic in scanner.unlisted_before or would_be_known else FIRST_SEEN
        note = _APPEARED_NOTES[reason]
        if recorded.presence is Presence.REPLACED:
            why = "Kafka has another topic of this name now."
            lines.append(_deleted_line(workspace, topic, recorded.replaced, why, scanner.read_at_ms - 1))
            reason, note = NEW, "It has taken the name of a deleted topic."
        line = workspace.record(
            Action.APPEARED,
            at_ms=scanner.read_at_ms,
            topic=topic,
            reason=reason,
            rule=scanner.rules[topic].name,
            after=notable(by_key(scanner.kept[topic].values)),
            note=note,
        )
        return [*lines, line]

    async def _write_changed(self, recorded: Mapping[str, Recorded]) -> None:
        """A change counts unless another elman has recorded one meanwhile, or the reading was stale."""
        workspace, scanner = self._workspace, self._scanner
        async with writing(workspace):
            fresh = await read_kept(workspace.admin, workspace.defaults, self._cluster, list(recorded))
            lines = []
            for topic, before in recorded.items():
                if self._state(topic).recorded == before:
                    changed = changes(before.values, scanner.kept[topic])
                    still = changes(before.values, fresh[topic]) if topic in fresh else changed
                    if confirmed := {key: pair for key, pair in changed.items() if key in still}:
                        lines.append(self._observed(topic, confirmed))
            await workspace.audit.write(lines)
            for line in lines:
                workspace.topic_states.note(line.topic or "", ChangesRecorded(line.after))
                self._silent.add(line.topic or "")
            await workspace.store.flush()

    def _observed(self, topic: str, changed: Changes) -> AuditRecord:
        scanner, state, note = self._scanner, self._state(topic), None
        ended = taken_over(self._workspace.topic_states.get(topic), state)
        if ended and "retention.ms" in changed:
            note = on_takeover(ended, is_overruled=state.overruled is not None)
        return observed_line(self._workspace, topic, changed, scanner.kept[topic], scanner.read_at_ms, note)

    def _events(self, topic: str) -> list[Event]:
        return [self._topic_seen(topic), TopicRecorded(self._scanner.kept[topic])]

    def _topic_seen(self, topic: str) -> TopicSeen:
        return TopicSeen(self._scanner.ids.get(topic, NOT_ASKED), self._workspace.config.elman.group)

    def _state(self, topic: str) -> TopicState:
        """The stored state, once it is known whether the topic is the same, and an adjustment has landed."""
        workspace, scanner = self._workspace, self._scanner
        state = next_state(workspace.topic_states.get(topic), self._topic_seen(topic))
        if (state.adjustment or state.intended) and isinstance(
            setting := scanner.settings.get(topic), Setting
        ):
            is_exempt = covering(workspace.exemptions.active(now_ms()), topic) is not None
            state = next_state(state, SettingSeen(setting, scanner.rules[topic].bounds, is_exempt, now_ms()))
        return state


async def record_deleted(workspace: Workspace, topics: Sequence[str]) -> None:
    """Forget topics that Kafka has confirmed not to exist. One that was managed gets a line."""
    for batch in batched(topics, MEASURE_BATCH):
        async with writing(workspace):
            states, now = {topic: workspace.topic_states.get(topic) for topic in batch}, now_ms()
            managed = {
                topic: state
                for topic, state in states.items()
                if state.group and state.recorded.presence is not Presence.UNRECORDED
            }
            note = "Kafka no longer has the topic."
            await workspace.audit.write(
                [
                    _deleted_line(workspace, topic, one.recorded.values, note, now)
                    for topic, one in managed.items()
                ]
            )
            for topic, state in managed.items():
                DayStore(workspace.store, state.group or "").note_deleted(topic, now)
            for topic in batch:
                workspace.topic_states.note(topic, Deleted())
            await workspace.store.flush()


def _deleted_line(workspace: Workspace, topic: str, values: Values, note: str, at_ms: int) -> AuditRecord:
    return workspace.record(
        Action.DELETED, at_ms=at_ms, topic=topic, before=notable(by_key(values)), note=note
    )
