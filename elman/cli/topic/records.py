"""`elman topic records`: reading records, and deleting the oldest."""

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Group, json_option, moment
from elman.cli.output import CHANGED_MEANWHILE, has_terminal
from elman.cli.topic.operation import (
    Operation,
    consent_options,
    deadline_option,
    fail_on,
    topic_argument,
)
from elman.clock import format_time
from elman.config.sizes import format_size
from elman.topics.change.deletion import Deletion, Truncation, delete_records, preview_deletion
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
    elif found.items:
        output.table(
            ("OFFSET", "TIME", "KEY", "HEADERS", "VALUE"), map(_record_row, found.items), right=["OFFSET"]
        )
        if found.next is not None:
            output.say(f"There is more, from --offset {found.next}.")
    else:
        output.say("No committed record is there.")


@records.command()
@topic_argument
@click.option(
    "--partition", "indexes", type=int, metavar="N", multiple=True, required=True, help="May repeat."
)
@click.option(
    "--before-offset",
    "offsets",
    type=int,
    metavar="N",
    multiple=True,
    required=True,
    help="The first offset to keep. One for each --partition, in the same order.",
)
@consent_options
@deadline_option
@json_option
def delete(
    topic: str,
    indexes: tuple[int, ...],
    offsets: tuple[int, ...],
    yes: bool,
    dry_run: bool,
    deadline: int | None,
    as_json: bool,
) -> None:
    """Delete the records before an offset. It cannot be undone, so it shows what would go, and asks.

    \b
    Example:
      elman topic records delete events --partition 0 --before-offset 1000 --partition 1 --before-offset 500
    """
    if len(indexes) != len(offsets):
        raise click.UsageError("give each --partition its own --before-offset")
    if len(set(indexes)) < len(indexes):
        raise click.UsageError("a --partition is named twice")
    operation = Operation(deadline, writes=not dry_run)

    async def work(workspace: Workspace) -> Deletion:
        while True:
            shown = await preview_deletion(workspace, topic, dict(zip(indexes, offsets, strict=True)))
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


def _truncation_row(item: Truncation) -> tuple[str, ...]:
    if item.error:
        return str(item.partition), "", "", item.error.name
    deleted = "?" if item.records is None else f"{item.records:,}"
    low_watermark = "" if item.low_watermark is None else str(item.low_watermark)
    return str(item.partition), deleted, low_watermark, ""


def _record_row(record: RecordView) -> tuple[str, ...]:
    at_ms = record.timestamp_at_ms
    time = "" if at_ms is None or at_ms < 0 else format_time(at_ms)
    headers = " ".join(f"{header.key}={_text(header.value)}" for header in record.headers)
    return str(record.offset), time, _text(record.key) if record.key else "", headers, _text(record.value)


def _text(payload: Payload | None) -> str:
    if payload is None:
        return "(null)"
    text = f"base64:{payload.data}" if payload.encoding == "base64" else payload.data
    return f"{text}... ({format_size(payload.bytes)})" if payload.truncated else text
