"""`/admin/topics/{name}/partitions`: describing a topic's partitions, and adding more."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from elman.cluster.model import NewPartitions
from elman.topics.change import grow
from elman.topics.errors import Invalid
from elman.topics.read import partitions
from elman.web.context import RequestContext, wait_for_partitions
from elman.web.http.models import Body, Index, Paging, PartitionCount, TopicParams, ValidateOnly
from elman.web.http.paging import MAX_ROWS, Cursors, Page
from elman.web.http.queues import Queue
from elman.web.http.route import Route


class PartitionQuery(TopicParams, Paging):
    pass


class Expansion(Body):
    count: PartitionCount = Field(description="The final total.")
    assignments: list[list[Index]] | None = Field(None, description="Broker ids for each added partition.")
    timeout_ms: Annotated[int, Field(ge=1, le=300_000)] = grow.TIMEOUT_MS
    validate_only: ValidateOnly = False


@dataclass(frozen=True, kw_only=True)
class PartitionsPage(Page):
    schema_name = "Partitions"

    items: Iterable[partitions.PartitionState]
    topic: str
    warnings: Sequence[str]


_PARTITIONS = Cursors("partitions", int)


async def list_partitions(context: RequestContext, params: PartitionQuery) -> PartitionsPage:
    first = 0 if params.cursor is None else max(0, _PARTITIONS.read(params.cursor)[0] + 1)
    found = await partitions.describe_partitions(
        context.workspace, params.name, first=first, limit=params.limit, max_rows=MAX_ROWS
    )
    end = first + len(found.items)
    cursor = _PARTITIONS.write((end - 1,)) if end < found.total else None
    return PartitionsPage(items=found.items, next=cursor, topic=params.name, warnings=found.warnings)


async def add_partitions(context: RequestContext, params: TopicParams, body: Expansion) -> grow.Growth:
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
    return growth


ROUTES = (
    Route(
        "GET",
        "/admin/topics/{name}/partitions",
        list_partitions,
        "Offsets, sizes and lag",
        queue=Queue.GROUPS,
    ),
    Route("POST", "/admin/topics/{name}/partitions", add_partitions, "Add partitions"),
)
