"""`elman usage`."""

import sys

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Command, json_option
from elman.cli.output import Cell, Exit
from elman.config.sizes import format_size
from elman.policy.durations import DAY, format_roughly
from elman.watch.reports import report_usage
from elman.watch.usage import By, DiskUsage, UsageItem, UsageReport
from elman.watch.wording import percent

MAX_ROWS = 20
_MAX_AFFORDED_DAYS = 3650
_DISK_HEADERS = ("BROKER", "PATH", "SIZE", "USED", "LOGS", "PER DAY", "OUTLOOK")


@click.command(cls=Command)
@click.option("--by", type=click.Choice([by.value for by in By]), default=By.TENANT.value, show_default=True)
@click.option("--all", "show_all", is_flag=True, help=f"List all, and not only the largest {MAX_ROWS}.")
@json_option
def usage(by: str, show_all: bool, as_json: bool) -> None:
    """Show who fills the brokers' disks, when each will be full, and how many days they afford.

    Bytes are over all replicas. PER DAY is what is written at the higher of the last hour's and day's rates.

    \b
    Example:
      elman usage --by topic
    """
    report = run_reading(lambda workspace: report_usage(workspace, By(by)))
    if as_json:
        output.print_json(report.to_json())
    else:
        _show(report, By(by), show_all=show_all)
    output.warn_once(report.warnings)
    if report.failed:
        sys.exit(Exit.FAILED)


def _show(report: UsageReport, by: By, *, show_all: bool) -> None:
    if items := report.items if show_all else report.items[:MAX_ROWS]:
        total = sum(item.bytes or 0 for item in report.items)
        headers = (by.upper(), "BYTES", "SHARE", "PER DAY")
        output.table(headers, (_row(item, by, total) for item in items), right=headers[1:])
        if rest := report.items[len(items) :]:
            size = format_size(sum(item.bytes or 0 for item in rest))
            output.line(f"... and {len(rest):,} more with {size} (--all lists them all)")
        output.line()
    rows = (_disk_row(disk, report) for disk in report.disks)
    output.table(_DISK_HEADERS, rows, right=_DISK_HEADERS[2:-1])
    if (days := report.afford_days) is not None:
        disks = "The disks in sight" if any(disk.error for disk in report.disks) else "These disks"
        output.line()
        limit = f" of every topic at today's rates, before one is {percent(report.disk_at_ratio)} full."
        output.line((f"{disks} afford {_days(days)}", "bold"), limit)


def _days(days: float) -> str:
    if days > _MAX_AFFORDED_DAYS:
        return "over 10 years"
    return f"{days:,.1f} days" if days >= 1 else format_roughly(int(days * DAY)) if days else "no retention"


def _row(item: UsageItem, by: By, total: int) -> list[Cell]:
    name = {By.TENANT: item.tenant or "(no tenant)", By.TOPIC: item.topic, By.BROKER: item.broker}[by]
    share = percent(item.bytes / total) if total and item.bytes is not None else ""
    return [str(name), _size(item.bytes), share, _size(item.bytes_per_day)]


def _disk_row(disk: DiskUsage, report: UsageReport) -> list[Cell]:
    place = [str(disk.broker), disk.path or ""]
    if disk.used_bytes is None or not disk.total_bytes:
        return [*place, "?", "?", "?", "?", (f"unknown: {disk.error}", "yellow")]
    used = disk.used_bytes / disk.total_bytes
    is_soon = disk.full_at_ms is not None and disk.full_at_ms - report.measured_at_ms <= DAY
    return [
        *place,
        format_size(disk.total_bytes),
        (percent(used), "bold yellow") if used > report.disk_at_ratio else percent(used),
        _size(disk.log_bytes),
        _size(disk.bytes_per_day),
        (disk.outlook or "", "bold yellow") if is_soon else disk.outlook or "",
    ]


def _size(size: int | None) -> str:
    return "?" if size is None else format_size(size)
