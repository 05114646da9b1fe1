"""`/admin/audit`: the audit history of all nodes."""

from typing import Any, Literal

from pydantic import Field

from elman.audit.history import AuditFilter
from elman.audit.record import Action
from elman.policy.decide import Reason
from elman.policy.guard import Hold
from elman.web.context import RequestContext
from elman.web.http.models import Long, Model, Page, Paging, Pattern
from elman.web.http.paging import Cursors
from elman.web.http.route import Json, Route
from elman.web.resources.audit_index import Search


class AuditQuery(Paging):
    topic: Pattern | None = None
    since: Long | None = Field(None, description="Lines of this time and later.")
    reason: Reason | Hold | None = None
    action: Action | None = None
    order: Literal["asc", "desc"] = "asc"


class AuditLine(Model):
    v: Literal[1]
    id: str
    at_ms: int
    cluster_id: str | None
    node: str | None
    principal: str | None
    kafka_user: str | None
    action: str
    topic: str | None
    reason: str | None
    rule: str | None
    hold: str | None
    before: dict[str, str | None]
    after: dict[str, str | None]
    inherited: bool
    inherited_keys: list[str]
    impact: dict[str, Any] | None
    outcome: str | None
    error: str | None
    note: str | None


class Audit(Page[AuditLine]):
    warnings: list[str] = Field(description="Says when other nodes' lines may be missing.")


_AUDIT = {order: Cursors(f"audit-{order}", int, str) for order in ("asc", "desc")}


async def list_audit(context: RequestContext, params: AuditQuery) -> Json:
    def only(word: str | None) -> tuple[str, ...]:
        return (word,) if word else ()

    cursors = _AUDIT[params.order]
    wanted = AuditFilter(only(params.topic), params.since, only(params.reason), only(params.action))
    after = None if params.cursor is None else cursors.read(params.cursor)
    search = Search(wanted, params.order == "desc", after, params.limit + 1)
    found, warnings = await context.caches.audit.find(search)
    page = found[: params.limit]
    cursor = cursors.write((page[-1].at_ms, page[-1].id)) if len(found) > len(page) else None
    return {"items": (record.to_json() for record in page), "next": cursor, "warnings": warnings}


ROUTES = (Route("GET", "/admin/audit", list_audit, "The history of all nodes", described_by=Audit),)
