"""What a topic inherits is the default of the brokers that hold its replicas.

A broker describes any topic with its own defaults, whether or not it holds the topic. So elman asks each
broker about a few topics that inherit, which needs no ACL on the cluster.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, Unreachable
from elman.cluster.model import Cluster, Partition, TopicConfig
from elman.policy.decide import Setting
from elman.workspace.describe import SWEEP_KEYS, convert, setting_of, setting_of_replicas

SAMPLES = 3
"""Topics asked about for each key. One of them may have just been changed or deleted."""
ASK_AGAIN_S = 1.0
"""How long a broker that was asked before may take. After that its last answer stands."""

ConfigsByTopic = Mapping[str, TopicConfig | KafkaError]


class BrokerDefaults:
    def __init__(self, admin: Admin) -> None:
        self.by_broker: dict[int, dict[str, str]] = {}
        """Each broker's last known default for each topic config key."""
        self._admin = admin

    async def settings(
        self, cluster: Cluster, configs: ConfigsByTopic, *, exact: bool = False
    ) -> dict[str, Setting | KafkaError]:
        """The settings of described topics.

        While all live brokers agree, the replicas are looked up only if `exact`, which also notices a
        partition on a broker that is down.
        """
        settings = convert(configs, setting_of)
        if not exact and len(cluster.brokers) == 1 and len(self.by_broker) <= 1:
            return settings
        samples = samples_of(configs, SWEEP_KEYS)
        await self.learn(cluster, samples)
        if exact or not self._agree(cluster, configs, samples):
            for topic, variants in (await self.on_replicas(configs, SWEEP_KEYS)).items():
                settings[topic] = setting_of_replicas(variants)
        return settings

    async def learn(self, cluster: Cluster, samples: Mapping[str, Sequence[str]]) -> None:
        """Ask every broker for its defaults. `samples` has topics that inherit, by key."""
        topics = sorted({topic for some in samples.values() for topic in some})

        async def ask(broker: int) -> None:
            timeout = ASK_AGAIN_S if broker in self.by_broker else None
            known = self.by_broker.setdefault(broker, {})
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(timeout):
                    configs = await self._admin.describe_configs(topics, list(samples), broker=broker)
                for config in configs.values():
                    for key, one in () if isinstance(config, KafkaError) else config.items():
                        if one.inherited and one.value is not None:
                            known[key] = one.value

        if topics:
            await asyncio.gather(*(ask(broker.id) for broker in cluster.brokers))

    async def on_replicas(
        self, configs: ConfigsByTopic, keys: Collection[str]
    ) -> dict[str, list[TopicConfig] | KafkaError]:
        """For each topic that inherits any of the keys, its distinct configs on the brokers that hold it."""
        inheriting = {
            topic: config
            for topic, config in configs.items()
            if not isinstance(config, KafkaError) and _inherited(config, keys)
        }
        found: dict[str, list[TopicConfig] | KafkaError] = {}
        for topic, defaults in (
            await self.of_replicas({t: _inherited(c, keys) for t, c in inheriting.items()})
        ).items():
            config = inheriting[topic]
            found[topic] = (
                defaults if isinstance(defaults, KafkaError) else [_with(config, one) for one in defaults]
            )
        return found

    async def of_replicas(
        self, keys: Mapping[str, Collection[str]]
    ) -> dict[str, list[dict[str, str]] | KafkaError]:
        """The distinct defaults for each topic's keys, among the brokers that hold the topic."""
        layouts = await self._admin.describe_topics(list(keys)) if keys else {}
        return {
            topic: layout if isinstance(layout, KafkaError) else self._among(topic, layout, keys[topic])
            for topic, layout in layouts.items()
        }

    def _among(
        self, topic: str, layout: Sequence[Partition], keys: Collection[str]
    ) -> list[dict[str, str]] | KafkaError:
        """A follower keeps no more than its leader, so only brokers that lead, or may next, must be known."""
        distinct: list[dict[str, str]] = []
        needed = {
            broker for one in layout for broker in (one.replicas if one.leader is None else [one.leader])
        }
        for broker in sorted({broker for one in layout for broker in one.replicas} | needed):
            known = self.by_broker.get(broker, {})
            if missing := [key for key in keys if key not in known]:
                if broker in needed:
                    words = (
                        f"{topic} inherits {missing[0]} from broker {broker}, which has not said its default"
                    )
                    return Unreachable("UNREACHABLE", words, temporary=True)
            elif (defaults := {key: known[key] for key in keys}) not in distinct:
                distinct.append(defaults)
        return distinct

    def _agree(self, cluster: Cluster, configs: ConfigsByTopic, samples: Mapping[str, Sequence[str]]) -> bool:
        for key, topics in samples.items():
            values = {self.by_broker.get(broker.id, {}).get(key) for broker in cluster.brokers}
            values |= {known[key] for known in self.by_broker.values() if key in known}
            values |= {config[key].value for t in topics if not isinstance(config := configs[t], KafkaError)}
            if len(values) > 1:
                return False
        return True


def samples_of(configs: ConfigsByTopic, keys: Collection[str]) -> dict[str, list[str]]:
    """For each of the keys that any topic inherits, a few such topics."""
    samples: dict[str, list[str]] = {}
    spent: set[int] = set()  # Equal configs are mostly one object, so thousands cost a set lookup each.
    for topic, config in configs.items():
        if id(config) in spent or isinstance(config, KafkaError):
            continue
        wanting = [key for key in _inherited(config, keys) if len(samples.get(key, ())) < SAMPLES]
        for key in wanting:
            samples.setdefault(key, []).append(topic)
        if not wanting:
            spent.add(id(config))
    return samples


def _inherited(config: TopicConfig, keys: Collection[str]) -> list[str]:
    return [key for key in keys if key in config and config[key].inherited]


def _with(config: TopicConfig, defaults: Mapping[str, str]) -> TopicConfig:
    return {**config, **{key: replace(config[key], value=value) for key, value in defaults.items()}}
