"""The routes that change topics. The checks and the audit lines are those of the operations they call."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from elman.audit.record import impact_json
from elman.cluster.errors import KafkaError
from elman.cluster.model import NewPartitions, NewTopic
from elman.policy.lanes import lane_topics
from elman.topics import config_preview, config_write, create, deletion, grow, lanes
from elman.topics.policy_check import Leave
from elman.topics.refusal import Conflict, Invalid
from elman.web.call import Call, Json
from elman.web.errors import Refused, refusal_for
from elman.web.models import (
    ConfigPatch,
    Exempting,
    Expansion,
    NewLane,
    OfTopic,
    RecordDeletion,
    TopicCreation,
    Value,
)

SHOW_WAIT_S = 3.0


async def create_topic(call: Call, body: TopicCreation) -> Json:
    configs = {key: _text(value) for key, value in body.configs.items()}
    topic, leave = NewTopic(body.name, body.partitions, body.replication_factor, configs), _leave(body)
    with _touching(call, body.name):
        made = await create.create_topic(call.workspace, topic, leave=leave, principal=call.caller.name)
        await _until_shown(call, {body.name: 1})
    return made.to_json()


async def change_configs(call: Call, params: OfTopic, body: ConfigPatch) -> Json:
    workspace = call.workspace
    configs = {key: None if value is None else _text(value) for key, value in body.configs.items()}
    plan = await config_preview.preview_configs(workspace, [params.name], configs, leave=_leave(body))
    (change,) = plan.preview.items
    if not (change.error or body.validate_only):
        with _touching(call, params.name):
            done = await config_write.change_configs(
                workspace, plan, accept_loss=body.accept_loss, principal=call.caller.name
            )
        (change,) = done.items
    if change.error:
        raise change.error
    return change.to_json()


async def add_partitions(call: Call, params: OfTopic, body: Expansion) -> Json:
    try:
        wanted = NewPartitions(body.count, body.assignments)
    except ValueError as error:
        raise Invalid(f"assignments: {error}") from None
    growth = await grow.create_partitions(
        call.workspace,
        params.name,
        wanted,
        validate_only=body.validate_only,
        timeout_ms=body.timeout_ms,
        principal=call.caller.name,
    )
    if not body.validate_only:
        await _until_shown(call, {params.name: body.count})
    return growth.to_json()


async def delete_records(call: Call, params: RecordDeletion) -> Json:
    workspace = call.workspace
    shown = await deletion.preview_deletion(workspace, params.name, {params.index: params.before_offset})
    with _touching(call, params.name):
        done = await deletion.delete_records(
            workspace, shown, accept_loss=params.accept_loss, principal=call.caller.name
        )
    (cut,) = done.items
    if cut.error:
        raise cut.error
    return cut.to_json() | {"topic": done.topic, "impact": impact_json(cut.impact)}


async def create_lane(call: Call, body: NewLane) -> Json:
    with _touching(call, *lane_topics(body.tenant, body.stream)):
        lane = await lanes.create_lane(
            call.workspace,
            body.tenant,
            body.stream,
            partitions=body.partitions,
            replication_factor=body.replication_factor,
            principal=call.caller.name,
        )
        made = [item.topic for item in lane.items if item.created]
        await _until_shown(call, dict.fromkeys(made, 1))
    if error := next((item.error for item in lane.items if item.error), None):
        if made and (refusal := refusal_for(error)):
            raise Refused(refusal.status, f"{refusal}. Created so far: {', '.join(made)}")
        raise error
    if not made:
        raise Conflict(f"tenant {body.tenant} has the lane {body.stream} already, with all three topics")
    return lane.to_json()


def _text(value: Value) -> str:
    """In JSON 2.0 is 2, but not to the broker."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _leave(body: Exempting) -> Leave | None:
    if body.exempt_for_ms is None:
        if body.reason is not None:
            raise Invalid("reason: it is that of an exemption, so give exemptForMs too")
        return None
    return Leave(body.exempt_for_ms, body.reason) if body.reason else Leave(body.exempt_for_ms)


@contextmanager
def _touching(call: Call, *topics: str) -> Iterator[None]:
    """Also after a failure, since a write whose reply was lost may have been made."""
    try:
        yield
    finally:
        call.views.touch(*topics)


async def _until_shown(call: Call, partitions: Mapping[str, int]) -> None:
    """The controller answers before the brokers know, and the client's next request would find no change."""
    with suppress(TimeoutError, KafkaError):
        async with asyncio.timeout(SHOW_WAIT_S):
            while partitions:
                found = await call.workspace.admin.describe_topics(list(partitions))
                partitions = {
                    topic: count
                    for topic, count in partitions.items()
                    if isinstance(layout := found[topic], KafkaError) or len(layout) < count
                }
                await asyncio.sleep(0.02 * bool(partitions))
