"""`elman plan` and `elman apply`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import click

from elman.cli import output
from elman.cli.connect import run_reading, run_writing
from elman.cli.options import Command, json_option
from elman.cli.output import CHANGED_MEANWHILE, GO_AHEAD, Exit, confirm, has_terminal
from elman.cli.plan_table import Added, show_report
from elman.cluster.codes import no_such_topic
from elman.policy.consent import ReviewedCut
from elman.policy.decide import State
from elman.policy.rules import first_match, is_pattern
from elman.sweep.notes import format_impact, format_lag, format_total
from elman.sweep.report import Report, TopicResult
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.segments import TOO_MANY, SegmentCount, count_segments
from elman.sweep.sweeper import Sweeper
from elman.text import some_of
from elman.workspace.workspace import Workspace

_MAX_GROUPS_SHOWN = 5


class _Costs(NamedTuple):
    """What a plan's changes will cost the brokers."""

    added: Added
    segments: SegmentCount | None

    def to_json(self) -> dict[str, Any]:
        total = None if None in self.added.values() else sum(filter(None, self.added.values()))
        fullest = (
            {"broker": self.segments.broker, "segments": self.segments.segments} if self.segments else None
        )
        return {"addsBytes": total, "mostSegments": fullest}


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
    report, costs = run_reading(lambda workspace: _plan(workspace, topics))
    _conclude(report, topics, show_all=show_all, as_json=as_json, strict=check, costs=costs)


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
    must_ask = accept_loss and not (yes or are_named) and has_terminal()
    sweep = _sweep_with_consent if must_ask else _sweep
    report = run_writing(lambda workspace: sweep(workspace, request))
    _conclude(report, topics, show_all=show_all, as_json=as_json, strict=True)


async def _plan(workspace: Workspace, topics: tuple[str, ...]) -> tuple[Report, _Costs]:
    report = await _sweep(workspace, SweepRequest(topics))
    due = [result for result in report.results.values() if result.state is State.DRIFT]
    longer = {
        result.topic: result.target
        for result in due
        if result.target and result.setting and result.target > result.setting.least
    }
    added: Added = {}
    if longer:
        from elman.watch.additions import added_bytes  # Most plans lengthen nothing, and start sooner so.

        added = await added_bytes(workspace, report.listing.cluster, longer)
    segments = None
    if workspace.config.policy.caps_segments:
        targets = {result.topic: result.target for result in due if result.target}
        segments = await count_segments(workspace, report.listing, targets)
    if segments and segments.is_too_many:
        report = replace(report, warnings=(*report.warnings, f"{segments}. {TOO_MANY}."))
    return report, _Costs(added, segments)


async def _sweep(workspace: Workspace, request: SweepRequest) -> Report:
    with output.progress() as progress:
        return await Sweeper(workspace).sweep(replace(request, progress=progress))


async def _sweep_with_consent(workspace: Workspace, request: SweepRequest) -> Report:
    """List the held cuts, ask, and make only the cuts that were shown. Ask again about any that changed."""
    preview = await _sweep(workspace, SweepRequest(request.topics))
    if held := _held(preview):
        _show_losses(held)
        output.warn_once(preview.warnings)
        confirm(GO_AHEAD)
    report = await _sweep(workspace, replace(request, shown=_reviewed_cuts(held)))
    while held := _held(report):
        output.say(CHANGED_MEANWHILE)
        _show_losses(held)
        if not confirm(GO_AHEAD, abort=False):
            break
        topics = tuple(result.topic for result in held)
        retry = await _sweep(workspace, replace(request, topics=topics, shown=_reviewed_cuts(held)))
        others = {topic: result for topic, result in report.results.items() if not result.hold}
        report = replace(report, results=dict(sorted({**others, **retry.results}.items())))
    return report


def _held(report: Report) -> list[TopicResult]:
    return [result for result in report.results.values() if result.hold]


def _reviewed_cuts(held: Sequence[TopicResult]) -> dict[str, ReviewedCut]:
    return {
        cut.topic: ReviewedCut(cut.target, cut.impact, cut.hold, cut.retention, cut.plan.topic_id)
        for cut in held
        if cut.target and cut.plan
    }


def _show_losses(held: Sequence[TopicResult]) -> None:
    for cut in held:
        output.warn(f"{cut.topic}: {cut.retention} -> {cut.target} would expire {_format_loss(cut)}")
    if len(held) > 1:
        output.say(format_total([cut.impact for cut in held]))


def _format_loss(cut: TopicResult) -> str:
    unknown = cut.plan.unknown if cut.plan else None
    if cut.impact is None:
        return f"an unknown number of records ({unknown})"
    text = format_impact(cut.impact)
    behind = [lag for lag in cut.impact.lags if lag.overdue or lag.at_risk]
    if lags := [format_lag(lag, at_most=cut.impact.at_most) for lag in behind]:
        text += f"; not yet read by {some_of(lags, _MAX_GROUPS_SHOWN)}"
    return f"{text}; {unknown}" if unknown else text


def _conclude(
    report: Report,
    topics: tuple[str, ...],
    *,
    show_all: bool,
    as_json: bool,
    strict: bool,
    costs: _Costs | None = None,
) -> None:
    """Print the report and exit with its code. With `strict`, drift or a hold gives `Exit.ATTENTION`."""
    if as_json:
        output.print_json(report.to_json() | (costs.to_json() if costs else {}))
    elif costs:
        segments = costs.segments if costs.segments and not costs.segments.is_too_many else None
        show_report(report, show_all=show_all, added=costs.added, segments=str(segments or ""))
    else:
        show_report(report, show_all=show_all)
    output.warn_once(report.warnings)
    missing = [topic for topic in topics if not _check_argument(topic, report)]
    if not report.results and not topics:
        output.warn(
            "no topic is managed; check lanes, exclude, the rules, and that ACLs let elman describe topics"
        )
    summary = report.summary
    if missing or summary[State.FAILED]:
        sys.exit(Exit.FAILED)
    if strict and (summary[State.DRIFT] or summary[State.HELD]):
        sys.exit(Exit.ATTENTION)


def _check_argument(topic: str, report: Report) -> bool:
    """If an argument gave no row, say why. Returns False if it names a topic that does not exist."""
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
