"""`elman exempt`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from fnmatch import fnmatchcase

import click

from elman.cli import output
from elman.cli.connect import exit_if_unshared, run_reading, run_writing, warn_if_unshared
from elman.cli.options import Group, duration_with_unit, json_option
from elman.cli.output import CHANGED_MEANWHILE, confirm, has_terminal
from elman.cli.plan_table import show_report
from elman.clock import format_time, now_ms
from elman.cluster.errors import KafkaError
from elman.fleet.nodes import NodeRegistry
from elman.policy.durations import format_duration, format_roughly
from elman.policy.exemptions import Exemption, covering
from elman.state.exemptions import ExemptionJson
from elman.sweep.adjust.warnings import exempt_while_shrunk
from elman.sweep.report import Report
from elman.text import count, some_of
from elman.topics.change.exempt import (
    Exempted,
    WouldShorten,
    add_exemptions,
    find_exemptions,
    format_exemption,
    plan_without,
    remove_exemption,
)
from elman.topics.errors import Invalid, NotFound
from elman.workspace.workspace import Workspace

_HEADERS = ("PATTERN", "UNTIL", "LEFT", "BY", "REASON")


@click.group(cls=Group)
def exempt() -> None:
    """Let topics break the policy for a while.

    \b
    Example:
      elman exempt add 'events.acme.*' --for 48h --reason 'depositor is down'
    """


@exempt.command()
@click.argument("pattern")
@click.option(
    "--for", "for_ms", type=duration_with_unit, metavar="DURATION", required=True, help="Such as 48h or 7d."
)
@click.option("--reason", required=True, help="For the audit log, and for whoever finds the exemption.")
@click.option("-y", "--yes", is_flag=True, help="Replace a longer exemption of PATTERN without asking.")
@json_option
def add(pattern: str, for_ms: int, reason: str, yes: bool, as_json: bool) -> None:
    """Leave the topics that match PATTERN alone, on every node, until the time is up.

    It replaces any exemption of the same PATTERN. On a terminal it asks before it shortens one.

    \b
    Example:
      elman exempt add events.acme.firewall --for 48h --reason 'replay for the auditors'
    """

    async def work(workspace: Workspace) -> tuple[Sequence[Exemption], int]:
        topics = (await workspace.list_topics()).topics
        if has_terminal() and not yes:
            exempted = await _add_with_consent(workspace, pattern, for_ms, reason)
        else:
            exempted = await add_exemptions(workspace, [pattern], for_ms, reason)
            for exemption in exempted.shortened:
                output.warn(f"this has shortened {format_exemption(exemption)}")
        added = exempted.added
        warn_if_unshared(workspace)
        output.warn_once(exempt_while_shrunk(workspace.topic_states.adjusted(), added))
        policy = workspace.config.policy
        return added, len([topic for topic in topics if covering(added, topic) and policy.rule_for(topic)])

    added, matched = run_writing(work)
    if as_json:
        _print_json(added)
    else:
        until = format_time(added[0].expires_at_ms)
        output.line(f"Exempted {pattern} ({count(matched, 'topic')}) until {until}.")
        output.say("When it ends, a retention out of bounds is corrected as any other drift is.")
    if not matched:
        output.warn(f"no managed topic matches {pattern} now")
    exit_if_unshared()


async def _add_with_consent(workspace: Workspace, pattern: str, for_ms: int, reason: str) -> Exempted:
    """Ask before shortening an exemption, and again if another one has replaced it meanwhile."""
    agreed: list[str] = []
    while True:
        try:
            return await add_exemptions(workspace, [pattern], for_ms, reason, may_shorten=agreed)
        except WouldShorten as refusal:
            output.warn(str(refusal))
            confirm(f"Replace it with one that ends in {format_duration(for_ms)}?")
            agreed = [exemption.id for exemption in refusal.longer]


@exempt.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the exemptions in force.

    \b
    Example:
      elman exempt list --json
    """

    async def work(workspace: Workspace) -> tuple[Sequence[Exemption], list[str]]:
        await workspace.connect()
        if workspace.store.error:
            raise workspace.store.error
        return workspace.exemptions.active(now_ms())[::-1], workspace.state_warnings()

    exemptions, warnings = run_reading(work)
    if as_json:
        _print_json(exemptions)
    elif exemptions:
        output.table(_HEADERS, map(_row, exemptions))
    else:
        output.say("No exemption is known to be in force." if warnings else "No exemption is in force.")
    output.warn_once(warnings)


@exempt.command()
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@click.option("--matching", metavar="GLOB", help="Each exemption whose pattern this matches.")
@click.option("--reason", metavar="TEXT", help="Each exemption whose reason has this text.")
@click.option("--all", "is_all", is_flag=True, help="Every exemption.")
@click.option("-y", "--yes", is_flag=True, help="With those three, do not ask.")
@click.option("--dry-run", is_flag=True, help="Show what the next sweep would then do, and change nothing.")
@json_option
def remove(
    patterns: tuple[str, ...],
    matching: str | None,
    reason: str | None,
    is_all: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """End exemptions now, by their patterns or ids, or all that fit some options.

    With an option it first lists them, shows what the next sweep would do to their topics, and asks.

    \b
    Example:
      elman exempt remove 'events.acme.*'
      elman exempt remove --matching 'events.acme.*' --reason revert
    """
    is_search = is_all or matching is not None or reason is not None
    if bool(patterns) == is_search:
        raise click.UsageError("name patterns or ids, or else use --matching, --reason or --all")
    if "" in (matching, reason and reason.strip()):
        raise click.UsageError("--matching and --reason need a text; for every exemption, use --all")

    async def work(workspace: Workspace) -> tuple[list[Exemption], Report | None]:
        if not (is_search or dry_run):
            return await _remove(workspace, patterns), None
        await workspace.connect()
        chosen, ids = _choose(workspace, patterns, matching or "*", reason or "")
        report = await plan_without(workspace, ids)
        _show_ending(chosen, report, as_json=as_json)
        output.warn_once(await _on_other_policies(workspace))
        if dry_run:
            return chosen, report
        ending = count(len(ids), "exemption")
        if not (yes or has_terminal()):
            raise Invalid(f"this would end {ending}, and there is no terminal; add --yes")
        while not yes:
            confirm(f"End {ending}?")
            shown, report = report, await plan_without(workspace, ids)
            if _cuts(report) <= _cuts(shown):
                break
            output.say(CHANGED_MEANWHILE)
            _show_ending(chosen, report, as_json=as_json)
        return await _remove(workspace, ids), report

    removed, report = (run_reading if dry_run else run_writing)(work)
    if as_json:
        _print_json(removed, **({"dryRun": dry_run, "plan": report.to_json()} if report else {}))
    elif dry_run:
        output.line("Dry run, nothing was changed.")
    else:
        output.line(f"Removed {_removed(removed, patterns)}. The next sweep applies the policy again.")
    exit_if_unshared()


def _removed(parsed: Sequence[Exemption], named: Sequence[str]) -> str:
    """A name that stands for none of the parsed exemptions is the id of one that could not be parsed."""
    unparsed = set(named).difference(*((one.pattern, one.id) for one in parsed))
    names = [
        *(f"the exemption of {one.pattern}" for one in parsed),
        *(f"exemption {id_}" for id_ in unparsed),
    ]
    return names[0] if len(names) == 1 else count(len(names), "exemption")


def _choose(
    workspace: Workspace, patterns: Sequence[str], glob: str, reason: str
) -> tuple[list[Exemption], list[str]]:
    """The exemptions and their ids. A search leaves out those that this elman cannot parse."""
    if patterns:
        active, unreadable = find_exemptions(workspace, patterns)
        return active, [*(one.id for one in active), *(one.id for one in unreadable)]
    if workspace.store.error:
        raise workspace.store.error
    chosen = [
        one
        for one in reversed(workspace.exemptions.active(now_ms()))
        if fnmatchcase(one.pattern, glob) and reason.casefold() in one.reason.casefold()
    ]
    if not chosen:
        raise NotFound("no exemption in force fits that; `elman exempt list` shows them")
    return chosen, [one.id for one in chosen]


async def _remove(workspace: Workspace, patterns_or_ids: Sequence[str]) -> list[Exemption]:
    removed = await remove_exemption(workspace, *patterns_or_ids)
    warn_if_unshared(workspace)
    return removed


def _cuts(report: Report) -> set[tuple[object, ...]]:
    cuts = (result for result in report.results.values() if result.shortens)
    return {(cut.topic, cut.target, cut.hold, cut.impact is None or cut.impact.lossy) for cut in cuts}


async def _on_other_policies(workspace: Workspace) -> list[str]:
    """The plan is by this command's config, and the sweep that follows may be by another."""
    config, registry = workspace.config, NodeRegistry(workspace.admin)
    with suppress(KafkaError):
        await registry.refresh()
    nodes = registry.live()
    if others := [node.id for node in nodes if node.policy_hash != config.policy_hash]:
        return [f"{some_of(others)} may do otherwise, having another policy; give its config with -c"]
    return [] if nodes or config.files else ["no config file was read, so this is by the default policy"]


def _show_ending(exemptions: Sequence[Exemption], report: Report, *, as_json: bool) -> None:
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        if exemptions:
            output.table(_HEADERS, map(_row, exemptions))
            output.line()
        if report.results:
            output.line(f"Without {'them' if len(exemptions) > 1 else 'it'}, the next sweep would find:")
            show_report(report, show_all=False)
        else:
            output.line("No topic that this config manages is covered.")
    output.warn_once(report.warnings)


def _row(exemption: Exemption) -> list[str]:
    until, left = format_time(exemption.expires_at_ms), format_roughly(exemption.expires_at_ms - now_ms())
    return [exemption.pattern, until, left, exemption.principal, exemption.reason]


def _print_json(exemptions: Sequence[Exemption], **fields: object) -> None:
    output.print_json(
        {"items": [ExemptionJson.of(exemption).to_json() for exemption in exemptions], **fields}
    )
