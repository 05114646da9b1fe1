"""What a sweep found and did."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from elman.audit.wording import format_value
from elman.cluster.errors import KafkaError
from elman.cluster.model import Listing
from elman.policy.decide import ADJUST_LINE_REASONS, Reason, Setting, State
from elman.policy.durations import format_duration
from elman.policy.evaluate import Plan
from elman.policy.guard import Hold, Impact
from elman.policy.retention import Retention
from elman.policy.rules import Rule
from elman.shapes import AsText, ImpactJson, RetentionMs, Shape
from elman.sweep.adjust.shape import AdjustmentJson
from elman.sweep.notes import hold_remedies


@dataclass(frozen=True)
class SegmentChange(Shape):
    """The lowering of a topic's `segment.ms` to its cap."""

    current_ms: Annotated[int, Field(description="As it was before the sweep.")]
    target_ms: int

    def __str__(self) -> str:
        return f"{format_value('segment.ms', str(self.current_ms))} -> {format_duration(self.target_ms)}"


@dataclass(frozen=True, slots=True)
class TopicResult:
    topic: str
    rule: Rule
    setting: Setting | None
    """As it was before the sweep. None when it could not be read."""
    state: State
    reason: Reason | None = None
    target: Retention | None = None
    hold: Hold | None = None
    error: KafkaError | None = None
    impact: Impact | None = None
    notes: tuple[str, ...] = ()
    """Sentences for the admin. A held topic's first note explains the hold."""
    contested: bool = False
    transient: bool = False
    """The next sweep may give another result for the same setting, as when a broker did not answer."""
    plan: Plan | None = field(default=None, repr=False, compare=False)
    """What the policy returned. None if the topic could not be read."""
    adjustment: AdjustmentJson | None = None
    """The one that is in force, or that the target begins. It is None once the topic has been restored."""
    segment: SegmentChange | None = None
    measured_at_ms: int | None = field(default=None, compare=False)
    """When a held cut was last evaluated. Sweeps repeat its result until the next round."""

    @property
    def passing(self) -> bool:
        """Another name for `transient`, which released Python callers use."""
        return self.transient

    @property
    def shortens(self) -> bool:
        return bool(self.setting and self.target and self.target < self.setting.retention)

    @property
    def retention(self) -> Retention | None:
        """The value after the sweep."""
        if self.state is State.CORRECTED and self.target:
            return self.target
        return self.setting.retention if self.setting else None

    @property
    def advice(self) -> tuple[str, ...]:
        """The notes, and the remedies for a hold. Those are built on demand: 10,000 would take 5 MiB."""
        if self.hold is None:
            return self.notes
        remedies = " ".join(f"{remedy}." for remedy in hold_remedies(self.topic, self.hold))
        return (*self.notes[:1], remedies, *self.notes[1:])

    def to_json(self) -> dict[str, Any]:
        return TopicResultJson.of_result(self).to_json()


@dataclass(frozen=True)
class TopicResultJson(Shape):
    """What a sweep did with one topic, or would do."""

    schema_name = "Decision"

    topic: str
    state: State
    reason: Reason | None
    hold: Hold | None
    error: AsText[KafkaError] | None
    current_ms: Annotated[RetentionMs | None, Field(description="As it was before the sweep.")]
    target_ms: RetentionMs | None
    inherited: bool | None
    rule: str
    impact: ImpactJson | None
    notes: tuple[str, ...]
    adjustment: AdjustmentJson | None
    segment: SegmentChange | None

    @staticmethod
    def of_result(result: TopicResult) -> "TopicResultJson":
        setting = result.setting
        return TopicResultJson(
            topic=result.topic,
            state=result.state,
            reason=result.reason,
            hold=result.hold,
            error=result.error,
            current_ms=setting.retention if setting else None,
            target_ms=result.target,
            inherited=setting.inherited if setting else None,
            rule=result.rule.name,
            impact=ImpactJson.of(result.impact),
            notes=result.advice,
            adjustment=result.adjustment,
            segment=result.segment,
        )


@dataclass(frozen=True)
class Report:
    listing: Listing
    results: Mapping[str, TopicResult]
    """Every managed topic, in the order of their names."""
    at_ms: int
    warnings: tuple[str, ...] = ()
    """Sentences about the cluster as a whole. A sweep's own are of the type `WarningText`."""
    failures: tuple[KafkaError, ...] = field(default=(), repr=False)
    """One for each correction that this sweep tried and could not make."""
    unfinished: bool = False
    """The sweep stopped with work left, so the next should follow at once.

    That one also publishes what this one wrote, while it waits for the broker to describe the topics.
    """
    stopped: Mapping[Reason, int] = field(default_factory=dict, repr=False)
    """The topics that a disk keeps from being extended, and the disks that `[shrink]` cannot relieve."""

    @cached_property
    def summary(self) -> dict[str, int]:
        counts = Counter([result.state for result in self.results.values()])
        return {state.value: counts[state] for state in State}

    @property
    def has_adjusted(self) -> bool:
        if not self.summary[State.CORRECTED]:
            return False
        return any(
            r.state is State.CORRECTED and r.reason in ADJUST_LINE_REASONS for r in self.results.values()
        )

    def to_json(self) -> dict[str, Any]:
        items = [result.to_json() for result in self.results.values()]
        return {"items": items, "summary": self.summary, "warnings": list(self.warnings)}
