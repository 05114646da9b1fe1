"""`elman audit`: lists the audit history, and reverts changes that it records."""

import sys
from contextlib import aclosing

import click

from elman.audit.reading.filter import AuditFilter
from elman.audit.reading.follow import RecentIds
from elman.audit.reading.history import History
from elman.audit.wording import format_change
from elman.cli import output
from elman.cli.audit_lines import printer_for
from elman.cli.connect import exit_if_unshared, run_reading, run_writing, warn_if_unshared
from elman.cli.options import Group, duration_with_unit, end_moment, json_option, moment, tenants_option
from elman.cli.output import Exit
from elman.clock import format_time
from elman.cluster.errors import KafkaError
from elman.policy.actions import Action
from elman.policy.decide import ADJUST_LINE_REASONS, CORRECTION_REASONS
from elman.policy.guard import Hold
from elman.policy.watch.settings import RiskKind
from elman.state.exemptions import ExemptionJson
from elman.sweep.adjust.warnings import exempt_while_shrunk
from elman.text import count
from elman.topics.change import revert as reverting
from elman.topics.change.loss import losses_message
from elman.workspace.workspace import Workspace

_REASONS = [reason.value for reason in (*CORRECTION_REASONS, *ADJUST_LINE_REASONS, *Hold, *RiskKind)]
_ACTIONS = [action.value for action in Action]


@click.group(cls=Group)
def audit() -> None:
    """Read the audit log, and undo what it records.

    \b
    Example:
      elman audit list --since 2h
    """


@audit.command("list")
@click.option(
    "--topic", "topics", metavar="PATTERN", multiple=True, help="Only these topics, and their exemptions."
)
@tenants_option
@click.option(
    "--since", type=moment, metavar="TIME", help="2h for the last two hours, or an ISO time in UTC."
)
@click.option(
    "--until", type=end_moment, metavar="TIME", help="Like --since. A date alone includes that day."
)
@click.option(
    "--reason", "reasons", type=click.Choice(_REASONS), multiple=True, help="A reason, hold or risk."
)
@click.option("--action", "actions", type=click.Choice(_ACTIONS), multiple=True)
@click.option("-f", "--follow", is_flag=True, help="Then print new lines as they come, until Ctrl-C.")
@click.option("--local", is_flag=True, help="Read this node's files alone, without asking Kafka.")
@json_option
def list_(
    topics: tuple[str, ...],
    tenants: tuple[str, ...],
    since: int | None,
    until: int | None,
    reasons: tuple[str, ...],
    actions: tuple[str, ...],
    follow: bool,
    local: bool,
    as_json: bool,
) -> None:
    """List the whole cluster's history, oldest first.

    With --follow, --json prints one object to a line.

    \b
    Example:
      elman audit list --topic 'events.acme.*' --since 2d --reason above_max
      elman audit list --tenant acme --since 1h --follow
    """
    if until is not None and follow:
        raise click.UsageError("--follow has no end; leave out --until")
    if since is not None and until is not None and until <= since:
        raise click.UsageError(f"--until ({format_time(until)}) is not after --since ({format_time(since)})")
    wanted = AuditFilter(topics, since, reasons, actions, until_ms=until, tenants=tenants)
    printer = printer_for(as_json=as_json, follow=follow)

    async def work(workspace: Workspace) -> None:
        history, shown = workspace.audit_reader.history(wanted, local=local), RecentIds()
        async with aclosing(history.batches()) as batches:
            async for records in batches:
                printer.add(shown.first_copies(records) if follow else records)
        printer.end(complete=not (local or history.error))
        if not (printer.lines or as_json or follow):
            none = "The audit log is empty." if wanted == AuditFilter() else "No audit line matches."
            output.say("No such line is in this node's files." if history.error else none)
        _say_what_is_missing(history, len(workspace.audit.open_intents()))
        if follow:
            follower = workspace.audit_reader.follower(history, local=local)
            async for records in follower.batches(shown, _say_if_kafka_answers):
                printer.add(records)
                printer.flush()

    try:
        run_reading(work)
    except KeyboardInterrupt:
        if not follow:
            raise


def _say_what_is_missing(history: History, open_intents: int) -> None:
    if history.error:
        output.warn(f"only this node's files were read: {history.error}")
    if history.unreadable:
        output.warn(f"skipped {count(history.unreadable, 'torn or foreign line')}")
    if history.other_clusters:
        lines = count(history.other_clusters, "line")
        output.say(f"Left out {lines} about other clusters; --local shows them.")
    if open_intents:
        changes = count(open_intents, "change")
        output.say(f"The journal has {changes} in flight, which the next sweep settles.")


def _say_if_kafka_answers(error: KafkaError | None) -> None:
    if error:
        output.warn(f"only this node's lines are shown, until Kafka answers again: {error}")
    else:
        output.say("Kafka answers again, and no line of other nodes was skipped.")


@audit.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option(
    "--for",
    "for_ms",
    type=duration_with_unit,
    metavar="DURATION",
    default="24h",
    show_default=True,
    help="How long the topic is exempt.",
)
@click.option("--accept-loss", is_flag=True, help="Go ahead where the earlier value would expire records.")
@json_option
def revert(ids: tuple[str, ...], for_ms: int, accept_loss: bool, as_json: bool) -> None:
    """Restore a change's earlier value, or its absence, under an exemption.

    It refuses a topic that has changed since. Records that have expired do not come back.

    \b
    Example:
      elman audit revert 3f9c2a7b51d04e68 --for 48h
    """

    async def work(workspace: Workspace) -> list[reverting.Reverted]:
        results = await reverting.revert(workspace, ids, for_ms, accept_loss=accept_loss)
        if exemptions := [result.exemption for result in results if result.exemption]:
            warn_if_unshared(workspace)
            output.warn_once(exempt_while_shrunk(workspace.topic_states.adjusted(), exemptions))
        return results

    results = run_writing(work)
    if as_json:
        output.print_json({"items": [_revert_json(result) for result in results]})
    for result in results:
        if result.error:
            output.error(f"{result.original.id} ({result.original.topic}): {result.error}")
        elif result.record and not as_json:
            exemption = result.exemption
            until = f", exempt until {format_time(exemption.expires_at_ms)}" if exemption else ""
            output.line(f"Reverted {result.record.topic}: {format_change(result.record)}{until}.")
            if result.losses:
                output.warn(f"{result.record.topic}: {losses_message(result.losses)}")
    if not all(result.error for result in results):
        output.say("Records that have already expired do not come back.")
    if any(result.error for result in results):
        sys.exit(Exit.FAILED)
    exit_if_unshared()


def _revert_json(result: reverting.Reverted) -> dict[str, object]:
    return {
        "id": result.original.id,
        "topic": result.original.topic,
        "error": result.error,
        "revert": result.record.to_json() if result.record else None,
        "exemption": ExemptionJson.of(result.exemption).to_json() if result.exemption else None,
    }
