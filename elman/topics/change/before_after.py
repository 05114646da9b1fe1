"""The configs that decide what a topic keeps, before and after a change, on the brokers that hold it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from elman.cluster.errors import KafkaError
from elman.cluster.model import TopicConfig
from elman.policy.decide import has_cleanup_policy
from elman.policy.loss import RetentionConfig
from elman.policy.retention import Retention
from elman.policy.unknown import Unknown
from elman.tasks import batched
from elman.topics.targets import all_topics
from elman.topics.values import listed
from elman.workspace.defaults import ConfigsByTopic, samples_of
from elman.workspace.describe import MEASURE_BATCH
from elman.workspace.workspace import Workspace

BROKER_KEYS = ("retention.ms", "retention.bytes", "cleanup.policy")
"""Those of `LOSS_KEYS` for which each broker has a default of its own."""
TIERED = "remote.storage.enable"
LOSS_KEYS = (*BROKER_KEYS, TIERED)

Values = Mapping[str, str | Unknown]
Changes = Mapping[str, Mapping[str, str | None]]
"""By topic and key. None resets the key."""

_NO_SAMPLE = Unknown("the broker's default is not known, since no other topic inherits it")


@dataclass(frozen=True, slots=True)
class BeforeAfter:
    """Where replicas inherit different values, these are the two between which the most is lost."""

    before: Values
    after: Values


async def read_before_after(
    workspace: Workspace, configs: Mapping[str, TopicConfig], changes: Changes
) -> dict[str, BeforeAfter]:
    """`configs` must have `LOSS_KEYS`. A change of none of those costs no request."""
    inherits = {
        topic: [key for key in BROKER_KEYS if key in config and _falls_back(config, changes[topic], key)]
        for topic, config in configs.items()
        if changes[topic].keys() & LOSS_KEYS
    }
    learnt = await learn_defaults(workspace, {key for keys in inherits.values() for key in keys}, configs)
    asked = {topic: some for topic, keys in inherits.items() if (some := learnt.intersection(keys))}
    defaults = await workspace.defaults.of_replicas(asked)
    return {
        topic: _sides(config, changes[topic], inherits.get(topic, ()), defaults.get(topic, []))
        for topic, config in configs.items()
    }


async def learn_defaults(workspace: Workspace, keys: Collection[str], at_hand: ConfigsByTopic) -> set[str]:
    """Have every broker say its defaults. Returns the keys that a topic inherits: no other is learnt."""
    samples = samples_of(at_hand, keys)
    if len(samples) < len(keys):
        for batch in batched(await all_topics(workspace), MEASURE_BATCH):
            samples |= samples_of(await workspace.admin.describe_configs(batch, sorted(keys)), keys)
            if len(samples) == len(keys):
                break
    if samples:
        await workspace.defaults.learn(await workspace.admin.describe_cluster(), samples)
    return set(samples)


def has_policy(values: Values, word: str) -> bool:
    """Whether `cleanup.policy` has the word, or may."""
    policy = values.get("cleanup.policy")
    return not isinstance(policy, str) or has_cleanup_policy(policy, word)


def retention_config(values: Values) -> RetentionConfig:
    time, size = values.get("retention.ms", "-1"), values.get("retention.bytes", "-1")
    policy = values.get("cleanup.policy", "delete")
    return RetentionConfig(
        retention=time if isinstance(time, Unknown) else Retention.from_kafka(time),
        size=size if isinstance(size, Unknown) else _limit(size),
        deletes=policy if isinstance(policy, Unknown) else has_cleanup_policy(policy, "delete"),
        compacts=policy if isinstance(policy, Unknown) else has_cleanup_policy(policy, "compact"),
        tiered=values.get(TIERED) == "true",
    )


def _falls_back(config: TopicConfig, changes: Mapping[str, str | None], key: str) -> bool:
    return config[key].inherited or (key in changes and changes[key] is None)


def _sides(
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
        most, least = _range(key, defaults)
        if config[key].inherited:
            before[key] = least if changes.get(key) is None else most
        if changes.get(key) is None:
            after[key] = least
    return BeforeAfter(before, after)


def _range(
    key: str, defaults: Sequence[Mapping[str, str]] | KafkaError
) -> tuple[str | Unknown, str | Unknown]:
    """The default under which a replica keeps the most, and that under which it keeps the least."""
    if isinstance(defaults, KafkaError):
        return Unknown(defaults), Unknown(defaults)
    if not (values := [one[key] for one in defaults if key in one]):
        return _NO_SAMPLE, _NO_SAMPLE
    if key != "cleanup.policy":
        return max(values, key=_limit), min(values, key=_limit)
    words = listed(",".join(values))
    return ",".join(word for word in words if all(word in listed(one) for one in values)), ",".join(words)


def _limit(value: str) -> float:
    return math.inf if int(value) < 0 else int(value)
