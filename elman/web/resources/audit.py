"""`/admin/audit`: the audit history of all nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from elman.audit.reading.filter import AuditFilter
from elman.audit.reading.pages import PageRequest
from elman.audit.record import AuditRecord
from elman.policy.actions import Action
from elman.policy.decide import Reason
from elman.policy.guard import Hold
from elman.policy.watch.settings import RiskKind
from elman.web.context import RequestContext
from elman.web.http.models import Long, Name, Paging, Pattern, ShortText
from elman.web.http.paging import Cursors, Page
from elman.web.http.queues import Queue
from elman.web.http.route import Route

_CURSORS_BY_ORDER = {order: Cursors(f"audit-{order}", int, str) for order in ("asc", "desc")}


class AuditQuery(Paging):
    topic: Pattern | None = None
    since: Long | None = Field(None, description="Lines of this time and later.")
    reason: Reason | Hold | RiskKind | None = None
    action: Action | None = None
    order: Literal["asc", "desc"] = "asc"
    until: Long | None = Field(None, description="Lines before this time.")
    tenant: Name | None = None
    search: ShortText | None = Field(None, description="Words that the topic's name has, or patterns.")
    summaries: bool = Field(True, description="Whether the daily summaries are listed.")


@dataclass(frozen=True, kw_only=True)
class Audit(Page):
    items: Iterable[AuditRecord]
    warnings: Annotated[list[str], Field(description="Says when other nodes' lines may be missing.")]


async def list_audit(context: RequestContext, params: AuditQuery) -> Audit:
    def only(value: str | None) -> tuple[str, ...]:
        return (value,) if value else ()

    cursors = _CURSORS_BY_ORDER[params.order]
    wanted = AuditFilter(
        topics=only(params.topic),
        since_ms=params.since,
        until_ms=params.until,
        reasons=only(params.reason),
        actions=only(params.action),
        tenants=only(params.tenant),
        words=tuple((params.search or "").split()),
        summaries=params.summaries,
    )
    after = None if params.cursor is None else cursors.read(params.cursor)
    request = PageRequest(wanted, params.order == "desc", after, params.limit)
    page = await context.workspace.audit_reader.read_page(request)
    cursor = cursors.write((page.records[-1].at_ms, page.records[-1].id)) if page.has_more else None
    return Audit(items=page.records, next=cursor, warnings=page.warnings)


ROUTES = (Route("GET", "/admin/audit", list_audit, "The history of all nodes", queue=Queue.LISTS),)
