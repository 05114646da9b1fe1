"""Finds the values that a topic inherits, which are the defaults of the brokers that hold its replicas.

A broker describes any topic with its own defaults, whether or not it holds the topic. So elman learns each
broker's defaults by asking it about a few topics that inherit. That needs no ACL on the cluster.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, Unreachable
from elman.cluster.model import Cluster, Partition, TopicConfig
from elman.policy.decide import Setting
from elman.policy.recorded import KEPT_KEYS
from elman.tasks import batched
from elman.workspace.describe import MEASURE_BATCH, SWEEP_KEYS, convert, setting_of, setting_of_replicas

SAMPLES = 3
"""How many topics a broker is asked about for each key. One of them may just have been changed or deleted."""
ASK_AGAIN_S = 1.0
"""The timeout for a broker that has been asked before. If it is slower, its last answer is used."""

ConfigsByTopic = Mapping[str, TopicConfig | KafkaError]


class BrokerDefaults:
    """Holds the defaults that each broker last gave. They are kept while the broker is down."""

    def __init__(self, admin: Admin) -> None:
        self.by_broker: dict[int, dict[str, str]] = {}
        """Each broker's last known default for each topic config key."""
        self._admin = admin

    async def settings(
        self, cluster: Cluster, configs: ConfigsByTopic, *, exact: bool = False
    ) -> dict[str, Setting | KafkaError]:
        """Turn described configs into the settings that the topics have on their own replicas.

        While the brokers have the same defaults, the replicas are looked up only if `exact` is set. That
        costs a Metadata request, and also notices a partition that is on a broker which is down.
        """
        settings = convert(configs, setting_of)
        if not exact and len(cluster.brokers) == 1 and len(self.by_broker) <= 1:
            return settings
        samples = samples_of(configs, KEPT_KEYS)
        await self.learn(cluster, samples)
        deciding = {key: topics for key, topics in samples.items() if key in SWEEP_KEYS}
        if exact or not self._brokers_agree(cluster, configs, deciding):
            settings |= await self._settings_on_replicas(configs)
        return settings

    def differing_keys(self) -> frozenset[str]:
        """The keys for which the brokers have given different defaults."""
        pairs = {pair for known in self.by_broker.values() for pair in known.items()}
        return frozenset(key for key, values in Counter(key for key, _ in pairs).items() if values > 1)

    async def learn(self, cluster: Cluster, samples: Mapping[str, Sequence[str]]) -> None:
        """Ask every broker for its defaults. `samples` has topics that inherit, by key."""
        topics = sorted({topic for inheriting in samples.values() for topic in inheriting})

        async def ask(broker: int) -> None:
            timeout = ASK_AGAIN_S if broker in self.by_broker else None
            known = self.by_broker.setdefault(broker, {})
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(timeout):
                    configs = await self._admin.describe_configs(topics, list(samples), broker=broker)
                for config in configs.values():
                    if isinstance(config, KafkaError):
                        continue
                    for key, entry in config.items():
                        if entry.inherited and entry.value is not None:
                            known[key] = entry.value

        if topics:
            await asyncio.gather(*(ask(broker.id) for broker in cluster.brokers))

    async def learn_from(
        self, topics: Sequence[str], keys: Collection[str], described: ConfigsByTopic
    ) -> set[str]:
        """Ask every broker for its defaults of the keys, and return the keys for which that was possible.

        A default shows only on a topic that inherits it. If `described` has none, `topics` are searched.
        """
        samples = samples_of(described, keys)
        for batch in batched(topics, MEASURE_BATCH):
            if len(samples) == len(keys):
                break
            samples |= samples_of(await self._admin.describe_configs(batch, sorted(keys)), keys)
        if samples:
            await self.learn(await self._admin.describe_cluster(), samples)
        return set(samples)

    async def of_replicas(
        self, keys: Mapping[str, Collection[str]]
    ) -> dict[str, list[dict[str, str]] | KafkaError]:
        """The distinct defaults for each topic's keys, among the brokers that hold the topic."""
        layouts = await self._admin.describe_topics(list(keys)) if keys else {}
        return {
            topic: layout
            if isinstance(layout, KafkaError)
            else self._distinct_defaults(topic, layout, keys[topic])
            for topic, layout in layouts.items()
        }

    async def _settings_on_replicas(self, configs: ConfigsByTopic) -> dict[str, Setting | KafkaError]:
        """The settings of the topics that inherit a key, from the defaults of the brokers that hold them."""
        readable = {topic: config for topic, config in configs.items() if not isinstance(config, KafkaError)}
        inherited = {
            topic: keys for topic, config in readable.items() if (keys := _inherited_keys(config, SWEEP_KEYS))
        }
        settings: dict[str, Setting | KafkaError] = {}
        for topic, variants in (await self.of_replicas(inherited)).items():
            if isinstance(variants, KafkaError):
                settings[topic] = variants
            else:
                on_replicas = [_with_defaults(readable[topic], defaults) for defaults in variants]
                settings[topic] = setting_of_replicas(on_replicas)
        return settings

    def _distinct_defaults(
        self, topic: str, layout: Sequence[Partition], keys: Collection[str]
    ) -> list[dict[str, str]] | KafkaError:
        """A follower keeps no more than its leader, so only the leaders' defaults must be known.

        If a partition has no leader, any of its replicas may become that, and all must be known.
        """
        distinct: list[dict[str, str]] = []
        needed: set[int] = set()
        for partition in layout:
            needed.update(partition.replicas if partition.leader is None else [partition.leader])
        for broker in sorted(needed.union(*(partition.replicas for partition in layout))):
            known = self.by_broker.get(broker, {})
            if missing := [key for key in keys if key not in known]:
                if broker in needed:
                    key = missing[0]
                    message = f"{topic} inherits {key} from broker {broker}, which has not said its default"
                    return Unreachable("UNREACHABLE", message, temporary=True)
            elif (defaults := {key: known[key] for key in keys}) not in distinct:
                distinct.append(defaults)
        return distinct

    def _brokers_agree(
        self, cluster: Cluster, configs: ConfigsByTopic, samples: Mapping[str, Sequence[str]]
    ) -> bool:
        """Whether each key has one default on every live broker, on every broker seen, and in `configs`."""
        for key, topics in samples.items():
            values = {self.by_broker.get(broker.id, {}).get(key) for broker in cluster.brokers}
            values |= {known[key] for known in self.by_broker.values() if key in known}
            sampled = (configs[topic] for topic in topics)
            values |= {config[key].value for config in sampled if not isinstance(config, KafkaError)}
            if len(values) > 1:
                return False
        return True


def samples_of(configs: ConfigsByTopic, keys: Collection[str]) -> dict[str, list[str]]:
    """For each of the keys that any topic inherits, a few such topics."""
    samples: dict[str, list[str]] = {}
    # Thousands of topics share a few config objects. One that can add no more samples is skipped by its id.
    exhausted: set[int] = set()
    for topic, config in configs.items():
        if id(config) in exhausted or isinstance(config, KafkaError):
            continue
        wanting = [key for key in _inherited_keys(config, keys) if len(samples.get(key, ())) < SAMPLES]
        for key in wanting:
            samples.setdefault(key, []).append(topic)
        if config and all(len(samples.get(key, ())) == SAMPLES for key in keys if key in config):
            break  # The configs are of one request, so no other has more keys.
        if not wanting:
            exhausted.add(id(config))
    return samples


def _inherited_keys(config: TopicConfig, keys: Collection[str]) -> list[str]:
    return [key for key in keys if key in config and config[key].inherited]


def _with_defaults(config: TopicConfig, defaults: Mapping[str, str]) -> TopicConfig:
    return {**config, **{key: replace(config[key], value=value) for key, value in defaults.items()}}
