"""What setting or resetting keys would do. It changes nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from elman.cluster.codes import ErrorCode, topic_error
from elman.cluster.errors import KafkaError
from elman.cluster.model import ConfigValue, TopicConfig
from elman.config.names import nearest
from elman.policy.rules import OWN_PREFIX, is_pattern
from elman.policy.unknown import Unknown
from elman.topics.change.before_after import (
    LOSS_KEYS,
    BeforeAfter,
    Changes,
    Values,
    has_policy,
    read_before_after,
)
from elman.topics.change.configs.model import ConfigChange, ConfigChanges, ConfigPlan, Edit, scrubbed
from elman.topics.change.loss import measure_changes
from elman.topics.change.policy_check import ExemptionRequest, PolicyCheck, PolicyChecker
from elman.topics.errors import Invalid
from elman.topics.targets import all_topics, off_limits, select, with_suggestions
from elman.topics.values import HIDDEN, looks_secret, normal_changes, same
from elman.workspace.workspace import Workspace

NO_EFFECT = "Its cleanup.policy has no delete, so the retention has no effect and frees no space."

_UNDESCRIBED = ConfigValue(None, inherited=True, sensitive=True)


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


async def split_keys(workspace: Workspace, words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Topics followed by keys, told apart by the keys that the broker knows. Both have dots in them."""
    if len(words) > 2:
        names, _ = await select(workspace, words[:-1])
        topics = set(await all_topics(workspace))
        sample = await workspace.admin.describe_configs([one for one in names if one in topics][:3], None)
        keys = {key for config in sample.values() if not isinstance(config, KafkaError) for key in config}
        for at, word in enumerate(words[1:], 1):
            if word in keys or (word not in topics and not is_pattern(word) and nearest(word, keys)):
                return words[:at], words[at:]
    return words[:-1], words[-1:]


async def preview_changes(
    workspace: Workspace, wanted: Changes, exemption_request: ExemptionRequest | None
) -> dict[str, ConfigChange]:
    """Compare, hold to the policy, have the broker validate, and measure."""
    if not wanted:
        return {}
    keys = sorted({key for changes in wanted.values() for key in changes}.union(LOSS_KEYS))
    answers = await with_suggestions(workspace, await workspace.admin.describe_configs(list(wanted), keys))
    configs = {topic: one for topic, one in answers.items() if not isinstance(one, KafkaError)}
    sides = await read_before_after(workspace, configs, wanted)
    check = PolicyChecker(workspace, exemption_request)
    items = {topic: ConfigChange(topic, error=e) for topic, e in answers.items() if isinstance(e, KafkaError)}
    edits = {topic: _edits(config, wanted[topic], sides[topic]) for topic, config in configs.items()}
    refusals = await _refusals(workspace, wanted, configs, edits)
    for topic, config in configs.items():
        before, after = sides[topic].before, sides[topic].after
        error = off_limits(topic) if topic.startswith(OWN_PREFIX) else refusals.get(topic)
        standing = PolicyCheck()
        if not error and wanted[topic].keys() & {"retention.ms", "cleanup.policy"}:
            own = next((edit for edit in edits[topic] if edit.key == "retention.ms"), None)
            inherited = own.reset if own else config.get("retention.ms", _UNDESCRIBED).inherited
            moved = own is not None or not has_policy(before, "delete")
            standing = check.standing(topic, after, inherited=inherited, moved=moved)
        notes = standing.notes + (NO_EFFECT,) * _is_in_vain(edits[topic], after)
        items[topic] = ConfigChange(topic, edits[topic], standing.exempts, notes, error or standing.refusal)
    going = {topic: one for topic, one in sides.items() if not items[topic].error}
    for topic, toll in (await measure_changes(workspace, going)).items():
        items[topic] = replace(items[topic], losses=toll.losses)
    return {topic: items[topic] for topic in wanted}


def _is_in_vain(edits: Sequence[Edit], after: Values) -> bool:
    limits = any(edit.key in ("retention.ms", "retention.bytes") and not edit.reset for edit in edits)
    return limits and not has_policy(after, "delete")


def _edits(config: TopicConfig, changes: Mapping[str, str | None], sides: BeforeAfter) -> tuple[Edit, ...]:
    """Pinning an inherited value is a change. So is setting a sensitive one, which cannot be compared."""
    edits = []
    for key, value in changes.items():
        now = config.get(key, _UNDESCRIBED)
        if now.inherited if value is None else not now.inherited and same(key, now.value, value):
            continue
        if now.sensitive or looks_secret(key):
            before, after = None if now.inherited else HIDDEN, None if value is None else HIDDEN
            edits.append(Edit(key, before, after, now.inherited, value is None, sensitive=True))
        else:
            before, after = _known(sides.before, key, now.value), _known(sides.after, key, value)
            edits.append(Edit(key, before, after, now.inherited, value is None))
    return tuple(edits)


def _known(values: Values, key: str, otherwise: str | None) -> str | None:
    value = values.get(key, otherwise)
    return otherwise if isinstance(value, Unknown) else value


async def _refusals(
    workspace: Workspace,
    wanted: Changes,
    configs: Mapping[str, TopicConfig],
    edits: Mapping[str, Sequence[Edit]],
) -> dict[str, KafkaError | None]:
    """A broker accepts the reset of a key that it does not know, which would hide a typing mistake."""
    asked = {topic: {e.key: wanted[topic][e.key] for e in some} for topic, some in edits.items() if some}
    refusals = await workspace.admin.alter_configs(asked, validate_only=True) if asked else {}
    known: Collection[str] | None = None
    for topic, config in configs.items():
        error = refusals.get(topic)
        secrets = [wanted[topic][e.key] for e in edits[topic] if e.sensitive]
        refusals[topic] = scrubbed(error, secrets)
        for key, value in wanted[topic].items():
            if key not in config and (value is None or (error and error.code == ErrorCode.INVALID_CONFIG)):
                if known is None:
                    every = (await workspace.admin.describe_configs([topic], None))[topic]
                    known = () if isinstance(every, KafkaError) else every
                hint = f"; did you mean {near}?" if (near := nearest(key, known)) else ""
                refusals[topic] = topic_error(
                    ErrorCode.INVALID_CONFIG, topic, "", f"the broker knows no {key}{hint}"
                )
    return refusals
