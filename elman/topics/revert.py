"""Undoing an audited change of a topic's config."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from elman.audit.clock import now_ms
from elman.audit.history import AuditFilter
from elman.audit.record import CONFIG_ACTIONS, Action, AuditRecord, Outcome, impact_json
from elman.audit.text import some_of
from elman.audit.wording import value_in_words
from elman.cluster.errors import KafkaError
from elman.cluster.model import TopicConfig
from elman.cluster.pacing import batched
from elman.fleet.exemptions import Exemption, covering
from elman.policy.guard import Impact
from elman.policy.retention import Retention
from elman.sweep import write
from elman.sweep.measure import measure_cuts
from elman.sweep.notes import lag_in_words, loss_in_words
from elman.sweep.verify import Seen, compare
from elman.sweep.workspace import Workspace
from elman.topics.exempt import add_exemptions
from elman.topics.refusal import Conflict, Invalid, NotFound

SHORTEST_ID = 4


@dataclass(frozen=True, slots=True)
class Reverted:
    original: AuditRecord
    record: AuditRecord | None = None
    """The revert's own audit line, if it was sent."""
    error: str | None = None
    exemption: Exemption | None = None


async def revert(
    workspace: Workspace, ids: Sequence[str], for_ms: int, *, accept_loss: bool = False
) -> list[Reverted]:
    """Restore each change's earlier values, or their absence, and exempt the topic so that they stay."""
    cluster = await workspace.connect()
    results: list[Reverted] = []
    for originals in batched(await _find(workspace, ids), write.BATCH):
        async with workspace.writing():
            by_topic = {original.topic or "": original for original in originals}
            keys = sorted({key for original in originals for key in original.after})
            configs = await workspace.admin.describe_configs(list(by_topic), keys)
            impacts = await _impacts(workspace, originals)
            refusals = {
                topic: _changed_since(original, configs[topic])
                or (None if accept_loss else _loss(original, impacts.get(topic)))
                for topic, original in by_topic.items()
            }
            going = {topic: original for topic, original in by_topic.items() if not refusals[topic]}
            for topic, original in going.items():
                await _exempt(workspace, topic, original, for_ms)
            intents = [
                _intent(workspace, one, configs[topic], impacts.get(topic)) for topic, one in going.items()
            ]
            written = await workspace.writer.change_configs(intents, cluster)
        exemptions = workspace.exemptions.active(now_ms())
        for topic, original in by_topic.items():
            result = Reverted(original, error=refusals[topic])
            if one := written.get(topic):
                result = Reverted(
                    original, one.record, str(one.error) if one.error else None, covering(exemptions, topic)
                )
            results.append(result)
    return results


async def _find(workspace: Workspace, ids: Sequence[str]) -> list[AuditRecord]:
    if short := [one for one in ids if len(one) < SHORTEST_ID]:
        raise Invalid(f"{short[0]!r} is too short for an audit id; `elman audit list` shows them")
    history = await workspace.history(AuditFilter(ids=tuple(ids)))
    found: dict[str, AuditRecord] = {}
    for wanted in ids:
        matches = [record for record in history.records if record.id.startswith(wanted)]
        if not matches:
            raise history.error or NotFound(
                f"no audit line has the id {wanted}; `elman audit list` shows them"
            )
        if len(matches) > 1:
            raise Invalid(f"{wanted} begins several audit ids: {some_of([record.id for record in matches])}")
        record = matches[0]
        if record.action not in (*CONFIG_ACTIONS, Action.OBSERVED) or record.outcome == Outcome.FAILED:
            what = (
                "a change that failed"
                if record.outcome == Outcome.FAILED
                else f"a line of action {record.action}"
            )
            raise Conflict(f"{wanted} is {what}; only a change to a topic's config can be reverted")
        if not _is_sound(record):
            raise Conflict(f"the audit line {wanted} does not say what to go back to")
        if found.setdefault(record.topic or "", record) != record:
            raise Invalid(
                f"two of the ids are about {record.topic}; revert them one by one, the newest first"
            )
    return list(found.values())


def _is_sound(record: AuditRecord) -> bool:
    """Anyone who may write `_elman.audit` can put a line into the history."""
    limits = [
        side.get(key) for side in (record.before, record.after) for key in ("retention.ms", "retention.bytes")
    ]
    numbers = all(limit is None or re.fullmatch(r"-?[0-9]{1,19}", limit) for limit in limits)
    return bool(record.topic and record.after and record.after.keys() <= record.before.keys() and numbers)


def _changed_since(original: AuditRecord, config: TopicConfig | KafkaError) -> str | None:
    if isinstance(config, KafkaError):
        return str(config)
    if missing := [key for key in original.after if key not in config]:
        return f"the broker does not know {some_of(missing)}"
    # An observed line tells the value in force, and not whether it was inherited.
    observed = original.action == Action.OBSERVED and {key: config[key].value for key in original.after}
    if compare(original, config) is Seen.AFTER or observed == original.after:
        return None
    now = (f"{key} is {value_in_words(key, config[key].value)}" for key in original.after)
    return f"the topic has changed since ({', '.join(now)}), so it is left as it is"


async def _impacts(workspace: Workspace, originals: Sequence[AuditRecord]) -> dict[str, Impact | KafkaError]:
    """Undoing a lengthening is a cut, and is measured like one."""
    cuts = {}
    for original in originals:
        before, after = original.before.get("retention.ms"), original.after.get("retention.ms")
        if before and _is_lower(before, after):
            cuts[original.topic or ""] = Retention.from_kafka(before)
    return await measure_cuts(workspace, cuts)


def _is_lower(limit: str, than: str | None) -> bool:
    """For limits where a negative number is none at all. `than` is None where it is not known."""
    return int(limit) >= 0 and (than is None or not 0 <= int(than) <= int(limit))


def _loss(original: AuditRecord, impact: Impact | KafkaError | None) -> str | None:
    size, cleanup = original.before.get("retention.bytes"), original.before.get("cleanup.policy")
    if size and _is_lower(size, original.after.get("retention.bytes")):
        return "going back lowers retention.bytes, which can expire records; --accept-loss goes ahead"
    if cleanup and not all(
        word.strip() in (original.after.get("cleanup.policy") or "") for word in cleanup.split(",")
    ):
        return f"going back to cleanup.policy={cleanup} can remove records; --accept-loss goes ahead"
    if isinstance(impact, KafkaError):
        return f"going back is a cut of unknown impact ({impact}); --accept-loss goes ahead"
    if impact and impact.records_soon:
        return f"going back would expire {loss_in_words(impact)}; --accept-loss goes ahead"
    if impact and impact.unread_groups:
        groups = some_of([lag_in_words(lag) for lag in impact.unread_groups])
        return f"going back is a cut, and consumers are behind: {groups}; --accept-loss goes ahead"
    return None


async def _exempt(workspace: Workspace, topic: str, original: AuditRecord, for_ms: int) -> None:
    """Never cut short an exemption that already lasts longer."""
    if workspace.config.policy.rule_for(topic) or original.action == Action.CORRECT:
        current = covering(workspace.exemptions.active(now_ms()), topic)
        if current is None or current.expires_at_ms < now_ms() + for_ms:
            await add_exemptions(workspace, [topic], for_ms, f"revert of {original.id}")


def _intent(
    workspace: Workspace,
    original: AuditRecord,
    config: TopicConfig | KafkaError,
    impact: Impact | KafkaError | None,
) -> AuditRecord:
    assert not isinstance(config, KafkaError)
    return workspace.record(
        Action.REVERT,
        topic=original.topic,
        before={key: config[key].value for key in original.after},
        after={
            key: None if key in original.inherited_keys else original.before.get(key)
            for key in original.after
        },
        inherited_keys=tuple(key for key in original.after if config[key].inherited),
        impact=impact_json(impact) if isinstance(impact, Impact) else None,
        note=f"Reverts {original.id}.",
    )
