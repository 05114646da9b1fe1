"""Creating, growing and configuring topics to match a file. What the file does not name is left alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import NewPartitions, NewTopic, Partition
from elman.policy.adjust.adjustment import Adjustment
from elman.policy.decide import Setting
from elman.policy.loss import Loss
from elman.shapes import AsText, Shape, json_property
from elman.topics.change.configs.model import ConfigChange, ConfigChanges, ConfigPlan
from elman.topics.change.configs.preview import preview_changes
from elman.topics.change.configs.write import Ask, ask_again, change_configs
from elman.topics.change.create import Creation, create_topics, normal_topic, preview_creation
from elman.topics.change.exempt import ExemptionRequest
from elman.topics.change.grow import KEYS_MOVE, create_partitions
from elman.topics.change.loss import losses_message
from elman.topics.errors import Conflict, Failure, Invalid, NeedsConsent, Remedy
from elman.workspace.workspace import Workspace

_RETENTION = "retention.ms"


@dataclass(frozen=True, slots=True)
class PartitionCounts(Shape):
    before: int
    count: int


@dataclass(frozen=True, slots=True)
class Difference(Shape):
    """In a preview this is what one topic needs. In a result it is what was done to the topic."""

    topic: str
    create: Creation | None = None
    grow: PartitionCounts | None = None
    configure: ConfigChange | None = None
    notes: tuple[str, ...] = ()
    error: AsText[Failure] | None = None

    @property
    def losses(self) -> tuple[Loss, ...]:
        return self.configure.losses if self.configure else ()

    @property
    def differs(self) -> bool:
        return bool(self.create or self.grow or (self.configure and self.configure.edits))


@dataclass(frozen=True, slots=True)
class Differences(Shape):
    items: tuple[Difference, ...]

    @json_property
    def summary(self) -> dict[str, int]:
        return {
            "created": sum(bool(item.create) for item in self.items),
            "grown": sum(bool(item.grow) for item in self.items),
            "configured": sum(bool(item.configure and item.configure.changed) for item in self.items),
            "unchanged": sum(not (item.differs or item.error) for item in self.items),
            "failed": sum(bool(item.error) for item in self.items),
        }


@dataclass(frozen=True, slots=True, repr=False)
class TopicsPlan:
    """A preview, and what is needed to carry it out. It has no repr, because `wanted` may hold secrets."""

    preview: Differences
    wanted: tuple[NewTopic, ...]
    exemption_request: ExemptionRequest | None = None


async def preview_topics(
    workspace: Workspace, topics: Sequence[NewTopic], *, exemption_request: ExemptionRequest | None = None
) -> TopicsPlan:
    """If any part of a topic's change is refused, the topic gets that error and no other part is planned."""
    wanted = {topic.name: normal_topic(topic) for topic in topics}
    if len(wanted) < len(topics):
        raise Invalid("a topic is declared twice")
    await workspace.connect()
    adjusted = await _adjusted_from_the_declared(workspace, wanted)
    for name in adjusted:
        config = {key: value for key, value in wanted[name].config.items() if key != _RETENTION}
        wanted[name] = replace(wanted[name], config=config)
    layouts = await workspace.admin.describe_topics(list(wanted))
    absent = [topic for name, topic in wanted.items() if isinstance(layouts[name], UnknownTopic)]
    items = {name: _compare_layout(topic, layouts[name]) for name, topic in wanted.items()}
    for name, creation in (await preview_creation(workspace, absent, exemption_request)).items():
        items[name] = _of_creation(creation)
    growing = {name: NewPartitions(item.grow.count) for name, item in items.items() if item.grow}
    for name, error in (await workspace.admin.create_partitions(growing, validate_only=True)).items():
        if error:
            items[name] = Difference(name, error=error)
    configs = {
        name: wanted[name].config
        for name, item in items.items()
        if wanted[name].config and not (item.create or item.error)
    }
    for name, change in (await preview_changes(workspace, configs, exemption_request)).items():
        if change.error:
            items[name] = Difference(name, error=change.error)
        else:
            items[name] = replace(items[name], configure=change, notes=items[name].notes + change.notes)
    for name, adjustment in adjusted.items():
        note = f"It is adjusted to {adjustment.retention}, and returns to {adjustment.baseline} by itself."
        items[name] = replace(items[name], notes=(*items[name].notes, note))
    return TopicsPlan(Differences(tuple(items.values())), tuple(wanted.values()), exemption_request)


async def apply_topics(
    workspace: Workspace,
    plan: TopicsPlan,
    *,
    accept_loss: bool = False,
    principal: str | None = None,
    ask: Ask | None = None,
) -> Differences:
    """Do what the preview showed. A topic whose loss is not accepted is not changed in any way.

    `ask` is called for the topics whose loss is no longer the one that was shown.
    """
    items = {item.topic: item for item in plan.preview.items}
    for name, item in items.items():
        if item.losses and not accept_loss:
            refusal = NeedsConsent(name, losses_message(item.losses), Remedy.ACCEPT_LOSS)
            items[name] = Difference(name, error=refusal)
    absent = [topic for topic in plan.wanted if items[topic.name].create]
    request = plan.exemption_request
    for creation in await create_topics(workspace, absent, exemption_request=request, principal=principal):
        items[creation.topic] = _of_creation(creation)
    for name, item in items.items():
        if item.grow:
            try:
                grown = await create_partitions(workspace, name, item.grow.count, principal=principal)
                items[name] = replace(item, grow=PartitionCounts(grown.before, grown.count))
            except KafkaError as error:
                items[name] = Difference(name, error=error)
    due = ConfigChanges(tuple(item.configure for item in items.values() if item.configure))
    configs = ConfigPlan(due, {topic.name: topic.config for topic in plan.wanted}, request)
    changes = await change_configs(
        workspace, configs, accept_loss=accept_loss, asked=bool(ask), principal=principal
    )
    if ask:
        changes = await ask_again(workspace, configs, changes, ask)
    for change in changes.items:
        items[change.topic] = replace(items[change.topic], configure=change, error=change.error)
    return Differences(tuple(items.values()))


async def _adjusted_from_the_declared(
    workspace: Workspace, wanted: Mapping[str, NewTopic]
) -> dict[str, Adjustment]:
    """The running adjustments whose baseline the file declares. Applying it must not end them."""
    adjusted = {
        name: adjustment
        for name, adjustment in workspace.topic_states.adjusted().items()
        if name in wanted and wanted[name].config.get(_RETENTION) == str(adjustment.baseline.to_kafka())
    }
    settings = await workspace.settings(list(adjusted))
    return {
        name: adjustment
        for name, adjustment in adjusted.items()
        if isinstance(setting := settings[name], Setting) and adjustment.is_shown_by(setting)
    }


def _of_creation(creation: Creation) -> Difference:
    name = creation.topic
    if creation.existed:
        return Difference(name, error=Conflict(f"{name} was created by someone else meanwhile. Try again"))
    return Difference(name, None if creation.error else creation, notes=creation.notes, error=creation.error)


def _compare_layout(topic: NewTopic, layout: tuple[Partition, ...] | KafkaError) -> Difference:
    name = topic.name
    if isinstance(layout, KafkaError):
        return Difference(name, error=layout)
    count = topic.partitions or len(layout)
    replicas = min(len(partition.replicas) for partition in layout)
    if count < len(layout):
        problem = f"INVALID_PARTITIONS: {name} has {len(layout)} partitions and cannot shrink to {count}"
        return Difference(name, error=Conflict(f"{problem}; write partitions: {len(layout)}"))
    grow = PartitionCounts(len(layout), count) if count > len(layout) else None
    notes = [KEYS_MOVE] if grow else []
    if topic.replication_factor not in (None, replicas):
        notes.append(
            f"The replication factor stays {replicas}, not {topic.replication_factor}; "
            "changing it takes kafka-reassign-partitions."
        )
    return Difference(name, grow=grow, notes=tuple(notes))
