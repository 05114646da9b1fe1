"""`/admin/topics/{name}/partitions`."""

from typing import Annotated

from pydantic import Field

from elman.cluster.model import NewPartitions
from elman.topics.change import grow
from elman.topics.errors import Invalid
from elman.topics.read import partitions
from elman.web.context import RequestContext, wait_for_partitions
from elman.web.http.models import Body, Index, Model, Page, Paging, PartitionCount, TopicParams, ValidateOnly
from elman.web.http.paging import Cursors
from elman.web.http.route import Json, Route


class PartitionQuery(TopicParams, Paging):
    pass


class Expansion(Body):
    count: PartitionCount = Field(description="The final total.")
    assignments: list[list[Index]] | None = Field(None, description="Broker ids for each added partition.")
    timeout_ms: Annotated[int, Field(ge=1, le=300_000)] = grow.TIMEOUT_MS
    validate_only: ValidateOnly = False


class GroupProgress(Model):
    group: str
    committed: int | None
    lag: int | None
    vanished: bool


class Partition(Model):
    index: int
    leader: int | None
    replicas: list[int]
    in_sync: list[int]
    earliest_offset: int | None
    latest_offset: int | None
    last_stable_offset: int | None
    bytes: int | None
    groups: list[GroupProgress]


class Partitions(Page[Partition]):
    topic: str
    warnings: list[str]


class Growth(Model):
    topic: str
    before: int
    count: int
    validate_only: bool
    notes: list[str]
    audit_id: str | None


_PARTITIONS = Cursors("partitions", int)


async def list_partitions(context: RequestContext, params: PartitionQuery) -> Json:
    found = await partitions.describe_partitions(context.workspace, params.name)
    page, cursor = _PARTITIONS.page(found.items, lambda one: (one.layout.index,), params)
    items = (one.to_json() for one in page)
    return {"topic": found.topic, "items": items, "next": cursor, "warnings": found.warnings}


async def add_partitions(context: RequestContext, params: TopicParams, body: Expansion) -> Json:
    try:
        wanted = NewPartitions(body.count, body.assignments)
    except ValueError as error:
        raise Invalid(f"assignments: {error}") from None
    growth = await grow.create_partitions(
        context.workspace,
        params.name,
        wanted,
        validate_only=body.validate_only,
        timeout_ms=body.timeout_ms,
        principal=context.caller.name,
    )
    if not body.validate_only:
        await wait_for_partitions(context, {params.name: body.count})
    return growth.to_json()


ROUTES = (
    Route(
        "GET",
        "/admin/topics/{name}/partitions",
        list_partitions,
        "Offsets, sizes and lag",
        described_by=Partitions,
    ),
    Route("POST", "/admin/topics/{name}/partitions", add_partitions, "Add partitions", described_by=Growth),
)
