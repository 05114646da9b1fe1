"""`elman topic partitions`: adding partitions to a topic."""

import re

import click

from elman.cli import output
from elman.cli.options import Group, duration, json_option
from elman.cli.topic.operation import Operation, deadline_option, topic_argument
from elman.cluster.model import NewPartitions
from elman.topics.change.create import MAX_PARTITIONS
from elman.topics.change.grow import KEYS_MOVE, create_partitions


def brokers(text: str) -> list[int]:
    """A click type that reads a list of broker ids, such as `2,1`."""
    ids = [broker.strip() for broker in text.split(",")]
    if not all(re.fullmatch(r"-?[0-9]{1,10}", broker) and int(broker) < 2**31 for broker in ids):
        raise ValueError(f"{text!r} is not a list of broker ids; write it like 2,1")
    return list(map(int, ids))


@click.group(cls=Group)
def partitions() -> None:
    """Add partitions to a topic.

    \b
    Example:
      elman topic partitions create events --count 5
    """


@partitions.command()
@topic_argument
@click.option("--count", type=int, metavar="N", required=True, help="The final total, not the number to add.")
@click.option(
    "--assign",
    type=brokers,
    metavar="ID,ID",
    multiple=True,
    help="Brokers for one added partition, the preferred leader first. Repeat it for each.",
)
@click.option("--validate-only", is_flag=True, help="Only ask the controller whether it would agree.")
@click.option(
    "--timeout", type=duration, metavar="DURATION", default="30s", help="How long the broker may take (30s)."
)
@deadline_option
@json_option
def create(
    topic: str,
    count: int,
    assign: tuple[list[int], ...],
    validate_only: bool,
    timeout: int,
    deadline: int | None,
    as_json: bool,
) -> None:
    """Grow a topic to a number of partitions. Those that it has stay where they are.

    \b
    Example:
      elman topic partitions create events --count 5 --assign 2,1 --assign 1,3
    """
    if not 1 <= count <= MAX_PARTITIONS:
        raise click.BadParameter(f"{count} is no number of partitions", param_hint="--count")
    try:
        wanted = NewPartitions(count, assign or None)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--assign") from None
    growth = Operation(deadline, writes=not validate_only).run(
        lambda workspace: create_partitions(
            workspace, topic, wanted, validate_only=validate_only, timeout_ms=timeout
        )
    )
    if as_json:
        output.print_json(growth.to_json())
    elif validate_only:
        output.line(f"{topic} can grow from {growth.before} to {count} partitions. Nothing was changed.")
    else:
        output.line(f"Grew {topic} from {growth.before} to {count} partitions.")
    output.warn(KEYS_MOVE)
