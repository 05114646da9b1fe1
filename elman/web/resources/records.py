"""`/admin/topics/{name}/partitions/{index}/records`: reading records, and deleting the oldest."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from elman.shapes import ImpactJson
from elman.topics.change import deletion
from elman.topics.errors import Invalid
from elman.topics.read import records
from elman.web.context import RequestContext, invalidating
from elman.web.http.models import AcceptLoss, Cursor, Index, Long, TopicParams
from elman.web.http.paging import Cursors, Page
from elman.web.http.queues import Queue
from elman.web.http.route import Route

_PATH = "/admin/topics/{name}/partitions/{index}/records"


class PartitionParams(TopicParams):
    index: Index


class RecordQuery(PartitionParams):
    offset: Long | None = None
    timestamp: Long | None = Field(None, description="Start at the first record at or after this time.")
    before: Long | None = Field(None, description="List the last records before this offset.")
    newest: bool = Field(False, description="List the last records of the partition.")
    limit: Annotated[int, Field(ge=1, le=500)] = records.LIMIT
    cursor: Cursor = None


class RecordDeletion(PartitionParams):
    before_offset: Long = Field(description="The first offset to keep.")
    accept_loss: AcceptLoss = False


@dataclass(frozen=True, kw_only=True)
class RecordsPage(Page):
    schema_name = "Records"

    items: Iterable[records.RecordView]
    previous: Annotated[
        int | None, Field(description="Pass it as `before` for the page before. Null at the log's start.")
    ]
    open_transaction_offset: Annotated[
        int | None, Field(description="On the last page: an open transaction hides the records from here on.")
    ]


@dataclass(frozen=True, kw_only=True)
class TopicTruncation(deletion.Truncation):
    schema_name = "Cut"

    topic: str
    impact: ImpactJson | None


async def list_records(context: RequestContext, params: RecordQuery) -> RecordsPage:
    """A cursor takes the place of the other positions, so a client may keep its query as it pages."""
    cursors = Cursors(f"records/{params.name}/{params.index}", int)
    offset, timestamp = params.offset, params.timestamp
    if params.newest and params.before is not None:
        raise Invalid("give before or newest, not both")
    before: int | Literal["end"] | None = "end" if params.newest else params.before
    if params.cursor is not None:
        (offset,) = cursors.read(params.cursor)
        timestamp = before = None
        if not 0 <= offset < 2**63:
            raise Invalid("cursor: it holds no offset")
    found = await records.list_records(
        context.workspace,
        params.name,
        params.index,
        offset=offset,
        timestamp_ms=timestamp,
        before=before,
        limit=params.limit,
        admin=context.caches.records_admin,
        is_bounded=True,
    )
    return RecordsPage(
        items=found.items,
        next=None if found.next is None else cursors.write((found.next,)),
        previous=found.previous,
        open_transaction_offset=found.open_transaction_offset,
    )


async def delete_records(context: RequestContext, params: RecordDeletion) -> TopicTruncation:
    workspace = context.workspace
    shown = await deletion.preview_deletion(workspace, params.name, {params.index: params.before_offset})
    with invalidating(context, params.name):
        done = await deletion.delete_records(
            workspace, shown, accept_loss=params.accept_loss, principal=context.caller.name
        )
    (item,) = done.items
    if item.error:
        raise item.error
    return TopicTruncation(**vars(item), topic=done.topic, impact=ImpactJson.of(item.lost))


ROUTES = (
    Route("GET", _PATH, list_records, "Committed records", shows_records=True, queue=Queue.RECORDS),
    Route("DELETE", _PATH, delete_records, "Delete the oldest records"),
)
