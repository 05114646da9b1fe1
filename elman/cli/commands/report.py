"""`elman report`."""

import sys

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Command, end_moment, json_option, moment
from elman.cli.output import Cell, Exit
from elman.policy.report.verdict import Verdict
from elman.policy.rules import checked_tenant
from elman.report import wording
from elman.report.as_csv import as_csv
from elman.report.as_html import as_html
from elman.report.make import BadPeriod, make_report
from elman.report.shape import RetentionReport, TopicReport

MAX_UNWATCHED = 20
MAX_EVENTS = 10
_STYLES = {Verdict.PASS: "green", Verdict.FAIL: "bold red", Verdict.UNKNOWN: "yellow"}


@click.command(cls=Command)
@click.option("--tenant", type=checked_tenant, metavar="NAME", help="Only this tenant's topics.")
@click.option("--from", "from_ms", type=moment, metavar="DATE", help="Default: 30 days before the end.")
@click.option("--to", "to_ms", type=end_moment, metavar="DATE", help="That day is included. Default: now.")
@json_option
@click.option("--csv", "is_csv", is_flag=True, help="Print CSV, one row for each topic.")
@click.option("--html", "is_html", is_flag=True, help="Print one page that needs no other file.")
@click.option("--check", is_flag=True, help="Exit 3 unless every topic passes.")
def report(
    tenant: str | None,
    from_ms: int | None,
    to_ms: int | None,
    as_json: bool,
    is_csv: bool,
    is_html: bool,
    check: bool,
) -> None:
    """Show whether records were kept at least the minimum and no longer than the maximum.

    A topic passes only if a daemon watched it for the whole period. A DATE is in UTC, and may also be a
    time, or 7d for a week ago.

    \b
    Example:
      elman report --tenant acme --from 2026-07-01 --to 2026-09-30 --html > acme-q3.html
    """
    if as_json + is_csv + is_html > 1:
        raise click.UsageError("choose one of --json, --csv and --html")
    try:
        made = run_reading(lambda workspace: make_report(workspace, tenant, from_ms, to_ms))
    except BadPeriod as error:
        raise click.UsageError(str(error)) from None
    if as_json:
        output.print_json(made.to_json())
    elif is_csv or is_html:
        click.echo((as_csv(made) if is_csv else as_html(made)).encode(), nl=False)
    else:
        _show(made)
    output.warn_once(made.warnings)
    if tenant and made.complete and not made.items:
        output.warn(f"no topic of tenant {tenant} is known for this period; case matters")
    if not made.complete:
        sys.exit(Exit.FAILED)
    if check and made.verdict is not Verdict.PASS:
        sys.exit(Exit.ATTENTION)


def _show(made: RetentionReport) -> None:
    output.line((wording.title(made), "bold"))
    if made.items:
        output.line()
        headers = [header.upper() for header in wording.HEADERS]
        output.table(headers, map(_row, made.items), right=headers[4:])
    for item in made.items:
        _show_details(item)
    if made.unwatched:
        output.line()
        output.line(("No node watched", "bold"))
        for gap in made.unwatched[:MAX_UNWATCHED]:
            output.line(f"  {wording.period(gap)}")
        if (more := len(made.unwatched) - MAX_UNWATCHED) > 0:
            output.line(f"  ... and {more:,} more (--html and --json list them all)")
    output.line()
    output.line((made.headline, _STYLES[made.verdict]))
    output.paragraph(wording.LIMITS)


def _row(item: TopicReport) -> list[Cell]:
    verdict, *rest = wording.row(item)
    return [(verdict, _STYLES[item.verdict]), *rest]


def _show_details(item: TopicReport) -> None:
    events = item.events
    if not (item.own_reasons or events):
        return
    output.line()
    output.line((item.topic, "bold"))
    for reason in item.own_reasons:
        output.line("  ", (reason, _STYLES[item.verdict]))
    for event in events[:MAX_EVENTS]:
        output.line(f"  {wording.event_line(event)}")
    if (more := len(events) - MAX_EVENTS) > 0:
        output.line(f"  ... and {more:,} more (--html and --json list them)")
    if left_out := wording.left_out(item):
        output.line(f"  {left_out}")
