"""Turns a look at the cluster into risks. One that was open and cannot be checked now stays open."""

import math
from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from elman.policy.exemptions import covering
from elman.policy.rules import first_match
from elman.policy.watch.risks import RiskKey, is_expiring, is_filling
from elman.policy.watch.settings import RiskKind
from elman.shapes import NotInJson, Shape, json_property
from elman.text import count
from elman.watch import remedies, wording
from elman.watch.blind_spots import blind_spots, has_failed
from elman.watch.observe import Observation
from elman.watch.wording import FORECAST_MS, Words
from elman.workspace.workspace import Workspace

_NEVER_MS = 2**63


class Level(StrEnum):
    WARNING = "warning"
    NOTICE = "notice"


@dataclass(frozen=True, slots=True)
class Risk(Shape):
    """A field that does not apply to the risk, or could not be measured, is null."""

    risk: RiskKind
    level: Level
    topic: str | None
    group: str | None
    broker: int | None
    path: Annotated[str | None, Field(description="The log directory.")]
    records: Annotated[int | None, Field(description="Those that are unread, lost or overdue.")]
    due_at_ms: Annotated[
        int | None, Field(description="When the first unread record may expire, or the disk will be full.")
    ]
    headline: str
    advice: Annotated[str, Field(description="What to do next.")]
    command: Annotated[str | None, Field(description="The command that the advice leads up to.")]

    @json_property
    def message(self) -> str:
        return f"{self.headline}. {self.next_step}"

    @property
    def next_step(self) -> str:
        return f"{self.advice}: {self.command}" if self.command else self.advice

    @property
    def key(self) -> RiskKey:
        return RiskKey(self.risk, self.topic, self.group, self.broker, self.path)

    @property
    def order(self) -> tuple[int, int, int, str, str, int, str]:
        """Warnings come first, and among them what can still be prevented, the soonest first."""
        due_at_ms = _NEVER_MS if self.due_at_ms is None else self.due_at_ms
        place = self.topic or "", self.group or "", self.broker or 0, self.path or ""
        return int(self.level is Level.NOTICE), due_at_ms, list(RiskKind).index(self.risk), *place


@dataclass(frozen=True)
class RiskCounts(Shape):
    warning: int
    notice: int

    def __str__(self) -> str:
        counts = [count(number, level) for level, number in vars(self).items() if number]
        return " and ".join(counts) or "no risk"


@dataclass(frozen=True)
class RiskReport(Shape):
    items: Sequence[Risk]
    """The most urgent comes first."""
    summary: RiskCounts
    warnings: Sequence[str]
    """What could not be seen. A risk there would be missing from `items`."""
    measured_at_ms: int
    failed: NotInJson[bool]
    """Some of that is a read that failed, and not what ACLs or an old broker withhold."""

    def without(self, keys: Container[RiskKey]) -> "RiskReport":
        items = [risk for risk in self.items if risk.key not in keys]
        return replace(self, items=items, summary=_counted(items))


def find_risks(workspace: Workspace, seen: Observation, also_open: Collection[RiskKey] = ()) -> RiskReport:
    """The open risks are the warnings in the shared state, and `also_open`."""
    warn_of, was_open = workspace.config.watch.warn_of, {*workspace.risks.warnings(), *also_open}
    found = list(_found(workspace, seen, was_open))
    for key in was_open.difference(key for key, *_ in found):
        if is_unknown(workspace, seen, key):
            found.append((key, wording.unchecked(key), None, None))
    items = []
    for key, words, records, due_at_ms in found:
        level = Level.WARNING if key.kind in warn_of else Level.NOTICE
        items.append(
            Risk(key.kind, level, key.topic, key.group, key.broker, key.path, records, due_at_ms, *words)
        )
    items.sort(key=lambda risk: risk.order)
    return RiskReport(items, _counted(items), blind_spots(seen), seen.at_ms, has_failed(seen))


def _counted(risks: Sequence[Risk]) -> RiskCounts:
    levels = Counter(risk.level for risk in risks)
    return RiskCounts(levels[Level.WARNING], levels[Level.NOTICE])


def is_unknown(workspace: Workspace, seen: Observation, key: RiskKey) -> bool:
    """Whether the look, which did not find this risk, could have missed it."""
    config = workspace.config
    if key.kind is RiskKind.DISK_FILLING:
        unseen = seen.tally.unseen if seen.tally else ()
        doubtful = [disk.directory for disk in seen.disks if disk.directory.is_in_doubt]
        return any(
            disk.broker == key.broker and disk.path in (None, key.path) for disk in (*unseen, *doubtful)
        )
    if key.topic is None or not seen.covers(key.topic) or not config.policy.rule_for(key.topic):
        return False
    if key.group is not None:
        if first_match(config.guard.ignore_groups, key.group):
            return False
        if seen.groups_error or key.group in seen.hidden_groups:
            return True
    if key.topic in seen.errors:
        return True
    if key.kind is RiskKind.UNREAD_LOST:
        return False
    needs_sizes = key.kind is RiskKind.SIZE_LIMIT or (
        key.kind is RiskKind.UNREAD_EXPIRING and has_failed(seen)
    )
    return key.topic in seen.undated or (needs_sizes and key.topic in seen.unsized)


def _found(
    workspace: Workspace, seen: Observation, was_open: Collection[RiskKey]
) -> Iterator[tuple[RiskKey, Words, int | None, int | None]]:
    """Each risk with its words, its records and its due time."""
    now, is_disk_filling = seen.at_ms, False
    for disk in seen.disks:
        broker, path = disk.directory.broker, disk.directory.path
        key = RiskKey(RiskKind.DISK_FILLING, broker=broker, path=path)
        if is_filling(disk, workspace.config.watch.disk_at, is_open=key in was_open):
            is_disk_filling = True
            is_only_disk = sum(other.directory.broker == broker for other in seen.disks) == 1
            due_at_ms = now + math.ceil(disk.full_in_ms) if disk.full_in_ms <= FORECAST_MS else None
            yield (
                key,
                wording.disk_filling(disk, remedies.for_disk(workspace.config), is_only_disk=is_only_disk),
                None,
                due_at_ms,
            )
    for lag in seen.lags:
        if lag.bounds is None or lag.has_left:
            continue
        key = RiskKey(RiskKind.UNREAD_EXPIRING, lag.topic, lag.group)
        if is_expiring(lag, seen.search, is_open=key in was_open):
            words = wording.unread_expiring(
                lag,
                now,
                seen.size_limits.get(lag.topic),
                remedies.for_unread(workspace, seen, lag),
                is_disk_filling=is_disk_filling,
            )
            yield key, words, lag.unread, lag.expires_at_ms
        if lag.lost:
            words = wording.unread_lost(lag, remedies.for_unread(workspace, seen, lag))
            yield key._replace(kind=RiskKind.UNREAD_LOST), words, lag.lost, None
    for topic, limit in seen.size_limits.items():
        yield RiskKey(RiskKind.SIZE_LIMIT, topic), wording.size_limit(topic, limit), None, None
    exemptions = workspace.exemptions.active(now)
    for topic, overdue in seen.overdue.items():
        state = workspace.topic_states.get(topic)
        words = wording.overdue(topic, overdue, covering(exemptions, topic), state, now)
        yield RiskKey(RiskKind.OVERDUE, topic), words, overdue.records or None, None
