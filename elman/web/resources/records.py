"""`/admin/topics/{name}/partitions/{index}/records`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from elman.shapes import ImpactJson, impact_json
from elman.topics.change import deletion
from elman.topics.errors import Invalid
from elman.topics.read import records
from elman.web.context import RequestContext, invalidating
from elman.web.http.models import AcceptLoss, Cursor, Index, Long, Model, Page, TopicParams
from elman.web.http.paging import Cursors
from elman.web.http.route import Json, Route


class OfPartition(TopicParams):
    index: Index


class RecordQuery(OfPartition):
    offset: Long | None = None
    timestamp: Long | None = Field(None, description="Start at the first record at or after this time.")
    limit: Annotated[int, Field(ge=1, le=500)] = records.LIMIT
    cursor: Cursor = None


class RecordDeletion(OfPartition):
    before_offset: Long = Field(description="The first offset to keep.")
    accept_loss: AcceptLoss = False


class Payload(Model):
    data: str
    encoding: Literal["utf-8", "base64"]
    bytes: int
    truncated: bool


class Header(Model):
    key: str
    value: Payload | None


class Record(Model):
    offset: int
    timestamp_at_ms: int | None
    headers: list[Header]
    key: Payload | None
    value: Payload | None
    row: Any = Field(description="The value parsed, if it is JSON; else null.")


class Records(Page[Record]):
    pass


class Cut(Model):
    topic: str
    partition: int
    before_offset: int
    records: int | None
    low_watermark: int | None
    impact: ImpactJson | None
    error: str | None
    audit_id: str | None


async def list_records(context: RequestContext, params: RecordQuery) -> Json:
    """A cursor takes the place of `offset` and `timestamp`, so a client may keep its query as it pages."""
    cursors = Cursors(f"records/{params.name}/{params.index}", int)
    offset, timestamp = params.offset, params.timestamp
    if params.cursor is not None:
        (offset,), timestamp = cursors.read(params.cursor), None
        if not 0 <= offset < 2**63:
            raise Invalid("cursor: it holds no offset")
    found = await records.list_records(
        context.workspace,
        params.name,
        params.index,
        offset=offset,
        timestamp_ms=timestamp,
        limit=params.limit,
    )
    cursor = None if found.next is None else cursors.write((found.next,))
    return {"items": (one.to_json() for one in found.items), "next": cursor}


async def delete_records(context: RequestContext, params: RecordDeletion) -> Json:
    workspace = context.workspace
    shown = await deletion.preview_deletion(workspace, params.name, {params.index: params.before_offset})
    with invalidating(context, params.name):
        done = await deletion.delete_records(
            workspace, shown, accept_loss=params.accept_loss, principal=context.caller.name
        )
    (cut,) = done.items
    if cut.error:
        raise cut.error
    return cut.to_json() | {"topic": done.topic, "impact": impact_json(cut.impact)}


ROUTES = (
    Route(
        "GET",
        "/admin/topics/{name}/partitions/{index}/records",
        list_records,
        "Committed records",
        shows_records=True,
        described_by=Records,
    ),
    Route(
        "DELETE",
        "/admin/topics/{name}/partitions/{index}/records",
        delete_records,
        "Delete the oldest records",
        described_by=Cut,
    ),
)
