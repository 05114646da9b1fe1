"""`elman status`: shows the live nodes and their groups, from the list of nodes in Kafka."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import click

from elman import timings
from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Command, json_option
from elman.cli.output import Cell
from elman.clock import format_time, now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.membership import groups_with_nodes
from elman.fleet.lease import Role
from elman.fleet.nodes import NODES_TOPIC, LeaseFacts, NodeFacts, NodeRegistry, disagreement, leases_of
from elman.policy.adjust.adjustment import Adjustment
from elman.policy.decide import Setting
from elman.policy.durations import SECOND, format_roughly
from elman.policy.exemptions import covering
from elman.sweep.adjust.shape import AdjustmentJson
from elman.text import count, format_counts
from elman.workspace.describe import read_settings
from elman.workspace.workspace import Workspace

_HEADERS = ("NODE", "GROUP", "ROLE", "READY", "VERSION", "LANES", "POLICY", "ADMIN", "METRICS", "UP", "SEEN")
_MAX_ADJUSTED = 20
_ROLE_STYLES: dict[str, str] = {Role.LEADER: "green", Role.CANDIDATE: "yellow", Role.LENGTHENER: "yellow"}


@click.command(cls=Command)
@json_option
def status(as_json: bool) -> None:
    """Show the running daemons, each group's leader, its last sweep and risks, and what is adjusted.

    \b
    Example:
      elman status -b kafka-1:9092
    """
    nodes, adjusted, unlisted = run_reading(_read)
    leases, groups = leases_of(nodes), sorted({node.group for node in nodes})
    warnings = [warning for group in groups if (warning := disagreement(nodes, group))]
    warnings += [
        f"Group {group} has a running node that is not in {NODES_TOPIC}. Its log, or `elman doctor`, says why"
        for group in unlisted
    ]
    if as_json:
        output.print_json(
            {
                "items": [node.to_json() for node in nodes],
                "leases": [leases[group].to_json() for group in groups if group in leases],
                "warnings": warnings,
                "adjustments": [{"topic": topic, **one.to_json()} for topic, one in adjusted.items()],
            }
        )
        return
    if nodes:
        output.table(_HEADERS, map(_row, nodes))
    elif not unlisted:
        output.line(f"No daemon is listed. A dry run never is, nor a daemon that cannot write {NODES_TOPIC}.")
        output.line("To start one: elman run")
    for group in groups:
        output.line()
        output.facts(_group_facts(group, [node for node in nodes if node.group == group], leases.get(group)))
    _show_adjusted(adjusted)
    for warning in warnings:
        output.warn(warning)


async def _read(workspace: Workspace) -> tuple[list[NodeFacts], dict[str, AdjustmentJson], list[str]]:
    """The nodes, the adjustments, which show while no daemon runs too, and the groups with no listed node."""
    adjusted, warnings = await workspace.read_adjustments()
    registry = NodeRegistry(workspace.admin)
    await registry.refresh()
    output.warn_once(warnings)
    nodes = registry.live()
    settings = await read_settings(workspace.admin, list(adjusted))
    compacted = {topic for topic, one in settings.items() if isinstance(one, Setting) and not one.deletes}
    described = {
        topic: _described(workspace, nodes, topic, one, deletes=topic not in compacted)
        for topic, one in adjusted.items()
    }
    running: set[str] = set()
    if isinstance(workspace.admin, KafkaAdmin):
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(timings.BRIEF_WAIT_S):
                running = await groups_with_nodes(workspace.admin)
    return nodes, described, sorted(running - {node.group for node in nodes})


def _described(
    workspace: Workspace, nodes: Sequence[NodeFacts], topic: str, adjustment: Adjustment, *, deletes: bool
) -> AdjustmentJson:
    """The leader's config ends an adjustment, and this command may have been given another, or none."""
    config, state = workspace.config, workspace.topic_states.get(topic)
    is_exempt = covering(workspace.exemptions.active(now_ms()), topic) is not None
    described = AdjustmentJson.of(adjustment, config, is_exempt=is_exempt, deletes=deletes, hold=state.hold)
    leaders = (node for node in nodes if Role.LEADER in node.roles and state.group in (None, node.group))
    leader = next(leaders, None)
    if leader is None:
        return replace(described, ends="not before a node leads, or `elman apply` runs")
    if leader.policy_hash != config.policy_hash:
        return replace(described, ends=f"by the config of {leader.id}; give that with -c to see when")
    if not config.policy.rule_for(topic):
        return replace(described, ends="not while the policy does not manage the topic")
    return described


def _show_adjusted(adjusted: Mapping[str, AdjustmentJson]) -> None:
    if not adjusted:
        return
    first = sorted(adjusted.items(), key=lambda item: not item[1].frozen)[:_MAX_ADJUSTED]
    rows = [
        (topic, one.with_retention, str(one.baseline_ms), _age(one.since_ms or 0), one.cause, one.ends)
        for topic, one in first
    ]
    output.line()
    output.table(("ADJUSTED TOPIC", "RETENTION", "BASELINE", "FOR", "CAUSE", "ENDS"), rows)
    if more := len(adjusted) - len(first):
        output.line(f"And {more:,} more; --json lists them all.")


def _row(node: NodeFacts) -> list[Cell]:
    return [
        node.id,
        node.group,
        (", ".join(node.roles), _ROLE_STYLES.get(node.roles[0], "") if node.roles else ""),
        "yes" if node.ready else ("no", "red"),
        node.version,
        ",".join(node.lanes) or "none",
        node.policy_hash,
        node.admin_address or "",
        node.metrics_address or "",
        _age(node.started_at_ms),
        f"{_age(node.seen_at_ms)} ago",
    ]


def _group_facts(group: str, nodes: list[NodeFacts], lease: LeaseFacts | None) -> list[tuple[str, Cell]]:
    leader: Cell = "none", "red"
    if lease:
        leader = f"{lease.holder} (epoch {lease.epoch})"
    elif any(Role.ALONE in node.roles for node in nodes):
        leader = "none; a node that may not join the group sweeps alone", "yellow"
    sweeps = [node.last_sweep for node in nodes if node.last_sweep]
    swept = "none yet"
    if last := max(sweeps, key=lambda sweep: sweep.at_ms, default=None):
        counts = format_counts(last.summary)
        swept = f"{format_time(last.at_ms)} ({_age(last.at_ms)} ago): {counts or 'no topic is managed'}"
    return [("Group", group), ("Leader", leader), ("Last sweep", swept), *_risk_facts(nodes)]


def _risk_facts(nodes: list[NodeFacts]) -> list[tuple[str, Cell]]:
    watches = [node.last_watch for node in nodes if node.last_watch]
    if not (last := max(watches, key=lambda watch: watch.at_ms, default=None)):
        return [("Risks", ("not known, since no node has looked; `elman risks` looks now", "yellow"))]
    counts = [
        count(number, noun)
        for number, noun in ((last.warnings, "warning"), (last.notices, "notice"))
        if number
    ]
    found = " and ".join(counts) or "none"
    found += " in what elman can see" if last.blind_spots else ""
    found += f", {_age(last.at_ms)} ago" + ("; `elman risks` says more" if counts or last.blind_spots else "")
    risks: Cell = (found, "bold yellow") if last.warnings else found
    return [("Risks", risks), *(("", headline) for headline in last.most_urgent)]


def _age(at_ms: int) -> str:
    return format_roughly(max(SECOND, now_ms() - at_ms))
