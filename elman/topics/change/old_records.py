"""Deleting the records that are older than an age, in many topics: the preview and the audited write.

The preview fixes the cut-off and the offsets. The write may stop short of them, and never passes them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from elman.clock import format_time, now_ms
from elman.cluster.errors import KafkaError
from elman.policy.consent import covered_by
from elman.policy.durations import format_duration, format_roughly
from elman.policy.exemptions import covering
from elman.policy.measured import Measured, Needs
from elman.policy.retention import UNLIMITED, Retention
from elman.policy.unknown import Unknown
from elman.shapes import AsText, NotInJson, Shape, json_property
from elman.sweep import notes
from elman.tasks import batched
from elman.text import count, some_of
from elman.topics.change.deletion import (
    Deletion,
    Truncation,
    offsets_fell,
    only_compacts,
    truncate,
    with_losses,
)
from elman.topics.change.loss import losses_message, measure_now
from elman.topics.change.old_offsets import Boundary, find_boundaries, read_while_old
from elman.topics.errors import Conflict, Failure, Invalid, NeedsConsent, NotAsShown, Remedy
from elman.topics.targets import off_limits, select, with_suggestions, writable
from elman.workspace.describe import KEYS_WITH_LIMITS, StorageLimits, limits_of, read_ids
from elman.workspace.measure import FUTURE_MS
from elman.workspace.workspace import Workspace
from elman.workspace.write import WRITE_BATCH, writing

MAX_READ = 10_000
"""The most records at a partition's end that are read because Kafka's search cannot date them."""

_TO_BE_READ = (
    "Kafka's search by time cannot date the last records. They are read first, and go only if they are old."
)
_BY_OFFSET = "`topic records list` shows them, and --before-offset deletes them"


@dataclass(frozen=True, kw_only=True)
class OldRecords(Deletion):
    """What deleting its old records would do to one topic, or what it did. `items` are its partitions."""

    notes: tuple[str, ...] = ()
    error: AsText[Failure] | None = None
    """Why the whole topic is left alone. A partition can also have an error of its own."""
    read_from: NotInJson[Mapping[int, int]] = field(default_factory=dict)
    """In these partitions, the records from this offset on must be read before they may be deleted."""
    limits: NotInJson[StorageLimits] = field(default_factory=StorageLimits)

    @json_property
    def records(self) -> int:
        return 0 if self.error else sum(item.records or 0 for item in self.items if not item.error)

    @property
    def has_failed(self) -> bool:
        return bool(self.error) or any(item.error for item in self.items)


@dataclass(frozen=True)
class Purge(Shape):
    older_than_ms: int
    cutoff_ms: int
    """Records that are stamped before this time are old."""
    items: tuple[OldRecords, ...]
    unmatched: tuple[str, ...] = ()
    """The patterns that match no topic."""

    @json_property
    def records(self) -> int:
        return sum(item.records for item in self.items)

    def updated(self, items: Iterable[OldRecords]) -> "Purge":
        """A copy in which these items replace those of the same topics."""
        by_topic = {item.topic: item for item in (*self.items, *items)}
        return replace(self, items=tuple(by_topic.values()))


async def preview_old_records(workspace: Workspace, topics: Sequence[str], older_than_ms: int) -> Purge:
    """`topics` are names or patterns. A topic that is refused or cannot be measured gets an error."""
    if older_than_ms <= 0:
        raise Invalid("the age must be above zero")
    await workspace.connect()
    names, unmatched = await select(workspace, topics)
    cutoff_ms = Retention(older_than_ms).cutoff_ms(now_ms())
    items = await _identify(workspace, names)
    limits = {topic: item.limits for topic, item in items.items() if not item.error}
    if limits:
        needs = dict.fromkeys(limits, Needs(UNLIMITED, sizes=True))
        measurements, group_offsets = await measure_now(workspace, needs, limits)
        extents = {topic: one.extent for topic, one in measurements.items() if isinstance(one, Measured)}
        boundaries = await find_boundaries(workspace.admin, extents, cutoff_ms)
        for topic, measured in measurements.items():
            if isinstance(measured, Unknown):
                items[topic] = replace(items[topic], error=_failure(topic, measured))
            elif isinstance(found := boundaries[topic], KafkaError):
                items[topic] = replace(items[topic], error=found)
            else:
                item = with_losses(_planned(items[topic], measured, found), measured, group_offsets)
                items[topic] = _with_warnings(workspace, item, older_than_ms)
    return Purge(older_than_ms, cutoff_ms, tuple(items.values()), tuple(unmatched))


async def delete_old_records(
    workspace: Workspace,
    shown: Purge,
    *,
    accept_loss: bool = False,
    principal: str | None = None,
    progress: Callable[[str, int, int], None] = lambda step, done, total: None,
) -> Purge:
    """Carry out a preview. Raises NeedsConsent if it has a loss that is not accepted.

    A topic is left as it is, with a Conflict as its error, if it was recreated or if a group that was not
    shown would lose records.
    """
    due = [item for item in shown.items if item.losses and not item.error]
    if due and not accept_loss:
        raise NeedsConsent(due[0].topic, losses_message(due[0].losses), Remedy.ACCEPT_DELETION)
    if due:
        await writable(workspace)
    note = f"Older than {format_duration(shown.older_than_ms)}, so before {format_time(shown.cutoff_ms)}."
    results: list[OldRecords] = []
    for batch in batched(due, WRITE_BATCH):
        try:
            checked = await _check_again(workspace, batch, shown.cutoff_ms)
        except KafkaError as error:  # It is not raised, because the earlier batches must be reported.
            checked = [replace(item, error=error) for item in batch]
        for item in checked:
            progress("Deleting", len(results), len(due))
            results.append(item if item.error else await _delete(workspace, item, principal, note))
    done = shown.updated(results)
    return done.updated(map(_with_low_watermarks, done.items))


async def _identify(workspace: Workspace, names: Sequence[str]) -> dict[str, OldRecords]:
    """Each topic's id and limits, or why none of its records may be deleted."""
    admin = workspace.admin
    ids = await read_ids(admin, names)
    configs = await with_suggestions(workspace, await admin.describe_configs(names, KEYS_WITH_LIMITS))
    items = {}
    for topic in names:
        config = configs[topic]
        refusal = config if isinstance(config, KafkaError) else only_compacts(topic, config)
        items[topic] = OldRecords(
            topic, (), ids[topic], error=off_limits(topic) or refusal, limits=limits_of(config)
        )
    return items


def _planned(item: OldRecords, measured: Measured, boundaries: Mapping[int, Boundary]) -> OldRecords:
    """Choose each partition's offset, and say which records stay although they may be old."""
    extent, before = measured.extent, dict(measured.extent.start)
    read_from, undated, remarks = {}, [], []
    for index, boundary in boundaries.items():
        before[index] = boundary.old_before
        gap, name = boundary.undated_before - boundary.old_before, f"partition {index}"
        if gap and boundary.old_before == extent.start[index]:
            # Compaction leaves the offsets before the first record empty.
            undated += [] if measured.compacted and boundary.young else [index]
        elif 0 < gap <= MAX_READ:
            read_from[index], before[index] = boundary.old_before, boundary.undated_before
        elif gap:
            remarks.append(
                f"In {name}, Kafka cannot date the last {gap:,} records, so they stay; {_BY_OFFSET}."
            )
        remarks += _why_more_may_be_old(name, boundary, extent.end[index])
    error = _undated_error(undated) if undated else None
    items = [Truncation(index, before[index], error=error if index in undated else None) for index in before]
    remarks += [_TO_BE_READ] if read_from else []
    return replace(item, items=tuple(items), read_from=read_from, notes=tuple(remarks))


def _why_more_may_be_old(name: str, boundary: Boundary, end: int) -> list[str]:
    if boundary.open_transaction:
        return [f"In {name}, an open transaction keeps the records from offset {boundary.undated_before} on."]
    young = boundary.young
    if young is None or young.at_ms < now_ms() + FUTURE_MS or young.offset + 1 >= end:
        return []
    ahead = format_roughly(young.at_ms - now_ms())
    return [
        f"In {name}, offset {young.offset} is stamped {ahead} in the future. "
        f"The {count(end - young.offset - 1, 'record')} behind it may be old, and will stay; {_BY_OFFSET}."
    ]


def _undated_error(indexes: Sequence[int]) -> KafkaError:
    names = f"partition{'s' if len(indexes) > 1 else ''} {some_of([str(index) for index in indexes])}"
    return KafkaError(
        "AGE_UNKNOWN",
        f"AGE_UNKNOWN: nothing is deleted in {names}, where Kafka's search by time cannot date the records. "
        "They have no timestamp, or the broker has yet to remove the segments of an earlier deletion, which "
        "takes up to 5 minutes by default",
    )


def _with_warnings(workspace: Workspace, item: OldRecords, older_than_ms: int) -> OldRecords:
    """Mark a count that reading may still lower, and warn of an age below the minimum of the topic's rule."""
    if item.read_from:
        losses = [
            replace(loss, impact=replace(loss.impact, at_most=True), at_most=True) if loss.impact else loss
            for loss in item.losses
        ]
        item = replace(item, losses=tuple(losses))
    rule = workspace.config.policy.rule_for(item.topic)
    if not item.losses or rule is None or Retention(older_than_ms) >= rule.bounds.min:
        return item
    if exemption := covering(workspace.exemptions.active(now_ms()), item.topic):
        return replace(item, notes=(notes.exempt(exemption), *item.notes))
    below = (
        f"{format_duration(older_than_ms)} is below the minimum of rule {rule.name} ({rule.bounds.min}), so "
        "this deletes records that the policy keeps."
    )
    return replace(item, notes=(below, *item.notes))


async def _check_again(workspace: Workspace, shown: Sequence[OldRecords], cutoff_ms: int) -> list[OldRecords]:
    """Measure the topics again, at offsets no later than those shown. A changed topic gets an error."""
    dated = [await _read_undated(workspace, item, cutoff_ms) for item in shown]
    limits = {item.topic: item.limits for item in shown}
    needs = dict.fromkeys(limits, Needs(UNLIMITED, sizes=True))
    measurements, group_offsets = await measure_now(workspace, needs, limits)
    # A log that has lost its end to an unclean election can hold young records at offsets that were old.
    young = await workspace.admin.search_by_time(
        {item.topic: {part.partition: cutoff_ms for part in item.items if part.due} for item in shown}
    )
    checked = []
    for before, item in zip(shown, dated, strict=True):
        topic, measured, found = item.topic, measurements[item.topic], young[item.topic]
        if isinstance(measured, Unknown):
            checked.append(replace(before, error=_failure(topic, measured)))
        elif isinstance(found, KafkaError):
            checked.append(replace(before, error=found))
        else:
            stops = {index: first.offset for index, first in found.items() if first}
            checked.append(_confirmed(with_losses(_lowered(item, stops), measured, group_offsets), before))
    return checked


async def _read_undated(workspace: Workspace, item: OldRecords, cutoff_ms: int) -> OldRecords:
    """Read the records that Kafka's search could not date, and keep those that are not shown to be old."""
    stops, remarks = {}, [note for note in item.notes if note != _TO_BE_READ]
    for part in item.items:
        index, end = part.partition, part.before_offset
        if (start := item.read_from.get(index)) is None:
            continue
        try:
            stops[index] = await read_while_old(workspace.admin, item.topic, index, start, end, cutoff_ms)
        except KafkaError as error:
            stops[index] = start
            last = count(end - start, "record")
            remarks.append(f"In partition {index}, the last {last} could not be read, and will stay: {error}")
    return replace(_lowered(item, stops), read_from={}, notes=tuple(remarks))


def _lowered(item: OldRecords, stops: Mapping[int, int]) -> OldRecords:
    parts = (
        replace(part, before_offset=min(part.before_offset, stops.get(part.partition, part.before_offset)))
        for part in item.items
    )
    return replace(item, items=tuple(parts))


def _confirmed(fresh: OldRecords, shown: OldRecords) -> OldRecords:
    """The fresh preview, with a Conflict as its error unless the consent to `shown` covers it."""
    if offsets_fell(fresh, shown):
        return replace(shown, error=_recreated(shown.topic))
    if not covered_by(fresh.losses, shown.losses):
        more = f"{fresh.topic}: more would be lost than was shown: {losses_message(fresh.losses)}. Try again"
        return replace(fresh, error=NotAsShown(more))
    return fresh


async def _delete(workspace: Workspace, item: OldRecords, principal: str | None, note: str) -> OldRecords:
    """The lock is taken for each topic, so that a long list keeps no sweep's correction waiting."""
    if not (due := [part for part in item.items if part.due]):
        return item
    try:
        async with writing(workspace) as session:
            topic_id = (await read_ids(workspace.admin, [item.topic]))[item.topic]
            if isinstance(item.topic_id, str) and isinstance(topic_id, Unknown):
                return replace(item, error=_failure(item.topic, topic_id))
            if isinstance(item.topic_id, str) and topic_id != item.topic_id:
                return replace(item, error=_recreated(item.topic))
            done = await truncate(session, item.topic, due, principal, note)
    except KafkaError as error:
        return replace(item, error=error)
    return replace(item, items=tuple(done.get(part.partition, part) for part in item.items))


def _with_low_watermarks(item: OldRecords) -> OldRecords:
    """Give the partitions that had nothing to delete their earliest offset."""
    parts = (
        part if part.due or part.error else replace(part, low_watermark=part.earliest) for part in item.items
    )
    return replace(item, items=tuple(parts))


def _recreated(topic: str) -> Conflict:
    return Conflict(f"{topic} was made again meanwhile, or has lost its last records. Nothing was deleted")


def _failure(topic: str, why: Unknown) -> Failure:
    return why.cause if isinstance(why.cause, KafkaError) else Conflict(f"{topic}: {why}")
