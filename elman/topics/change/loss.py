"""Measuring what a change would lose, as `policy.loss` asks for it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from elman.clock import now_ms
from elman.policy.guard import Impact
from elman.policy.loss import Cause, Loss, causes, loss, loss_needs
from elman.policy.measured import Measured, Needs, retention_impact
from elman.policy.unknown import Unknown
from elman.state.group_offsets import GroupOffsets, unseen_readers
from elman.topics.change.before_after import BeforeAfter, retention_config
from elman.workspace.measure import measure
from elman.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class ChangeImpact:
    losses: tuple[Loss, ...] = ()
    cut: Impact | None = None
    """The impact of a shorter `retention.ms`, even where that expires nothing yet."""


async def measure_changes(
    workspace: Workspace, changes: Mapping[str, BeforeAfter]
) -> dict[str, ChangeImpact]:
    """A change that tightens nothing costs no request."""
    pairs = {
        topic: (retention_config(one.before), retention_config(one.after)) for topic, one in changes.items()
    }
    needs = {topic: one for topic, pair in pairs.items() if (one := loss_needs(*pair))}
    tolls = dict.fromkeys(changes, ChangeImpact())
    if not needs:
        return tolls
    tiered = {topic for topic, (before, _) in pairs.items() if before.tiered}
    measurements, group_offsets = await measure_now(workspace, needs, tiered)
    for topic, measured in measurements.items():
        losses = tuple(with_unseen(one, group_offsets) for one in loss(*pairs[topic], measured))
        cut = retention_impact(measured) if Cause.TIME in causes(*pairs[topic]) else None
        tolls[topic] = ChangeImpact(losses, cut if isinstance(cut, Impact) else None)
    return tolls


async def measure_now(
    workspace: Workspace, needs: Mapping[str, Needs], tiered: Collection[str]
) -> tuple[dict[str, Measured | Unknown], GroupOffsets]:
    guard = workspace.config.guard
    group_offsets = await workspace.offset_tracker.survey(guard.ignore_groups, persist=False)
    measured = await measure(
        workspace.admin,
        needs,
        group_offsets,
        tiered=tiered,
        unread_age_ms=guard.unread_age_ms,
        now_ms=now_ms(),
    )
    return measured, group_offsets


def with_unseen(one: Loss, group_offsets: GroupOffsets) -> Loss:
    """The loss, with a word on the groups that elman could not see."""
    if one.impact is None or not (unseen := unseen_readers(group_offsets)):
        return one
    return replace(one, doubt=Unknown(f"{one.doubt}; {unseen}" if one.doubt else unseen))
