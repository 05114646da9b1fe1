"""`elman lag`."""

import sys
from collections.abc import Iterator, Sequence

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Command, json_option
from elman.cli.output import Cell, Exit
from elman.policy.durations import SECOND, format_roughly
from elman.policy.rules import is_pattern
from elman.policy.watch.position import COMMIT_LABELS, Commit
from elman.text import group_name
from elman.watch.lag import GroupLag, LagReport
from elman.watch.reports import report_lag

MAX_CAUGHT_UP_ROWS = 20
"""Groups that have caught up are listed only if there are at most this many."""
_HEADERS = ("TOPIC", "GROUP", "UNREAD", "LOST", "FIRST EXPIRES", "NOTE")
_PARTITION_HEADERS = ("TOPIC", "GROUP", "PARTITION", "EARLIEST", "COMMIT", "LATEST", "UNREAD", "LOST", "NOTE")


@click.command(cls=Command)
@click.argument("topics", metavar="[TOPIC]...", nargs=-1)
@click.option(
    "--partitions", is_flag=True, help="Show each partition's commit, as for a topic named in full."
)
@click.option("--all", "show_all", is_flag=True, help="List every group, however many have caught up.")
@json_option
def lag(topics: tuple[str, ...], partitions: bool, show_all: bool, as_json: bool) -> None:
    """Show what each consumer group has yet to read, when it expires, and what the group has lost.

    A TOPIC may be a pattern, and need not be managed. Without any, it shows the managed topics.

    \b
    Example:
      elman lag 'received.acme.*'
    """
    report = run_reading(lambda workspace: report_lag(workspace, topics))
    if as_json:
        output.print_json(report.to_json())
    else:
        are_named = bool(topics) and not any(map(is_pattern, topics))
        _show(report, partitions=partitions or are_named, show_all=show_all)
    output.warn_once(report.warnings)
    if report.failed:
        sys.exit(Exit.FAILED)


def _show(report: LagReport, *, partitions: bool, show_all: bool) -> None:
    if not report.items:
        output.line("elman sees no consumer group on these topics, apart from any in ignore_groups.")
        return
    behind = [item for item in report.items if item.unread or item.lost]
    caught_up = len(report.items) - len(behind)
    hide = caught_up > MAX_CAUGHT_UP_ROWS and not show_all
    if rows := behind if hide else report.items:
        output.table(_HEADERS, (_row(item, report.measured_at_ms) for item in rows), right=("UNREAD", "LOST"))
        output.line()
        if partitions:
            output.table(_PARTITION_HEADERS, _partition_rows(rows), right=_PARTITION_HEADERS[2:-1])
            output.line()
    rest = " (--all lists them all)" if hide else ""
    output.line((f"{len(behind):,} behind, {caught_up:,} caught up", "bold"), rest)


def _row(item: GroupLag, now: int) -> list[Cell]:
    expires = ""
    if item.expires_at_ms is not None:
        left_ms = item.expires_at_ms - now
        expires = f"in {format_roughly(left_ms)}" if left_ms >= SECOND else "at any moment"
    elif item.unread:
        expires = "unknown" if item.undated else "not by time"
    lost: Cell = (_amount(item.lost, item), "bold red") if item.lost else "0"
    return [
        item.topic,
        group_name(item.group),
        _amount(item.unread, item),
        lost,
        expires,
        "; ".join(item.notes),
    ]


def _amount(records: int, item: GroupLag) -> str:
    return f"up to {records:,}" if item.at_most and records else f"{records:,}"


def _partition_rows(items: Sequence[GroupLag]) -> Iterator[list[Cell]]:
    for item in items:
        for at in item.partitions:
            offsets = (
                at.partition,
                at.earliest_offset,
                "-" if at.committed is None else at.committed,
                at.latest_offset,
            )
            note = COMMIT_LABELS.get(at.commit, "")
            if at.commit is Commit.IN_LOG and at.committed != at.latest_offset - at.unread:
                note = "at a transaction marker"
            yield [
                item.topic,
                group_name(item.group),
                *map(str, offsets),
                f"{at.unread:,}",
                f"{at.lost:,}",
                note,
            ]
