"""Reads the config keys that decide what a topic's partitions keep."""

import math
from collections.abc import Sequence
from dataclasses import replace

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster, TopicConfig
from elman.policy.decide import Setting, has_cleanup_policy
from elman.policy.watch.topic_log import LogConfig
from elman.workspace.defaults import BrokerDefaults
from elman.workspace.describe import SWEEP_KEYS, amount_of, limits_of

_LAG_KEYS = (*SWEEP_KEYS, "retention.bytes", "remote.storage.enable")
_KEYS = (*_LAG_KEYS, "segment.ms", "segment.bytes", "local.retention.ms", "local.retention.bytes")


async def read_log_configs(
    admin: Admin, defaults: BrokerDefaults, cluster: Cluster, topics: Sequence[str], *, only_lag: bool
) -> dict[str, LogConfig | KafkaError]:
    """Equal configs are one object. With `only_lag`, the keys that only a forecast needs are not read."""
    if not topics:
        return {}
    described = await admin.describe_configs(topics, _LAG_KEYS if only_lag else _KEYS)
    settings = await defaults.settings(cluster, described)
    found: dict[str, LogConfig | KafkaError] = {}
    shared: dict[tuple[int, Setting], LogConfig] = {}
    for topic, config in described.items():
        if isinstance(config, KafkaError):
            found[topic] = config
        elif isinstance(setting := settings[topic], KafkaError):
            found[topic] = setting
        else:
            key = id(config), setting
            found[topic] = shared.get(key) or shared.setdefault(key, _log_config(config, setting))
    return found


def _log_config(config: TopicConfig, setting: Setting) -> LogConfig:
    limits = limits_of(config)
    found = LogConfig(
        retention=setting.least,
        longest=setting.retention,
        deletes=setting.deletes,
        compacts=has_cleanup_policy(config["cleanup.policy"].value or "", "compact"),
        size_limit=math.inf if limits.retention_bytes is None else limits.retention_bytes,
        segment_ms=limits.segment_ms or math.inf,
        segment_bytes=limits.segment_bytes or math.inf,
    )
    if not limits.tiered:
        return found
    local_size_limit = amount_of(config, "local.retention.bytes")
    return replace(
        found, tiered=True, local_retention=limits.local_retention, local_size_limit=local_size_limit
    )
