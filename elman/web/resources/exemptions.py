"""`/admin/exemptions`."""

from pydantic import Field

from elman.clock import now_ms
from elman.topics.change import exempt
from elman.topics.errors import Invalid
from elman.web.context import RequestContext
from elman.web.http.models import Body, ExemptionMs, ExemptionReason, Model, Page, Paging, Pattern, ShortText
from elman.web.http.paging import Cursors
from elman.web.http.route import Json, Route


class ExemptionRemoval(Model):
    id: ShortText | None = Field(None, description="Give this or `pattern`.")
    pattern: Pattern | None = None


class NewExemption(Body):
    pattern: Pattern
    for_ms: ExemptionMs
    reason: ExemptionReason
    may_shorten: list[ShortText] | None = Field(
        None,
        max_length=100,
        description="Ids. With this, a longer exemption of the pattern that is not among them answers 409.",
    )


class Exemption(Model):
    id: str
    pattern: str
    reason: str
    principal: str
    created_at_ms: int
    expires_at_ms: int


class AddedExemption(Exemption):
    warnings: list[str]


class Exemptions(Page[Exemption]):
    warnings: list[str]


NOT_SHARED = "Other nodes do not see the latest change of exemptions yet: Kafka has not taken it."
_EXEMPTIONS = Cursors("exemptions", str, str)


async def list_exemptions(context: RequestContext, params: Paging) -> Json:
    await context.workspace.connect()
    active = sorted(context.workspace.exemptions.active(now_ms()), key=lambda one: (one.pattern, one.id))
    page, cursor = _EXEMPTIONS.page(active, lambda one: (one.pattern, one.id), params)
    return {"items": [one.to_json() for one in page], "next": cursor, "warnings": _store_warnings(context)}


async def add_exemption(context: RequestContext, body: NewExemption) -> Json:
    exempted = await exempt.add_exemptions(
        context.workspace,
        [body.pattern],
        body.for_ms,
        body.reason,
        principal=context.caller.name,
        may_shorten=body.may_shorten,
    )
    (added,) = exempted.added
    context.caches.invalidate(added.pattern)
    shortened = [f"This has shortened {exempt.exemption_in_words(one)}." for one in exempted.shortened]
    return {**added.to_json(), "warnings": shortened + _store_warnings(context)}


async def remove_exemption(context: RequestContext, params: ExemptionRemoval) -> Json:
    if not (which := params.id or params.pattern) or (params.id and params.pattern):
        raise Invalid("give either id or pattern, to say which exemption to remove")
    removed = await exempt.remove_exemption(context.workspace, which, principal=context.caller.name)
    context.caches.invalidate(*(one.pattern for one in removed))
    return {"items": [one.to_json() for one in removed], "next": None, "warnings": _store_warnings(context)}


def _store_warnings(context: RequestContext) -> list[str]:
    store = context.workspace.store
    stale = [f"These are from this node's own copy: {store.error}"] if store.error else []
    restored = [store.recovery] if store.recovery else []
    return stale + restored + context.workspace.exemptions.warnings() + [NOT_SHARED] * (not store.shared)


ROUTES = (
    Route("GET", "/admin/exemptions", list_exemptions, "The exemptions in force", described_by=Exemptions),
    Route(
        "POST",
        "/admin/exemptions",
        add_exemption,
        "Exempt topics for a while",
        201,
        needs_ready=False,
        described_by=AddedExemption,
    ),
    Route(
        "DELETE",
        "/admin/exemptions",
        remove_exemption,
        "End an exemption",
        needs_ready=False,
        described_by=Exemptions,
    ),
)
