"""`/admin/topics`: listing, describing and creating topics, and changing their configs."""

from pydantic import Field

from elman.cluster.model import NewTopic
from elman.policy.decide import State
from elman.policy.loss import Cause
from elman.shapes import BoundsJson, ImpactJson
from elman.sweep.explain import why_managed
from elman.sweep.report import Decision
from elman.topics.change import create
from elman.topics.change.configs import preview, write
from elman.topics.change.policy_check import ExemptionRequest
from elman.topics.errors import Invalid
from elman.topics.read import catalog
from elman.web.context import RequestContext, invalidating, wait_for_partitions
from elman.web.http.models import (
    AcceptLoss,
    Body,
    ExemptionMs,
    ExemptionReason,
    Model,
    Name,
    Page,
    PartitionCount,
    ReplicaCount,
    TopicParams,
    ValidateOnly,
)
from elman.web.http.paging import Cursors
from elman.web.http.route import Json, Route
from elman.web.http.topic_query import TopicQuery, matching
from elman.web.resources.partitions import Partition

Value = str | int | float | bool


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


class Topic(Model):
    topic: str
    lane: str | None
    tenant: str | None
    stream: str | None
    state: State | None = Field(description="Null for a topic that is not managed, or not yet swept.")
    rule: str | None
    partitions: int | None
    replication_factor: int | None
    retention_ms: int | None
    inherited: bool | None
    cleanup_policy: str | None
    bytes: int | None
    error: str | None


class Topics(Page[Topic]):
    total: int = Field(description="Items on all pages.")


class ConfigEntry(Model):
    key: str
    value: str | None
    default: bool
    read_only: bool
    sensitive: bool


class TopicDetail(Topic):
    why: str = Field(description="Why this rule applies, or why none does.")
    bounds: BoundsJson | None
    decision: Decision | None
    configs: list[ConfigEntry]
    partition_states: list[Partition]
    warnings: list[str]


class Outcome(Model):
    topic: str
    exempted: bool
    notes: list[str]
    error: str | None
    audit_id: str | None


class Creation(Outcome):
    created: bool
    existed: bool
    partitions: int | None
    replication_factor: int | None
    config: dict[str, str]


class Edit(Model):
    key: str
    before: str | None
    after: str | None
    was_inherited: bool
    reset: bool
    sensitive: bool


class Loss(Model):
    cause: Cause
    impact: ImpactJson | None
    at_most: bool
    message: str


class ConfigChange(Outcome):
    changed: int
    edits: list[Edit]
    impact: ImpactJson | None
    losses: list[Loss]


_TOPICS = Cursors("topics", str)


async def list_topics(context: RequestContext, params: TopicQuery) -> Json:
    names = await context.caches.names.all(fresh=params.cursor is None)
    plan = await (context.caches.plan.current() if params.state else context.caches.plan.current_or_none())
    found = await matching(names, params, plan)
    page, cursor = _TOPICS.page(found, lambda name: (name,), params)
    states = {name: plan.results[name].state for name in page if plan and name in plan.results}
    described = await catalog.list_topics(context.workspace, page)
    items = (one.to_json() | {"state": states.get(one.topic)} for one in described.items)
    return {"items": items, "next": cursor, "total": len(found)}


async def get_topic(context: RequestContext, params: TopicParams) -> Json:
    detail = await catalog.describe_topic(context.workspace, params.name)
    why = why_managed(context.node.config.policy, params.name)
    return detail.to_json() | {"state": detail.decision and detail.decision.state, "why": why}


async def create_topic(context: RequestContext, body: TopicCreation) -> Json:
    configs = {key: _text(value) for key, value in body.configs.items()}
    topic, exemption_request = (
        NewTopic(body.name, body.partitions, body.replication_factor, configs),
        _exemption_request(body),
    )
    with invalidating(context, body.name):
        made = await create.create_topic(
            context.workspace, topic, exemption_request=exemption_request, principal=context.caller.name
        )
        await wait_for_partitions(context, {body.name: 1})
    return made.to_json()


async def change_configs(context: RequestContext, params: TopicParams, body: ConfigPatch) -> Json:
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
    return change.to_json()


def _text(value: Value) -> str:
    """In JSON 2.0 is 2, but not to the broker."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _exemption_request(body: Exempting) -> ExemptionRequest | None:
    if body.exempt_for_ms is None:
        if body.reason is not None:
            raise Invalid("reason: it is that of an exemption, so give exemptForMs too")
        return None
    return (
        ExemptionRequest(body.exempt_for_ms, body.reason)
        if body.reason
        else ExemptionRequest(body.exempt_for_ms)
    )


ROUTES = (
    Route("GET", "/admin/topics", list_topics, "The topics, by name", described_by=Topics),
    Route("POST", "/admin/topics", create_topic, "Create a topic", 201, described_by=Creation),
    Route(
        "GET",
        "/admin/topics/{name}",
        get_topic,
        "A topic with its rule and decision",
        described_by=TopicDetail,
    ),
    Route("PATCH", "/admin/topics/{name}", change_configs, "Set or reset configs", described_by=ConfigChange),
)
