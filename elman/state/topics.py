"""The stored state of each topic."""

from elman.audit.record import CONFIG_ACTIONS, Action, AuditRecord, Outcome
from elman.clock import now_ms
from elman.policy.decide import CORRECTION_REASONS, Setting
from elman.policy.events import Event, RetentionWritten, next_state
from elman.policy.plain_drift import is_recreated
from elman.policy.retention import Retention
from elman.policy.rules import Policy
from elman.policy.topic_state import NOTHING, TopicState
from elman.policy.unknown import Unknown
from elman.state.entries import TOPIC, topic_entry, topic_state_of
from elman.state.store import SharedStore


class TopicStateStore:
    def __init__(self, store: SharedStore) -> None:
        self._store = store

    def topics(self) -> set[str]:
        return self._store.names(TOPIC)

    def get(self, topic: str) -> TopicState:
        entry = self._store.get(TOPIC, topic)
        return NOTHING if entry is None else topic_state_of(entry)

    def is_recreated(self, topic: str, topic_id: str | Unknown) -> bool:
        """Whether the state is about an earlier topic of this name. An entry with this id is not decoded."""
        entry = self._store.get(TOPIC, topic)
        if entry is None or entry.get("topicId") == topic_id:
            return False
        return is_recreated(topic_state_of(entry), topic_id)

    def note(self, topic: str, *events: Event) -> None:
        """Store what `next_state` makes of the events."""
        before = state = self.get(topic)
        for event in events:
            state = next_state(state, event)
        if state is not before or state is NOTHING:
            self._store.put(TOPIC, topic, topic_entry(state))

    def note_write(self, record: AuditRecord, policy: Policy, *, read_back: bool) -> None:
        """Learn from a write of elman's, so that it is not taken for someone else's, nor made twice."""
        if not (record.topic and record.action in CONFIG_ACTIONS and "retention.ms" in record.after):
            return
        if record.outcome != Outcome.APPLIED:
            return
        before, after = record.before.get("retention.ms"), record.after["retention.ms"]
        reasons = CORRECTION_REASONS if record.action == Action.CORRECT else ()
        rule = policy.rule_for(record.topic)
        event = RetentionWritten(
            before=Setting(Retention.from_kafka(before), "retention.ms" in record.inherited_keys)
            if before
            else None,
            after=Retention.from_kafka(after) if after else None,
            correction=next((reason for reason in reasons if reason == record.reason), None),
            at_ms=record.at_ms,
            unseen_at_ms=None if read_back else now_ms(),
            bounds=rule.bounds if rule else None,
        )
        self.note(record.topic, event)
