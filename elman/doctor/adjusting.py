"""The doctor's checks of what `[extend]`, `[shrink]` and the cap on `segment.ms` need from the cluster."""

from collections.abc import Collection, Iterator, Mapping

from elman.cluster.errors import Denied, KafkaError
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import Listing, LogDir
from elman.cluster.probes import broker_settings
from elman.config.model import Config
from elman.doctor.findings import Finding, Level, grant_command
from elman.policy.durations import MINUTE, format_duration
from elman.state.group_offsets import GroupOffsets, unseen_readers
from elman.state.store import STATE_TOPIC
from elman.sweep.segments import TOO_MANY, count_segments
from elman.text import some_of
from elman.watch.disks import DiskTally
from elman.workspace.workspace import Workspace

CHECK = "adjusting"
_CHECK_INTERVAL = "log.retention.check.interval.ms"
_DEFAULT_CHECK_INTERVAL_MS = 5 * MINUTE
_DELETE_DELAY = "file.delete.delay.ms"


async def check_adjusting(
    admin: KafkaAdmin, workspace: Workspace, listing: Listing, managed: Collection[str]
) -> list[Finding]:
    config, findings = workspace.config, list[Finding]()
    if config.adjusts:
        findings += _check_disks(config, await admin.log_dirs(with_replicas=False))
        if workspace.store.denied:
            message = f"ACLs keep elman from {STATE_TOPIC}, so only this node can undo what it adjusts"
            findings.append(Finding(CHECK, Level.WARNING, message, "Grant the ACLs on elman's own topics"))
    if config.shrink.enabled:
        groups = await workspace.offset_tracker.survey(config.guard.ignore_groups, persist=False)
        findings += _check_readers(config, groups)
        findings.append(await _check_settle(admin, config, listing, managed))
    if config.policy.caps_segments and (segments := await count_segments(workspace, listing, {})):
        level, remedy = (Level.WARNING, TOO_MANY) if segments.is_too_many else (Level.OK, None)
        findings.append(Finding("segments", level, str(segments), remedy))
    return findings


def _check_disks(
    config: Config, by_broker: Mapping[int, tuple[LogDir, ...] | KafkaError]
) -> Iterator[Finding]:
    """Without sight of a disk `[shrink]` does nothing, and `[extend]` works with no limit."""
    effects = ["[shrink] cannot act"] if config.shrink.enabled else []
    effects += ["[extend] knows no disk_limit"] if config.extend.enabled else []
    effect, level = " and ".join(effects), Level.ERROR if config.shrink.enabled else Level.WARNING
    unseen = DiskTally(by_broker).unseen
    if any(isinstance(disk.cause, Denied) for disk in unseen):
        command = grant_command(config.connection, "cluster", "", ["Describe"])
        yield Finding(
            CHECK, level, f"elman lacks Describe on the cluster, so {effect}", "Grant the ACL", command
        )
        return
    for disk in unseen:
        if disk.cause:
            yield Finding(CHECK, level, f"{disk.name} cannot be seen, so {effect} there")
    old = [str(broker) for broker in sorted({disk.broker for disk in unseen if not disk.cause})]
    if old:
        message = f"Broker {some_of(old)} gives no size for its disks, so {effect} there"
        yield Finding(CHECK, level, message, "That needs Kafka 3.3 or newer")
    if not unseen:
        yield Finding(CHECK, Level.OK, "Every live broker says how full its disks are")


def _check_readers(config: Config, groups: GroupOffsets) -> Iterator[Finding]:
    if not (blind := unseen_readers(groups)):
        return
    message = f"[shrink] will cut nothing, since {blind}"
    if groups.error and not isinstance(groups.error, Denied):  # No ACL mends an outage.
        yield Finding(CHECK, Level.ERROR, message)
    else:
        command = grant_command(config.connection, "group", "*", ["Describe"])
        yield Finding(CHECK, Level.ERROR, message, "Let elman describe every group", command)


async def _check_settle(
    admin: KafkaAdmin, config: Config, listing: Listing, managed: Collection[str]
) -> Finding:
    """A cut shows as free space only after the broker's next check, and then its delay before it deletes."""
    delays = await admin.describe_configs(list(managed), [_DELETE_DELAY]) if managed else {}
    values = (found.get(_DELETE_DELAY) for found in delays.values() if not isinstance(found, KafkaError))
    delay_ms = max((int(entry.value) for entry in values if entry and entry.value), default=MINUTE)
    intervals, failure = [], None
    for broker in listing.cluster.brokers:
        try:
            intervals.append(
                int((await broker_settings(admin, broker.id, [_CHECK_INTERVAL]))[_CHECK_INTERVAL])
            )
        except (KafkaError, KeyError, ValueError) as error:
            failure = error
    check_ms = max(intervals + ([_DEFAULT_CHECK_INTERVAL_MS] if failure else []), default=0)
    needed_ms, settle = check_ms + delay_ms, format_duration(config.shrink.settle_ms)
    parts = (
        f"{_CHECK_INTERVAL} ({format_duration(check_ms)}) and {_DELETE_DELAY} ({format_duration(delay_ms)})"
    )
    parts += ", if the former has Kafka's default" if failure else ""
    if config.shrink.settle_ms <= needed_ms:
        message = f"settle ({settle}) does not cover {parts}, so [shrink] would cut again before a cut shows"
        return Finding(
            CHECK, Level.WARNING, message, f"Set settle in [shrink] above {format_duration(needed_ms)}"
        )
    if not failure:
        return Finding(CHECK, Level.OK, f"settle ({settle}) covers the brokers' {parts}")
    command = grant_command(config.connection, "cluster", "", ["DescribeConfigs"])
    remedy = "A broker did not say. Look it up, or let elman read it"
    is_denied = isinstance(failure, Denied)
    return Finding(
        CHECK, Level.NOTICE, f"settle ({settle}) covers {parts}", remedy, command if is_denied else None
    )
