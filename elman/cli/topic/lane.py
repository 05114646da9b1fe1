"""`elman lane`: listing event lanes, and creating the topics of one."""

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Group, json_option
from elman.cli.output import Cell
from elman.cli.topic.file import format_creation
from elman.cli.topic.operation import Operation, conclude, deadline_option
from elman.topics.change.create import Creation
from elman.topics.lanes import PARTITIONS, create_lane, list_lanes


@click.group(cls=Group)
def lane() -> None:
    """List event lanes, or create the topics of one.

    \b
    Example:
      elman lane create acme firewall
    """


@lane.command()
@click.argument("tenant")
@click.argument("stream")
@click.option("--partitions", type=int, metavar="N", default=PARTITIONS, show_default=True)
@click.option("--replication-factor", type=int, metavar="N", help="The broker's default, if left out.")
@deadline_option
@json_option
def create(
    tenant: str,
    stream: str,
    partitions: int,
    replication_factor: int | None,
    deadline: int | None,
    as_json: bool,
) -> None:
    """Create a lane's three topics, with the optimal retention. Those that exist are kept as they are.

    \b
    Example:
      elman lane create acme firewall --partitions 6
    """
    creation = Operation(deadline).run(
        lambda workspace: create_lane(
            workspace, tenant, stream, partitions=partitions, replication_factor=replication_factor
        )
    )
    if as_json:
        output.print_json(creation.to_json())
    else:
        output.table(("TOPIC", "RESULT", "WITH"), map(_row, creation.items))
    conclude(creation.items)


@lane.command("list")
@click.option("--tenant", help="Only this tenant's.")
@json_option
def list_(tenant: str | None, as_json: bool) -> None:
    """List the lanes, with any of their topics that are missing.

    \b
    Example:
      elman lane list --tenant acme
    """
    lanes = run_reading(lambda workspace: list_lanes(workspace, tenant=tenant))
    if as_json:
        output.print_json({"items": [item.to_json() for item in lanes]})
    elif lanes:
        rows = ((item.tenant, item.stream, ", ".join(item.missing)) for item in lanes)
        output.table(("TENANT", "STREAM", "MISSING"), rows)
    else:
        output.say("There is no such lane." if tenant else "There is no lane.")


def _row(item: Creation) -> tuple[Cell, ...]:
    if item.created:
        return item.topic, ("created", "green"), format_creation(item)
    return item.topic, "kept" if item.existed else ("failed", "red"), ""
