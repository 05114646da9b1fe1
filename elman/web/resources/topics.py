"""`/admin/topics`: listing, describing and creating topics, and changing their configs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from elman.cluster.model import NewTopic
from elman.policy.decide import State
from elman.shapes import RetentionMs
from elman.sweep.explain import last_good_of, why_managed
from elman.topics.change import create
from elman.topics.change.configs import preview, write
from elman.topics.change.configs.model import ConfigChange
from elman.topics.change.exempt import DEFAULT_REASON, ExemptionRequest
from elman.topics.errors import Invalid
from elman.topics.read import catalog
from elman.web.context import RequestContext, invalidating, wait_for_partitions
from elman.web.http.models import (
    AcceptLoss,
    Body,
    ExemptionMs,
    ExemptionReason,
    Name,
    PartitionCount,
    ReplicaCount,
    TopicParams,
    ValidateOnly,
)
from elman.web.http.paging import MAX_ROWS, Cursors, Page
from elman.web.http.queues import Queue
from elman.web.http.route import Route
from elman.web.http.topic_query import TopicQuery, matching

Value = str | int | float | bool


class DetailQuery(TopicParams):
    groups: bool = Field(True, description="Whether each partition lists its groups' commits.")


class Exempting(Body):
    exempt_for_ms: ExemptionMs | None = Field(
        None, description="Keep a retention outside the bounds for this long."
    )
    reason: ExemptionReason | None = Field(None, description="Why; it goes with `exemptForMs`.")


class TopicCreation(Exempting):
    name: Name
    partitions: PartitionCount | None = None
    replication_factor: ReplicaCount | None = None
    configs: dict[str, Value] = Field({}, max_length=100, examples=[{"retention.ms": "3d"}])


class ConfigPatch(Exempting):
    configs: dict[str, Value | None] = Field(
        min_length=1, max_length=100, description="`null` resets a key.", examples=[{"retention.ms": "5d"}]
    )
    accept_loss: AcceptLoss = False
    validate_only: ValidateOnly = False


@dataclass(frozen=True)
class Topic(catalog.TopicSummary):
    state: Annotated[State | None, Field(description="Null if the topic is not managed, or not yet swept.")]


@dataclass(frozen=True, kw_only=True)
class Topics(Page):
    items: Iterable[Topic]
    total: Annotated[int, Field(description="Items on all pages.")]


@dataclass(frozen=True)
class TopicDetail(Topic, catalog.TopicDetail):
    why: Annotated[str, Field(description="Why this rule applies, or why none does.")]
    origins: Annotated[
        dict[str, str] | None, Field(description="Where the rule and each of its bounds are configured.")
    ]
    last_good_ms: Annotated[
        RetentionMs | None, Field(description="The retention at which it was last seen within bounds.")
    ]


_TOPICS = Cursors("topics", str)


async def list_topics(context: RequestContext, params: TopicQuery) -> Topics:
    names = await context.caches.names.all(fresh=params.cursor is None)
    plan = await (context.caches.plan.current() if params.state else context.caches.plan.current_or_none())
    found = await matching(names, params, plan)
    page, cursor = _TOPICS.page(found, lambda name: (name,), params)
    states = {name: plan.results[name].state for name in page if plan and name in plan.results}
    described = await catalog.list_topics(context.workspace, page)
    items = (Topic(**vars(summary), state=states.get(summary.topic)) for summary in described.items)
    return Topics(items=items, next=cursor, total=len(found))


async def get_topic(context: RequestContext, params: DetailQuery) -> TopicDetail:
    workspace, config, topic = context.workspace, context.node.config, params.name
    detail = await catalog.describe_topic(
        workspace, topic, context.node.watcher.outlook, MAX_ROWS, with_groups=params.groups
    )
    return TopicDetail(
        **vars(detail),
        state=detail.decision.state if detail.decision else None,
        why=why_managed(config.policy, topic),
        origins=config.rule_origins(detail.rule) if detail.rule else None,
        last_good_ms=await last_good_of(workspace, topic) if detail.rule else None,
    )


async def create_topic(context: RequestContext, body: TopicCreation) -> create.Creation:
    configs = {key: _text(value) for key, value in body.configs.items()}
    topic = NewTopic(body.name, body.partitions, body.replication_factor, configs)
    exemption_request = _exemption_request(body)
    with invalidating(context, body.name):
        creation = await create.create_topic(
            context.workspace, topic, exemption_request=exemption_request, principal=context.caller.name
        )
        await wait_for_partitions(context, {body.name: 1})
    return creation


async def change_configs(context: RequestContext, params: TopicParams, body: ConfigPatch) -> ConfigChange:
    workspace = context.workspace
    configs = {key: None if value is None else _text(value) for key, value in body.configs.items()}
    plan = await preview.preview_configs(
        workspace, [params.name], configs, exemption_request=_exemption_request(body)
    )
    (change,) = plan.preview.items
    if not (change.error or body.validate_only):
        with invalidating(context, params.name):
            done = await write.change_configs(
                workspace, plan, accept_loss=body.accept_loss, principal=context.caller.name
            )
        (change,) = done.items
    if change.error:
        raise change.error
    return change


def _text(value: Value) -> str:
    """JSON does not tell 2.0 from 2, but the broker refuses `2.0` for an integer."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _exemption_request(body: Exempting) -> ExemptionRequest | None:
    if body.exempt_for_ms is None:
        if body.reason is not None:
            raise Invalid("reason: it is that of an exemption, so give exemptForMs too")
        return None
    return ExemptionRequest(body.exempt_for_ms, body.reason or DEFAULT_REASON)


ROUTES = (
    Route("GET", "/admin/topics", list_topics, "The topics, by name", queue=Queue.LISTS),
    Route("POST", "/admin/topics", create_topic, "Create a topic", 201),
    Route("GET", "/admin/topics/{name}", get_topic, "A topic with its rule and decision", queue=Queue.GROUPS),
    Route("PATCH", "/admin/topics/{name}", change_configs, "Set or reset configs"),
)
