"""`elman topic`, with the commands that list and describe."""

import heapq
from collections.abc import Iterator

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Group, json_option, tenants_option
from elman.cli.output import Cell
from elman.cli.topic.config import config
from elman.cli.topic.create import create
from elman.cli.topic.file import apply, export
from elman.cli.topic.operation import fail_on, topic_argument
from elman.cli.topic.partitions import partitions
from elman.cli.topic.records import records
from elman.config.sizes import format_size
from elman.policy.rules import Bounds
from elman.policy.watch.position import COMMIT_LABELS, Commit
from elman.text import group_name, some_of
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


@click.group(cls=Group, commands=[apply, config, create, export, partitions, records])
def topic() -> None:
    """Look at topics and change them. Every change is audited.

    \b
    Example:
      elman topic describe events.acme.firewall
      elman topic config set 'events.acme.*' --config retention.ms=1d
    """


@topic.command("list")
@click.option("--prefix", default="", metavar="TEXT", help="Only names that start with this.")
@tenants_option
@click.option("--internal", is_flag=True, help="Kafka's own topics and elman's too.")
@click.option(
    "--largest", type=click.IntRange(1), metavar="N", help="Only the N with the most bytes, largest first."
)
@json_option
def list_(prefix: str, tenants: tuple[str, ...], internal: bool, largest: int | None, as_json: bool) -> None:
    """List topics with their retention and size. A size is that of one replica.

    \b
    Example:
      elman topic list --tenant acme
      elman topic list --largest 20
    """

    async def work(workspace: Workspace) -> TopicPage:
        names = await topic_names(workspace, prefix=prefix, tenants=tenants, internal=internal)
        return await list_topics(workspace, names)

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
        output.table(headers, map(_topic_row, page.items), right=headers[1:5])
    else:
        whose = f" of tenant {' or '.join(tenants)}" if tenants else ""
        output.say(f"No topic{whose} starts with {prefix}." if prefix else f"There is no topic{whose}.")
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
        _show_partitions(detail.partition_states)
        _show_groups(detail.partition_states)
    for warning in detail.warnings:
        output.warn(warning)
    fail_on([detail.error] if detail.error else [])


def _topic_row(item: TopicSummary) -> tuple[Cell, ...]:
    numbers = _number(item.partitions), _number(item.replication_factor), _size(item.bytes)
    rule = item.rule or ("not managed", "dim")
    cleanup = "none" if item.cleanup_policy == "" else item.cleanup_policy or ""
    return item.topic, *numbers, _retention(item), cleanup, rule


def _facts(detail: TopicDetail) -> Iterator[tuple[str, Cell]]:
    yield "Topic", detail.topic
    yield "Retention", _retention(detail)
    yield "Size", _size(detail.bytes)
    if bounds := detail.bounds:
        yield "Rule", f"{detail.rule} ({Bounds(bounds.min_ms, bounds.optimal_ms, bounds.max_ms)})"
    else:
        yield "Rule", "not managed"
    if decision := detail.decision:
        causes = [str(cause) for cause in (decision.hold, decision.reason) if cause]
        if decision.target_ms:
            causes.append(f"target {decision.target_ms}")
        yield "State", f"{decision.state} ({', '.join(causes)})" if causes else str(decision.state)
        yield from (("", note) for note in decision.notes)
        if (adjustment := decision.adjustment) and adjustment.since_ms:
            yield "Adjusted", f"{adjustment.with_baseline}, since {adjustment.cause}"
    own = [entry for entry in detail.configs if not entry.inherited]
    for number, entry in enumerate(own):
        value = HIDDEN if entry.value is None else with_units(entry.key, entry.value)
        yield "Config" if number == 0 else "", f"{entry.key}={value}"


def _show_partitions(partitions: tuple[PartitionState, ...]) -> None:
    def row(item: PartitionState) -> tuple[Cell, ...]:
        leader: Cell = ("offline", "red") if item.leader is None else str(item.leader)
        replicas = ",".join(map(str, item.replicas))
        in_sync = ",".join(map(str, item.in_sync))
        in_sync_style = "yellow" if len(item.in_sync) < len(item.replicas) else ""
        offsets = map(_number, (item.earliest_offset, item.latest_offset, item.last_stable_offset))
        return str(item.index), leader, replicas, (in_sync, in_sync_style), *offsets, _size(item.bytes)

    output.line()
    headers = ("PARTITION", "LEADER", "REPLICAS", "IN SYNC", "EARLIEST", "LATEST", "STABLE", "SIZE")
    output.table(headers, map(row, partitions), right=headers)


def _show_groups(partitions: tuple[PartitionState, ...]) -> None:
    rows = []
    for partition in partitions:
        for reader in partition.groups:
            numbers = str(partition.index), _number(reader.committed, "none"), _number(reader.lag)
            notes = ["gone"] if reader.vanished else []
            if reader.commit in (Commit.BEFORE_START, Commit.PAST_END):
                notes.append(COMMIT_LABELS[reader.commit])
            rows.append((group_name(reader.group), *numbers, str(reader.lost or ""), "; ".join(notes)))
    if rows:
        output.line()
        headers = ("GROUP", "PARTITION", "COMMITTED", "LAG", "LOST", "NOTE")
        output.table(headers, sorted(rows, key=lambda row: row[0]), right=headers[1:4])


def _retention(item: TopicSummary) -> str:
    retention = str(item.retention_ms or "?")
    return f"{retention} (inherited)" if item.inherited else retention


def _number(number: int | None, missing: str = "?") -> str:
    """The number has no separators, so that an offset can be pasted into a command."""
    return missing if number is None else str(number)


def _size(size: int | None) -> str:
    return "?" if size is None else format_size(size)
