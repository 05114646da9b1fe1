"""Previewing what setting or resetting config keys would do. Nothing here changes a topic."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from elman.cluster.admin import Admin
from elman.cluster.codes import ErrorCode, topic_error
from elman.cluster.errors import KafkaError
from elman.cluster.model import ConfigValue, TopicConfig
from elman.config.names import nearest
from elman.policy.rules import OWN_PREFIX, is_pattern
from elman.policy.unknown import Unknown
from elman.topics.change.before_after import (
    MEASURE_KEYS,
    BeforeAfter,
    Changes,
    Values,
    may_delete,
    read_before_after,
)
from elman.topics.change.configs.model import ConfigChange, ConfigChanges, ConfigPlan, Edit
from elman.topics.change.exempt import ExemptionRequest
from elman.topics.change.loss import measure_changes
from elman.topics.change.policy_check import PolicyCheck, PolicyChecker
from elman.topics.errors import Invalid
from elman.topics.targets import all_topics, off_limits, select, with_suggestions
from elman.topics.values import HIDDEN, looks_secret, normal_changes, same_value, without_secrets
from elman.workspace.workspace import Workspace

NO_EFFECT = "Its cleanup.policy has no delete, so the retention has no effect and frees no space."

_UNDESCRIBED = ConfigValue(None, inherited=True, sensitive=True)
"""Stands in for a key that the broker did not describe, and whose value may therefore be a secret."""
_SAMPLE_TOPICS = 3


async def preview_configs(
    workspace: Workspace,
    topics: Sequence[str],
    changes: Mapping[str, str | int | None],
    *,
    exemption_request: ExemptionRequest | None = None,
) -> ConfigPlan:
    """`topics` are names or patterns. A value may have units, and None resets its key."""
    if not changes:
        raise Invalid("name at least one key to set or reset")
    normal = normal_changes(changes)
    await workspace.connect()
    names, unmatched = await select(workspace, topics)
    wanted = dict.fromkeys(names, normal)
    items = await preview_changes(workspace, wanted, exemption_request)
    return ConfigPlan(ConfigChanges(tuple(items.values()), tuple(unmatched)), wanted, exemption_request)


async def split_keys(workspace: Workspace, arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Split `TOPIC... KEY...` into the topics and the keys. Both have dots, so the broker has to be asked.

    The keys begin at the first argument that is a key, or that is no topic and looks like a mistyped key.
    """
    if len(arguments) > 2:
        names, _ = await select(workspace, arguments[:-1])
        topics = set(await all_topics(workspace))
        samples = [name for name in names if name in topics][:_SAMPLE_TOPICS]
        configs = await workspace.admin.describe_configs(samples, None)
        keys = {key for config in configs.values() if not isinstance(config, KafkaError) for key in config}
        for index, text in enumerate(arguments[1:], 1):
            if text in keys or (text not in topics and not is_pattern(text) and nearest(text, keys)):
                return arguments[:index], arguments[index:]
    return arguments[:-1], arguments[-1:]


async def preview_changes(
    workspace: Workspace, wanted: Changes, exemption_request: ExemptionRequest | None
) -> dict[str, ConfigChange]:
    """Find the keys that differ, have the broker validate them, check the policy, and measure the loss."""
    if not wanted:
        return {}
    keys = sorted({key for changes in wanted.values() for key in changes}.union(MEASURE_KEYS))
    answers = await with_suggestions(workspace, await workspace.admin.describe_configs(list(wanted), keys))
    items: dict[str, ConfigChange] = {}
    configs: dict[str, TopicConfig] = {}
    for topic, answer in answers.items():
        if isinstance(answer, KafkaError):
            items[topic] = ConfigChange(topic, error=answer)
        else:
            configs[topic] = answer
    values = await read_before_after(workspace, configs, wanted)
    checker = PolicyChecker(workspace, exemption_request)
    edits = {topic: _edits(config, wanted[topic], values[topic]) for topic, config in configs.items()}
    refusals = await _validate(workspace.admin, wanted, configs, edits)
    for topic, config in configs.items():
        error = off_limits(topic) if topic.startswith(OWN_PREFIX) else refusals.get(topic)
        check = PolicyCheck()
        if not error and wanted[topic].keys() & {"retention.ms", "cleanup.policy"}:
            edit = next((edit for edit in edits[topic] if edit.key == "retention.ms"), None)
            inherited = edit.reset if edit else config.get("retention.ms", _UNDESCRIBED).inherited
            moved = edit is not None or not may_delete(values[topic].before)
            check = checker.check(topic, values[topic].after, inherited=inherited, moved=moved)
        notes = check.notes
        if _has_no_effect(edits[topic], values[topic].after):
            notes += (NO_EFFECT,)
        items[topic] = ConfigChange(topic, edits[topic], check.needs_exemption, notes, error or check.refusal)
    allowed = {topic: change for topic, change in values.items() if not items[topic].error}
    for topic, impact in (await measure_changes(workspace, allowed)).items():
        items[topic] = replace(items[topic], losses=impact.losses)
    return {topic: items[topic] for topic in wanted}


def _has_no_effect(edits: Sequence[Edit], after: Values) -> bool:
    sets_limit = any(edit.key in ("retention.ms", "retention.bytes") and not edit.reset for edit in edits)
    return sets_limit and not may_delete(after)


def _edits(config: TopicConfig, changes: Mapping[str, str | None], values: BeforeAfter) -> tuple[Edit, ...]:
    edits = []
    for key, value in changes.items():
        current = config.get(key, _UNDESCRIBED)
        if not _is_change(key, current, value):
            continue
        sensitive = current.sensitive or looks_secret(key)
        if sensitive:
            before = None if current.inherited else HIDDEN
            after = None if value is None else HIDDEN
        else:
            before = _known(values.before, key, current.value)
            after = _known(values.after, key, value)
        edits.append(Edit(key, before, after, current.inherited, reset=value is None, sensitive=sensitive))
    return tuple(edits)


def _is_change(key: str, current: ConfigValue, value: str | None) -> bool:
    """Setting a key to the value that it inherits is a change. So is setting one whose value is hidden."""
    if value is None:
        return not current.inherited
    return current.inherited or not same_value(key, current.value, value)


def _known(values: Values, key: str, otherwise: str | None) -> str | None:
    value = values.get(key, otherwise)
    return otherwise if isinstance(value, Unknown) else value


async def _validate(
    admin: Admin, wanted: Changes, configs: Mapping[str, TopicConfig], edits: Mapping[str, Sequence[Edit]]
) -> dict[str, KafkaError | None]:
    """Have the broker validate the edits, and suggest the right key for one that it does not know.

    A broker accepts the reset of an unknown key. That would hide a typing mistake, so it is refused here.
    """
    request = {
        topic: {edit.key: wanted[topic][edit.key] for edit in topic_edits}
        for topic, topic_edits in edits.items()
        if topic_edits
    }
    refusals = await admin.alter_configs(request, validate_only=True) if request else {}
    known_keys: Collection[str] | None = None
    for topic, config in configs.items():
        error = refusals.get(topic)
        secrets = [wanted[topic][edit.key] for edit in edits[topic] if edit.sensitive]
        refusals[topic] = without_secrets(error, secrets)
        is_invalid = error is not None and error.code == ErrorCode.INVALID_CONFIG
        for key, value in wanted[topic].items():
            if key not in config and (value is None or is_invalid):
                if known_keys is None:
                    whole_config = (await admin.describe_configs([topic], None))[topic]
                    known_keys = () if isinstance(whole_config, KafkaError) else whole_config
                hint = f"; did you mean {near}?" if (near := nearest(key, known_keys)) else ""
                problem = f"the broker knows no {key}{hint}"
                refusals[topic] = topic_error(ErrorCode.INVALID_CONFIG, topic, "", problem)
    return refusals
