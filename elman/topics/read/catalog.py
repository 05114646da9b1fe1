"""Listing and describing topics and their configs."""

import asyncio
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from elman.cluster.codes import no_such_topic
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import ConfigValue, Partition, TopicConfig
from elman.policy.adjust.outlook import Outlook
from elman.policy.rules import Rule, is_internal, tenant_of
from elman.policy.unknown import Unknown
from elman.shapes import AsText, BoundsJson, LaneParts, RetentionMs, Shape
from elman.sweep.explain import with_segment_note
from elman.sweep.report import TopicResultJson
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.topics.read.partitions import PartitionState, describe_partitions
from elman.topics.targets import all_topics, select, with_suggestions, without_vanished
from elman.topics.values import looks_secret
from elman.workspace.describe import SWEEP_KEYS, setting_of
from elman.workspace.workspace import Workspace


@dataclass(frozen=True)
class TopicSummary(LaneParts):
    """What could not be read is null, and `error` says why. `bytes` needs an ACL, and may just be null."""

    topic: str
    rule: str | None
    partitions: int | None
    replication_factor: int | None
    retention_ms: RetentionMs | None
    inherited: bool | None
    cleanup_policy: str | None
    bytes: int | None
    error: AsText[KafkaError] | None


@dataclass(frozen=True)
class TopicPage(Shape):
    items: tuple[TopicSummary, ...]
    next: str | None = None
    """Pass it as `after` to get the next page. It is a name, so it stays valid while topics come and go."""


@dataclass(frozen=True, slots=True)
class ConfigEntry(Shape):
    key: str
    value: str | None
    inherited: Annotated[bool, Field(serialization_alias="default")]
    read_only: bool
    sensitive: bool


@dataclass(frozen=True)
class TopicConfigs(Shape):
    topic: str
    configs: tuple[ConfigEntry, ...] = ()
    """They are sorted by key."""
    error: AsText[KafkaError] | None = None


@dataclass(frozen=True)
class TopicDetail(TopicSummary):
    bounds: BoundsJson | None
    decision: TopicResultJson | None
    """What a sweep would do. Like `bounds`, it is None for a topic that is not managed."""
    configs: tuple[ConfigEntry, ...]
    partition_states: tuple[PartitionState, ...]
    warnings: tuple[str, ...]


def filter_names(
    names: Iterable[str], *, prefix: str = "", tenants: Collection[str] = (), internal: bool = False
) -> list[str]:
    """Kafka's own topics and elman's pass only with `internal`, or if the prefix starts with `_`."""
    internal = internal or prefix.startswith("_")
    found = [name for name in names if name.startswith(prefix) and (internal or not is_internal(name))]
    return [name for name in found if tenant_of(name) in tenants] if tenants else found


async def topic_names(
    workspace: Workspace, *, prefix: str = "", tenants: Collection[str] = (), internal: bool = False
) -> list[str]:
    """The sorted names of the cluster's topics that pass `filter_names`."""
    return filter_names(await all_topics(workspace), prefix=prefix, tenants=tenants, internal=internal)


async def list_topics(
    workspace: Workspace, names: Sequence[str], *, after: str | None = None, limit: int | None = None
) -> TopicPage:
    """Describe one page of `names`, which must be sorted. A topic that no longer exists is left out."""
    remaining = [name for name in names if after is None or name > after]
    page = remaining[:limit]
    if not page:
        return TopicPage(())
    admin = workspace.admin
    layouts, configs, sizes = await asyncio.gather(
        admin.describe_topics(page), admin.describe_configs(page, SWEEP_KEYS), admin.partition_sizes(page)
    )
    items = []
    for name in page:
        if not (isinstance(layouts[name], UnknownTopic) or isinstance(configs[name], UnknownTopic)):
            rule = workspace.config.policy.rule_for(name)
            size = sum(sizes[name].values()) if name in sizes else None
            items.append(_summary(name, rule, layouts[name], configs[name], size))
    return TopicPage(tuple(items), page[-1] if len(page) < len(remaining) else None)


async def describe_configs(
    workspace: Workspace, topics: Sequence[str], *, own: bool = False
) -> tuple[list[TopicConfigs], list[str]]:
    """The configs of the named or matching topics, and the patterns that match no topic.

    With `own`, the keys that a topic inherits are left out. So is a topic that a pattern has matched, if it
    is deleted meanwhile.
    """
    names, unmatched = await select(workspace, topics)
    described = await workspace.admin.describe_configs(names, None)
    configs = await with_suggestions(workspace, without_vanished(described, topics))
    return [_topic_configs(name, configs[name], own) for name in names if name in configs], unmatched


async def describe_topic(
    workspace: Workspace,
    topic: str,
    outlook: Outlook | Unknown | None = None,
    max_rows: int = sys.maxsize,
    *,
    with_groups: bool = True,
) -> TopicDetail:
    """Everything that elman can tell about one topic. Raises UnknownTopic, which suggests a similar name.

    `outlook` is as in `SweepRequest`, and the other options as in `describe_partitions`.
    """
    partitions = await describe_partitions(workspace, topic, max_rows=max_rows, with_groups=with_groups)
    warnings = partitions.warnings
    if len(partitions.items) < partitions.total:
        listed = f"the first {len(partitions.items):,} of its {partitions.total:,} partitions"
        warnings += (f"only {listed} are listed here, since an answer has at most {max_rows:,} rows",)
    (configs,), _ = await describe_configs(workspace, [topic])
    page = await list_topics(workspace, [topic])
    if not page.items:
        raise no_such_topic(topic, ())
    rule = workspace.config.policy.rule_for(topic)
    result = None
    if rule:
        report = await Sweeper(workspace).sweep(SweepRequest((topic,), outlook=outlook))
        if result := report.results.get(topic):
            result = await with_segment_note(workspace.admin, result)
    return TopicDetail(
        **vars(page.items[0]),
        bounds=BoundsJson.of_bounds(rule.bounds) if rule else None,
        decision=TopicResultJson.of_result(result) if result else None,
        configs=configs.configs,
        partition_states=partitions.items,
        warnings=warnings,
    )


def _summary(
    topic: str,
    rule: Rule | None,
    layout: tuple[Partition, ...] | KafkaError,
    config: TopicConfig | KafkaError,
    size: int | None,
) -> TopicSummary:
    error = retention = inherited = cleanup_policy = partitions = replicas = None
    setting = setting_of(config)
    if isinstance(setting, KafkaError):
        error = setting
    elif not isinstance(config, KafkaError):
        retention, inherited = setting.retention, setting.inherited
        cleanup_policy = config["cleanup.policy"].value
    if isinstance(layout, KafkaError):
        error = layout
    else:
        partitions = len(layout)
        replicas = min((len(partition.replicas) for partition in layout), default=None)
    return TopicSummary(
        **vars(LaneParts.of_topic(topic)),
        topic=topic,
        rule=rule.name if rule else None,
        partitions=partitions,
        replication_factor=replicas,
        retention_ms=retention,
        inherited=inherited,
        cleanup_policy=cleanup_policy,
        bytes=size,
        error=error,
    )


def _topic_configs(topic: str, config: TopicConfig | KafkaError, own: bool) -> TopicConfigs:
    if isinstance(config, KafkaError):
        return TopicConfigs(topic, error=config)
    keys = sorted(key for key, entry in config.items() if not (own and entry.inherited))
    return TopicConfigs(topic, tuple(_entry(key, config[key]) for key in keys))


def _entry(key: str, entry: ConfigValue) -> ConfigEntry:
    sensitive = entry.sensitive or looks_secret(key)
    return ConfigEntry(key, None if sensitive else entry.value, entry.inherited, entry.read_only, sensitive)
