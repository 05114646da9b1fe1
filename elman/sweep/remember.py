"""What a writing sweep keeps besides its corrections: good values, holds, others' changes, and endings."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from elman.audit.clock import now_ms
from elman.audit.record import Action, AuditRecord
from elman.cluster.errors import UnknownTopic
from elman.cluster.model import Listing
from elman.cluster.pacing import batched
from elman.fleet.memory import NOTHING, TopicMemory
from elman.fleet.readers import FORGET_AFTER_MS, Readership
from elman.policy.decide import State
from elman.policy.guard import Hold
from elman.sweep.correct import audit_fields
from elman.sweep.describe import BATCH, read_settings
from elman.sweep.report import TopicResult
from elman.sweep.workspace import Workspace

OTHER_ELMAN_S = 0.5
"""How long an elman on another host is given to own up to a change, before it counts as a stranger's."""


async def remember(workspace: Workspace, results: Sequence[TopicResult]) -> None:
    news = []
    for batch in batched(results, BATCH):
        for result in batch:
            memory = workspace.memory.get(result.topic)
            if _action(result, memory):
                news.append(result)
            elif (updated := _updated(result, memory, workspace.config.elman.group)) != memory:
                workspace.memory.put(result.topic, updated)
        await asyncio.sleep(0)
        await workspace.store.flush()
    if any(result.state is not State.HELD for result in news):
        await asyncio.sleep(OTHER_ELMAN_S)
    for batch in batched(news, BATCH):
        await _record(workspace, batch)


async def _record(workspace: Workspace, results: Sequence[TopicResult]) -> None:
    """Look again under the lock: another process may have changed the topic, or recorded this already."""
    async with workspace.writing():
        fresh = await read_settings(workspace.admin, [result.topic for result in results])
        current = [
            (one, workspace.memory.get(one.topic)) for one in results if fresh[one.topic] == one.setting
        ]
        await workspace.audit.write(
            [line for one, memory in current if (line := _line(workspace, one, memory))]
        )
        for result, memory in current:
            workspace.memory.put(result.topic, _updated(result, memory, workspace.config.elman.group))
        await workspace.store.flush()


def _action(result: TopicResult, memory: TopicMemory) -> Action | None:
    setting = result.setting
    if setting is None or memory.is_stale_read(setting, now_ms()):
        return None
    if result.state is State.HELD:
        # A broker that blinks does not end a hold, nor start another.
        goes_on = memory.hold and result.hold in (memory.hold, Hold.IMPACT_UNKNOWN)
        return None if goes_on and memory.last_seen == setting.retention else Action.HOLD
    is_left = result.state in (State.OK, State.SKIPPED) and setting.deletes
    moved = memory.last_seen not in (None, setting.retention)
    return Action.OBSERVED if is_left and moved and setting.retention in result.rule.bounds else None


def _line(workspace: Workspace, result: TopicResult, memory: TopicMemory) -> AuditRecord | None:
    action = _action(result, memory)
    if action is Action.HOLD:
        return workspace.record(
            action, hold=result.hold, note=" ".join(result.advice), **audit_fields(result)
        )
    if action and result.setting and memory.last_seen:
        return workspace.record(
            action,
            topic=result.topic,
            rule=result.rule.name,
            before={"retention.ms": str(memory.last_seen.to_kafka())},
            after={"retention.ms": str(result.setting.retention.to_kafka())},
            note="Changed by someone else. It is within bounds, so it stays.",
        )
    return None


def _updated(result: TopicResult, memory: TopicMemory, group: str) -> TopicMemory:
    setting = result.setting
    if setting is None or memory.is_stale_read(setting, now_ms()):
        return memory
    if not setting.deletes:
        return NOTHING  # a retention that Kafka ignores vouches for nothing
    if result.state not in (State.OK, State.SKIPPED, State.HELD):
        return memory
    in_bounds = setting.retention in result.rule.bounds
    hold = (memory.hold or result.hold) if result.hold is Hold.IMPACT_UNKNOWN else result.hold
    return TopicMemory(
        # A new topic is held within bounds, and must not confirm its own cut.
        last_good=setting.retention if in_bounds and not hold else memory.last_good,
        last_seen=setting.retention if in_bounds or hold else memory.last_seen,
        hold=hold,
        corrected_at_ms=memory.corrected_at_ms,
        group=memory.group or group,
    )


async def end_exemptions(workspace: Workspace) -> None:
    """Record the exemptions that have run out, and drop them. Call it inside `Workspace.writing`."""
    ended = [one for one in workspace.exemptions.all() if one.expires_at_ms <= now_ms()]
    if ended and not workspace.store.error:
        await workspace.audit.write(
            [
                # The id is the exemption's own, so history shows one end however many nodes record it.
                workspace.record(
                    Action.EXEMPT_EXPIRE,
                    id=f"{one.id}0000",
                    topic=one.pattern,
                    note=f"It was for: {one.reason}",
                )
                for one in ended
            ]
        )
        for exemption in ended:
            workspace.exemptions.drop(exemption)
        await workspace.store.flush()


def forget_the_unmanaged(workspace: Workspace, listing: Listing, managed: Collection[str]) -> None:
    """A last good retention vouches for a topic only while elman watches it.

    Kept, it would pass off the edit that brings the topic back, such as a typo in `exclude`, as plain drift.
    """
    for topic in workspace.memory.topics().difference(managed).intersection(listing.topics):
        memory = workspace.memory.get(topic)
        if memory.group in (None, workspace.config.elman.group):
            workspace.memory.put(topic, replace(memory, last_good=None, group=None))


async def forget_the_gone(workspace: Workspace, listing: Listing, readership: Readership | None) -> None:
    """Forget deleted topics. A listing also leaves out those that ACLs hide, so each is asked for by name."""
    read = readership.by_topic if readership else {}
    missing = sorted((workspace.memory.topics() | read.keys()) - set(listing.topics))
    settings = await read_settings(workspace.admin, missing)
    deleted = {topic for topic, setting in settings.items() if isinstance(setting, UnknownTopic)}
    for topic in deleted:
        workspace.memory.put(topic, NOTHING)
    workspace.readers.forget(deleted & read.keys())
    long_ago = now_ms() - FORGET_AFTER_MS
    abandoned = {
        topic
        for topic, readers in read.items()
        if any(one.vanished_at_ms and one.vanished_at_ms < long_ago for one in readers.values())
        and not workspace.memory.get(topic).hold
    }
    workspace.readers.forget(abandoned, vanished_before_ms=long_ago)
    await workspace.store.flush()
