"""`elman exempt`."""

from collections.abc import Sequence

import click

from elman.cli import output
from elman.cli.connect import exit_if_unshared, run_reading, run_writing, warn_if_unshared
from elman.cli.options import Group, duration_with_unit, json_option
from elman.cli.output import confirm, has_terminal
from elman.clock import format_time, now_ms
from elman.policy.durations import format_duration, format_roughly
from elman.policy.exemptions import Exemption, covering
from elman.state.exemptions import ExemptionJson
from elman.sweep.adjust.warnings import exempt_while_shrunk
from elman.text import count
from elman.topics.change.exempt import (
    Exempted,
    WouldShorten,
    add_exemptions,
    format_exemption,
    remove_exemption,
)
from elman.workspace.workspace import Workspace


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
        output.table(("PATTERN", "UNTIL", "LEFT", "BY", "REASON"), map(_row, exemptions))
    else:
        output.say("No exemption is known to be in force." if warnings else "No exemption is in force.")
    output.warn_once(warnings)


@exempt.command()
@click.argument("pattern")
@json_option
def remove(pattern: str, as_json: bool) -> None:
    """End an exemption now, by its pattern or its id.

    \b
    Example:
      elman exempt remove 'events.acme.*'
    """

    async def work(workspace: Workspace) -> list[Exemption]:
        removed = await remove_exemption(workspace, pattern)
        warn_if_unshared(workspace)
        return removed

    removed = run_writing(work)
    if as_json:
        _print_json(removed)
    else:
        which = f"the exemption of {removed[0].pattern}" if removed else f"exemption {pattern}"
        output.line(f"Removed {which}. The next sweep applies the policy again.")
    exit_if_unshared()


def _row(exemption: Exemption) -> list[str]:
    until, left = format_time(exemption.expires_at_ms), format_roughly(exemption.expires_at_ms - now_ms())
    return [exemption.pattern, until, left, exemption.principal, exemption.reason]


def _print_json(exemptions: Sequence[Exemption]) -> None:
    output.print_json({"items": [ExemptionJson.of(exemption).to_json() for exemption in exemptions]})
