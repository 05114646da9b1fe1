"""Listing and describing topics and their configs."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import ConfigValue, TopicConfig
from elman.policy.retention import Retention
from elman.policy.rules import Rule, is_internal, parse_lane_topic
from elman.sweep.report import TopicResult
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.topics.read.partitions import Partitions, describe_partitions
from elman.topics.targets import all_topics, select, suggesting
from elman.topics.values import looks_secret
from elman.workspace.describe import SWEEP_KEYS, setting_of
from elman.workspace.lookup import no_such_topic
from elman.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class TopicSummary:
    """What could not be read is None, and `error` says why. Sizes need an ACL, and may simply be missing."""

    topic: str
    rule: Rule | None
    partitions: int | None = None
    replication_factor: int | None = None
    retention: Retention | None = None
    inherited: bool | None = None
    cleanup_policy: str | None = None
    bytes: int | None = None
    error: KafkaError | None = None

    def to_json(self) -> dict[str, Any]:
        lane = parse_lane_topic(self.topic)
        return {
            "topic": self.topic,
            "lane": lane and lane.lane,
            "tenant": lane and lane.tenant,
            "stream": lane and lane.stream,
            "rule": self.rule and self.rule.name,
            "partitions": self.partitions,
            "replicationFactor": self.replication_factor,
            "retentionMs": self.retention and self.retention.to_kafka(),
            "inherited": self.inherited,
            "cleanupPolicy": self.cleanup_policy,
            "bytes": self.bytes,
            "error": self.error and str(self.error),
        }


@dataclass(frozen=True, slots=True)
class TopicPage:
    items: tuple[TopicSummary, ...]
    next: str | None = None
    """Pass it as `after`. Being a name, it stays right while topics come and go."""

    def to_json(self) -> dict[str, Any]:
        return {"items": [item.to_json() for item in self.items], "next": self.next}


@dataclass(frozen=True, slots=True)
class TopicConfigs:
    topic: str
    values: Mapping[str, ConfigValue]
    """In the order of their keys."""
    error: KafkaError | None = None

    def to_json(self) -> dict[str, Any]:
        configs = [
            {
                "key": key,
                "value": one.value,
                "default": one.inherited,
                "readOnly": one.read_only,
                "sensitive": one.sensitive,
            }
            for key, one in self.values.items()
        ]
        return {"topic": self.topic, "configs": configs, "error": self.error and str(self.error)}


@dataclass(frozen=True, slots=True)
class TopicDetail:
    summary: TopicSummary
    configs: TopicConfigs
    partitions: Partitions
    decision: TopicResult | None
    """What a sweep would do. None for a topic that is not managed."""

    def to_json(self) -> dict[str, Any]:
        bounds = self.summary.rule and self.summary.rule.bounds
        return self.summary.to_json() | {
            "bounds": bounds
            and {
                "minMs": bounds.min.to_kafka(),
                "optimalMs": bounds.optimal and bounds.optimal.to_kafka(),
                "maxMs": bounds.max.to_kafka(),
            },
            "decision": self.decision and self.decision.to_json(),
            "configs": self.configs.to_json()["configs"],
            "partitionStates": [item.to_json() for item in self.partitions.items],
            "warnings": list(self.partitions.warnings),
        }


async def topic_names(
    workspace: Workspace, *, prefix: str = "", tenant: str | None = None, internal: bool = False
) -> list[str]:
    """Sorted. Kafka's own topics and elman's are there only if `internal`, or if the prefix asks for them."""
    internal = internal or prefix.startswith("_")
    return [
        name
        for name in await all_topics(workspace)
        if name.startswith(prefix)
        and (internal or not is_internal(name))
        and (tenant is None or ((lane := parse_lane_topic(name)) and lane.tenant == tenant))
    ]


async def list_topics(
    workspace: Workspace, names: Sequence[str], *, after: str | None = None, limit: int | None = None
) -> TopicPage:
    """One page of the sorted `names`, as `topic_names` gives them. Only that page is described."""
    left = [name for name in names if after is None or name > after]
    page, admin = left[:limit], workspace.admin
    if not page:
        return TopicPage(())
    layouts, configs, sizes = await asyncio.gather(
        admin.describe_topics(page), admin.describe_configs(page, SWEEP_KEYS), admin.partition_sizes(page)
    )
    items = []
    for name in page:
        layout, config, setting = layouts[name], configs[name], setting_of(configs[name])
        size = sum(sizes[name].values()) if name in sizes else None
        item = TopicSummary(name, workspace.config.policy.rule_for(name), bytes=size)
        if isinstance(setting, KafkaError) or isinstance(config, KafkaError):
            item = replace(item, error=setting if isinstance(setting, KafkaError) else None)
        else:
            policy = config["cleanup.policy"].value
            item = replace(
                item, retention=setting.retention, inherited=setting.inherited, cleanup_policy=policy
            )
        if isinstance(layout, KafkaError):
            item = replace(item, error=layout)
        else:
            replicas = min((len(partition.replicas) for partition in layout), default=None)
            item = replace(item, partitions=len(layout), replication_factor=replicas)
        if not isinstance(layout, UnknownTopic):  # deleted since the listing
            items.append(item)
    return TopicPage(tuple(items), page[-1] if len(page) < len(left) else None)


async def describe_configs(
    workspace: Workspace, topics: Sequence[str], *, own: bool = False
) -> tuple[list[TopicConfigs], list[str]]:
    """Every key of the named or matching topics, or only their `own`, and the patterns that match none."""
    names, unmatched = await select(workspace, topics)
    found = await suggesting(workspace, await workspace.admin.describe_configs(names, None))

    def shown(config: TopicConfig) -> TopicConfig:
        return {
            key: replace(one, value=None, sensitive=True) if one.sensitive or looks_secret(key) else one
            for key, one in sorted(config.items())
            if not (own and one.inherited)
        }

    return [
        TopicConfigs(name, {}, config)
        if isinstance(config := found[name], KafkaError)
        else TopicConfigs(name, shown(config))
        for name in names
    ], unmatched


async def describe_topic(workspace: Workspace, topic: str) -> TopicDetail:
    """Raises UnknownTopic with a near name."""
    partitions = await describe_partitions(workspace, topic)
    (configs,), _ = await describe_configs(workspace, [topic])
    page = await list_topics(workspace, [topic])
    if not page.items:
        raise no_such_topic(topic, ())
    summary, decision = page.items[0], None
    if summary.rule:
        decision = (await Sweeper(workspace).sweep(SweepRequest((topic,)))).results.get(topic)
    return TopicDetail(summary, configs, partitions, decision)
