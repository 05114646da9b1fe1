"""Undoing an audited change of a topic's config."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from elman.audit.reading.filter import AuditFilter
from elman.audit.record import AuditRecord, Outcome, is_number
from elman.audit.wording import format_value
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.model import TopicConfig
from elman.policy.actions import CONFIG_ACTIONS, Action
from elman.policy.decide import Reason
from elman.policy.exemptions import Exemption, covering
from elman.policy.loss import Loss, largest
from elman.shapes import impact_json
from elman.sweep.notes import format_lag
from elman.tasks import batched
from elman.text import some_of
from elman.topics.change.before_after import MEASURE_KEYS, read_before_after
from elman.topics.change.exempt import Exempted, add_exemptions, exemption_stays, take_back
from elman.topics.change.loss import ChangeImpact, losses_message, measure_changes
from elman.topics.errors import Conflict, Invalid, NotFound
from elman.workspace.verify import ReadBack, compare
from elman.workspace.workspace import Workspace
from elman.workspace.write import WRITE_BATCH, WriteSession, writing

_MIN_ID_LENGTH = 4
"""An audit id may be abbreviated to this many characters."""


@dataclass(frozen=True, slots=True)
class Reverted:
    original: AuditRecord
    record: AuditRecord | None = None
    """The revert's own audit line, if it was sent."""
    error: str | None = None
    exemption: Exemption | None = None
    losses: tuple[Loss, ...] = ()
    """The losses that were accepted."""


async def revert(
    workspace: Workspace, ids: Sequence[str], for_ms: int, *, accept_loss: bool = False
) -> list[Reverted]:
    """Put back what each audited change overwrote, and exempt the topic so that no sweep undoes that."""
    await workspace.connect()
    results: list[Reverted] = []
    for originals in batched(await _find_originals(workspace, ids), WRITE_BATCH):
        async with writing(workspace) as session:
            results += await _revert_batch(session, originals, for_ms, accept_loss)
    return results


async def _revert_batch(
    session: WriteSession, originals: Sequence[AuditRecord], for_ms: int, accept_loss: bool
) -> list[Reverted]:
    workspace = session.workspace
    by_topic = {original.topic or "": _as_a_whole(workspace, original) for original in originals}
    keys = sorted({key for original in originals for key in original.after}.union(MEASURE_KEYS))
    answers = await workspace.admin.describe_configs(list(by_topic), keys)
    errors = {topic: _changed_since(original, answers[topic]) for topic, original in by_topic.items()}
    configs = {
        topic: config
        for topic, config in answers.items()
        if not errors[topic] and not isinstance(config, KafkaError)
    }
    changes = {topic: _earlier_values(by_topic[topic]) for topic in configs}
    values = await read_before_after(workspace, configs, changes)
    impacts = await measure_changes(workspace, values)
    if not accept_loss:
        errors |= {topic: _consent_needed(impact) for topic, impact in impacts.items()}
    allowed = [topic for topic in configs if not errors[topic]]
    granted = {topic: await _exempt(session, topic, by_topic[topic], for_ms) for topic in allowed}
    intents = [_intent(workspace, by_topic[topic], configs[topic], impacts[topic]) for topic in allowed]
    written = await session.change_configs(intents)
    results = {topic: Reverted(original, error=errors[topic]) for topic, original in by_topic.items()}
    for topic, write in written.items():
        error = write.error
        if error and not error.sent:
            await take_back(session, granted[topic], [topic], None)
        elif error and granted[topic].added:
            error = exemption_stays(error)
        exemption = covering(workspace.exemptions.active(now_ms()), topic)
        message = str(error) if error else None
        results[topic] = Reverted(by_topic[topic], write.record, message, exemption, impacts[topic].losses)
    return list(results.values())


async def _find_originals(workspace: Workspace, ids: Sequence[str]) -> list[AuditRecord]:
    if short := [prefix for prefix in ids if len(prefix) < _MIN_ID_LENGTH]:
        raise Invalid(f"{short[0]!r} is too short for an audit id; `elman audit list` shows them")
    history = workspace.audit_reader.history(AuditFilter(ids=tuple(ids)))
    lines = await history.all()
    found: dict[str, AuditRecord] = {}
    for wanted in ids:
        matches = [record for record in lines if record.id.startswith(wanted)]
        if not matches:
            message = f"no audit line has the id {wanted}; `elman audit list` shows them"
            raise history.error or NotFound(message)
        if len(matches) > 1:
            raise Invalid(f"{wanted} begins several audit ids: {some_of([record.id for record in matches])}")
        record = matches[0]
        failed = record.outcome == Outcome.FAILED
        if failed or record.action not in (*CONFIG_ACTIONS, Action.OBSERVED):
            what = "a change that failed" if failed else f"a line of action {record.action}"
            raise Conflict(f"{wanted} is {what}; only a change to a topic's config can be reverted")
        if record.action == Action.ADJUST and record.reason == Reason.RESTORED:
            raise Conflict(
                f"{wanted} is the end of an adjustment, and reverting it would make that permanent; "
                "`elman topic config set` sets a retention for good"
            )
        if not _is_well_formed(record):
            raise Conflict(f"the audit line {wanted} does not say what to go back to")
        if found.setdefault(record.topic or "", record) != record:
            raise Invalid(
                f"two of the ids are about {record.topic}; revert them one by one, the newest first"
            )
    return list(found.values())


def _as_a_whole(workspace: Workspace, original: AuditRecord) -> AuditRecord:
    """Any line of a running adjustment stands for all of it, so that reverting it returns to the baseline."""
    adjustment = workspace.topic_states.get(original.topic or "").adjustment
    if original.action != Action.ADJUST or adjustment is None or original.at_ms < adjustment.since_ms:
        return original
    return replace(
        original,
        before={"retention.ms": str(adjustment.baseline.to_kafka())},
        after={"retention.ms": str(adjustment.retention.to_kafka())},
        inherited_keys=("retention.ms",) if adjustment.baseline_inherited else (),
    )


def _is_well_formed(record: AuditRecord) -> bool:
    """The line cannot be trusted, because anyone who may write to `_elman.audit` can add to the history."""
    keys = ("retention.ms", "retention.bytes")
    limits = [values.get(key) for values in (record.before, record.after) for key in keys]
    numeric = all(limit is None or is_number(limit) for limit in limits)
    is_whole = record.after.keys() <= record.before.keys() and "after" not in (record.omitted or {})
    return bool(record.topic and record.after and is_whole and numeric)


def _changed_since(original: AuditRecord, config: TopicConfig | KafkaError) -> str | None:
    """Why the change cannot be reverted, or None if the topic is still as the change left it."""
    if isinstance(config, KafkaError):
        return str(config)
    if missing := [key for key in original.after if key not in config]:
        return f"the broker does not know {some_of(missing)}"
    if compare(original, config) is ReadBack.NEW_VALUE:
        return None
    current = {key: config[key].value for key in original.after}
    # An `observed` line has the value that was in force, and does not say whether that was inherited.
    if original.action == Action.OBSERVED and current == original.after:
        return None
    differences = ", ".join(f"{key} is {format_value(key, value)}" for key, value in current.items())
    return f"the topic has changed since ({differences}), so it is left as it is"


def _earlier_values(original: AuditRecord) -> dict[str, str | None]:
    return {
        key: None if key in original.inherited_keys else original.before.get(key) for key in original.after
    }


def _consent_needed(impact: ChangeImpact) -> str | None:
    """Why the revert needs consent, or None. As in a sweep, a cut needs it while consumers are behind."""
    if impact.losses:
        return f"going back, {losses_message(impact.losses)}; --accept-loss goes ahead"
    if impact.cut and impact.cut.other_lags:
        return f"going back is a cut of unknown impact ({impact.cut.other_lags}); --accept-loss goes ahead"
    if impact.cut and impact.cut.unread_groups:
        groups = some_of([format_lag(lag, at_most=impact.cut.at_most) for lag in impact.cut.unread_groups])
        return f"going back is a cut, and consumers are behind: {groups}; --accept-loss goes ahead"
    return None


async def _exempt(session: WriteSession, topic: str, original: AuditRecord, for_ms: int) -> Exempted:
    """Exempt a topic that a sweep might correct again, unless it has an exemption that lasts longer."""
    workspace = session.workspace
    if workspace.config.policy.rule_for(topic) or original.action == Action.CORRECT:
        current = covering(workspace.exemptions.active(now_ms()), topic)
        if current is None or current.expires_at_ms < now_ms() + for_ms:
            return await add_exemptions(workspace, [topic], for_ms, f"revert of {original.id}")
    return Exempted()


def _intent(
    workspace: Workspace, original: AuditRecord, config: TopicConfig, impact: ChangeImpact
) -> AuditRecord:
    accepted = f" Accepted: {losses_message(impact.losses)}" if impact.losses else ""
    return workspace.record(
        Action.REVERT,
        topic=original.topic,
        before={key: config[key].value for key in original.after},
        after=_earlier_values(original),
        inherited_keys=tuple(key for key in original.after if config[key].inherited),
        impact=impact_json(largest(impact.losses) or impact.cut),
        note=f"Reverts {original.id}.{accepted}",
    )
