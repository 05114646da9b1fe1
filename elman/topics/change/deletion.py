"""Deleting the oldest records of partitions, which cannot be undone: the preview and the audited write."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from elman.audit.record import AuditRecord
from elman.cluster.errors import KafkaError
from elman.cluster.model import TopicConfig
from elman.policy.actions import Action
from elman.policy.consent import covered_by
from elman.policy.decide import Setting
from elman.policy.guard import Impact
from elman.policy.loss import Cause, Loss, unmeasured
from elman.policy.measured import Measured, Needs, cut_impact
from elman.policy.retention import UNLIMITED
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.shapes import AsText, NotInJson, Shape, impact_json, json_property
from elman.state.group_offsets import GroupOffsets
from elman.topics.change.loss import Lossy, loss_message, measure_now, with_unseen_groups
from elman.topics.errors import Conflict, Invalid, NeedsConsent, NotAsShown, Remedy
from elman.topics.targets import layout_of, no_such_partition, off_limits, out_of_range, writable
from elman.workspace.describe import KEYS_WITH_LIMITS, limits_of, read_ids, setting_of
from elman.workspace.workspace import Workspace
from elman.workspace.write import WriteSession, writing


@dataclass(frozen=True)
class Truncation(Shape):
    """What deleting the oldest records of one partition would do, or what it did."""

    partition: int
    before_offset: int
    earliest: NotInJson[int | None] = None
    """The earliest offset before the deletion. Like the next two, it is None if offsets could not be read."""
    latest: NotInJson[int | None] = None
    lost: NotInJson[Impact | None] = None
    low_watermark: int | None = None
    """The earliest offset after the deletion. It is None in a preview."""
    error: AsText[KafkaError] | None = None
    audit_id: str | None = None

    @json_property
    def records(self) -> int | None:
        return self.lost.records if self.lost else None

    @property
    def due(self) -> bool:
        """Whether a request must be sent, because there are records to delete or there may be."""
        return not self.error and (self.lost is None or self.lost.records > 0)


@dataclass(frozen=True)
class Deletion(Lossy):
    topic: str
    items: tuple[Truncation, ...]
    topic_id: NotInJson[str | Unknown] = NOT_ASKED


D = TypeVar("D", bound=Deletion)


async def preview_deletion(workspace: Workspace, topic: str, before: Mapping[int, int]) -> Deletion:
    """`before` maps a partition to the first offset to keep. A partition that is refused gets an error."""
    if not before:
        raise Invalid("name at least one partition and the offset before which to delete")
    for index, offset in before.items():
        if offset < 0:
            raise Invalid(f"the offset {offset} for partition {index} is negative; give the first to keep")
    if refusal := off_limits(topic):
        raise refusal
    await workspace.connect()
    partitions = len(await layout_of(workspace, topic))
    admin = workspace.admin
    topic_id = (await read_ids(admin, [topic]))[topic]
    config = (await admin.describe_configs([topic], KEYS_WITH_LIMITS))[topic]
    if refusal := only_compacts(topic, config):
        raise refusal
    limits = {topic: limits_of(config)}
    measurements, group_offsets = await measure_now(workspace, {topic: Needs(UNLIMITED, sizes=True)}, limits)
    items = {index: Truncation(index, offset) for index, offset in sorted(before.items())}
    for index in items.keys() - range(partitions):
        items[index] = replace(items[index], error=no_such_partition(topic, index, partitions))
    return with_losses(Deletion(topic, tuple(items.values()), topic_id), measurements[topic], group_offsets)


def only_compacts(topic: str, config: TopicConfig | KafkaError) -> Conflict | None:
    """The refusal to delete records of a topic whose `cleanup.policy` has no `delete`, or else None."""
    setting = setting_of(config)
    if not isinstance(setting, Setting) or setting.deletes:
        return None
    state, wanted = (
        ("is compacted", "compact,delete") if setting.cleans else ("has an empty cleanup.policy", "delete")
    )
    return Conflict(
        f"POLICY_VIOLATION: {topic} {state}, and Kafka deletes records only where cleanup.policy "
        f"has delete. Setting {wanted} also puts its retention in force"
    )


def with_losses(wanted: D, measured: Measured | Unknown, group_offsets: GroupOffsets) -> D:
    """Add what each partition would lose, and what the topic would. An offset past the end is an error."""
    topic, items = wanted.topic, {item.partition: item for item in wanted.items}
    if isinstance(measured, Unknown):
        is_due = any(item.due for item in items.values())
        return replace(wanted, losses=(unmeasured(Cause.DELETION, measured),) if is_due else ())
    extent = measured.extent

    def impact(offsets: Mapping[int, int]) -> Impact:
        new_starts = {index: max(start, offsets.get(index, 0)) for index, start in extent.start.items()}
        return cut_impact(measured, new_starts)

    for index in items.keys() & extent.end.keys():
        offset, start, end = items[index].before_offset, extent.start[index], extent.end[index]
        if items[index].error or offset > end:
            error = items[index].error or out_of_range(topic, index, offset, start, end)
            items[index] = Truncation(index, offset, start, end, error=error)
        else:
            items[index] = Truncation(index, offset, start, end, lost=impact({index: offset}))
    due = {index: item.before_offset for index, item in items.items() if item.due}
    loss = with_unseen_groups(Loss(Cause.DELETION, impact(due)), group_offsets)
    return replace(wanted, items=tuple(items.values()), losses=(loss,) if due else ())


async def delete_records(
    workspace: Workspace, shown: Deletion, *, accept_loss: bool = False, principal: str | None = None
) -> Deletion:
    """Carry out a preview. Raises Conflict unless its loss is accepted, and still covers what would be lost.

    An offset that was past the end in the preview stays refused, even if the log has grown beyond it since.
    """
    topic = shown.topic
    if shown.losses and not accept_loss:
        raise NeedsConsent(topic, loss_message(shown.losses[0]), Remedy.ACCEPT_DELETION)
    items = {item.partition: item for item in shown.items}
    if wanted := {item.partition: item.before_offset for item in shown.items if item.due}:
        await writable(workspace)
        async with writing(workspace) as session:
            fresh = await preview_deletion(workspace, topic, wanted)
            new_loss = f" ({loss_message(fresh.losses[0])})" if fresh.losses else ""
            message = f"{topic} or its readers changed meanwhile{new_loss}. Nothing was deleted"
            if _was_recreated(fresh, shown):
                raise Conflict(message)
            if not covered_by(fresh.losses, shown.losses):
                raise NotAsShown(message)
            items |= {item.partition: item for item in fresh.items}
            items |= await truncate(session, topic, [item for item in fresh.items if item.due], principal)
    for index, item in items.items():
        if not item.due and not item.error:
            items[index] = replace(item, low_watermark=item.earliest)
    return replace(shown, items=tuple(items.values()))


def _was_recreated(fresh: Deletion, shown: Deletion) -> bool:
    """Whether the topic was deleted and created again. Without topic ids, an offset that fell shows that."""
    if isinstance(fresh.topic_id, str) and isinstance(shown.topic_id, str):
        return fresh.topic_id != shown.topic_id
    return offsets_fell(fresh, shown)


def offsets_fell(fresh: Deletion, shown: Deletion) -> bool:
    """Whether a partition now starts or ends earlier than it did, so that it is no longer the same log."""
    earlier = {item.partition: item for item in shown.items}
    return any(_fell(item, earlier[item.partition]) for item in fresh.items)


def _fell(fresh: Truncation, shown: Truncation) -> bool:
    pairs = (fresh.earliest, shown.earliest), (fresh.latest, shown.latest)
    return any(new is not None and old is not None and new < old for new, old in pairs)


async def truncate(
    session: WriteSession, topic: str, items: list[Truncation], principal: str | None, note: str | None = None
) -> dict[int, Truncation]:
    """Send the request, with an audit line for each partition. The caller has checked the consent."""
    workspace = session.workspace
    offsets = {item.partition: item.before_offset for item in items}
    watermarks: dict[int, int] = {}

    async def send() -> list[KafkaError | None]:
        answers = await workspace.admin.delete_records(topic, offsets)
        watermarks.update({index: answer for index, answer in answers.items() if isinstance(answer, int)})
        return [error if isinstance(error := answers[index], KafkaError) else None for index in offsets]

    def intent(item: Truncation) -> AuditRecord:
        key = f"partition.{item.partition}.earliest"
        return workspace.record(
            Action.RECORDS_DELETE,
            principal=principal,
            topic=topic,
            before={} if item.earliest is None else {key: str(item.earliest)},
            after={key: str(item.before_offset)},
            impact=impact_json(item.lost),
            note=note,
        )

    written = await session.perform([intent(item) for item in items], send) if items else []
    return {
        item.partition: replace(
            item, low_watermark=watermarks.get(item.partition), error=write.error, audit_id=write.record.id
        )
        for item, write in zip(items, written, strict=True)
    }
