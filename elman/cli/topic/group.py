"""`elman topic`, with the commands that list and describe."""

import heapq
from collections.abc import Iterator

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Group, json_option
from elman.cli.output import Cell
from elman.cli.topic.config import config
from elman.cli.topic.file import apply, export
from elman.cli.topic.operation import fail_on, topic_argument
from elman.cli.topic.partitions import partitions
from elman.cli.topic.records import records
from elman.config.sizes import format_size
from elman.text import some_of
from elman.topics.read.catalog import (
    TopicDetail,
    TopicPage,
    TopicSummary,
    describe_topic,
    list_topics,
    topic_names,
)
from elman.topics.read.partitions import PartitionState
from elman.topics.values import HIDDEN, with_units
from elman.workspace.workspace import Workspace


@click.group(cls=Group, commands=[apply, config, export, partitions, records])
def topic() -> None:
    """Look at topics and change them. Every change is audited.

    \b
    Example:
      elman topic describe events.acme.firewall
      elman topic config set 'events.acme.*' --config retention.ms=1d
    """


@topic.command("list")
@click.option("--prefix", default="", metavar="TEXT", help="Only names that start with this.")
@click.option("--internal", is_flag=True, help="Kafka's own topics and elman's too.")
@click.option(
    "--largest", type=click.IntRange(1), metavar="N", help="Only the N with the most bytes, largest first."
)
@json_option
def list_(prefix: str, internal: bool, largest: int | None, as_json: bool) -> None:
    """List topics with their retention and size. A size is that of one replica.

    \b
    Example:
      elman topic list --prefix events.acme.
      elman topic list --largest 20
    """

    async def work(workspace: Workspace) -> TopicPage:
        return await list_topics(workspace, await topic_names(workspace, prefix=prefix, internal=internal))

    page = run_reading(work)
    errors = [item.error for item in page.items if item.error]
    if largest:
        if unsized := [item.topic for item in page.items if item.bytes is None]:
            output.warn(f"the brokers gave no size for {some_of(unsized)}, which may be larger than these")
        page = TopicPage(tuple(heapq.nlargest(largest, page.items, key=lambda item: item.bytes or 0)))
    if as_json:
        output.print_json(page.to_json())
    elif page.items:
        headers = ("TOPIC", "PARTITIONS", "REPLICAS", "SIZE", "RETENTION", "CLEANUP", "RULE")
        output.table(headers, map(_row, page.items), right=headers[1:4])
    else:
        output.say(f"No topic starts with {prefix}." if prefix else "There is no topic.")
    fail_on(errors)


@topic.command()
@topic_argument
@json_option
def describe(topic: str, as_json: bool) -> None:
    """Show a topic's rule, own config, partitions and consumer groups.

    \b
    Example:
      elman topic describe events.acme.firewall
    """
    detail = run_reading(lambda workspace: describe_topic(workspace, topic))
    if as_json:
        output.print_json(detail.to_json())
    else:
        output.facts(_facts(detail))
        _show_partitions(detail.partitions.items)
    for warning in detail.partitions.warnings:
        output.warn(warning)
    fail_on([detail.summary.error] if detail.summary.error else [])


def _row(item: TopicSummary) -> tuple[Cell, ...]:
    numbers = _number(item.partitions), _number(item.replication_factor), _size(item.bytes)
    rule = item.rule.name if item.rule else ("not managed", "dim")
    return item.topic, *numbers, _retention(item), item.cleanup_policy or "", rule


def _facts(detail: TopicDetail) -> Iterator[tuple[str, Cell]]:
    summary, decision = detail.summary, detail.decision
    yield "Topic", summary.topic
    yield "Retention", _retention(summary)
    yield "Size", _size(summary.bytes)
    yield "Rule", f"{summary.rule.name} ({summary.rule.bounds})" if summary.rule else "not managed"
    if decision:
        why = [str(word) for word in (decision.hold, decision.reason) if word]
        why += [f"target {decision.target}"] if decision.target else []
        yield "State", decision.state + f" ({', '.join(why)})" * bool(why)
        yield from (("", note) for note in decision.advice)
    own = [(key, one.value) for key, one in detail.configs.values.items() if not one.inherited]
    for number, (key, value) in enumerate(own):
        yield "" if number else "Config", f"{key}={HIDDEN if value is None else with_units(key, value)}"


def _show_partitions(items: tuple[PartitionState, ...]) -> None:
    def row(item: PartitionState) -> tuple[Cell, ...]:
        layout = item.layout
        leader: Cell = ("offline", "red") if layout.leader is None else str(layout.leader)
        behind = "yellow" if len(layout.in_sync) < len(layout.replicas) else ""
        brokers = ",".join(map(str, layout.replicas)), (",".join(map(str, layout.in_sync)), behind)
        offsets = map(_number, (item.earliest, item.latest, item.last_stable))
        return str(layout.index), leader, *brokers, *offsets, _size(item.bytes)

    output.line()
    headers = ("PARTITION", "LEADER", "REPLICAS", "IN SYNC", "EARLIEST", "LATEST", "STABLE", "SIZE")
    output.table(headers, map(row, items), right=headers)
    groups = sorted(
        ((one, item.layout.index) for item in items for one in item.groups), key=lambda p: p[0].group
    )
    if groups:
        output.line()
        rows = (
            (one.group, str(index), _number(one.committed, "none"), _number(one.lag), "gone" * one.vanished)
            for one, index in groups
        )
        columns = ("GROUP", "PARTITION", "COMMITTED", "LAG", "NOTE")
        output.table(columns, rows, right=columns[1:4])


def _retention(item: TopicSummary) -> str:
    return f"{item.retention or '?'}" + " (inherited)" * bool(item.inherited)


def _number(number: int | None, missing: str = "?") -> str:
    """Without separators, so that an offset can be pasted into a command."""
    return missing if number is None else str(number)


def _size(size: int | None) -> str:
    return "?" if size is None else format_size(size)
