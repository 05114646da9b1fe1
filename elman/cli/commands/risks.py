"""`elman risks`."""

import sys

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Command, json_option
from elman.cli.output import Exit
from elman.cli.risk_list import show_risks
from elman.watch.reports import report_risks


@click.command(cls=Command)
@click.option("--all", "show_all", is_flag=True, help="List every risk, however many are of one kind.")
@json_option
def risks(show_all: bool, as_json: bool) -> None:
    """Show unread records about to expire, disks filling, and data past its maximum. Changes nothing.

    It exits 3 if there is a warning, and otherwise 1 if something could not be read.

    \b
    Example:
      elman risks -b kafka-1:9092
    """
    report = run_reading(report_risks)
    if as_json:
        output.print_json(report.to_json())
    else:
        show_risks(report.items, show_all=show_all)
        if report.items:
            output.line()
        scope = " in what elman can see" if report.warnings else ""
        output.line((f"{str(report.summary).capitalize()}{scope}.", "bold"))
    output.warn_once(report.warnings)
    if report.summary.warning:
        sys.exit(Exit.ATTENTION)
    if report.failed:
        sys.exit(Exit.FAILED)
