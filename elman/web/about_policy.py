"""The routes about the policy's work: the plan, sweeps, the audit history and exemptions."""

import asyncio
from collections.abc import Iterable

from elman.audit.clock import now_ms
from elman.audit.history import AuditFilter
from elman.policy.consent import Shown
from elman.policy.guard import GroupLag, Hold, Impact
from elman.policy.lanes import parse_lane_topic
from elman.policy.retention import Retention
from elman.policy.rules import is_pattern
from elman.sweep.explain import why_managed
from elman.sweep.lookup import no_such_topic
from elman.sweep.report import Report, TopicResult
from elman.sweep.request import Permit, Request
from elman.topics import exempt
from elman.topics.refusal import Invalid
from elman.web.audit_index import Search
from elman.web.call import Call, Json
from elman.web.models import (
    AuditQuery,
    ExemptionRemoval,
    NewExemption,
    Paging,
    ShownCut,
    ShownImpact,
    SweepOrder,
    TopicQuery,
)
from elman.web.paging import Cursors
from elman.web.views import matching

MOST_PATTERNS = 20
NOT_SHARED = "Other nodes do not see the latest change of exemptions yet: Kafka has not taken it."

_PLAN, _EXEMPTIONS = Cursors("plan", str), Cursors("exemptions", str, str)
_AUDIT = {order: Cursors(f"audit-{order}", int, str) for order in ("asc", "desc")}


async def get_plan(call: Call, params: TopicQuery) -> Json:
    report = await call.views.plan.current()
    names = await matching(list(report.results), params, report)
    page, cursor = _PLAN.page(names, lambda name: (name,), params)
    return _plan(report, page) | {"next": cursor, "total": len(names)}


async def sweep(call: Call, body: SweepOrder) -> Json:
    names = [topic for topic in body.topics if not is_pattern(topic)]
    if body.accept_loss and (not names or names != body.topics):
        raise Invalid("acceptLoss needs topics, each by its name and none by a pattern")
    if body.shown is not None and not (body.accept_loss and body.shown.keys() == set(names)):
        raise Invalid("shown goes with acceptLoss, and has one item for each of topics")
    if len(body.topics) - len(names) > MOST_PATTERNS:
        raise Invalid(f"topics: at most {MOST_PATTERNS} of them may be patterns")
    if names:
        known = await call.views.names.all(fresh=True)
        if missing := sorted(set(names).difference(known)):
            raise await asyncio.to_thread(no_such_topic, missing[0], known)

    def permit() -> Permit:
        return Permit.NOTHING if call.node.config.elman.dry_run else Permit.EVERYTHING

    topics = tuple(dict.fromkeys(body.topics))
    shown = None if body.shown is None else {topic: _shown(cut) for topic, cut in body.shown.items()}
    report = await call.node.sweep_now(
        Request(topics, permit, body.accept_loss, call.caller.name, shown=shown)
    )
    call.views.touch()
    policy = call.node.config.policy
    left = [
        f"{name} is not managed: {why_managed(policy, name)}." for name in names if not policy.rule_for(name)
    ]
    warnings = [*report.warnings, *left]
    if topics and not report.results and not left:
        warnings.append("No managed topic matches.")
    return _plan(report, report.results) | {"next": None, "total": len(report.results), "warnings": warnings}


async def list_audit(call: Call, params: AuditQuery) -> Json:
    def only(word: str | None) -> tuple[str, ...]:
        return (word,) if word else ()

    cursors = _AUDIT[params.order]
    wanted = AuditFilter(only(params.topic), params.since, only(params.reason), only(params.action))
    after = None if params.cursor is None else cursors.read(params.cursor)
    search = Search(wanted, params.order == "desc", after, params.limit + 1)
    found, warnings = await call.views.audit.find(search)
    page = found[: params.limit]
    cursor = cursors.write((page[-1].at_ms, page[-1].id)) if len(found) > len(page) else None
    return {"items": (record.to_json() for record in page), "next": cursor, "warnings": warnings}


async def list_exemptions(call: Call, params: Paging) -> Json:
    await call.workspace.connect()
    active = sorted(call.workspace.exemptions.active(now_ms()), key=lambda one: (one.pattern, one.id))
    page, cursor = _EXEMPTIONS.page(active, lambda one: (one.pattern, one.id), params)
    return {"items": [one.to_json() for one in page], "next": cursor, "warnings": _store_warnings(call)}


async def add_exemption(call: Call, body: NewExemption) -> Json:
    exempted = await exempt.add_exemptions(
        call.workspace,
        [body.pattern],
        body.for_ms,
        body.reason,
        principal=call.caller.name,
        may_shorten=body.may_shorten,
    )
    (added,) = exempted.added
    call.views.touch(added.pattern)
    shortened = [f"This has shortened {exempt.exemption_in_words(one)}." for one in exempted.shortened]
    return {**added.to_json(), "warnings": shortened + _store_warnings(call)}


async def remove_exemption(call: Call, params: ExemptionRemoval) -> Json:
    if not (which := params.id or params.pattern) or (params.id and params.pattern):
        raise Invalid("give either id or pattern, to say which exemption to remove")
    removed = await exempt.remove_exemption(call.workspace, which, principal=call.caller.name)
    call.views.touch(*(one.pattern for one in removed))
    return {"items": [one.to_json() for one in removed], "next": None, "warnings": _store_warnings(call)}


def _store_warnings(call: Call) -> list[str]:
    store = call.workspace.store
    stale = [f"These are from this node's own copy: {store.error}"] if store.error else []
    restored = [store.recovery] if store.recovery else []
    return stale + restored + call.workspace.exemptions.warnings() + [NOT_SHARED] * (not store.shared)


def _shown(cut: ShownCut) -> Shown:
    return Shown(
        Retention(cut.target_ms),
        _impact(cut.impact) if cut.impact else None,
        next((hold for hold in Hold if hold == cut.hold), None),
        None if cut.current_ms is None else Retention.from_kafka(cut.current_ms),
    )


def _impact(impact: ShownImpact) -> Impact:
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
    return Impact(impact.records, None, impact.records_within_hour, lags, impact.undated_records)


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
