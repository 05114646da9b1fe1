"""Writes one audit line when a warning begins and one when it ends, and the lines about lost records.

What was announced is in the shared state. A line is written before its state, so a crash in between may
repeat a line, and never loses one.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from elman.audit.record import AuditRecord
from elman.policy.actions import Action
from elman.policy.durations import format_roughly
from elman.policy.rules import first_match
from elman.policy.watch.lag import Lag
from elman.policy.watch.losses import LossTally, count_losses
from elman.policy.watch.risks import RiskKey
from elman.policy.watch.settings import RiskKind
from elman.tasks import batched
from elman.watch import wording
from elman.watch.observe import Observation
from elman.watch.risks import Level, Risk, RiskReport, is_unknown
from elman.workspace.workspace import Workspace
from elman.workspace.write import writing

_BATCH = 200
"""The lines that are written under the state folder's lock at a time. A sweep may be waiting for it."""

Lags = Mapping[tuple[str, str], Lag]
"""By topic and group."""


@dataclass(frozen=True, slots=True)
class _Step:
    line: AuditRecord | None
    store: Callable[[], None]
    newly_lost: int = 0


async def announce(
    workspace: Workspace,
    seen: Observation,
    report: RiskReport,
    *,
    still_leads: Callable[[], bool],
    count_lost: Callable[[int], None],
) -> None:
    """`count_lost` is given each lost record once. Raises StateError if the lines cannot be written."""
    lags = {(lag.topic, lag.group): lag for lag in seen.lags if lag.bounds}
    async with writing(workspace):  # Entering it reads the state, which another node may have changed.
        if not still_leads():
            return
        _store_markers(workspace, seen)
        began, tallies = workspace.risks.warnings(), workspace.risks.losses()
        await workspace.store.flush()
    warnings = {risk.key: risk for risk in report.items if risk.level is Level.WARNING}
    losing = [key for key, lag in lags.items() if lag.lost and key not in tallies]
    changes: list[Callable[[], _Step | None]] = [
        *(partial(_begin, workspace, risk, seen.at_ms) for key, risk in warnings.items() if key not in began),
        *(partial(_count, workspace, seen, lags, key, tallies.get(key)) for key in [*tallies, *losing]),
        *(partial(_end, workspace, seen, lags, key, began[key]) for key in began if key not in warnings),
    ]
    for batch in batched(changes, _BATCH):
        await asyncio.sleep(0)
        if steps := [step for change in batch if (step := change())]:
            async with writing(workspace):
                if not still_leads():
                    return
                await workspace.audit.write([step.line for step in steps if step.line])
                for step in steps:
                    step.store()
                count_lost(sum(step.newly_lost for step in steps))
                await workspace.store.flush()


def _store_markers(workspace: Workspace, seen: Observation) -> None:
    """A marker is dropped once it is known that no group stands at it."""
    stored = workspace.risks.markers()
    for topic in stored.keys() | seen.markers.keys():
        markers = seen.markers.get(topic, frozenset())
        if seen.groups_error or seen.hidden_groups or topic in seen.errors:
            markers |= stored.get(topic, frozenset())
        workspace.risks.put_markers(topic, markers)


def _begin(workspace: Workspace, risk: Risk, now: int) -> _Step:
    line = _line(workspace, Action.RISK, risk.key, risk.message, risk.records, risk.due_at_ms)
    return _Step(line, partial(workspace.risks.put_warning, risk.key, now))


def _end(workspace: Workspace, seen: Observation, lags: Lags, key: RiskKey, since_ms: int) -> _Step:
    note = f"For {format_roughly(seen.at_ms - since_ms)}, {wording.subject_of(key)}. "
    note += f"Now {_why_ended(workspace, seen, lags, key)}"
    return _Step(
        _line(workspace, Action.RISK_END, key, note), partial(workspace.risks.put_warning, key, None)
    )


def _count(
    workspace: Workspace, seen: Observation, lags: Lags, pair: tuple[str, str], tally: LossTally | None
) -> _Step | None:
    key, lag = RiskKey(RiskKind.UNREAD_LOST, *pair), lags.get(pair)
    if lag is None and is_unknown(workspace, seen, key):
        return None
    after, newly_lost, to_report = count_losses(tally or LossTally(), lag, seen.at_ms)
    if after == tally:
        return None
    line = None
    if to_report:
        note = wording.lost_records(*pair, to_report, is_upper_limit=bool(lag and lag.is_upper_limit))
        note += " since the last such line" if tally else ""
        note += ", though that may be only a transaction marker" if lag and lag.may_be_markers else ""
        line = _line(workspace, Action.LOST, key, note, to_report)
    return _Step(line, partial(workspace.risks.put_loss, *pair, after), newly_lost)


def _why_ended(workspace: Workspace, seen: Observation, lags: Lags, key: RiskKey) -> str:
    """A warning can end because the harm is done, or because elman no longer looks, and the line says so."""
    config = workspace.config
    if key.kind not in config.watch.warn_of:
        return "warn_of no longer lists this risk"
    if key.topic is None:
        for disk in seen.disks:
            if (disk.directory.broker, disk.directory.path) == (key.broker, key.path):
                return f"it is {wording.percent(disk.used_ratio)} full, {wording.disk_outlook(disk)}"
        return "the cluster no longer has that log directory"
    if not seen.covers(key.topic):
        return "Kafka no longer lists the topic"
    if not config.policy.rule_for(key.topic):
        return "the topic is no longer managed, and so not watched"
    if key.group is None:
        return "it has room" if key.kind is RiskKind.SIZE_LIMIT else "Kafka shows no such record"
    if first_match(config.guard.ignore_groups, key.group):
        return "the group is in ignore_groups"
    return _about_group(lags.get((key.topic, key.group)), key.kind, seen.at_ms)


def _about_group(lag: Lag | None, kind: RiskKind, now: int) -> str:
    if lag and lag.has_left:
        return "the group's members have left the topic"
    if kind is RiskKind.UNREAD_LOST:
        return "the group has no commit before the log's start. What it lost does not come back"
    if lag is None:
        return "no unread record of the group is known there"
    if not lag.unread:
        return f"they have expired: {wording.lost_records(lag.topic, lag.group, lag.lost)}"
    expiry = "nothing expires them by time"
    if lag.expires_at_ms is not None:
        expiry = f"the first expires in {format_roughly(lag.expires_at_ms - now)}"
    lost = f". It has lost {wording.amount(lag.lost, lag)} there" if lag.lost else ""
    return f"it has {wording.amount(lag.unread, lag)} unread, and {expiry}{lost}"


def _line(
    workspace: Workspace,
    action: Action,
    key: RiskKey,
    note: str,
    records: int | None = None,
    due_at_ms: int | None = None,
) -> AuditRecord:
    return workspace.record(
        action,
        topic=key.topic,
        reason=key.kind.value,
        group=key.group,
        broker=key.broker,
        path=key.path,
        records=records,
        due_at_ms=due_at_ms,
        note=note,
    )
