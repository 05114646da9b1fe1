"""`elman topic apply` and `elman topic export`."""

from collections.abc import Iterator
from pathlib import Path

import click

from elman.cli import output
from elman.cli.completion import complete_topic
from elman.cli.connect import run_reading, warn_if_unshared
from elman.cli.options import Command, json_option
from elman.cli.output import Cell, has_terminal
from elman.cli.topic.operation import (
    Operation,
    conclude,
    consent_options,
    deadline_option,
    exempt_options,
    exemption_request_of,
    fail_on,
)
from elman.text import count, format_counts
from elman.topics.change.create import Creation
from elman.topics.errors import NeedsConsent
from elman.topics.file.export import export_topics
from elman.topics.file.parse import read_topics
from elman.topics.file.reconcile import Difference, Differences, apply_topics, preview_topics
from elman.topics.values import with_units
from elman.workspace.workspace import Workspace


@click.command(cls=Command)
@click.option("-f", "--file", type=click.Path(path_type=Path, readable=False), metavar="FILE", required=True)
@exempt_options
@consent_options
@deadline_option
@json_option
def apply(
    file: Path,
    exempt_for: int | None,
    reason: str | None,
    yes: bool,
    dry_run: bool,
    deadline: int | None,
    as_json: bool,
) -> None:
    """Create, grow and configure the topics of a file. Other topics and keys are left alone.

    \b
    Example:
      elman topic apply -f topics.yaml --dry-run
    """
    topics = read_topics(file)
    exemption_request = exemption_request_of(exempt_for, reason)
    operation = Operation(deadline, writes=not dry_run)

    async def work(workspace: Workspace) -> Differences:
        plan = await preview_topics(workspace, topics, exemption_request=exemption_request)
        if not as_json and (rows := [row for item in plan.preview.items for row in _rows(item)]):
            output.table(("TOPIC", "ACTION", "CHANGE"), rows)
        operation.consent({item.topic: item.losses for item in plan.preview.items}, yes=yes)
        if dry_run:
            return plan.preview
        ask = operation.consent_again if has_terminal() and not yes else None
        done = await apply_topics(workspace, plan, accept_loss=True, ask=ask)
        if exemption_request:
            warn_if_unshared(workspace)
        return done

    result = operation.run(work)
    if as_json:
        output.print_json(result.to_json() | {"dryRun": dry_run})
    else:
        counts = format_counts(result.summary)
        lead = "Dry run, nothing was changed. It would end with " if dry_run else "Done: "
        output.line(f"{lead}{counts}." if counts else "The file names no topic.")
    conclude(result.items)


@click.command(cls=Command)
@click.argument("topics", metavar="[TOPIC]...", nargs=-1, shell_complete=complete_topic)
@json_option
def export(topics: tuple[str, ...], as_json: bool) -> None:
    """Print topics and their own keys, as `topic apply` reads them. A TOPIC may be a pattern.

    \b
    Example:
      elman topic export 'events.acme.*' > topics.yaml
    """
    found = run_reading(lambda workspace: export_topics(workspace, topics))
    if as_json:
        output.print_json(found.to_json())
    else:
        click.echo(found.to_yaml(), nl=False)
    for warning in found.warnings:
        output.warn(warning)
    fail_on(found.errors)


def format_creation(creation: Creation) -> str:
    counts = {"partition": creation.partitions, "replica": creation.replication_factor}
    parts = [count(number, noun) for noun, number in counts.items() if number]
    parts += [f"{key}={with_units(key, value) or '[]'}" for key, value in creation.config.items()]
    return ", ".join(parts)


def _rows(item: Difference) -> Iterator[tuple[Cell, ...]]:
    if item.create:
        yield item.topic, ("create", "green"), format_creation(item.create)
    if item.grow:
        yield item.topic, ("grow", "yellow"), f"partitions {item.grow.before} -> {item.grow.count}"
    if item.configure:
        yield from ((item.topic, ("set", "yellow"), str(edit)) for edit in item.configure.edits)
    if isinstance(item.error, NeedsConsent):
        yield item.topic, ("refused", "red"), f"{item.error.problem}. {item.error.remedy}"
    elif item.error:
        yield item.topic, ("refused", "red"), str(item.error)
