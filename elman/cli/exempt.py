"""`elman exempt`."""

from collections.abc import Sequence

import click

from elman.audit.clock import format_time, now_ms
from elman.audit.text import count
from elman.cli import output
from elman.cli.connect import reading, writing
from elman.cli.options import Group, duration, json_option
from elman.fleet.exemptions import Exemption, covering
from elman.policy.durations import format_roughly
from elman.sweep.workspace import Workspace
from elman.topics.exempt import add_exemptions, remove_exemption


@click.group(cls=Group)
def exempt() -> None:
    """Let topics break the policy for a while.

    \b
    Example:
      elman exempt add 'events.acme.*' --for 48h --reason 'depositor is down'
    """


@exempt.command()
@click.argument("pattern")
@click.option("--for", "for_ms", type=duration, metavar="DURATION", required=True, help="Such as 48h or 7d.")
@click.option("--reason", required=True, help="For the audit log, and for whoever finds the exemption.")
@json_option
def add(pattern: str, for_ms: int, reason: str, as_json: bool) -> None:
    """Leave the topics that match PATTERN alone, on every node, until the time is up.

    \b
    Example:
      elman exempt add events.acme.firewall --for 48h --reason 'replay for the auditors'
    """

    async def work(workspace: Workspace) -> tuple[list[Exemption], int]:
        topics = (await workspace.admin.list_topics()).topics
        added = await add_exemptions(workspace, [pattern], for_ms, reason)
        warn_if_unshared(workspace)
        return added, sum(
            bool(covering(added, one) and workspace.config.policy.rule_for(one)) for one in topics
        )

    added, matched = writing(work)
    if as_json:
        _print_json(added)
    else:
        output.line(
            f"Exempted {pattern} ({count(matched, 'topic')}) until {format_time(added[0].expires_at_ms)}."
        )
        output.say("When it ends, a retention out of bounds is corrected as any other drift is.")
    if not matched:
        output.warn(f"no managed topic matches {pattern} now")


@exempt.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the exemptions in force.

    \b
    Example:
      elman exempt list --json
    """

    async def work(workspace: Workspace) -> tuple[Exemption, ...]:
        await workspace.connect()
        if workspace.store.error:
            raise workspace.store.error
        return workspace.exemptions.active(now_ms())[::-1]

    exemptions = reading(work)
    if as_json:
        _print_json(exemptions)
    elif exemptions:
        rows = (
            (
                one.pattern,
                format_time(one.expires_at_ms),
                format_roughly(one.expires_at_ms - now_ms()),
                one.principal,
                one.reason,
            )
            for one in exemptions
        )
        output.table(("PATTERN", "UNTIL", "LEFT", "BY", "REASON"), rows)
    else:
        output.say("No exemption is in force.")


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

    removed = writing(work)
    if as_json:
        _print_json(removed)
    else:
        output.line(
            f"Removed the exemption of {removed[0].pattern}. The next sweep applies the policy again."
        )


def warn_if_unshared(workspace: Workspace) -> None:
    if not workspace.store.shared:
        output.warn(
            f"Kafka did not take the change, so only an elman that uses {workspace.folder.path} knows of it"
        )


def _print_json(exemptions: Sequence[Exemption]) -> None:
    output.print_json({"items": [exemption.to_json() for exemption in exemptions]})
