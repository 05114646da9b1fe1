"""`/admin/audit`: the audit history of all nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from elman.audit.history import AuditFilter, PageRequest
from elman.audit.record import Action, AuditRecord
from elman.policy.decide import Reason
from elman.policy.guard import Hold
from elman.policy.watch.settings import RiskKind
from elman.web.context import RequestContext
from elman.web.http.models import Long, Paging, Pattern
from elman.web.http.paging import Cursors, Page
from elman.web.http.route import Route

_CURSORS_BY_ORDER = {order: Cursors(f"audit-{order}", int, str) for order in ("asc", "desc")}


class AuditQuery(Paging):
    topic: Pattern | None = None
    since: Long | None = Field(None, description="Lines of this time and later.")
    reason: Reason | Hold | RiskKind | None = None
    action: Action | None = None
    order: Literal["asc", "desc"] = "asc"


@dataclass(frozen=True, kw_only=True)
class Audit(Page):
    items: Iterable[AuditRecord]
    warnings: Annotated[list[str], Field(description="Says when other nodes' lines may be missing.")]


async def list_audit(context: RequestContext, params: AuditQuery) -> Audit:
    def only(value: str | None) -> tuple[str, ...]:
        return (value,) if value else ()

    cursors = _CURSORS_BY_ORDER[params.order]
    wanted = AuditFilter(only(params.topic), params.since, only(params.reason), only(params.action))
    after = None if params.cursor is None else cursors.read(params.cursor)
    # The one extra line shows whether there is a next page.
    request = PageRequest(wanted, params.order == "desc", after, params.limit + 1)
    found, warnings = await context.workspace.audit_reader.read_page(request)
    page = found[: params.limit]
    cursor = cursors.write((page[-1].at_ms, page[-1].id)) if len(found) > len(page) else None
    return Audit(items=page, next=cursor, warnings=warnings)


ROUTES = (Route("GET", "/admin/audit", list_audit, "The history of all nodes"),)
