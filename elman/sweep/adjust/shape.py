"""An adjustment as commands, the API and the console show it: its baseline, its cause and its end."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from elman.config.model import Config
from elman.config.values import show_percentage
from elman.policy.adjust.adjustment import Adjustment, DiskUse
from elman.policy.adjust.settings import FIT_HORIZON_MS
from elman.policy.adjust.step import caught_up_ms
from elman.policy.decide import Reason
from elman.policy.durations import format_duration
from elman.policy.evaluate import Context, Plan
from elman.policy.guard import Hold
from elman.shapes import RetentionMs, Shape
from elman.text import group_name
from elman.watch import wording


@dataclass(frozen=True)
class AdjustmentJson(Shape):
    """A temporary retention that elman has set, or is about to."""

    schema_name = "Adjustment"

    reason: Annotated[Reason, Field(description="`lagging_consumer` or `disk_pressure`.")]
    baseline_ms: Annotated[RetentionMs, Field(description="The retention to which the topic returns.")]
    retention_ms: RetentionMs
    since_ms: Annotated[int | None, Field(description="Null if the adjustment has not begun yet.")]
    frozen: Annotated[bool, Field(description="A full disk has stopped the extension.")]
    cause: str
    ends: Annotated[str, Field(description="What will end it.")]

    @staticmethod
    def of(
        adjustment: Adjustment,
        context: Context | Config,
        *,
        is_exempt: bool = False,
        deletes: bool = True,
        hold: str | None = None,
    ) -> "AdjustmentJson":
        if not deletes:
            ends = "not while its cleanup.policy lacks delete"
        elif is_exempt:
            ends = f"not before its exemption does; then {_ending(adjustment, context)}"
        elif hold == Hold.UNCONFIRMED:
            ends = "when someone accepts its held cut"
        else:
            ends = _ending(adjustment, context)
        return AdjustmentJson(
            reason=adjustment.reason,
            baseline_ms=adjustment.baseline,
            retention_ms=adjustment.retention,
            since_ms=adjustment.since_ms,
            frozen=adjustment.is_frozen,
            cause=_cause(adjustment),
            ends=ends,
        )

    @staticmethod
    def of_plan(plan: Plan, context: Context) -> "AdjustmentJson | None":
        """The one in force, or else the one that the plan would begin."""
        if plan.adjustment:
            return AdjustmentJson.of(
                plan.adjustment,
                context,
                is_exempt=plan.exemption is not None,
                deletes=plan.reason not in (Reason.COMPACTED, Reason.NO_CLEANUP),
                hold=plan.hold,
            )
        if plan.step and plan.step.after:
            return replace(AdjustmentJson.of(plan.step.after, context), since_ms=None)
        return None

    @property
    def kind(self) -> str:
        if self.reason is Reason.DISK_PRESSURE:
            return "shrunk"
        return "frozen" if self.frozen else "extended"

    @property
    def with_retention(self) -> str:
        return f"{self.kind} {'at' if self.frozen else 'to'} {self.retention_ms}"

    @property
    def with_baseline(self) -> str:
        return (
            f"extended from {self.baseline_ms} and frozen"
            if self.frozen
            else f"{self.kind} from {self.baseline_ms}"
        )

    @property
    def what_follows(self) -> str:
        if self.frozen:
            return "It is extended again once its disks are well under disk_limit."
        return f"It returns to {self.baseline_ms} {self.ends}."


def disk_name(disk: DiskUse) -> str:
    return wording.disk_name(disk.broker, disk.path, is_only_disk=False)


def _cause(adjustment: Adjustment) -> str:
    behind = f"{group_name(adjustment.group)} fell behind"
    if adjustment.disk is None:
        return behind
    full = f"{disk_name(adjustment.disk)} was {wording.percent(adjustment.disk.share)} full"
    return f"{behind}, and then {full}" if adjustment.is_extension else f"{full} and needed room"


def _ending(adjustment: Adjustment, context: Context | Config) -> str:
    if adjustment.is_extension:
        if not (context.extend.enabled or context.guard.enabled):
            return "at the next sweep with this config, which has [extend] off"
        age = format_duration(caught_up_ms(adjustment.baseline, context.guard.unread_age_ms))
        return f"when no consumer group is more than {age} behind"
    if not context.shrink.enabled:
        return "at the next sweep with this config, which has [shrink] off"
    fit = f"{adjustment.baseline} would fit under {show_percentage(context.shrink.to)} of its disks"
    if adjustment.baseline.ms > adjustment.retention.ms + FIT_HORIZON_MS:
        fit += f" for the next {format_duration(FIT_HORIZON_MS)}"
    return f"when {fit}, or at once if a group falls behind"
