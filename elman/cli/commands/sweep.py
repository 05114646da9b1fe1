"""`elman plan` and `elman apply`."""

import sys
from dataclasses import replace
from functools import partial

import click

from elman.cli import output
from elman.cli.accept import sweep_asking
from elman.cli.ask import has_terminal
from elman.cli.connect import run_reading, run_writing
from elman.cli.options import Command, json_option
from elman.cli.output import Exit
from elman.cli.plan_table import show_report
from elman.policy.decide import State
from elman.policy.rules import first_match, is_pattern
from elman.sweep.report import Report
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.workspace.lookup import no_such_topic
from elman.workspace.workspace import Workspace

all_option = click.option("--all", "show_all", is_flag=True, help="List every topic, however many are ok.")


@click.command(cls=Command)
@click.argument("topics", metavar="[TOPIC]...", nargs=-1)
@click.option("--check", is_flag=True, help="Exit 3 if any topic is in drift or held.")
@all_option
@json_option
def plan(topics: tuple[str, ...], check: bool, show_all: bool, as_json: bool) -> None:
    """Show what a sweep would do, and change nothing. A TOPIC may be a pattern.

    \b
    Example:
      elman plan 'events.acme.*'
    """
    report = run_reading(lambda workspace: _sweep(workspace, SweepRequest(topics)))
    _conclude(report, topics, show_all=show_all, as_json=as_json, strict=check)


@click.command(cls=Command)
@click.argument("topics", metavar="[TOPIC]...", nargs=-1)
@click.option("--accept-loss", is_flag=True, help="Cut held topics too: the named ones, or else all.")
@click.option("-y", "--yes", is_flag=True, help="With --accept-loss, do not list the losses and ask.")
@all_option
@json_option
def apply(topics: tuple[str, ...], accept_loss: bool, yes: bool, show_all: bool, as_json: bool) -> None:
    """Sweep once and exit. A TOPIC may be a pattern.

    On a terminal, --accept-loss lists the losses and asks, unless each topic is named in full.

    \b
    Example:
      elman apply --accept-loss events.acme.firewall
    """
    request = SweepRequest(topics, permit=lambda: Permit.EVERYTHING, accept_loss=accept_loss)
    are_named = bool(topics) and not any(map(is_pattern, topics))
    if accept_loss and not (yes or are_named) and has_terminal():
        report = run_writing(lambda workspace: sweep_asking(partial(_sweep, workspace), request))
    else:
        report = run_writing(lambda workspace: _sweep(workspace, request))
    _conclude(report, topics, show_all=show_all, as_json=as_json, strict=True)


async def _sweep(workspace: Workspace, request: SweepRequest) -> Report:
    with output.progress() as progress:
        return await Sweeper(workspace).sweep(replace(request, progress=progress))


def _conclude(
    report: Report, topics: tuple[str, ...], *, show_all: bool, as_json: bool, strict: bool
) -> None:
    if as_json:
        output.print_json(report.to_json())
    else:
        show_report(report, show_all=show_all)
    output.warn_once(report.warnings)
    missing = [topic for topic in topics if not _account_for(topic, report)]
    if not report.results and not topics:
        output.warn(
            "no topic is managed; check lanes, exclude, the rules, and that ACLs let elman describe topics"
        )
    summary = report.summary
    if missing or summary[State.FAILED]:
        sys.exit(Exit.FAILED)
    if strict and (summary[State.DRIFT] or summary[State.HELD]):
        sys.exit(Exit.ATTENTION)


def _account_for(topic: str, report: Report) -> bool:
    """Say why an argument gave no row. Returns False if it names a topic that does not exist."""
    if topic in report.results or any(first_match([topic], name) for name in report.results):
        return True
    if is_pattern(topic):
        output.warn(f"no managed topic matches {topic}")
    elif topic in report.listing.topics:
        output.warn(f"{topic} is not managed; `elman explain {topic}` says why")
    else:
        output.error(str(no_such_topic(topic, report.listing.topics)))
        return False
    return True
