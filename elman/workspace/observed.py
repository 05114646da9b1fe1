"""The audit line about a change that someone else has made."""

from collections.abc import Sequence

from elman.audit.record import AuditRecord
from elman.clock import now_ms
from elman.policy.actions import CONFIG_ACTIONS, Action
from elman.policy.decide import has_cleanup_policy
from elman.policy.events import ChangesRecorded
from elman.policy.exemptions import covering
from elman.policy.recorded import (
    DEFAULT,
    UNKNOWN_VALUES,
    VARIES,
    Changes,
    Kept,
    Presence,
    by_key,
    changes,
    with_values,
)
from elman.policy.retention import Retention
from elman.policy.topic_state import TopicState
from elman.workspace.workspace import Workspace


def observed_line(
    workspace: Workspace, topic: str, changed: Changes, read: Kept, at_ms: int, note: str | None = None
) -> AuditRecord:
    rule = workspace.config.policy.rule_for(topic)
    return workspace.record(
        Action.OBSERVED,
        at_ms=at_ms,
        topic=topic,
        rule=rule.name if rule else None,
        before={key: None if old == DEFAULT else old for key, (old, _) in changed.items()},
        after={key: new for key, (_, new) in changed.items()},
        inherited_keys=tuple(key for key, (old, _) in changed.items() if old == VARIES),
        note=note or _note(workspace, topic, changed, read),
    )


async def record_overwritten(workspace: Workspace, intents: Sequence[AuditRecord]) -> None:
    """Audit the changes of others that these writes of elman's are about to replace.

    The topics' new states are stored with those of the writes, so that no write waits for the state topic.
    An intent that is in the journal already has had its line, from a process that died before storing that.
    """
    lines = {}
    for intent in intents:
        if intent.action in CONFIG_ACTIONS and intent.topic:
            read = Kept(with_values(UNKNOWN_VALUES, intent.before), frozenset(intent.inherited_keys))
            changed = _overwritten(workspace.topic_states.get(intent.topic), read)
            if changed and workspace.config.policy.rule_for(intent.topic):
                lines[intent.id] = observed_line(workspace, intent.topic, changed, read, intent.at_ms - 1)
    repeated = {intent.id for intent in workspace.audit.open_intents()} if lines else set()
    await workspace.audit.write([line for intent_id, line in lines.items() if intent_id not in repeated])
    for line in lines.values():
        workspace.topic_states.note(line.topic or "", ChangesRecorded(line.after))


def _overwritten(state: TopicState, read: Kept) -> Changes:
    if state.recorded.presence is not Presence.RECORDED or state.has_unverified_write(now_ms()):
        return {}
    changed = changes(state.recorded.values, read)
    return {key: pair for key, pair in changed.items() if not (pair[0] == VARIES and key in read.inherited)}


def _note(workspace: Workspace, topic: str, changed: Changes, read: Kept) -> str:
    sentences = ["Changed by someone else."]
    if read.inherited.issuperset(changed):
        sentences = ["Someone removed the topic's own value, or changed the brokers' default."]
    rule = workspace.config.policy.rule_for(topic)
    deletes = has_cleanup_policy(by_key(read.values).get("cleanup.policy", "delete"), "delete")
    if not deletes and not changed.keys().isdisjoint(("retention.ms", "cleanup.policy")):
        sentences.append("With this cleanup.policy, Kafka ignores retention.ms.")
    elif rule and "retention.ms" in changed:
        retention, bounds = Retention.from_kafka(changed["retention.ms"][1]), rule.bounds
        if retention in bounds:
            sentences.append("It is within bounds.")
        elif retention < bounds.min:
            sentences.append(f"It is below the minimum of {bounds.min}.")
        else:
            sentences.append(f"It is above the maximum of {bounds.max}.")
    if exemption := covering(workspace.exemptions.active(now_ms()), topic):
        sentences.append(f"Exemption {exemption.id} covers the topic.")
    return " ".join(sentences)
