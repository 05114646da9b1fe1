"""`/admin/plan` and `/admin/sweeps`: what a sweep would do, and running one now."""

import asyncio
from collections.abc import Iterable

from pydantic import ConfigDict, Field

from elman.policy import guard
from elman.policy.consent import ReviewedCut
from elman.policy.decide import Reason, State
from elman.policy.guard import GroupLag, Hold
from elman.policy.lanes import parse_lane_topic
from elman.policy.retention import Retention
from elman.policy.rules import is_pattern
from elman.sweep.explain import why_managed
from elman.sweep.report import Report, TopicResult
from elman.sweep.request import Permit, SweepRequest
from elman.topics.errors import Invalid
from elman.web.http.models import Body, Long, Model, Page, Pattern
from elman.web.http.paging import Cursors
from elman.web.http.route import Json
from elman.web.resources.context import RequestContext
from elman.web.resources.views import TopicQuery, matching
from elman.workspace.lookup import no_such_topic

MAX_TOPICS = 1000


class Echo(Body):
    """Part of an answer that is sent back, so it may have more fields than count."""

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


class GroupImpact(Model):
    group: str
    unread: int
    at_risk: int
    vanished: bool


class Impact(Model):
    records: int
    bytes: int | None
    unread_groups: list[str]
    records_within_hour: int
    groups: list[GroupImpact]
    undated_records: int = Field(0, description="Of unknown age, behind a future stamp. Left out when 0.")


class Summary(Model):
    ok: int
    drift: int
    corrected: int
    held: int
    skipped: int
    failed: int


class Bounds(Model):
    min_ms: int
    optimal_ms: int | None
    max_ms: int = Field(description="Unlimited is -1, as for every retention.")


class Placed(Model):
    topic: str
    lane: str | None
    tenant: str | None
    stream: str | None


class Decision(Model):
    topic: str
    state: State
    reason: Reason | None
    hold: Hold | None
    error: str | None
    current_ms: int | None = Field(description="As it was before the sweep.")
    target_ms: int | None
    inherited: bool | None
    rule: str
    impact: Impact | None
    notes: list[str]


class PlanItem(Bounds, Placed, Decision):
    pass


class Plan(Page[PlanItem]):
    total: int = Field(description="Items on all pages.")
    summary: Summary = Field(description="Of the whole sweep, whatever the filters.")
    warnings: list[str]
    swept_at_ms: int


MAX_PATTERNS = 20

_PLAN = Cursors("plan", str)


async def get_plan(context: RequestContext, params: TopicQuery) -> Json:
    report = await context.views.plan.current()
    names = await matching(list(report.results), params, report)
    page, cursor = _PLAN.page(names, lambda name: (name,), params)
    return _plan(report, page) | {"next": cursor, "total": len(names)}


async def sweep(context: RequestContext, body: SweepOrder) -> Json:
    names = [topic for topic in body.topics if not is_pattern(topic)]
    if body.accept_loss and (not names or names != body.topics):
        raise Invalid("acceptLoss needs topics, each by its name and none by a pattern")
    if body.shown is not None and not (body.accept_loss and body.shown.keys() == set(names)):
        raise Invalid("shown goes with acceptLoss, and has one item for each of topics")
    if len(body.topics) - len(names) > MAX_PATTERNS:
        raise Invalid(f"topics: at most {MAX_PATTERNS} of them may be patterns")
    if names:
        known = await context.views.names.all(fresh=True)
        if missing := sorted(set(names).difference(known)):
            raise await asyncio.to_thread(no_such_topic, missing[0], known)

    def permit() -> Permit:
        return Permit.NOTHING if context.node.config.elman.dry_run else Permit.EVERYTHING

    topics = tuple(dict.fromkeys(body.topics))
    shown = None if body.shown is None else {topic: _shown(cut) for topic, cut in body.shown.items()}
    report = await context.node.sweep_now(
        SweepRequest(topics, permit, body.accept_loss, context.caller.name, shown=shown)
    )
    context.views.touch()
    policy = context.node.config.policy
    left = [
        f"{name} is not managed: {why_managed(policy, name)}." for name in names if not policy.rule_for(name)
    ]
    warnings = [*report.warnings, *left]
    if topics and not report.results and not left:
        warnings.append("No managed topic matches.")
    return _plan(report, report.results) | {"next": None, "total": len(report.results), "warnings": warnings}


def _shown(cut: ShownCut) -> ReviewedCut:
    return ReviewedCut(
        Retention(cut.target_ms),
        _impact(cut.impact) if cut.impact else None,
        next((hold for hold in Hold if hold == cut.hold), None),
        None if cut.current_ms is None else Retention.from_kafka(cut.current_ms),
    )


def _impact(impact: ShownImpact) -> guard.Impact:
    behind = set(impact.unread_groups)
    lags = tuple(
        GroupLag(
            one.group,
            one.unread,
            one.unread * (one.group in behind),
            one.at_risk,
            undated=one.group in behind,
        )
        for one in impact.groups
    )
    return guard.Impact(impact.records, None, impact.records_within_hour, lags, impact.undated_records)


def _plan(report: Report, topics: Iterable[str]) -> dict[str, object]:
    return {
        "items": (_item(report.results[topic]) for topic in topics),
        "summary": report.summary,
        "warnings": report.warnings,
        "sweptAtMs": report.at_ms,
    }


def _item(result: TopicResult) -> Json:
    bounds, lane = result.rule.bounds, parse_lane_topic(result.topic)
    return result.to_json() | {
        "lane": lane and lane.lane,
        "tenant": lane and lane.tenant,
        "stream": lane and lane.stream,
        "minMs": bounds.min.to_kafka(),
        "optimalMs": bounds.optimal and bounds.optimal.to_kafka(),
        "maxMs": bounds.max.to_kafka(),
    }
