"""The routes that read topics, partitions, records and lanes."""

from elman.sweep.explain import why_managed
from elman.topics import catalog, lanes, partitions, records
from elman.topics.refusal import Invalid
from elman.web.call import Call, Json
from elman.web.models import LaneQuery, OfTopic, PartitionQuery, RecordQuery, TopicQuery
from elman.web.paging import Cursors
from elman.web.views import matching

_TOPICS, _PARTITIONS, _LANES = Cursors("topics", str), Cursors("partitions", int), Cursors("lanes", str, str)


async def list_topics(call: Call, params: TopicQuery) -> Json:
    names = await call.views.names.all(fresh=params.cursor is None)
    plan = await (call.views.plan.current() if params.state else call.views.plan.if_at_hand())
    found = await matching(names, params, plan)
    page, cursor = _TOPICS.page(found, lambda name: (name,), params)
    states = {name: plan.results[name].state for name in page if plan and name in plan.results}
    described = await catalog.list_topics(call.workspace, page)
    items = (one.to_json() | {"state": states.get(one.topic)} for one in described.items)
    return {"items": items, "next": cursor, "total": len(found)}


async def get_topic(call: Call, params: OfTopic) -> Json:
    detail = await catalog.describe_topic(call.workspace, params.name)
    why = why_managed(call.node.config.policy, params.name)
    return detail.to_json() | {"state": detail.decision and detail.decision.state, "why": why}


async def list_partitions(call: Call, params: PartitionQuery) -> Json:
    found = await partitions.describe_partitions(call.workspace, params.name)
    page, cursor = _PARTITIONS.page(found.items, lambda one: (one.layout.index,), params)
    items = (one.to_json() for one in page)
    return {"topic": found.topic, "items": items, "next": cursor, "warnings": found.warnings}


async def list_records(call: Call, params: RecordQuery) -> Json:
    """A cursor takes the place of `offset` and `timestamp`, so a client may keep its query as it pages."""
    cursors = Cursors(f"records/{params.name}/{params.index}", int)
    offset, timestamp = params.offset, params.timestamp
    if params.cursor is not None:
        (offset,), timestamp = cursors.read(params.cursor), None
        if not 0 <= offset < 2**63:
            raise Invalid("cursor: it holds no offset")
    found = await records.list_records(
        call.workspace, params.name, params.index, offset=offset, timestamp_ms=timestamp, limit=params.limit
    )
    cursor = None if found.next is None else cursors.write((found.next,))
    return {"items": (one.to_json() for one in found.items), "next": cursor}


async def list_lanes(call: Call, params: LaneQuery) -> Json:
    found = await lanes.list_lanes(call.workspace, tenant=params.tenant)
    found = [lane for lane in found if params.stream in (None, lane.stream)]
    page, cursor = _LANES.page(found, lambda lane: (lane.tenant, lane.stream), params)
    return {"items": (lane.to_json() for lane in page), "next": cursor}
