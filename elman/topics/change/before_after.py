"""The configs that decide what a topic keeps, before and after a change.

An inherited value is the default of the brokers that hold the topic's replicas, and those may differ. This
module then takes the pair of values between which the most records are lost.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from elman.cluster.errors import KafkaError
from elman.cluster.model import TopicConfig
from elman.policy.decide import has_cleanup_policy
from elman.policy.loss import RetentionConfig
from elman.policy.retention import Retention
from elman.policy.unknown import Unknown
from elman.topics.targets import all_topics
from elman.topics.values import split_list
from elman.workspace.defaults import ConfigsByTopic, samples_of
from elman.workspace.describe import StorageLimits, limits_of
from elman.workspace.workspace import Workspace

BROKER_KEYS = ("retention.ms", "retention.bytes", "cleanup.policy")
"""The keys for which each broker has a default of its own."""
TIERED = "remote.storage.enable"
LOSS_KEYS = (*BROKER_KEYS, TIERED)
"""The keys whose change can lose records."""
MEASURE_KEYS = (*LOSS_KEYS, "segment.bytes")
"""The keys that are needed to measure such a change."""

Values = Mapping[str, str | Unknown]
Changes = Mapping[str, Mapping[str, str | None]]
"""New values, by topic and key. None resets the key."""

_NO_SAMPLE = Unknown("the broker's default is not known, since no other topic inherits it")


@dataclass(frozen=True, slots=True)
class BeforeAfter:
    before: Values
    after: Values
    limits: StorageLimits
    """They are as before the change, since the segments on disk were written under those."""


async def read_before_after(
    workspace: Workspace, configs: Mapping[str, TopicConfig], changes: Changes
) -> dict[str, BeforeAfter]:
    """`configs` must include `MEASURE_KEYS`. Kafka is asked only about changes to one of `LOSS_KEYS`."""
    inherits = {
        topic: [key for key in BROKER_KEYS if key in config and _uses_default(config, changes[topic], key)]
        for topic, config in configs.items()
        if changes[topic].keys() & LOSS_KEYS
    }
    learnt = await learn_defaults(workspace, {key for keys in inherits.values() for key in keys}, configs)
    asked = {topic: known for topic, keys in inherits.items() if (known := learnt.intersection(keys))}
    defaults = await workspace.defaults.of_replicas(asked)
    return {
        topic: _before_after(config, changes[topic], inherits.get(topic, ()), defaults.get(topic, []))
        for topic, config in configs.items()
    }


async def learn_defaults(workspace: Workspace, keys: Collection[str], described: ConfigsByTopic) -> set[str]:
    """See `BrokerDefaults.learn_from`. The topics are listed only if `described` does not suffice."""
    topics = await all_topics(workspace) if len(samples_of(described, keys)) < len(keys) else ()
    return await workspace.defaults.learn_from(topics, keys, described)


def may_delete(values: Values) -> bool:
    """Whether `cleanup.policy` includes `delete`, or is not known."""
    policy = values.get("cleanup.policy")
    return not isinstance(policy, str) or has_cleanup_policy(policy, "delete")


def retention_config(values: Values) -> RetentionConfig:
    time, size = values.get("retention.ms", "-1"), values.get("retention.bytes", "-1")
    policy = values.get("cleanup.policy", "delete")
    return RetentionConfig(
        retention=time if isinstance(time, Unknown) else Retention.from_kafka(time),
        size=size if isinstance(size, Unknown) else _as_limit(size),
        deletes=policy if isinstance(policy, Unknown) else has_cleanup_policy(policy, "delete"),
        compacts=policy if isinstance(policy, Unknown) else has_cleanup_policy(policy, "compact"),
        tiered=values.get(TIERED) == "true",
    )


def _uses_default(config: TopicConfig, changes: Mapping[str, str | None], key: str) -> bool:
    """Whether the topic inherits the key before the change, or after it."""
    return config[key].inherited or (key in changes and changes[key] is None)


def _before_after(
    config: TopicConfig,
    changes: Mapping[str, str | None],
    inherits: Collection[str],
    defaults: Sequence[Mapping[str, str]] | KafkaError,
) -> BeforeAfter:
    before: dict[str, str | Unknown] = {key: config[key].value or "" for key in LOSS_KEYS if key in config}
    after = before | {key: value for key, value in changes.items() if key in before and value is not None}
    if TIERED in before and changes.get(TIERED, "") is None:
        after[TIERED] = "false"
    for key in inherits:
        keeps_most, keeps_least = _extremes(key, defaults)
        if config[key].inherited:
            # A key that stays inherited gets the same value on both sides, because it does not change.
            before[key] = keeps_least if changes.get(key) is None else keeps_most
        if changes.get(key) is None:
            after[key] = keeps_least
    return BeforeAfter(before, after, limits_of(config))


def _extremes(
    key: str, defaults: Sequence[Mapping[str, str]] | KafkaError
) -> tuple[str | Unknown, str | Unknown]:
    """The default under which a replica keeps the most, and that under which it keeps the least."""
    if isinstance(defaults, KafkaError):
        return Unknown(defaults), Unknown(defaults)
    if not (values := [default[key] for default in defaults if key in default]):
        return _NO_SAMPLE, _NO_SAMPLE
    if key != "cleanup.policy":
        return max(values, key=_as_limit), min(values, key=_as_limit)
    on_any = split_list(",".join(values))
    on_all = [policy for policy in on_any if all(policy in split_list(value) for value in values)]
    return ",".join(on_all), ",".join(on_any)


def _as_limit(value: str) -> float:
    return math.inf if int(value) < 0 else int(value)
