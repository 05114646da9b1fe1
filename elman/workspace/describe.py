"""Reads topics' ids and the few config keys that a sweep needs, and turns them into the policy's values."""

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

T = TypeVar("T")

MEASURE_BATCH = 500
"""How many topics are measured, or have their state stored, at a time."""
SWEEP_KEYS = ("retention.ms", "cleanup.policy")
"""The keys that a decision needs. A sweep between rounds asks for no others of unchanged topics."""
KEYS_WITH_LIMITS = (
    *SWEEP_KEYS,
    "retention.bytes",
    "local.retention.ms",
    "remote.storage.enable",
    "segment.bytes",
)
SEGMENT_KEY = "segment.ms"
"""A sweep reads it with the limits, if a rule caps it."""
_SAME_AS_RETENTION = -2
"""The default of `local.retention.ms`."""


@dataclass(frozen=True, slots=True)
class StorageLimits:
    """Other settings that can keep `retention.ms` from doing what it says."""

    retention_bytes: int | None = None
    local_retention: Retention | None = None
    """Set only on a tiered topic that has its own. The broker refuses a `retention.ms` below it."""
    tiered: bool = False
    segment_bytes: int | None = None
    compacted: bool = False
    """`cleanup.policy` includes `compact`, so the offsets may have gaps."""
    segment_ms: int | None = None


async def read_ids(admin: Admin, topics: Collection[str]) -> dict[str, str | Unknown]:
    ids = await admin.topic_ids(topics) if topics else {}
    return {topic: found if isinstance(found, str) else Unknown(found) for topic, found in ids.items()}


async def read_settings(admin: Admin, topics: Sequence[str]) -> dict[str, Setting | KafkaError]:
    """The settings with one broker's defaults. To decide on a change, use `Workspace.settings` instead."""
    return convert(await admin.describe_configs(topics, SWEEP_KEYS), setting_of) if topics else {}


def convert(
    configs: Mapping[str, TopicConfig | KafkaError], value_of: Callable[[TopicConfig | KafkaError], T]
) -> dict[str, T]:
    """Apply `value_of` to each topic's config, once for each of the few objects that the topics share."""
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


def setting_of_replicas(configs: Sequence[TopicConfig]) -> Setting | KafkaError:
    """One setting for a topic whose replicas may inherit different values."""
    settings = []
    for setting in map(setting_of, configs):
        if isinstance(setting, KafkaError):
            return setting
        settings.append(setting)
    deleting = [setting for setting in settings if setting.deletes] or settings
    longest = max(deleting, key=lambda setting: setting.retention)
    shortest = min(setting.retention for setting in deleting)
    return replace(longest, shortest=shortest) if shortest < longest.retention else longest


@lru_cache(maxsize=2**14)
def _setting(retention: str, inherited: bool, cleanup: str) -> Setting:
    """The cache makes equal settings one object, so that a sweep can mostly compare them with `is`."""
    deletes = has_cleanup_policy(cleanup, "delete")
    return Setting(Retention.from_kafka(retention), inherited, deletes, cleans=bool(cleanup.strip()))


def limits_of(config: TopicConfig | KafkaError) -> StorageLimits:
    if isinstance(config, KafkaError):
        return StorageLimits()

    local = _number_of(config, "local.retention.ms")
    tiered = "remote.storage.enable" in config and config["remote.storage.enable"].value == "true"
    cleanup = config["cleanup.policy"].value if "cleanup.policy" in config else None
    return StorageLimits(
        amount_of(config, "retention.bytes"),
        Retention.from_kafka(local) if tiered and local is not None and local != _SAME_AS_RETENTION else None,
        tiered,
        amount_of(config, "segment.bytes"),
        has_cleanup_policy(cleanup or "", "compact"),
        amount_of(config, SEGMENT_KEY),
    )


def amount_of(config: TopicConfig, key: str) -> int | None:
    """None if the key is missing or negative, which is how Kafka writes that it sets no limit."""
    number = _number_of(config, key)
    return number if number is not None and number >= 0 else None


def _number_of(config: TopicConfig, key: str) -> int | None:
    value = config[key].value if key in config else None
    return int(value) if value and value.removeprefix("-").isdecimal() else None
