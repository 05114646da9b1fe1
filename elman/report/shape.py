"""The report, as `elman report --json` and the API give it. The other formats are made of this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from elman.policy.report.verdict import Verdict
from elman.shapes import NotInJson, RetentionMs, Shape


@dataclass(frozen=True, slots=True)
class PeriodJson(Shape):
    schema_name = "Period"

    from_ms: int
    to_ms: int


@dataclass(frozen=True, slots=True)
class SpanJson(Shape):
    schema_name = "RetentionSpan"

    from_ms: int
    to_ms: int
    rule: str
    min_ms: RetentionMs
    max_ms: RetentionMs
    retention_ms: Annotated[RetentionMs | None, Field(description="Null where it is not known.")]
    config: Annotated[
        Mapping[str, str],
        Field(description="The other keys that decide what is kept, unless Kafka's default."),
    ]


@dataclass(frozen=True, slots=True)
class ReportEvent(Shape):
    at_ms: int
    until_ms: Annotated[int | None, Field(description="The end of an exemption.")]
    action: str
    what: str
    by: Annotated[str | None, Field(description="Null for someone else's change. Kafka does not say who.")]
    why: str | None
    audit_id: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class TopicReport(Shape):
    topic: str
    tenant: str | None
    verdict: Verdict
    kept_minimum: Verdict
    within_maximum: Verdict
    reasons: Annotated[Sequence[str], Field(description="Why it does not pass.")]
    timeline: Sequence[SpanJson]
    below_min_ms: Annotated[int, Field(description="How long elman saw the retention below the minimum.")]
    above_max_ms: int
    unknown_ms: Annotated[int, Field(description="How long its settings are not known.")]
    oldest_record_age_ms: Annotated[int | None, Field(description="Null if no record was seen.")]
    lost_unread: Annotated[int | None, Field(description="A lower bound. Null if elman never looked.")]
    exemptions: Sequence[ReportEvent]
    holds: Sequence[ReportEvent]
    adjustments: Sequence[ReportEvent]
    changes: Sequence[ReportEvent]
    losses: Sequence[ReportEvent]
    omitted: Annotated[Mapping[str, int], Field(description="How many later items each list leaves out.")]
    own_reasons: NotInJson[Sequence[str]]
    """`reasons`, without the one that all topics share: that no node watched."""

    @property
    def events(self) -> list[ReportEvent]:
        lists = (self.exemptions, self.holds, self.adjustments, self.changes, self.losses)
        return sorted((event for events in lists for event in events), key=lambda event: event.at_ms)


@dataclass(frozen=True, kw_only=True)
class RetentionReport(Shape):
    items: Sequence[TopicReport]
    """The worst come first."""
    cluster_id: str | None
    tenant: str | None
    from_ms: int
    to_ms: int
    made_at_ms: int
    verdict: Verdict
    headline: str
    summary: Annotated[Mapping[str, int], Field(description="The number of topics with each verdict.")]
    unwatched: Annotated[Sequence[PeriodJson], Field(description="When no node is known to have watched.")]
    complete: Annotated[bool, Field(description="False if Kafka could not be read. Nothing passes then.")]
    warnings: Sequence[str]
