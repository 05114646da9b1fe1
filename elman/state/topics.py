"""Reads each topic's `TopicState` from the shared state, and applies events to it."""

from dataclasses import replace

from elman.audit.record import AuditRecord, Outcome
from elman.clock import now_ms
from elman.cluster.codes import sendable
from elman.policy.actions import CONFIG_ACTIONS, Action
from elman.policy.adjust.adjustment import Adjustment
from elman.policy.decide import ADJUST_LINE_REASONS, CORRECTION_REASONS, Reason, Setting
from elman.policy.events import (
    ConfigWritten,
    Event,
    RetentionWritten,
    SegmentWritten,
    TopicRecorded,
    next_state,
)
from elman.policy.plain_drift import is_recreated
from elman.policy.recorded import KEPT_KEYS, UNKNOWN_VALUES, Kept
from elman.policy.retention import Retention
from elman.policy.rules import Policy
from elman.policy.topic_state import EMPTY_STATE, TopicState
from elman.policy.unknown import Unknown
from elman.state.adjustments import decode_adjustments, encode_adjustments
from elman.state.entries import ADJUSTMENT, TOPIC, decode_topic_state, encode_topic_state
from elman.state.store import SharedStore

_REASONS: dict[str, tuple[Reason, ...]] = {
    Action.CORRECT: CORRECTION_REASONS,
    Action.ADJUST: ADJUST_LINE_REASONS,
}
"""Why a sweep writes, by the action of its audit line."""


class TopicStateStore:
    def __init__(self, store: SharedStore) -> None:
        self._store = store

    def topics(self) -> set[str]:
        return {*self._names(TOPIC), *self._names(ADJUSTMENT)}

    def adjusted(self) -> dict[str, Adjustment]:
        """The adjustments in force, in the order of their topics' names."""
        states = ((topic, self.get(topic)) for topic in sorted(self._names(ADJUSTMENT)))
        return {topic: state.adjustment for topic, state in states if state.adjustment}

    def get(self, topic: str) -> TopicState:
        entry = self._store.get(TOPIC, topic)
        state = EMPTY_STATE if entry is None else decode_topic_state(entry)
        if adjustments := self._store.get(ADJUSTMENT, topic):
            in_force, intended = decode_adjustments(adjustments)
            return replace(state, adjustment=in_force, intended=intended)
        return state

    def is_recreated(self, topic: str, topic_id: str | Unknown) -> bool:
        """Whether the stored state is that of an earlier topic of this name."""
        entry = self._store.get(TOPIC, topic)
        if entry is not None and entry.get("topicId") == topic_id:  # This spares most topics the decoding.
            return False
        return is_recreated(self.get(topic), topic_id)

    def note(self, topic: str, *events: Event) -> None:
        """Store what `next_state` makes of the events."""
        before = state = self.get(topic)
        for event in events:
            state = next_state(state, event)
        # An unreadable entry also decodes to the empty state, and is deleted here.
        if state is not before or state is EMPTY_STATE:
            self._store.put(TOPIC, topic, encode_topic_state(state))
        if (state.adjustment, state.intended) != (before.adjustment, before.intended) or state is EMPTY_STATE:
            self._store.put(ADJUSTMENT, topic, encode_adjustments(state.adjustment, state.intended))

    def note_write(self, record: AuditRecord, policy: Policy, *, read_back: bool) -> None:
        """Note a write of elman's, so that no sweep takes it for someone else's change or makes it again."""
        if not (record.topic and record.outcome == Outcome.APPLIED):
            return
        is_new = record.action == Action.TOPIC_CREATE and self.get(record.topic) == EMPTY_STATE
        if is_new and policy.rule_for(record.topic):  # Its line says that it exists, so no other need do so.
            self.note(record.topic, TopicRecorded(Kept(UNKNOWN_VALUES)))
        if record.action not in CONFIG_ACTIONS:
            return
        if not record.after.keys().isdisjoint(KEPT_KEYS):
            self.note(record.topic, ConfigWritten(record.after, None if read_back else now_ms()))
        if record.reason == Reason.SEGMENT_ABOVE_MAX:
            self.note(record.topic, SegmentWritten(None if read_back else now_ms()))
        if "retention.ms" not in record.after:
            return
        before, after = record.before.get("retention.ms"), record.after["retention.ms"]
        inherited = "retention.ms" in record.inherited_keys
        reasons = _REASONS.get(record.action, ())
        rule = policy.rule_for(record.topic)
        event = RetentionWritten(
            before=Setting(Retention.from_kafka(before), inherited) if before else None,
            after=Retention.from_kafka(after) if after else None,
            correction=next((reason for reason in reasons if reason == record.reason), None),
            at_ms=record.at_ms,
            unverified_at_ms=None if read_back else now_ms(),
            bounds=rule.bounds if rule else None,
        )
        self.note(record.topic, event)

    def _names(self, kind: str) -> list[str]:
        """A key that names no topic that Kafka could have is not elman's, and is skipped."""
        return sendable(self._store.names(kind))[0]
