"""The record stage: what a writing sweep keeps besides its corrections."""

import asyncio
from collections.abc import Mapping, Sequence

from elman import timings
from elman.audit.record import Action, AuditRecord
from elman.clock import now_ms
from elman.cluster.errors import UnknownTopic
from elman.cluster.model import Listing
from elman.policy.decide import State
from elman.policy.events import (
    Deleted,
    Held,
    LeftAlone,
    OutOfReach,
    TopicSeen,
    is_others_change,
    next_state,
    starts_hold,
)
from elman.policy.plain_drift import is_recreated
from elman.policy.rules import first_match
from elman.policy.topic_state import TopicState
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.state.group_offsets import FORGET_GROUP_AFTER_MS, GroupOffsets
from elman.sweep.correct import audit_fields
from elman.sweep.report import TopicResult
from elman.sweep.scan import Selection
from elman.tasks import batched
from elman.workspace.describe import MEASURE_BATCH, read_settings
from elman.workspace.workspace import Workspace
from elman.workspace.write import WriteSession, writing

Ids = Mapping[str, str | Unknown]


async def remember(workspace: Workspace, results: Sequence[TopicResult], ids: Ids) -> None:
    """Note the topics that were left or held, with an audit line for a new hold or another's change."""
    news = []
    for batch in batched(results, MEASURE_BATCH):
        news += _note(workspace, batch, ids, with_news=False)
        await asyncio.sleep(0)
        await workspace.store.flush()
    if any(result.state is not State.HELD for result in news):
        await asyncio.sleep(timings.OTHER_ELMAN_S)
    for batch in batched(news, MEASURE_BATCH):
        # Look again under the lock: another process may have changed the topic, or recorded this already.
        async with writing(workspace):
            fresh = await workspace.settings([result.topic for result in batch])
            current = [result for result in batch if fresh[result.topic] == result.setting]
            await workspace.audit.write([line for one in current if (line := _line(workspace, one, ids))])
            _note(workspace, current, ids, with_news=True)
            await workspace.store.flush()


def _note(
    workspace: Workspace, results: Sequence[TopicResult], ids: Ids, *, with_news: bool
) -> list[TopicResult]:
    """Returns the results that were passed over because they need an audit line first."""
    news, replaced = [], set()
    for result in results:
        sighted, stored = _sighting(workspace, result, ids), workspace.topic_states.get(result.topic)
        state = next_state(stored, sighted)
        event = _event(result, state)
        if event and not with_news and _is_news(state, event):
            news.append(result)
        elif event and next_state(state, event) != stored:
            workspace.topic_states.note(result.topic, sighted, event)
            if is_recreated(stored, sighted.topic_id):
                replaced.add(result.topic)
    workspace.offset_tracker.forget(replaced)
    return news


def _sighting(workspace: Workspace, result: TopicResult, ids: Ids) -> TopicSeen:
    return TopicSeen(ids.get(result.topic, NOT_ASKED), workspace.config.elman.group)


def _event(result: TopicResult, state: TopicState) -> LeftAlone | Held | None:
    setting, plan, now = result.setting, result.plan, now_ms()
    if setting is None or plan is None or state.is_stale_read(setting, now):
        return None
    if result.hold:
        return Held(setting, result.hold, plan.doubt, plan.future)
    # A plan fails only for a topic within bounds, which could not be measured to see whether it is new.
    is_left = plan.state in (State.OK, State.SKIPPED, State.FAILED)
    return LeftAlone(setting, result.rule.bounds, now) if is_left else None


def _is_news(state: TopicState, event: LeftAlone | Held) -> bool:
    return starts_hold(state, event) if isinstance(event, Held) else is_others_change(state, event)


def _line(workspace: Workspace, result: TopicResult, ids: Ids) -> AuditRecord | None:
    state = next_state(workspace.topic_states.get(result.topic), _sighting(workspace, result, ids))
    event = _event(result, state)
    if event is None or not _is_news(state, event):
        return None
    if isinstance(event, Held):
        note = " ".join(result.advice)
        return workspace.record(Action.HOLD, hold=result.hold, note=note, **audit_fields(result))
    assert state.last_seen
    return workspace.record(
        Action.OBSERVED,
        topic=result.topic,
        rule=result.rule.name,
        before={"retention.ms": str(state.last_seen.to_kafka())},
        after={"retention.ms": str(event.setting.retention.to_kafka())},
        note="Changed by someone else. It is within bounds, so it stays.",
    )


async def forget_recreated(workspace: Workspace, ids: Ids) -> None:
    """Drop what is known of earlier topics of these names, before a survey stores the new ones' readers."""
    for batch in batched(list(ids), MEASURE_BATCH):
        workspace.note_seen({t: ids[t] for t in batch if workspace.topic_states.is_recreated(t, ids[t])})
        await asyncio.sleep(0)


async def end_exemptions(session: WriteSession) -> None:
    """Record the exemptions that have run out, and drop them."""
    workspace = session.workspace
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


def note_the_unmanaged(
    workspace: Workspace, listing: Listing, selected: Selection, managed: Mapping[str, object]
) -> None:
    """Note the remembered topics that this sweep was asked about, and that its policy leaves alone."""
    config = workspace.config
    for topic in workspace.topic_states.topics().difference(managed).intersection(listing.topics):
        if topic in selected:
            excluded = first_match(config.policy.exclude, topic) is not None
            workspace.topic_states.note(topic, OutOfReach(config.elman.group, excluded))


async def forget_the_gone(workspace: Workspace, listing: Listing, group_offsets: GroupOffsets | None) -> None:
    """Forget deleted topics. A listing also leaves out those that ACLs hide, so each is asked for by name."""
    read = group_offsets.by_topic if group_offsets else {}
    missing = sorted((workspace.topic_states.topics() | read.keys()) - set(listing.topics))
    settings = await read_settings(workspace.admin, missing)
    deleted = {topic for topic, setting in settings.items() if isinstance(setting, UnknownTopic)}
    for topic in deleted:
        workspace.topic_states.note(topic, Deleted())
    workspace.offset_tracker.forget(deleted & read.keys())
    long_ago = now_ms() - FORGET_GROUP_AFTER_MS
    abandoned = {
        topic
        for topic, readers in read.items()
        if any(one.vanished_at_ms and one.vanished_at_ms < long_ago for one in readers.values())
        and not workspace.topic_states.get(topic).hold
    }
    workspace.offset_tracker.forget(abandoned, vanished_before_ms=long_ago)
    await workspace.store.flush()
