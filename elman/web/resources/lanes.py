"""`/admin/lanes`: listing event lanes, and creating the topics of one."""

from collections.abc import Iterable
from dataclasses import dataclass

from elman.policy.rules import lane_topics
from elman.topics import lanes
from elman.topics.errors import Conflict
from elman.web.context import RequestContext, invalidating, wait_for_partitions
from elman.web.http.errors import HttpError, http_error_for
from elman.web.http.models import Body, Paging, PartitionCount, ReplicaCount, ShortText, Stream, Tenant
from elman.web.http.paging import Cursors, Page
from elman.web.http.queues import Queue
from elman.web.http.route import Route


class LaneQuery(Paging):
    tenant: ShortText | None = None
    stream: ShortText | None = None


class NewLane(Body):
    tenant: Tenant
    stream: Stream
    partitions: PartitionCount = lanes.PARTITIONS
    replication_factor: ReplicaCount | None = None


@dataclass(frozen=True, kw_only=True)
class Lanes(Page):
    items: Iterable[lanes.Lane]


_LANES = Cursors("lanes", str, str)


async def list_lanes(context: RequestContext, params: LaneQuery) -> Lanes:
    found = await lanes.list_lanes(context.workspace, tenant=params.tenant)
    found = [lane for lane in found if params.stream in (None, lane.stream)]
    page, cursor = _LANES.page(found, lambda lane: (lane.tenant, lane.stream), params)
    return Lanes(items=page, next=cursor)


async def create_lane(context: RequestContext, body: NewLane) -> lanes.LaneCreation:
    with invalidating(context, *lane_topics(body.tenant, body.stream)):
        lane = await lanes.create_lane(
            context.workspace,
            body.tenant,
            body.stream,
            partitions=body.partitions,
            replication_factor=body.replication_factor,
            principal=context.caller.name,
        )
        created = [item.topic for item in lane.items if item.created]
        await wait_for_partitions(context, dict.fromkeys(created, 1))
    if error := next((item.error for item in lane.items if item.error), None):
        if created and (refusal := http_error_for(error)):
            raise HttpError(refusal.status, f"{refusal}. Created so far: {', '.join(created)}")
        raise error
    if not created:
        raise Conflict(f"tenant {body.tenant} has the lane {body.stream} already, with all three topics")
    return lane


ROUTES = (
    Route("GET", "/admin/lanes", list_lanes, "The lanes, by tenant and stream", queue=Queue.LISTS),
    Route("POST", "/admin/lanes", create_lane, "Create a lane", 201),
)
