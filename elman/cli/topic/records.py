"""`elman topic records`: reading records, and deleting the oldest."""

from dataclasses import replace

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Group, duration_with_unit, json_option, moment
from elman.cli.output import CHANGED_MEANWHILE, has_terminal
from elman.cli.topic.operation import (
    Operation,
    conclude,
    consent_options,
    deadline_option,
    fail_on,
    topic_argument,
    topics_argument,
    warn_of_notes,
)
from elman.clock import format_time
from elman.config.sizes import format_size
from elman.policy.durations import format_duration
from elman.policy.guard import Freed
from elman.sweep.notes import format_freed
from elman.text import count
from elman.topics.change.deletion import Deletion, Truncation, delete_records, preview_deletion
from elman.topics.change.old_records import OldRecords, Purge, delete_old_records, preview_old_records
from elman.topics.errors import NotAsShown
from elman.topics.read.records import LIMIT, Payload, RecordView, list_records
from elman.workspace.workspace import Workspace

MAX_RECORDS = 10_000


@click.group(cls=Group)
def records() -> None:
    """Read records, or delete the oldest.

    \b
    Example:
      elman topic records list events --partition 0 --limit 5
    """


@records.command("list")
@topic_argument
@click.option("--partition", type=int, metavar="N", required=True, help="Counted from 0.")
@click.option("--offset", type=int, metavar="N", help="Start here, rather than at the earliest.")
@click.option("--timestamp", type=moment, metavar="TIME", help="Start at a time: 2h (ago), ISO or epoch ms.")
@click.option("--limit", type=click.IntRange(1, MAX_RECORDS), metavar="N", default=LIMIT, show_default=True)
@json_option
def list_(
    topic: str, partition: int, offset: int | None, timestamp: int | None, limit: int, as_json: bool
) -> None:
    """Show committed records. It joins no group and commits nothing.

    \b
    Example:
      elman topic records list events --partition 0 --timestamp 2h --limit 5
    """
    found = run_reading(
        lambda workspace: list_records(
            workspace, topic, partition, offset=offset, timestamp_ms=timestamp, limit=limit
        )
    )
    if as_json:
        output.print_json(found.to_json())
        return
    if found.items:
        output.table(
            ("OFFSET", "TIME", "KEY", "HEADERS", "VALUE"), map(_record_row, found.items), right=["OFFSET"]
        )
    if found.next is not None:
        output.say(f"There is more, from --offset {found.next}.")
    elif found.open_transaction_offset is not None:
        output.say(f"An open transaction hides the records from offset {found.open_transaction_offset} on.")
    elif not found.items:
        output.say("No committed record is there.")


@records.command()
@topics_argument
@click.option(
    "--older-than", type=duration_with_unit, metavar="DURATION", help="By timestamp, in every partition."
)
@click.option("--partition", "indexes", type=int, metavar="N", multiple=True, help="May repeat.")
@click.option(
    "--before-offset",
    "offsets",
    type=int,
    metavar="N",
    multiple=True,
    help="The first offset to keep. One for each --partition, in the same order.",
)
@consent_options
@deadline_option
@json_option
def delete(
    topics: tuple[str, ...],
    older_than: int | None,
    indexes: tuple[int, ...],
    offsets: tuple[int, ...],
    yes: bool,
    dry_run: bool,
    deadline: int | None,
    as_json: bool,
) -> None:
    """Delete records by age or by offset. It cannot be undone, so it shows what would go, and asks.

    With --older-than a TOPIC may be a pattern. Offsets are for one topic.

    \b
    Example:
      elman topic records delete 'events.acme.*' --older-than 7d
      elman topic records delete events --partition 0 --before-offset 1000 --partition 1 --before-offset 500
    """
    operation = Operation(deadline, writes=not dry_run)
    if older_than is not None:
        if indexes or offsets:
            raise click.UsageError("--older-than does not go with --partition or --before-offset")
        _delete_by_age(operation, topics, older_than, yes=yes, dry_run=dry_run, as_json=as_json)
        return
    if not indexes and not offsets:
        raise click.UsageError("give --older-than 7d, or --partition and --before-offset")
    if len(topics) > 1:
        raise click.UsageError("--partition and --before-offset are for one topic")
    if len(indexes) != len(offsets):
        raise click.UsageError("give each --partition its own --before-offset")
    if len(set(indexes)) < len(indexes):
        raise click.UsageError("a --partition is named twice")
    before = dict(zip(indexes, offsets, strict=True))
    _delete_by_offset(operation, topics[0], before, yes=yes, dry_run=dry_run, as_json=as_json)


def _delete_by_offset(
    operation: Operation, topic: str, before: dict[int, int], *, yes: bool, dry_run: bool, as_json: bool
) -> None:
    async def work(workspace: Workspace) -> Deletion:
        while True:
            shown = await preview_deletion(workspace, topic, before)
            operation.consent({topic: shown.losses}, yes=yes)
            try:
                return shown if dry_run else await delete_records(workspace, shown, accept_loss=True)
            except NotAsShown:
                if yes or not has_terminal():
                    raise
                output.say(CHANGED_MEANWHILE)

    done = operation.run(work)
    if as_json:
        output.print_json(done.to_json() | {"dryRun": dry_run})
    else:
        headers = ("PARTITION", "WOULD DELETE" if dry_run else "DELETED", "LOW WATERMARK", "ERROR")
        output.table(headers, map(_truncation_row, done.items), right=headers[:3])
    fail_on([item.error for item in done.items if item.error])


def _delete_by_age(
    operation: Operation, topics: tuple[str, ...], age_ms: int, *, yes: bool, dry_run: bool, as_json: bool
) -> None:
    async def work(workspace: Workspace) -> Purge:
        shown = await preview_old_records(workspace, topics, age_ms)
        if any(item.losses for item in shown.items):
            before = format_time(shown.cutoff_ms)
            output.say(f"Old means older than {format_duration(age_ms)}, so stamped before {before}.")
        warn_of_notes(shown.items)
        operation.consent({item.topic: item.losses for item in shown.items}, yes=yes)
        if dry_run:
            return shown
        with output.progress() as progress:
            done = await delete_old_records(workspace, shown, accept_loss=True, progress=progress)
        while has_terminal() and not yes:
            left = [replace(item, error=None) for item in done.items if isinstance(item.error, NotAsShown)]
            if not left:
                break
            output.say(CHANGED_MEANWHILE)
            if not operation.consent_to_more({item.topic: item.losses for item in left}):
                break
            retried = await delete_old_records(workspace, replace(done, items=tuple(left)), accept_loss=True)
            done = done.updated(retried.items)
        return done

    purge = operation.run(work)
    if as_json:
        output.print_json(purge.to_json() | {"dryRun": dry_run})
    else:
        _show_purge(purge, dry_run)
    failures = {
        f"{item.topic}: {part.error}" if part.error.topic != item.topic else str(part.error): None
        for item in purge.items
        for part in item.items
        if part.error
    }
    conclude(purge.items, purge.unmatched, list(failures))


def _show_purge(purge: Purge, dry_run: bool) -> None:
    changed = [item for item in purge.items if item.records]
    if changed:
        headers = ("TOPIC", "PARTITIONS", "WOULD DELETE" if dry_run else "DELETED", "FREES")
        output.table(headers, map(_old_records_row, changed), right=headers[1:3])
    up_to = "up to " if any(map(_is_upper_limit, changed)) else ""
    summary = (
        f"{'Would delete' if dry_run else 'Deleted'} {up_to}{count(purge.records, 'record')} older than "
        f"{format_duration(purge.older_than_ms)} (before {format_time(purge.cutoff_ms)})"
    )
    if changed:
        summary += f" from {count(len(changed), 'topic')}"
    if failed := sum(item.has_failed for item in purge.items):
        summary += f"; {count(failed, 'topic')} {'would fail' if dry_run else 'failed'}"
    output.line(f"{summary}.")


def _old_records_row(item: OldRecords) -> tuple[str, ...]:
    impacts = [part.lost for part in item.items if part.lost and part.records and not part.error]
    freed = [impact.freed for impact in impacts if impact.freed]
    return (
        item.topic,
        f"{len(impacts):,} of {len(item.items):,}",
        f"{'up to ' if _is_upper_limit(item) else ''}{item.records:,}",
        format_freed(sum(freed, Freed())) if len(freed) == len(impacts) else "?",
    )


def _is_upper_limit(item: OldRecords) -> bool:
    return item.impact is not None and item.impact.at_most


def _truncation_row(item: Truncation) -> tuple[str, ...]:
    if item.error:
        return str(item.partition), "", "", item.error.name
    deleted = "?" if item.records is None else f"{item.records:,}"
    if item.records and item.lost and item.lost.at_most:
        deleted = f"up to {deleted}"
    low_watermark = "" if item.low_watermark is None else str(item.low_watermark)
    return str(item.partition), deleted, low_watermark, ""


def _record_row(record: RecordView) -> tuple[str, ...]:
    at_ms = record.timestamp_at_ms
    time = "" if at_ms is None or at_ms < 0 else format_time(at_ms)
    headers = " ".join(f"{header.key}={_text(header.value)}" for header in record.headers)
    headers += f" and {record.omitted_headers:,} more" if record.omitted_headers else ""
    return str(record.offset), time, _text(record.key) if record.key else "", headers, _text(record.value)


def _text(payload: Payload | None) -> str:
    if payload is None:
        return "(null)"
    text = f"base64:{payload.data}" if payload.encoding == "base64" else payload.data
    return f"{text}... ({format_size(payload.bytes)})" if payload.truncated else text
