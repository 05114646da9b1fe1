"""The disks and who fills them, as `elman usage`, the API and Python show it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field

from elman.policy.durations import DAY, HOUR
from elman.policy.rules import parse_lane_topic
from elman.policy.watch.disks import Disk, Use
from elman.shapes import NotInJson, Shape
from elman.watch.blind_spots import disk_blind_spots, has_failed, topic_blind_spots, why_unseen
from elman.watch.disks import DiskTally, Unseen
from elman.watch.observe import Observation
from elman.watch.wording import FORECAST_MS, disk_outlook

FORECAST_STEPS_MS = range(0, 7 * DAY + 1, 3 * HOUR)


class By(StrEnum):
    TENANT = "tenant"
    TOPIC = "topic"
    BROKER = "broker"


@dataclass(frozen=True, slots=True)
class UsageItem(Shape):
    """The field that the list is by is set. A null `tenant` in a list by tenant is all topics in no lane."""

    tenant: str | None
    topic: str | None
    broker: int | None
    bytes: Annotated[int | None, Field(description="Over all replicas in sight. Null for an unseen broker.")]
    bytes_per_day: Annotated[
        int | None, Field(description="Written at today's rate, over all replicas. Null if it is not known.")
    ]

    @property
    def order(self) -> tuple[int, str, int]:
        """The largest comes first."""
        return -(self.bytes or 0), self.topic or self.tenant or "", self.broker or 0


@dataclass(frozen=True, slots=True)
class ForecastPoint(Shape):
    at_ms: int
    used_bytes: int


@dataclass(frozen=True, slots=True)
class DiskUsage(Shape):
    """One log directory. If it cannot be seen, `error` says why and its figures are null."""

    broker: int
    path: str | None
    error: str | None = None
    total_bytes: int | None = None
    used_bytes: Annotated[int | None, Field(description="All that its volume holds, Kafka's or not.")] = None
    log_bytes: Annotated[int | None, Field(description="What the replicas in this directory hold.")] = None
    unrated_bytes: Annotated[int | None, Field(description="Those of them whose growth is unknown.")] = None
    bytes_per_day: int | None = None
    full_at_ms: Annotated[int | None, Field(description="Null unless that is within 30 days.")] = None
    outlook: Annotated[str | None, Field(description="The forecast in a few words.")] = None
    tenants: tuple[UsageItem, ...] = ()
    forecast: tuple[ForecastPoint, ...] = ()


@dataclass(frozen=True)
class UsageReport(Shape):
    items: Sequence[UsageItem]
    """The largest comes first."""
    disks: Sequence[DiskUsage]
    afford_days: float | None
    """The retention that every topic could have at today's rates before the first disk in sight reaches
    `disk_at`. It is None if no disk is in sight, or nothing is written."""
    disk_at_ratio: float
    warnings: Sequence[str]
    measured_at_ms: int
    failed: NotInJson[bool]
    """A read failed, or no disk is in sight."""

    @classmethod
    def of(cls, seen: Observation, by: By, disk_at: float) -> Self:
        tally = seen.tally
        assert tally, "the observation must be of the whole cluster"
        disks = [*(_disk_usage(disk, seen.at_ms) for disk in seen.disks), *map(_unseen_usage, tally.unseen)]
        affords_ms = min((disk.affords_ms(disk_at) for disk in seen.disks), default=math.inf)
        return cls(
            items=sorted(_items(tally, by), key=lambda item: item.order),
            disks=sorted(disks, key=lambda disk: (disk.broker, disk.path or "")),
            afford_days=None if affords_ms == math.inf else round(affords_ms / DAY, 2),
            disk_at_ratio=disk_at,
            warnings=[*topic_blind_spots(seen), *disk_blind_spots(seen)],
            measured_at_ms=seen.at_ms,
            failed=has_failed(seen) or not tally.directories,
        )


def _items(tally: DiskTally, by: By) -> Iterator[UsageItem]:
    directories = tally.directories
    if by is By.TOPIC:
        for topic, of_topic in tally.topics.items():
            parts, rate = parse_lane_topic(topic), of_topic.bytes_per_ms
            per_day = None if rate is None else round(rate * DAY)
            yield UsageItem(parts.tenant if parts else None, topic, None, of_topic.bytes, per_day)
    elif by is By.TENANT:
        for tenant in {tenant for directory in directories for tenant in directory.tenants}:
            use = Use.total(found for directory in directories if (found := directory.tenants.get(tenant)))
            yield UsageItem(tenant, None, None, use.bytes, _per_day(use))
    else:
        in_sight = {directory.broker for directory in directories}
        for broker in in_sight:
            use = Use.total(directory.use for directory in directories if directory.broker == broker)
            yield UsageItem(None, None, broker, use.bytes, _per_day(use))
        for broker in {disk.broker for disk in tally.unseen} - in_sight:
            yield UsageItem(None, None, broker, None, None)


def _per_day(use: Use) -> int | None:
    return round(use.bytes_per_ms * DAY) if use.is_rated or not use.bytes else None


def _disk_usage(disk: Disk, now: int) -> DiskUsage:
    directory, full_in_ms = disk.directory, disk.full_in_ms
    tenants = (
        UsageItem(tenant, None, directory.broker, use.bytes, _per_day(use))
        for tenant, use in directory.tenants.items()
    )
    return DiskUsage(
        directory.broker,
        directory.path,
        total_bytes=disk.total_bytes,
        used_bytes=disk.used_bytes,
        log_bytes=directory.use.bytes,
        unrated_bytes=directory.unrated_bytes,
        bytes_per_day=_per_day(directory.use),
        full_at_ms=now + math.ceil(full_in_ms) if full_in_ms <= FORECAST_MS else None,
        outlook=disk_outlook(disk),
        tenants=tuple(sorted(tenants, key=lambda item: item.order)),
        forecast=tuple(ForecastPoint(now + ms, disk.used_after(ms)) for ms in FORECAST_STEPS_MS),
    )


def _unseen_usage(disk: Unseen) -> DiskUsage:
    return DiskUsage(disk.broker, disk.path, why_unseen(disk))
