"""The record stage of a sweep. It updates the shared state, and audits holds."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import reduce

from elman import timings
from elman.audit.record import AuditRecord
from elman.clock import now_ms
from elman.cluster.errors import UnknownTopic
from elman.cluster.model import Listing
from elman.policy.actions import Action
from elman.policy.decide import State
from elman.policy.events import (
    Event,
    Held,
    LeftAlone,
    Looked,
    OutOfReach,
    SettingSeen,
    TopicSeen,
    is_external_change,
    next_state,
    starts_hold,
    taken_over,
)
from elman.policy.plain_drift import is_recreated
from elman.policy.rules import Selection, first_match
from elman.policy.topic_state import TopicState
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.state.group_offsets import FORGET_GROUP_AFTER_MS, GroupOffsets
from elman.sweep.changes import ChangeRecorder, record_deleted
from elman.sweep.correct import audit_fields
from elman.sweep.report import TopicResult
from elman.tasks import batched
from elman.workspace.describe import MEASURE_BATCH, read_settings
from elman.workspace.workspace import Workspace
from elman.workspace.write import WriteSession, writing

Ids = Mapping[str, str | Unknown]


async def record_results(
    workspace: Workspace, results: Sequence[TopicResult], ids: Ids, recorder: ChangeRecorder
) -> None:
    """Store the state of the topics that were left alone or held.

    A new hold, or a change by someone else, is read again before it is stored. A hold gets its line first.
    """
    to_confirm = []
    for batch in batched(results, MEASURE_BATCH):
        recorder.store_silently([result.topic for result in batch])
        to_confirm += _store_states(workspace, batch, ids, confirmed=False)
        await asyncio.sleep(0)
        await recorder.flush()
    if not recorder.has_waited and any(result.state is not State.HELD for result in to_confirm):
        # The change may be that of another elman, which is about to record it as its own.
        await asyncio.sleep(timings.OTHER_ELMAN_S)
    for batch in batched(to_confirm, MEASURE_BATCH):
        # Look again under the lock: another process may have changed the topic, or recorded this already.
        async with writing(workspace):
            fresh = await workspace.settings([result.topic for result in batch])
            current = [result for result in batch if fresh[result.topic] == result.setting]
            lines = [line for result in current if (line := _hold_line(workspace, result, ids))]
            await workspace.audit.write(lines)
            _store_states(workspace, current, ids, confirmed=True)
            await workspace.store.flush()


def _store_states(
    workspace: Workspace, results: Sequence[TopicResult], ids: Ids, *, confirmed: bool
) -> list[TopicResult]:
    """Unless they have been `confirmed`, the results that need a second look are returned and not stored."""
    to_confirm, recreated = [], set()
    for result in results:
        stored = workspace.topic_states.get(result.topic)
        seen = _what_was_seen(workspace, result, ids)
        state = reduce(next_state, seen, stored)
        event = _event(result, state)
        if event and not confirmed and (_needs_second_look(state, event) or taken_over(stored, state)):
            to_confirm.append(result)
        elif event and next_state(state, event) != stored:
            workspace.topic_states.note(result.topic, *seen, event)
            if is_recreated(stored, ids.get(result.topic, NOT_ASKED)):
                recreated.add(result.topic)
    workspace.offset_tracker.forget(recreated)
    return to_confirm


def _what_was_seen(workspace: Workspace, result: TopicResult, ids: Ids) -> list[Event]:
    config, plan = workspace.config, result.plan
    events: list[Event] = [TopicSeen(ids.get(result.topic, NOT_ASKED), config.elman.group)]
    if result.setting and plan:
        events.append(SettingSeen(result.setting, result.rule.bounds, bool(plan.exemption), now_ms()))
        if plan.outlook:
            events.append(Looked(plan.outlook, config.shrink))
    return events


def _event(result: TopicResult, state: TopicState) -> LeftAlone | Held | None:
    setting, plan, now = result.setting, result.plan, now_ms()
    if setting is None or plan is None or state.is_stale_read(setting, now):
        return None
    if result.hold:
        return Held(setting, result.hold, plan.doubt, plan.future)
    # A plan fails only for a topic within bounds, which could not be measured to see whether it is new.
    is_left_alone = plan.target is None
    return LeftAlone(setting, result.rule.bounds, now) if is_left_alone else None


def _needs_second_look(state: TopicState, event: LeftAlone | Held) -> bool:
    return starts_hold(state, event) if isinstance(event, Held) else is_external_change(state, event)


def _hold_line(workspace: Workspace, result: TopicResult, ids: Ids) -> AuditRecord | None:
    state = reduce(
        next_state, _what_was_seen(workspace, result, ids), workspace.topic_states.get(result.topic)
    )
    event = _event(result, state)
    if not (isinstance(event, Held) and starts_hold(state, event)):
        return None
    note = " ".join(result.advice)
    return workspace.record(Action.HOLD, hold=result.hold, note=note, **audit_fields(result))


async def forget_recreated(workspace: Workspace, ids: Ids) -> None:
    """Drop what is known of earlier topics of these names, before a survey stores the new ones' readers."""
    for batch in batched(list(ids), MEASURE_BATCH):
        recreated = [topic for topic in batch if workspace.topic_states.is_recreated(topic, ids[topic])]
        workspace.note_seen({topic: ids[topic] for topic in recreated})
        await asyncio.sleep(0)


async def end_exemptions(session: WriteSession) -> None:
    """Audit the end of each exemption that has expired, and delete it."""
    workspace = session.workspace
    ended = [exemption for exemption in workspace.exemptions.all() if exemption.expires_at_ms <= now_ms()]
    if ended and not workspace.store.error:
        # A line's id is made from the exemption's, so that history shows one end however many nodes write it.
        lines = [
            workspace.record(
                Action.EXEMPT_EXPIRE,
                id=f"{exemption.id}0000",
                topic=exemption.pattern,
                note=f"It was for: {exemption.reason}",
            )
            for exemption in ended
        ]
        await workspace.audit.write(lines)
        for exemption in ended:
            workspace.exemptions.drop(exemption)
        await workspace.store.flush()


def note_unmanaged(
    workspace: Workspace, listing: Listing, selected: Selection, managed: Mapping[str, object]
) -> None:
    """Mark each selected topic that has a stored state, but that the policy does not manage."""
    config = workspace.config
    for topic in workspace.topic_states.topics().difference(managed).intersection(listing.topics):
        if topic in selected:
            excluded = first_match(config.policy.exclude, topic) is not None
            workspace.topic_states.note(topic, OutOfReach(config.elman.group, excluded))


async def forget_deleted(workspace: Workspace, listing: Listing, group_offsets: GroupOffsets | None) -> None:
    """Forget deleted topics, and groups that vanished long ago from a topic that is not held.

    A listing also leaves out the topics that ACLs hide, so each missing one is asked for by name.
    """
    read = group_offsets.by_topic if group_offsets else {}
    missing = sorted((workspace.topic_states.topics() | read.keys()) - set(listing.topics))
    settings = await read_settings(workspace.admin, missing)
    deleted = {topic for topic, setting in settings.items() if isinstance(setting, UnknownTopic)}
    await record_deleted(workspace, sorted(deleted))
    workspace.offset_tracker.forget(deleted & read.keys())
    long_ago = now_ms() - FORGET_GROUP_AFTER_MS
    abandoned = {
        topic
        for topic, readers in read.items()
        if any(group.vanished_at_ms and group.vanished_at_ms < long_ago for group in readers.values())
        and not workspace.topic_states.get(topic).hold
    }
    workspace.offset_tracker.forget(abandoned, vanished_before_ms=long_ago)
    await workspace.store.flush()
