"""`elman audit`: lists the audit history, and reverts changes that it records."""

import sys

import click

from elman.audit.history import AuditFilter, History
from elman.audit.record import Action, AuditRecord, Outcome
from elman.audit.wording import expired_records, format_change
from elman.cli import output
from elman.cli.connect import exit_if_unshared, run_reading, run_writing, warn_if_unshared
from elman.cli.options import Group, duration_with_unit, json_option, moment
from elman.cli.output import Cell, Exit
from elman.clock import format_time
from elman.policy.decide import ADJUST_LINE_REASONS, CORRECTION_REASONS, Reason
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
_HEADERS = ("ID", "TIME", "ACTION", "TOPIC", "CHANGE", "REASON", "OUTCOME", "BY", "DETAIL")
_OUTCOME_STYLES: dict[str | None, str] = {
    Outcome.APPLIED: "green",
    Outcome.FAILED: "red",
    Outcome.UNKNOWN: "yellow",
}


@click.group(cls=Group)
def audit() -> None:
    """Read the audit log, and undo what it records.

    \b
    Example:
      elman audit list --since 2h
    """


@audit.command("list")
@click.option("--topic", "topics", metavar="PATTERN", multiple=True, help="Only these topics.")
@click.option(
    "--since", type=moment, metavar="TIME", help="2h for the last two hours, or an ISO time in UTC."
)
@click.option(
    "--reason", "reasons", type=click.Choice(_REASONS), multiple=True, help="A reason, hold or risk."
)
@click.option("--action", "actions", type=click.Choice(_ACTIONS), multiple=True)
@click.option("--local", is_flag=True, help="Read this node's files alone, without asking Kafka.")
@json_option
def list_(
    topics: tuple[str, ...],
    since: int | None,
    reasons: tuple[str, ...],
    actions: tuple[str, ...],
    local: bool,
    as_json: bool,
) -> None:
    """List the whole cluster's history, oldest first.

    \b
    Example:
      elman audit list --topic 'events.acme.*' --since 2d --reason above_max
    """
    wanted = AuditFilter(topics, since, reasons, actions)

    async def work(workspace: Workspace) -> tuple[History, int]:
        history = await workspace.audit_reader.read_all(wanted, local=local)
        return history, len(workspace.audit.open_intents())

    history, open_intents = run_reading(work)
    records = history.records
    if as_json:
        complete = not (local or history.error)
        output.print_json({"items": [record.to_json() for record in records], "complete": complete})
    elif records:
        output.table(_HEADERS, map(_row, records))
    else:
        output.say("No audit line matches." if wanted != AuditFilter() else "The audit log is empty.")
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


def _row(record: AuditRecord) -> list[Cell]:
    return [
        record.id,
        format_time(record.at_ms),
        record.action,
        record.topic or "",
        format_change(record),
        record.hold or record.reason or "",
        (record.outcome or "", _OUTCOME_STYLES.get(record.outcome, "")),
        f"{record.principal}@{record.node}" if record.principal else "someone else",
        _detail(record),
    ]


def _detail(record: AuditRecord) -> str:
    if record.error:
        return record.error
    if record.action == Action.ADJUST and record.reason != Reason.RESTORED:
        return f"for {record.group}" if record.broker is None else f"for broker {record.broker}"
    # The notes that a sweep writes are too long for a table.
    if record.note and record.action not in (Action.HOLD, Action.OBSERVED, Action.CORRECT):
        return record.note
    if expired := expired_records(record):
        return f"{'would expire' if record.action == Action.HOLD else 'expires'} {expired}"
    return ""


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
