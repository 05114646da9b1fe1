"""`/admin/risks`, `/admin/lag` and `/admin/usage`: what is going wrong, who is behind, and the disks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from elman.cluster.codes import no_such_topic
from elman.policy.rules import is_pattern
from elman.watch.blind_spots import blind_spots
from elman.watch.lag import GroupLag, urgency
from elman.watch.risks import Risk, RiskCounts
from elman.watch.usage import By, DiskUsage, UsageItem, UsageReport
from elman.web.context import RequestContext
from elman.web.http.models import Name, Paging, Pattern
from elman.web.http.paging import Cursors, Page
from elman.web.http.queues import Queue
from elman.web.http.route import Route

_RISKS = Cursors("risks", int, int, int, str, str, int, str)
_LAG = Cursors("lag", int, int, int, int, str, str)
_USAGE = Cursors("usage", int, str, int)


class RiskQuery(Paging):
    topic: Name | None = None


class LagQuery(Paging):
    topic: Annotated[
        Pattern | None, Field(description="A name or a pattern. Without it, the managed topics.")
    ] = None


class UsageQuery(Paging):
    by: By = By.TENANT


@dataclass(frozen=True, kw_only=True)
class WatchPage(Page):
    total: Annotated[int, Field(description="Items on all pages.")]
    warnings: Annotated[Sequence[str], Field(description="What could not be seen, and so may be missing.")]
    measured_at_ms: int


@dataclass(frozen=True, kw_only=True)
class RisksPage(WatchPage):
    schema_name = "Risks"

    items: Iterable[Risk]
    summary: Annotated[RiskCounts, Field(description="Of all risks, whatever the filter.")]


@dataclass(frozen=True, kw_only=True)
class LagPage(WatchPage):
    schema_name = "Lag"

    items: Iterable[GroupLag]
    oldest_record_at_ms: Annotated[
        int | None,
        Field(description="Of a topic that is named in full, if it has a record with a known age."),
    ]


@dataclass(frozen=True, kw_only=True)
class UsagePage(WatchPage):
    schema_name = "Usage"

    items: Iterable[UsageItem]
    disks: Sequence[DiskUsage]
    afford_days: Annotated[
        float | None,
        Field(description="The retention that all topics could have at today's rates, up to `diskAtRatio`."),
    ]
    disk_at_ratio: Annotated[float, Field(description="The share of a disk above which it is a risk.")]


async def list_risks(context: RequestContext, params: RiskQuery) -> RisksPage:
    report = (await context.node.watcher.current()).risks
    items = [risk for risk in report.items if params.topic in (None, risk.topic)]
    page, cursor = _RISKS.page(items, lambda risk: risk.order, params)
    return RisksPage(
        items=page,
        next=cursor,
        total=len(items),
        summary=report.summary,
        warnings=report.warnings,
        measured_at_ms=report.measured_at_ms,
    )


async def list_lag(context: RequestContext, params: LagQuery) -> LagPage:
    seen = await context.caches.lag.current(
        params.topic, after_ms=0 if params.cursor else context.asked_at_ms
    )
    if params.topic and not is_pattern(params.topic) and params.topic not in seen.listing.topics:
        raise no_such_topic(params.topic, seen.listing.topics)
    lags = sorted(seen.lags, key=urgency)
    page, cursor = _LAG.page(lags, urgency, params, rows=lambda lag: lag.partitions)
    return LagPage(
        items=map(GroupLag.of, page),
        next=cursor,
        total=len(seen.lags),
        oldest_record_at_ms=seen.oldest_at_ms.get(params.topic or ""),
        warnings=blind_spots(seen),
        measured_at_ms=seen.at_ms,
    )


async def list_usage(context: RequestContext, params: UsageQuery) -> UsagePage:
    seen = (await context.node.watcher.current()).seen
    report = UsageReport.of(seen, params.by, context.node.config.watch.disk_at)
    page, cursor = _USAGE.page(report.items, lambda item: item.order, params)
    return UsagePage(
        items=page,
        next=cursor,
        total=len(report.items),
        disks=report.disks,
        afford_days=report.afford_days,
        disk_at_ratio=report.disk_at_ratio,
        warnings=report.warnings,
        measured_at_ms=report.measured_at_ms,
    )


ROUTES = (
    Route("GET", "/admin/risks", list_risks, "What is about to go wrong, the most urgent first"),
    Route("GET", "/admin/lag", list_lag, "What each group has yet to read, and has lost", queue=Queue.GROUPS),
    Route("GET", "/admin/usage", list_usage, "The disks, who fills them, and their forecast"),
)
