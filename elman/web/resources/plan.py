"""`/admin/plan` and `/admin/sweeps`: what a sweep would do, and running one now."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import ConfigDict, Field

from elman.cluster.codes import no_such_topic
from elman.node.overview import Summary
from elman.policy.consent import ReviewedCut
from elman.policy.guard import GroupLag, Hold, Impact
from elman.policy.retention import Retention
from elman.policy.rules import is_pattern
from elman.shapes import BoundsJson, LaneParts
from elman.sweep.explain import why_managed
from elman.sweep.report import Report, TopicResult, TopicResultJson
from elman.sweep.request import Permit, SweepRequest
from elman.topics.errors import Invalid
from elman.web.context import RequestContext
from elman.web.http.models import Body, Long, Pattern
from elman.web.http.paging import Cursors, Page
from elman.web.http.route import Route
from elman.web.http.topic_query import TopicQuery, matching

MAX_TOPICS = 1000
MAX_PATTERNS = 20

_CURSORS = Cursors("plan", str)


class Echo(Body):
    """A part of an earlier answer that the client sends back. Fields that are not needed are ignored."""

    model_config = ConfigDict(extra="ignore")


class ShownGroup(Echo):
    group: str
    unread: Long
    at_risk: Long


class ShownImpact(Echo):
    records: Long
    records_within_hour: Long
    undated_records: Long = 0
    unread_groups: list[str]
    groups: list[ShownGroup]


class ShownCut(Echo):
    target_ms: Long
    impact: ShownImpact | None
    current_ms: int | None = Field(None, ge=-1)
    hold: str | None = None


class SweepOrder(Body):
    topics: list[Pattern] = Field([], max_length=MAX_TOPICS, description="With none, every managed topic.")
    accept_loss: bool = Field(False, description="End the holds of `topics`, which must then be names.")
    shown: dict[str, ShownCut] | None = Field(
        None,
        max_length=MAX_TOPICS,
        description="For each of `topics`, its item as it was shown. A cut that differs from it stays held.",
    )


@dataclass(frozen=True)
class PlanItem(BoundsJson, LaneParts, TopicResultJson):
    measured_at_ms: Annotated[
        int | None, Field(description="When a held cut was measured, which may be many sweeps ago.")
    ]


@dataclass(frozen=True, kw_only=True)
class PlanPage(Page):
    schema_name = "Plan"

    items: Iterable[PlanItem]
    total: Annotated[int, Field(description="Items on all pages.")]
    summary: Annotated[Summary, Field(description="Of the whole sweep, whatever the filters.")]
    warnings: Sequence[str]
    swept_at_ms: int


async def get_plan(context: RequestContext, params: TopicQuery) -> PlanPage:
    report = await context.caches.plan.current()
    names = await matching(list(report.results), params, report)
    page, cursor = _CURSORS.page(names, lambda name: (name,), params)
    return replace(_plan(report, page), next=cursor, total=len(names))


async def sweep(context: RequestContext, body: SweepOrder) -> PlanPage:
    names = [topic for topic in body.topics if not is_pattern(topic)]
    if body.accept_loss and (not names or names != body.topics):
        raise Invalid("acceptLoss needs topics, each by its name and none by a pattern")
    if body.shown is not None and not (body.accept_loss and body.shown.keys() == set(names)):
        raise Invalid("shown goes with acceptLoss, and has one item for each of topics")
    if len(body.topics) - len(names) > MAX_PATTERNS:
        raise Invalid(f"topics: at most {MAX_PATTERNS} of them may be patterns")
    if names:
        known = await context.caches.names.all(fresh=True)
        if missing := sorted(set(names).difference(known)):
            raise await asyncio.to_thread(no_such_topic, missing[0], known)

    def permit() -> Permit:
        return Permit.NOTHING if context.node.config.elman.dry_run else Permit.EVERYTHING

    topics = tuple(dict.fromkeys(body.topics))
    shown = None if body.shown is None else {topic: _reviewed_cut(cut) for topic, cut in body.shown.items()}
    report = await context.node.sweep_loop.sweep_now(
        SweepRequest(topics, permit, body.accept_loss, context.caller.name, shown=shown)
    )
    context.caches.invalidate()
    policy = context.node.config.policy
    unmanaged = [
        f"{name} is not managed: {why_managed(policy, name)}." for name in names if not policy.rule_for(name)
    ]
    warnings = [*report.warnings, *unmanaged]
    if topics and not report.results and not unmanaged:
        warnings.append("No managed topic matches.")
    return replace(_plan(report, report.results), warnings=warnings)


def _reviewed_cut(cut: ShownCut) -> ReviewedCut:
    return ReviewedCut(
        Retention(cut.target_ms),
        _impact(cut.impact) if cut.impact else None,
        next((hold for hold in Hold if hold == cut.hold), None),
        None if cut.current_ms is None else Retention.from_kafka(cut.current_ms),
    )


def _impact(impact: ShownImpact) -> Impact:
    """Rebuild the impact that the client was shown. JSON tells only whether a group is behind, not how."""
    behind = set(impact.unread_groups)
    lags = []
    for shown in impact.groups:
        is_behind = shown.group in behind
        overdue = shown.unread if is_behind else 0
        lags.append(GroupLag(shown.group, shown.unread, overdue, shown.at_risk, undated=is_behind))
    return Impact(impact.records, None, impact.records_within_hour, tuple(lags), impact.undated_records)


def _plan(report: Report, topics: Iterable[str]) -> PlanPage:
    return PlanPage(
        items=(_item(report.results[topic]) for topic in topics),
        total=len(report.results),
        summary=Summary(**report.summary),
        warnings=report.warnings,
        swept_at_ms=report.at_ms,
    )


def _item(result: TopicResult) -> PlanItem:
    return PlanItem(
        **vars(TopicResultJson.of_result(result)),
        **vars(LaneParts.of_topic(result.topic)),
        **vars(BoundsJson.of_bounds(result.rule.bounds)),
        measured_at_ms=result.measured_at_ms,
    )


ROUTES = (
    Route("GET", "/admin/plan", get_plan, "The state of each managed topic"),
    Route("POST", "/admin/sweeps", sweep, "Sweep now, as `elman apply` would"),
)
