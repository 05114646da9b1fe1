"""Reads the keys that decide what a topic keeps, in the form in which the audit log records them."""

from collections.abc import Mapping, Sequence

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster, TopicConfig
from elman.policy.decide import Setting
from elman.policy.recorded import KEPT_KEYS, STOCK_DEFAULTS, VARIES, Kept
from elman.policy.retention import Retention
from elman.workspace.defaults import BrokerDefaults, ConfigsByTopic


async def read_kept(
    admin: Admin, defaults: BrokerDefaults, cluster: Cluster, topics: Sequence[str]
) -> dict[str, Kept]:
    configs = await admin.describe_configs(topics, KEPT_KEYS)
    return kept_of(configs, await defaults.settings(cluster, configs), defaults)


def kept_of(
    configs: ConfigsByTopic, settings: Mapping[str, Setting | KafkaError], defaults: BrokerDefaults
) -> dict[str, Kept]:
    """Equal readings are one object. A topic that could not be read is left out.

    A broker describes every topic with its own defaults. So that another broker's answer does not look like
    a change, the retention is the setting's, and any other default on which the brokers differ is `VARIES`.
    """
    differing = defaults.differing_keys()
    shared: dict[tuple[int, Retention], Kept] = {}
    found = {}
    for topic, config in configs.items():
        if isinstance(setting := settings.get(topic), Setting) and not isinstance(config, KafkaError):
            key = id(config), setting.retention
            found[topic] = shared.get(key) or shared.setdefault(key, _kept(config, setting, differing))
    return found


def _kept(config: TopicConfig, setting: Setting, differing: frozenset[str]) -> Kept:
    inherited = frozenset(key for key in KEPT_KEYS if key not in config or config[key].inherited)
    values = [str(setting.retention.to_kafka())]
    for key, stock in STOCK_DEFAULTS.items():
        value = config[key].value if key in config else None
        values.append(VARIES if key in differing and key in inherited else stock if value is None else value)
    return Kept(tuple(values), inherited)
