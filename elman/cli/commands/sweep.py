"""`elman plan` and `elman apply`."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from elman.cli import output
from elman.cli.connect import run_reading, run_writing
from elman.cli.edit_table import show_edit, unknown_losses
from elman.cli.options import Command, json_option, sources, tenants_option
from elman.cli.output import CHANGED_MEANWHILE, GO_AHEAD, Exit, confirm, has_terminal
from elman.cli.plan_table import Added, show_report
from elman.cluster.codes import no_such_topic
from elman.config.problems import ConfigError
from elman.policy.consent import ReviewedCut
from elman.policy.decide import State
from elman.policy.rules import Selection, first_match, is_pattern, tenant_of
from elman.sweep.edit import EditReport, Expires, plan_edit
from elman.sweep.matches import with_mismatches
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
@tenants_option
@click.option(
    "--against",
    type=click.Path(path_type=Path, readable=False),
    metavar="OLD",
    multiple=True,
    help="Show only what differs from this earlier config. May repeat, like -c.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Exit 3 if any topic is in drift or held; with --against, if the edit would expire records.",
)
@all_option
@json_option
def plan(
    topics: tuple[str, ...],
    tenants: tuple[str, ...],
    against: tuple[Path, ...],
    check: bool,
    show_all: bool,
    as_json: bool,
) -> None:
    """Show what a sweep would do, and change nothing. A TOPIC may be a pattern.

    \b
    Example:
      elman plan 'events.acme.*'
      elman plan -c edited.conf --against /etc/elman/elman.conf --check
    """
    request = SweepRequest(topics, tenants=tenants)
    if against:
        _plan_edit(against, request, as_json=as_json, check=check)
        return
    report, costs = run_reading(lambda workspace: _plan(workspace, request))
    _conclude(report, request, show_all=show_all, as_json=as_json, strict=check, costs=costs)


@click.command(cls=Command)
@click.argument("topics", metavar="[TOPIC]...", nargs=-1)
@tenants_option
@click.option("--accept-loss", is_flag=True, help="Cut held topics too: the named ones, or else all.")
@click.option("-y", "--yes", is_flag=True, help="With --accept-loss, do not list the losses and ask.")
@all_option
@json_option
def apply(
    topics: tuple[str, ...],
    tenants: tuple[str, ...],
    accept_loss: bool,
    yes: bool,
    show_all: bool,
    as_json: bool,
) -> None:
    """Sweep once and exit. A TOPIC may be a pattern.

    On a terminal, --accept-loss lists the losses and asks, unless each topic is named in full.

    \b
    Example:
      elman apply --accept-loss events.acme.firewall
    """
    request = SweepRequest(topics, permit=lambda: Permit.EVERYTHING, accept_loss=accept_loss, tenants=tenants)
    are_named = bool(topics) and not any(map(is_pattern, topics))
    must_ask = accept_loss and not (yes or are_named) and has_terminal()
    sweep = _sweep_with_consent if must_ask else _sweep

    async def work(workspace: Workspace) -> Report:
        return with_mismatches(await sweep(workspace, request), workspace.config)

    _conclude(run_writing(work), request, show_all=show_all, as_json=as_json, strict=True)


def _plan_edit(against: Sequence[Path], request: SweepRequest, *, as_json: bool, check: bool) -> None:
    from elman.config.load import load_policy  # It is slow to import, and `--help` does not need it.

    try:
        old = load_policy(against, instance=sources().instance)
    except ConfigError as error:
        raise ConfigError(f"--against {problem}" for problem in error.problems) from None

    async def work(workspace: Workspace) -> EditReport:
        with output.progress() as progress:
            return await plan_edit(workspace, old, replace(request, progress=progress))

    report = run_reading(work)
    if as_json:
        output.print_json(report.to_json())
    else:
        show_edit(report)
    output.warn_once(report.warnings)
    exists = _check_arguments(request, report.listing.topics, report.listing.topics, "topic")
    for error_text in (errors := unknown_losses(report)):
        output.error(error_text)
    if errors or not exists:
        sys.exit(Exit.FAILED)
    if check and report.count(Expires.YES):
        sys.exit(Exit.ATTENTION)


async def _plan(workspace: Workspace, request: SweepRequest) -> tuple[Report, _Costs]:
    report = with_mismatches(await _sweep(workspace, request), workspace.config)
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
    preview = await _sweep(workspace, SweepRequest(request.topics, tenants=request.tenants))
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
    request: SweepRequest,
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
    exists = _check_arguments(request, report.results, report.listing.topics, "managed topic")
    if not report.results and request.is_whole:
        output.warn(
            "no topic is managed; check lanes, exclude, the rules, and that ACLs let elman describe topics"
        )
    summary = report.summary
    if not exists or summary[State.FAILED]:
        sys.exit(Exit.FAILED)
    if strict and (summary[State.DRIFT] or summary[State.HELD]):
        sys.exit(Exit.ATTENTION)


def _check_arguments(request: SweepRequest, found: Collection[str], listed: Sequence[str], noun: str) -> bool:
    """Say why any argument has none of the `found` topics. Returns False if one names no existing topic."""
    tenants = set(map(tenant_of, found)) if request.tenants else set()
    for tenant in request.tenants:
        if tenant not in tenants:
            which = f"no such {noun}" if request.topics else f"no {noun}"
            output.warn(f"{which} is of tenant {tenant}; case matters")
    exists = True
    for topic in request.topics:
        if topic in found or any(first_match([topic], name) for name in found):
            continue
        if is_pattern(topic):
            output.warn(f"no {noun} matches {topic}" + (" and --tenant" if request.tenants else ""))
        elif topic not in listed:
            output.error(str(no_such_topic(topic, listed)))
            exists = False
        elif topic not in Selection((), request.tenants):
            output.warn(f"{topic} is left out by --tenant")
        else:
            output.warn(f"{topic} is not managed; `elman explain {topic}` says why")
    return exists
