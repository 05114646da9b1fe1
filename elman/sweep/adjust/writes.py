"""What the write stage does for a step of an adjustment beyond what it does for a correction."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.model import Listing
from elman.policy.adjust.adjustment import Restore
from elman.policy.adjust.step import Step, Why
from elman.policy.decide import Reason
from elman.policy.events import AdjustmentIntended, SettingSeen
from elman.state.store import STATE_TOPIC
from elman.sweep.report import TopicResult
from elman.workspace.workspace import Workspace

_RETENTION = "retention.ms"


def note_settings(workspace: Workspace, due: Sequence[TopicResult]) -> None:
    """Bring the stored adjustments in line with the fresh settings, before a write builds on them."""
    for result in due:
        assert result.setting
        workspace.topic_states.note(
            result.topic, SettingSeen(result.setting, result.rule.bounds, False, now_ms())
        )


async def store_intended(workspace: Workspace, due: Sequence[TopicResult]) -> dict[str, KafkaError]:
    """Share each step before it is written, so that any later leader knows it for elman's own.

    Returns an error for each shrink that could not be shared. The other steps go ahead.
    """
    steps = {result.topic: result.plan.step for result in due if result.plan and result.plan.step}
    for topic, step in steps.items():
        workspace.topic_states.note(topic, AdjustmentIntended(step.after or Restore(step.target, now_ms())))
    if steps:
        await workspace.store.flush()
    if not steps or workspace.store.shared or workspace.store.denied:
        return {}
    shrinks = [topic for topic, step in steps.items() if step.why is Why.PRESSURE]
    for topic in shrinks:
        workspace.topic_states.note(topic, AdjustmentIntended(None))
    message = f"{STATE_TOPIC} cannot be written, so no other node would know to restore the topic"
    return dict.fromkeys(shrinks, KafkaError("STATE_NOT_SHARED", message))


async def inherit_again(workspace: Workspace, listing: Listing, due: Sequence[TopicResult]) -> set[str]:
    """The restored topics that had inherited their baseline, and whose brokers still default to it.

    Any other gets its baseline as a value of its own, because only that was measured.
    """
    baselines = {
        result.topic: str(result.target.to_kafka())
        for result in due
        if result.reason is Reason.RESTORED and result.target and result.plan and result.plan.adjustment
        if result.plan.adjustment.baseline_inherited
    }
    with suppress(KafkaError):
        if baselines and await workspace.defaults.learn_from(listing.topics, [_RETENTION], {}):
            defaults = await workspace.defaults.of_replicas(dict.fromkeys(baselines, (_RETENTION,)))
            return {topic for topic, ms in baselines.items() if defaults[topic] == [{_RETENTION: ms}]}
    return set()


def adjust_fields(step: Step, *, inherits: bool) -> dict[str, Any]:
    """What the audit line of a step has beyond that of a correction."""
    if step.after is None:
        return {"after": {_RETENTION: None}} if inherits else {}
    disk = step.after.disk
    return {"group": step.after.group} | ({"broker": disk.broker, "path": disk.path} if disk else {})
