"""`/admin/lanes`."""

from typing import Annotated

from pydantic import Field

from elman.policy.rules import lane_topics
from elman.topics import lanes
from elman.topics.errors import Conflict
from elman.web.context import RequestContext, invalidating, wait_for_partitions
from elman.web.http.errors import HttpError, http_error_for
from elman.web.http.models import Body, Model, Page, Paging, PartitionCount, ReplicaCount, ShortText
from elman.web.http.paging import Cursors
from elman.web.http.route import Json, Route
from elman.web.resources.topics import Creation


class LaneQuery(Paging):
    tenant: ShortText | None = None
    stream: ShortText | None = None


class NewLane(Body):
    tenant: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=249, examples=["acme"])]
    stream: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=249, examples=["firewall"])]
    partitions: PartitionCount = lanes.PARTITIONS
    replication_factor: ReplicaCount | None = None


class Lane(Model):
    tenant: str
    stream: str
    topics: list[str]
    missing: list[str]


class Lanes(Page[Lane]):
    pass


class LaneCreation(Model):
    tenant: str
    stream: str
    items: list[Creation]


_LANES = Cursors("lanes", str, str)


async def list_lanes(context: RequestContext, params: LaneQuery) -> Json:
    found = await lanes.list_lanes(context.workspace, tenant=params.tenant)
    found = [lane for lane in found if params.stream in (None, lane.stream)]
    page, cursor = _LANES.page(found, lambda lane: (lane.tenant, lane.stream), params)
    return {"items": (lane.to_json() for lane in page), "next": cursor}


async def create_lane(context: RequestContext, body: NewLane) -> Json:
    with invalidating(context, *lane_topics(body.tenant, body.stream)):
        lane = await lanes.create_lane(
            context.workspace,
            body.tenant,
            body.stream,
            partitions=body.partitions,
            replication_factor=body.replication_factor,
            principal=context.caller.name,
        )
        made = [item.topic for item in lane.items if item.created]
        await wait_for_partitions(context, dict.fromkeys(made, 1))
    if error := next((item.error for item in lane.items if item.error), None):
        if made and (refusal := http_error_for(error)):
            raise HttpError(refusal.status, f"{refusal}. Created so far: {', '.join(made)}")
        raise error
    if not made:
        raise Conflict(f"tenant {body.tenant} has the lane {body.stream} already, with all three topics")
    return lane.to_json()


ROUTES = (
    Route("GET", "/admin/lanes", list_lanes, "The lanes, by tenant and stream", described_by=Lanes),
    Route("POST", "/admin/lanes", create_lane, "Create a lane", 201, described_by=LaneCreation),
)
