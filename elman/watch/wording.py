"""The sentences about risks: a headline that says what is wrong, and advice that says what to do next.

Neither ends with a full stop. Advice that has a command leads up to it.
"""

import math
from typing import NamedTuple

from elman.clock import format_time
from elman.config.sizes import GIB, MIB, format_size
from elman.policy.durations import DAY, HOUR, MAX_DURATION_MS, SECOND, format_duration, format_roughly
from elman.policy.exemptions import Exemption
from elman.policy.guard import Evidence
from elman.policy.retention import Retention
from elman.policy.topic_state import TopicState
from elman.policy.watch.disks import Disk
from elman.policy.watch.lag import Lag
from elman.policy.watch.position import COMMIT_LABELS, Commit
from elman.policy.watch.risks import Overdue, RiskKey, SizeLimit
from elman.policy.watch.settings import RiskKind
from elman.text import count, group_name, some_of

FORECAST_MS = 30 * DAY
"""A disk that will be full later than this is said to grow, with no time."""
_MOSTLY = 0.5
_HEADROOM = 1.25
_EVIDENCE = {
    Evidence.VANISHED: "gone from Kafka, counted at the last offsets that elman saw",
    Evidence.DEPARTED: "left before it ever committed",
}


class Remedy(NamedTuple):
    """What adjusting does about a risk, or would do."""

    sentence: str | None = None
    command: str | None = None
    """It takes the place of the command that sets a retention by hand."""


class Words(NamedTuple):
    headline: str
    advice: str
    command: str | None = None


def percent(share: float) -> str:
    """Only a whole is 100%."""
    return f"{min(round(share * 100), 100 if share >= 1 else 99)}%"


def lag_notes(lag: Lag) -> list[str]:
    """What a reader of the counts must know. Each is a phrase."""
    notes = ["its members have left this topic"] if lag.has_left else []
    if lag.evidence in _EVIDENCE:
        notes.append(_EVIDENCE[lag.evidence])
    own = {at.partition for at in lag.committed}
    missing = [partition for partition, at in lag.uncommitted.items() if at.end and partition not in own]
    is_only_partition = lag.partitions == 1
    for commit, label in COMMIT_LABELS.items():
        partitions = [at.partition for at in lag.committed if at.commit is commit and at.end]
        if commit is Commit.MISSING and lag.evidence is not Evidence.DEPARTED:
            partitions = missing
        if partitions:
            plural = "s" if len(partitions) > 1 else ""
            notes.append(
                label if is_only_partition else f"{label} in partition{plural} {some_of(partitions)}"
            )
    if lag.may_be_markers:
        notes.append("it may be only a transaction marker")
    if lag.undated:
        notes.append("Kafka gives no age for some records")
    return notes


def amount(records: int, lag: Lag) -> str:
    return f"up to {records:,}" if lag.is_upper_limit and records else f"{records:,}"


def unread_expiring(
    lag: Lag, now: int, limit: SizeLimit | None, remedy: Remedy, *, is_disk_filling: bool
) -> Words:
    assert lag.expires_at_ms is not None
    left_ms, by_size = lag.expires_at_ms - now, lag.expires_at_ms == lag.size_due_at_ms
    when = f"expires in {format_roughly(left_ms)}" if left_ms >= SECOND else "may expire at any moment"
    when += ", by retention.bytes" if by_size else ""
    group = group_name(lag.group)
    headline = f"{group} has {amount(lag.unread, lag)} unread in {lag.topic}; the first {when}"
    command = f"elman topic config set {lag.topic} --config {_to_keep_more(lag, limit, by_size=by_size)}"
    command = remedy.command or command
    caution = ", if the disks have room" if is_disk_filling else ""
    return Words(
        headline + _caveats(lag),
        _sentences(_restart(lag), remedy.sentence, f"To gain time now{caution}"),
        command,
    )


def unread_lost(lag: Lag, remedy: Remedy) -> Words:
    headline = lost_records(lag.topic, lag.group, lag.lost, is_upper_limit=lag.is_upper_limit)
    advice = _restart(lag)
    if lag.unread:
        headline += f", and has {amount(lag.unread, lag)} more unread"
        advice += ". With auto.offset.reset=latest it would skip those too"
    return Words(
        headline + _caveats(lag),
        _sentences(advice, remedy.sentence, "To see which offsets are gone"),
        f"elman lag {lag.topic}",
    )


def lost_records(topic: str, group: str, records: int, *, is_upper_limit: bool = False) -> str:
    lost = ("up to " if is_upper_limit else "") + count(records, "unread record")
    return f"{group_name(group)} lost {lost} in {topic}"


def disk_name(broker: int | None, path: str | None, *, is_only_disk: bool) -> str:
    return f"broker {broker}" if is_only_disk else f"broker {broker} ({path})"


def disk_outlook(disk: Disk) -> str:
    """What follows "86% full, ". It speaks of Kafka's measured topics alone."""
    if disk.used_bytes >= disk.total_bytes:
        return "with no room left"
    if (full_in_ms := disk.full_in_ms) <= FORECAST_MS:
        return f"full in {format_roughly(max(SECOND, int(full_in_ms)))}"
    later = percent(disk.used_after(FORECAST_MS) / disk.total_bytes)
    if later == percent(disk.used_ratio):
        return "growth partly unknown" if disk.directory.unrated_bytes else "steady at today's write rates"
    if disk.used_after(math.inf) > disk.used_after(FORECAST_MS):
        return f"{later} in {format_duration(FORECAST_MS)}"
    return f"levelling off at {later}"


def disk_filling(disk: Disk, remedy: str, *, is_only_disk: bool) -> Words:
    directory = disk.directory
    name, use = disk_name(directory.broker, directory.path, is_only_disk=is_only_disk), directory.use
    headline = f"{name} is {percent(disk.used_ratio)} full, {disk_outlook(disk)}"
    if use.bytes < disk.used_bytes * _MOSTLY and disk.full_in_ms > FORECAST_MS:
        return Words(
            f"{headline}; {format_size(disk.used_bytes - use.bytes)} of it is not in this log directory",
            f"A retention can free at most {format_size(use.bytes)}. "
            f"Look for other files on the volume of {directory.path}, or add disk",
        )
    tenant, top = max(directory.tenants.items(), key=lambda item: item[1].bytes_today, default=(None, use))
    if top.bytes_today:
        who = f"tenant {tenant}" if tenant else "topics outside the lanes"
        headline += f"; {who} wrote {percent(top.bytes_today / use.bytes_today)} of today's bytes"
    return Words(headline, f"Add disk, or keep less. {remedy}. To find the bytes", "elman usage --by topic")


def size_limit(topic: str, found: SizeLimit) -> Words:
    limit, reach, needed = format_size(found.limit), format_roughly(found.reach_ms), found.needed_bytes
    room = f"retention.bytes ({limit}) has room for about {reach} of {topic}"
    return Words(
        f"{room}, and its minimum is {found.bounds.min}",
        f"At this rate the minimum takes {format_size(needed)} in a partition. If the disks have room",
        f"elman topic config set {topic} --config {_higher_limit(found.limit, found)}",
    )


def overdue(topic: str, found: Overdue, exemption: Exemption | None, state: TopicState, now: int) -> Words:
    maximum = found.bounds.max
    if found.oldest_at_ms is None:
        what, why = f"may keep records beyond the maximum of {maximum}", _future_stamp(topic, found, now)
    else:
        records = f"{'up to ' if found.config.compacts else ''}{count(found.records, 'record')}"
        age = format_roughly(now - found.oldest_at_ms)
        what = f"keeps {records} beyond the maximum of {maximum}, the oldest {age} old"
        why = _why_overdue(topic, found, exemption, state, now)
    return why._replace(headline=f"{topic} {what}: {why.headline}")


def subject_of(key: RiskKey) -> str:
    """What the risk was, for a sentence about one that has ended or cannot be checked."""
    group = group_name(key.group)
    return {
        RiskKind.UNREAD_EXPIRING: f"unread records of {group} in {key.topic} were about to expire",
        RiskKind.UNREAD_LOST: f"{group} had lost unread records in {key.topic}",
        RiskKind.DISK_FILLING: f"broker {key.broker} ({key.path}) was filling",
        RiskKind.SIZE_LIMIT: f"retention.bytes had no room for the minimum of {key.topic}",
        RiskKind.OVERDUE: f"{key.topic} kept records beyond its maximum",
    }[key.kind]


def unchecked(key: RiskKey) -> Words:
    headline = f"{subject_of(key)} when last seen, and that cannot be checked now"
    return Words(headline, "Take it that this still holds. To see what is in the way", "elman doctor")


def _sentences(*sentences: str | None) -> str:
    return ". ".join(filter(None, sentences))


def _restart(lag: Lag) -> str:
    group = group_name(lag.group)
    if lag.evidence in _EVIDENCE:
        return f"Bring {group} back or, if it is gone for good, add it to ignore_groups in [guard]"
    return f"Get {group} reading"


def _caveats(lag: Lag) -> str:
    """A risk's own words say that a commit is before the log's start, so that note is left out."""
    notes = [note for note in lag_notes(lag) if not note.startswith(COMMIT_LABELS[Commit.BEFORE_START])]
    return f" ({'; '.join(notes)})" if notes else ""


def _to_keep_more(lag: Lag, limit: SizeLimit | None, *, by_size: bool) -> str:
    """The arguments of a change that keeps the topic's records for longer, and that no sweep undoes."""
    assert lag.config and lag.bounds
    if by_size:
        return _higher_limit(lag.config.size_limit, limit)
    now, maximum = lag.config.longest, lag.bounds.max
    if now.ms * _HEADROOM <= maximum.ms < math.inf:
        return f"retention.ms={maximum}"
    longer = max(lag.bounds.min, Retention(min(2 * now.ms, MAX_DURATION_MS)))
    return f"retention.ms={longer}" + (" --exempt-for 7d --reason TEXT" if longer > maximum else "")


def _higher_limit(size: float, found: SizeLimit | None) -> str:
    """A round `retention.bytes`. Both risks of a topic give the same, so neither advice undoes the other."""
    size = max(2 * size, found.needed_bytes * _HEADROOM if found else 0)
    unit, name = (GIB, "GiB") if size > 10 * GIB else (MIB, "MiB")
    return f"retention.bytes={max(1, math.ceil(size / unit))}{name}"


def _why_overdue(
    topic: str, found: Overdue, exemption: Exemption | None, state: TopicState, now: int
) -> Words:
    """Its headline is the cause. Each command that can lose records shows the loss and asks first."""
    config, maximum = found.config, found.bounds.max
    delete = f"elman topic records delete {topic} --older-than {maximum}"
    if not (config.deletes or config.compacts):
        command = f"elman topic config set {topic} --config cleanup.policy=delete"
        return Words("its cleanup.policy is empty, so Kafka keeps every record", "If they may go", command)
    if not config.deletes:
        command = f"elman topic config set {topic} --config cleanup.policy=compact,delete"
        return Words("compaction keeps the last record of each key for ever", "If old keys may go", command)
    if config.longest > maximum and exemption:
        until = format_time(exemption.expires_at_ms)
        cause = f"an exemption keeps its retention at {config.longest} until {until}"
        return Words(cause, f"If {exemption.principal} no longer needs those records", delete)
    if config.longest > maximum and state.adjustment and not state.hold:
        group = group_name(state.adjustment.group)
        cause = f"an extension for {group} keeps its retention at {config.longest}"
        return Words(cause, "The ceiling of [extend] allows that. To see its end", f"elman explain {topic}")
    if config.longest > maximum:
        keeper = "a hold" if state.hold else "a hold, or a sweep that has not run,"
        cause = f"{keeper} keeps its retention at {config.longest}"
        return Words(cause, "To see what the cut waits for", f"elman explain {topic}")
    if found.future:
        return _future_stamp(topic, found, now)
    cause = "a segment expires only with its newest record"
    room_ms = int(max(HOUR, min(DAY, maximum.ms - config.longest.ms)))
    if not room_ms < config.segment_ms < math.inf:
        return Words(f"{cause}, and only at the broker's next check", "To delete them now", delete)
    cap = f"segment.ms_max={format_duration(room_ms)} in [kafka] would keep new segments short"
    advice = f"{cap}. To delete those records now"
    return Words(f"{cause}, and segment.ms is {format_duration(int(config.segment_ms))}", advice, delete)


def _future_stamp(topic: str, found: Overdue, now: int) -> Words:
    assert found.future
    partition, ahead = found.future
    stamp = (
        f"offset {ahead.offset} of partition {partition} is stamped {format_roughly(int(ahead.at_ms) - now)}"
    )
    return Words(
        f"{stamp} in the future, and its segment and all later ones wait for that time",
        "Fix the producer's clock. A size limit gets past such a segment",
        f"elman topic config set {topic} --config retention.bytes=SIZE",
    )
