"""`/admin/exemptions`: listing, adding and removing exemptions."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from pydantic import Field

from elman.clock import now_ms
from elman.policy.exemptions import Exemption
from elman.state.exemptions import ExemptionJson
from elman.topics.change import exempt
from elman.topics.errors import Invalid
from elman.web.context import RequestContext
from elman.web.http.models import Body, ExemptionMs, ExemptionReason, Model, Paging, Pattern, ShortText
from elman.web.http.paging import Cursors, Page
from elman.web.http.route import Route
from elman.workspace.workspace import Workspace

NOT_SHARED = "Other nodes do not see the latest change of exemptions yet: Kafka has not taken it."

_CURSORS = Cursors("exemptions", str, str)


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


@dataclass(frozen=True)
class AddedExemption(ExemptionJson):
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class Exemptions(Page):
    items: Iterable[ExemptionJson]
    warnings: list[str]


async def list_exemptions(context: RequestContext, params: Paging) -> Exemptions:
    def sort_key(exemption: Exemption) -> tuple[str, str]:
        return exemption.pattern, exemption.id

    workspace = context.workspace
    await workspace.connect()
    active = sorted(workspace.exemptions.active(now_ms()), key=sort_key)
    page, cursor = _CURSORS.page(active, sort_key, params)
    return Exemptions(items=map(ExemptionJson.of, page), next=cursor, warnings=_store_warnings(workspace))


async def add_exemption(context: RequestContext, body: NewExemption) -> AddedExemption:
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
    shortened = [f"This has shortened {exempt.format_exemption(old)}." for old in exempted.shortened]
    return AddedExemption(**asdict(added), warnings=shortened + _store_warnings(context.workspace))


async def remove_exemption(context: RequestContext, params: ExemptionRemoval) -> Exemptions:
    id_or_pattern = params.id or params.pattern
    if not id_or_pattern or (params.id and params.pattern):
        raise Invalid("give either id or pattern, to say which exemption to remove")
    removed = await exempt.remove_exemption(context.workspace, id_or_pattern, principal=context.caller.name)
    context.caches.invalidate(*(exemption.pattern for exemption in removed))
    return Exemptions(items=map(ExemptionJson.of, removed), warnings=_store_warnings(context.workspace))


def _store_warnings(workspace: Workspace) -> list[str]:
    store, warnings = workspace.store, []
    if store.error:
        warnings.append(f"These are from this node's own copy: {store.error}")
    if store.recovery:
        warnings.append(store.recovery)
    warnings += workspace.exemptions.warnings()
    if not store.shared:
        warnings.append(NOT_SHARED)
    return warnings


ROUTES = (
    Route("GET", "/admin/exemptions", list_exemptions, "The exemptions in force"),
    Route("POST", "/admin/exemptions", add_exemption, "Exempt topics for a while", 201, needs_ready=False),
    Route("DELETE", "/admin/exemptions", remove_exemption, "End an exemption", needs_ready=False),
)
