"""The records that a change would lose: measuring them as `policy.loss` asks, and describing the result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import GetPydanticSchema, PlainSerializer

from elman.clock import now_ms
from elman.policy import loss as policy
from elman.policy.guard import Impact
from elman.policy.loss import Cause, Loss
from elman.policy.measured import Measured, Needs, retention_impact
from elman.policy.unknown import Unknown
from elman.shapes import ImpactJson, Shape, json_property
from elman.state.group_offsets import GroupOffsets, unseen_readers
from elman.sweep.notes import format_impact, format_lag, lost_size, which_frees
from elman.text import count, some_of
from elman.topics.change.before_after import BeforeAfter, retention_config
from elman.workspace.describe import StorageLimits
from elman.workspace.measure import measure
from elman.workspace.workspace import Workspace

_MAX_GROUPS_NAMED = 5
_SENTENCES = {
    Cause.TIME: "retention.ms would expire {}",
    Cause.SIZE: "retention.bytes would expire {}",
    Cause.COMPACTION: "compaction keeps only the last record of each key, and would remove {}",
    Cause.TIERING: "turning remote storage off would remove {}",
    Cause.DELETION: "this would delete {}",
}


@dataclass(frozen=True)
class LossJson(Shape):
    schema_name = "Loss"

    cause: Cause
    impact: ImpactJson | None
    at_most: bool
    message: str

    @staticmethod
    def of(loss: Loss) -> "LossJson":
        return LossJson(loss.cause, ImpactJson.of(loss.impact), loss.at_most, loss_message(loss))


_AsLossJson = Annotated[
    Loss,
    GetPydanticSchema(lambda _, schema_of: schema_of(Any)),
    PlainSerializer(LossJson.of, return_type=LossJson),
]


@dataclass(frozen=True, kw_only=True)
class Lossy(Shape):
    """The base of a preview or a result that may lose records. It needs consent if it has any `losses`."""

    losses: tuple[_AsLossJson, ...] = ()

    @json_property
    def impact(self) -> ImpactJson | None:
        """The impact of the largest loss."""
        return ImpactJson.of(policy.largest(self.losses))


@dataclass(frozen=True, slots=True)
class ChangeImpact:
    losses: tuple[Loss, ...] = ()
    cut: Impact | None = None
    """The impact of a shorter `retention.ms`. It is set even if that expires nothing yet."""


async def measure_changes(
    workspace: Workspace, changes: Mapping[str, BeforeAfter]
) -> dict[str, ChangeImpact]:
    """What each topic's change would lose. Kafka is asked only about changes that may keep less."""
    before = {topic: retention_config(change.before) for topic, change in changes.items()}
    after = {topic: retention_config(change.after) for topic, change in changes.items()}
    needs = {topic: need for topic in changes if (need := policy.loss_needs(before[topic], after[topic]))}
    impacts = dict.fromkeys(changes, ChangeImpact())
    if not needs:
        return impacts
    limits = {topic: change.limits for topic, change in changes.items()}
    measurements, group_offsets = await measure_now(workspace, needs, limits)
    for topic, measured in measurements.items():
        found = policy.loss(before[topic], after[topic], measured)
        losses = tuple(with_unseen_groups(loss, group_offsets) for loss in found)
        is_cut = Cause.TIME in policy.causes(before[topic], after[topic])
        cut = retention_impact(measured) if is_cut else None
        impacts[topic] = ChangeImpact(losses, cut if isinstance(cut, Impact) else None)
    return impacts


async def measure_now(
    workspace: Workspace, needs: Mapping[str, Needs], limits: Mapping[str, StorageLimits]
) -> tuple[dict[str, Measured | Unknown], GroupOffsets]:
    """Read the groups' commits, and then measure the topics. Unlike a sweep, this stores no commit."""
    guard = workspace.config.guard
    group_offsets = await workspace.offset_tracker.survey(guard.ignore_groups, persist=False)
    measured = await measure(
        workspace.admin,
        needs,
        group_offsets,
        limits=limits,
        unread_age_ms=guard.unread_age_ms,
        now_ms=now_ms(),
    )
    return measured, group_offsets


def with_unseen_groups(loss: Loss, group_offsets: GroupOffsets) -> Loss:
    """Add a doubt to a measured loss if there are consumer groups that elman could not read."""
    if loss.impact is None or not (unseen := unseen_readers(group_offsets)):
        return loss
    return replace(loss, doubt=Unknown(f"{loss.doubt}; {unseen}" if loss.doubt else unseen))


def loss_message(loss: Loss) -> str:
    message = _SENTENCES[loss.cause].format(_amount(loss))
    if loss.impact and loss.unread_groups:
        lags = [format_lag(lag, at_most=loss.impact.at_most) for lag in loss.unread_groups]
        message += f"; not yet read by {some_of(lags, _MAX_GROUPS_NAMED)}"
    return f"{message}; {loss.doubt}" if loss.doubt else message


def losses_message(losses: Iterable[Loss]) -> str:
    return "; ".join(map(loss_message, losses))


def _amount(loss: Loss) -> str:
    impact = loss.impact
    if impact is None:
        return "an unknown number of records"
    if not loss.at_most and loss.cause is not Cause.DELETION:
        return format_impact(impact)
    amount = count(impact.at_stake, "record") + lost_size(impact) + which_frees(impact)
    return f"up to {amount}" if impact.at_most else amount
