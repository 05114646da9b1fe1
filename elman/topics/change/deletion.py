"""Deleting the oldest records of partitions: a preview, and the audited write. It cannot be undone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from elman.audit.record import Action, AuditRecord
from elman.cluster.errors import KafkaError
from elman.policy.consent import covered_by
from elman.policy.decide import Setting
from elman.policy.guard import Impact
from elman.policy.loss import Cause, Loss, unmeasured
from elman.policy.measured import Needs, cut_impact
from elman.policy.retention import UNLIMITED
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.shapes import AsText, NotInJson, Shape, impact_json
from elman.topics.change.loss import Lossy, loss_message, measure_now, with_unseen_groups
from elman.topics.errors import Conflict, Invalid, NotAsShown
from elman.topics.json_property import json_property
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


async def preview_deletion(workspace: Workspace, topic: str, before: Mapping[int, int]) -> Deletion:
    """`before` gives each partition's first offset to keep. A partition that cannot be cut has its error."""
    if not before:
        raise Invalid("name at least one partition and the offset before which to delete")
    for index, offset in before.items():
        if offset < 0:
            raise Invalid(f"the offset {offset} for partition {index} is negative; give the first to keep")
    if refusal := off_limits(topic):
        raise refusal
    await workspace.connect()
    partitions, admin = len(await layout_of(workspace, topic)), workspace.admin
    topic_id = (await read_ids(admin, [topic]))[topic]
    config = (await admin.describe_configs([topic], KEYS_WITH_LIMITS))[topic]
    setting = setting_of(config)
    if isinstance(setting, Setting) and not setting.deletes:
        raise Conflict(
            f"POLICY_VIOLATION: {topic} is compacted, and Kafka deletes records only where cleanup.policy "
            "has delete. Setting compact,delete also puts its retention in force"
        )
    tiered = [topic] if limits_of(config).tiered else []
    measurements, group_offsets = await measure_now(workspace, {topic: Needs(UNLIMITED, sizes=True)}, tiered)
    measured = measurements[topic]
    cuts = {index: Truncation(index, offset) for index, offset in sorted(before.items())}
    for index in cuts.keys() - range(partitions):
        cuts[index] = replace(cuts[index], error=no_such_partition(topic, index, partitions))
    if isinstance(measured, Unknown):
        losses = (unmeasured(Cause.DELETION, measured),) * any(cut.due for cut in cuts.values())
        return Deletion(topic, tuple(cuts.values()), topic_id, losses=losses)
    extent = measured.extent

    def impact(offsets: Mapping[int, int]) -> Impact:
        cut = {index: max(start, offsets.get(index, 0)) for index, start in extent.start.items()}
        return cut_impact(measured, cut)

    for index in cuts.keys() & extent.end.keys():
        start, end, offset = extent.start[index], extent.end[index], before[index]
        cuts[index] = (
            Truncation(index, offset, start, end, error=out_of_range(topic, index, offset, start, end))
            if offset > end
            else Truncation(index, offset, start, end, impact({index: offset}))
        )
    due = {index: cut.before_offset for index, cut in cuts.items() if cut.due}
    loss = with_unseen_groups(Loss(Cause.DELETION, impact(due)), group_offsets)
    return Deletion(topic, tuple(cuts.values()), topic_id, losses=(loss,) if due else ())


async def delete_records(
    workspace: Workspace, shown: Deletion, *, accept_loss: bool = False, principal: str | None = None
) -> Deletion:
    """Raises Conflict unless the loss is accepted and is still the one that was previewed.

    An offset that was past the end stays refused, even if the log has grown beyond it since.
    """
    topic, cuts = shown.topic, {cut.partition: cut for cut in shown.items}
    if shown.losses and not accept_loss:
        raise Conflict(
            f"{topic}: {loss_message(shown.losses[0])}. It cannot be undone; accept the loss to go ahead"
        )
    if wanted := {cut.partition: cut.before_offset for cut in shown.items if cut.due}:
        await writable(workspace)
        async with writing(workspace) as session:
            now = await preview_deletion(workspace, topic, wanted)
            instead = f" ({loss_message(now.losses[0])})" if now.losses else ""
            changed = f"{topic} or its readers changed meanwhile{instead}. Nothing was deleted"
            if _is_namesake(now, shown):
                raise Conflict(changed)
            if not covered_by(now.losses, shown.losses):
                raise NotAsShown(changed)
            cuts |= {cut.partition: cut for cut in now.items}
            cuts |= await _delete(session, topic, [cut for cut in now.items if cut.due], principal)
    items = (
        cut if cut.due or cut.error else replace(cut, low_watermark=cut.earliest) for cut in cuts.values()
    )
    return replace(shown, items=tuple(items))


def _is_namesake(now: Deletion, shown: Deletion) -> bool:
    if isinstance(now.topic_id, str) and isinstance(shown.topic_id, str):
        return now.topic_id != shown.topic_id
    cuts = {cut.partition: cut for cut in shown.items}
    return any(_went_back(cut, cuts[cut.partition]) for cut in now.items)


def _went_back(now: Truncation, shown: Truncation) -> bool:
    """Offsets only grow, unless the topic was deleted and made again."""
    pairs = (now.earliest, shown.earliest), (now.latest, shown.latest)
    return any(new is not None and old is not None and new < old for new, old in pairs)


async def _delete(
    session: WriteSession, topic: str, cuts: list[Truncation], principal: str | None
) -> dict[int, Truncation]:
    workspace = session.workspace
    lows: dict[int, int] = {}

    async def send() -> list[KafkaError | None]:
        answers = await workspace.admin.delete_records(topic, {c.partition: c.before_offset for c in cuts})
        lows.update({index: low for index, low in answers.items() if isinstance(low, int)})
        return [error if isinstance(error := answers[c.partition], KafkaError) else None for c in cuts]

    def intent(cut: Truncation) -> AuditRecord:
        key = f"partition.{cut.partition}.earliest"
        return workspace.record(
            Action.RECORDS_DELETE,
            principal=principal,
            topic=topic,
            before={} if cut.earliest is None else {key: str(cut.earliest)},
            after={key: str(cut.before_offset)},
            impact=impact_json(cut.lost),
        )

    written = await session.perform([intent(cut) for cut in cuts], send) if cuts else []
    return {
        cut.partition: replace(
            cut, low_watermark=lows.get(cut.partition), error=one.error, audit_id=one.record.id
        )
        for cut, one in zip(cuts, written, strict=True)
    }
