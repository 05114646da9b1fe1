"""`elman topic create`."""

from dataclasses import replace

import click

from elman.cli import output
from elman.cli.connect import warn_if_unshared
from elman.cli.options import Command, json_option
from elman.cli.topic.file import format_creation
from elman.cli.topic.operation import (
    Operation,
    conclude,
    config_pairs,
    deadline_option,
    dry_run_option,
    exempt_options,
    exemption_request_of,
)
from elman.cluster.model import NewTopic
from elman.topics.change.create import Creation, already_exists, create_topics, normal_topic, preview_creation
from elman.workspace.workspace import Workspace


@click.command(cls=Command)
@click.argument("name", metavar="TOPIC")
@click.option("--partitions", type=int, metavar="N", help="The broker's default, if left out.")
@click.option("--replication-factor", type=int, metavar="N", help="The broker's default, if left out.")
@click.option("--config", "pairs", metavar="KEY=VALUE", multiple=True, help="May repeat.")
@exempt_options
@dry_run_option
@deadline_option
@json_option
def create(
    name: str,
    partitions: int | None,
    replication_factor: int | None,
    pairs: tuple[str, ...],
    exempt_for: int | None,
    reason: str | None,
    dry_run: bool,
    deadline: int | None,
    as_json: bool,
) -> None:
    """Create a topic. Times and sizes take units. It fails if the topic exists.

    \b
    Example:
      elman topic create events.acme.dns --partitions 6 --config retention.ms=3d
    """
    topic = normal_topic(NewTopic(name, partitions, replication_factor, config_pairs(pairs)))
    request = exemption_request_of(exempt_for, reason)

    async def work(workspace: Workspace) -> Creation:
        if dry_run:
            await workspace.connect()
            return (await preview_creation(workspace, [topic], request))[name]
        (created,) = await create_topics(workspace, [topic], exemption_request=request)
        if created.exempted:
            warn_if_unshared(workspace)
        return created

    creation = Operation(deadline, writes=not dry_run).run(work)
    if creation.existed:
        creation = replace(creation, error=already_exists(name))
    if as_json:
        output.print_json(creation.to_json() | {"dryRun": dry_run})
    elif creation.created:
        settings = format_creation(creation) or "the broker's defaults"
        lead = "Dry run, nothing was changed. It would create" if dry_run else "Created"
        output.line(f"{lead} {name} with {settings}.")
    conclude([creation])
