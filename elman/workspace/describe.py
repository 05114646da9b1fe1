"""The describe step: the few keys that a sweep needs, as values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import TopicConfig
from elman.policy.decide import Setting, has_cleanup_policy
from elman.policy.retention import Retention
from elman.policy.unknown import Unknown


async def read_ids(admin: Admin, topics: Collection[str]) -> dict[str, str | Unknown]:
    ids = await admin.topic_ids(topics) if topics else {}
    return {topic: one if isinstance(one, str) else Unknown(one) for topic, one in ids.items()}


T = TypeVar("T")

MEASURE_BATCH = 500
"""Topics that are measured, or remembered, in one go."""
SWEEP_KEYS = ("retention.ms", "cleanup.policy")
"""All that a decision needs, and so all that an ordinary sweep asks for."""
KEYS_WITH_LIMITS = (*SWEEP_KEYS, "retention.bytes", "local.retention.ms", "remote.storage.enable")


@dataclass(frozen=True, slots=True)
class StorageLimits:
    """Other settings that can keep `retention.ms` from doing what it says."""

    retention_bytes: int | None = None
    local_retention: Retention | None = None
    """Set only where the broker holds `retention.ms` to it."""
    tiered: bool = False


async def read_settings(admin: Admin, topics: Sequence[str]) -> dict[str, Setting | KafkaError]:
    """As one broker sees them. What a decision rests on is read by `BrokerDefaults.settings`."""
    return convert(await admin.describe_configs(topics, SWEEP_KEYS), setting_of) if topics else {}


def convert(
    configs: Mapping[str, TopicConfig | KafkaError], value_of: Callable[[TopicConfig | KafkaError], T]
) -> dict[str, T]:
    """Thousands of topics share a handful of config objects, and each of those is converted once."""
    values = {id(config): config for config in configs.values()}
    converted = {key: value_of(config) for key, config in values.items()}
    return {topic: converted[id(config)] for topic, config in configs.items()}


def setting_of(config: TopicConfig | KafkaError) -> Setting | KafkaError:
    if isinstance(config, KafkaError):
        return config
    try:
        retention = config["retention.ms"]
        return _setting(retention.value or "", retention.inherited, config["cleanup.policy"].value or "")
    except (KeyError, ValueError):
        return KafkaError("UNREADABLE_CONFIG", "the broker gave no usable retention.ms and cleanup.policy")


def setting_of_replicas(configs: Sequence[TopicConfig] | KafkaError) -> Setting | KafkaError:
    """One setting for a topic whose replicas may inherit different values."""
    if isinstance(configs, KafkaError):
        return configs
    settings = []
    for setting in map(setting_of, configs):
        if isinstance(setting, KafkaError):
            return setting
        settings.append(setting)
    deleting = [one for one in settings if one.deletes] or settings
    longest = max(deleting, key=lambda one: one.retention)
    shortest = min(one.retention for one in deleting)
    return replace(longest, shortest=shortest) if shortest < longest.retention else longest


@lru_cache(maxsize=1024)
def _setting(retention: str, inherited: bool, cleanup: str) -> Setting:
    """Cached, so that an unchanged topic is mostly recognised by identity."""
    deletes = has_cleanup_policy(cleanup, "delete")
    return Setting(Retention.from_kafka(retention), inherited, deletes)


def limits_of(config: TopicConfig | KafkaError) -> StorageLimits:
    if isinstance(config, KafkaError):
        return StorageLimits()

    def number(key: str) -> int | None:
        value = config[key].value if key in config else None
        return int(value) if value and value.removeprefix("-").isdecimal() else None

    size, local = number("retention.bytes"), number("local.retention.ms")
    tiered = "remote.storage.enable" in config and config["remote.storage.enable"].value == "true"
    return StorageLimits(
        size if size is not None and size >= 0 else None,
        # -2, the default, means "as retention.ms"
        Retention.from_kafka(local) if tiered and local is not None and local != -2 else None,
        tiered,
    )
