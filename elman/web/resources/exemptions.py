"""`/admin/exemptions`: listing, adding and removing exemptions, and what removing one would cut."""

import asyncio
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from elman import timings
from elman.clock import now_ms
from elman.cluster.errors import KafkaError, Unreachable, WrongCluster
from elman.node.overview import Summary
from elman.policy.decide import Reason
from elman.policy.exemptions import Exemption
from elman.shapes import Shape
from elman.state.entries import EXEMPTION
from elman.state.exemptions import ExemptionJson
from elman.sweep.report import TopicResult, TopicResultJson
from elman.topics.change import exempt
from elman.topics.errors import Invalid
from elman.web.context import RequestContext
from elman.web.http.models import Body, ExemptionMs, ExemptionReason, Model, Paging, Pattern, ShortText
from elman.web.http.paging import Cursors, Page
from elman.web.http.queues import Queue
from elman.web.http.route import Route
from elman.workspace.workspace import Workspace

NOT_SHARED = "Other nodes do not see the latest change of exemptions yet: Kafka has not taken it."
MAX_CUTS = 100

_CURSORS = Cursors("exemptions", str, str)


class ExemptionRemoval(Model):
    id: ShortText | None = Field(None, description="Give this or `pattern`.")
    pattern: Pattern | None = None


class ExemptionParams(Model):
    id: ShortText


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


@dataclass(frozen=True)
class Ending(Shape):
    """What the next sweep would do to an exemption's topics, if it ended now."""

    cuts: Annotated[
        Sequence[TopicResultJson],
        Field(description=f"Up to {MAX_CUTS}. Those that no hold stops come first, each kind by its loss."),
    ]
    total_cuts: Annotated[int, Field(description="Held ones included.")]
    still_exempt: Annotated[int, Field(description="Topics that another exemption covers.")]
    other_policies: Annotated[
        Sequence[str], Field(description="Live nodes with another policy than this one. They may cut more.")
    ]
    summary: Summary
    warnings: Sequence[str]


async def list_exemptions(context: RequestContext, params: Paging) -> Exemptions:
    def sort_key(exemption: Exemption) -> tuple[str, str]:
        return exemption.pattern, exemption.id

    workspace = context.workspace
    await _read_state(workspace)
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
    warnings = [*shortened, *await _if_unmatched(context, added.pattern), *_store_warnings(context.workspace)]
    return AddedExemption(**asdict(added), warnings=warnings)


async def plan_ending(context: RequestContext, params: ExemptionParams) -> Ending:
    def order(cut: TopicResult) -> tuple[bool, float]:
        return cut.hold is not None, -(cut.impact.at_stake if cut.impact else math.inf)

    await context.workspace.connect()
    active, unreadable = exempt.find_exemptions(context.workspace, [params.id])
    ids = [one.id for one in active] + [one.id for one in unreadable]
    report = await exempt.plan_without(context.workspace, ids)
    results, own_policy = report.results.values(), context.node.config.policy_hash
    cuts = sorted((result for result in results if result.shortens), key=order)
    return Ending(
        cuts=[TopicResultJson.of_result(cut) for cut in cuts[:MAX_CUTS]],
        total_cuts=len(cuts),
        still_exempt=sum(result.reason is Reason.EXEMPT for result in results),
        other_policies=[node.id for node in await context.node.nodes() if node.policy_hash != own_policy],
        summary=Summary(**report.summary),
        warnings=report.warnings,
    )


async def remove_exemption(context: RequestContext, params: ExemptionRemoval) -> Exemptions:
    id_or_pattern = params.id or params.pattern
    if not id_or_pattern or (params.id and params.pattern):
        raise Invalid("give either id or pattern, to say which exemption to remove")
    removed = await exempt.remove_exemption(context.workspace, id_or_pattern, principal=context.caller.name)
    context.caches.invalidate(*(exemption.pattern for exemption in removed))
    return Exemptions(items=map(ExemptionJson.of, removed), warnings=_store_warnings(context.workspace))


async def _read_state(workspace: Workspace) -> None:
    """Exemptions can be changed while Kafka is away, so they are listed then too, from the node's copy."""
    if workspace.cluster is None:
        await workspace.connect()
        return
    cluster_id, store = workspace.cluster.id, workspace.store
    try:
        async with asyncio.timeout(timings.BRIEF_WAIT_S):
            await workspace.describe_cluster()
    except WrongCluster:
        raise
    except KafkaError as error:
        store.use_copy(cluster_id, error)
    except TimeoutError:
        store.use_copy(cluster_id, Unreachable("UNREACHABLE", "Kafka does not answer", temporary=True))
    else:
        await store.refresh(cluster_id)


async def _if_unmatched(context: RequestContext, pattern: str) -> list[str]:
    policy = context.node.config.policy
    with suppress(KafkaError, TimeoutError):
        async with asyncio.timeout(timings.BRIEF_WAIT_S):
            names = await context.caches.names.all(fresh=True)
        if not any(fnmatchcase(name, pattern) and policy.rule_for(name) for name in names):
            return [f"No managed topic matches {pattern} now."]
    return []


def _store_warnings(workspace: Workspace) -> list[str]:
    store, warnings = workspace.store, []
    if store.error:
        warnings.append(f"These are from this node's own copy: {store.error}")
    if store.recovery:
        warnings.append(store.recovery)
    warnings += workspace.exemptions.warnings()
    if not store.is_shared(EXEMPTION):
        warnings.append(NOT_SHARED)
    return warnings


ROUTES = (
    Route("GET", "/admin/exemptions", list_exemptions, "The exemptions in force"),
    Route("POST", "/admin/exemptions", add_exemption, "Exempt topics for a while", 201, needs_ready=False),
    Route("DELETE", "/admin/exemptions", remove_exemption, "End an exemption", needs_ready=False),
    Route(
        "GET", "/admin/exemptions/{id}/ending", plan_ending, "What ending it would cut", queue=Queue.GROUPS
    ),
)
