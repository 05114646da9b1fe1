"""Gathers what `elman explain` shows of one topic: its rule, its plan, and what else affects its records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from elman.cluster.admin import Admin
from elman.cluster.codes import no_such_topic
from elman.cluster.errors import KafkaError
from elman.policy.durations import format_duration
from elman.policy.events import TopicSeen, next_state
from elman.policy.retention import Retention
from elman.policy.rules import (
    Policy,
    first_match,
    is_internal,
    is_others_by_stream,
    parse_lane_topic,
    tenant_of,
)
from elman.shapes import BoundsJson
from elman.sweep.report import TopicResult
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.watch.lag import GroupLag, LagReport
from elman.watch.observe import Observer
from elman.watch.risks import Risk, find_risks
from elman.workspace.describe import read_ids
from elman.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Explanation:
    topic: str
    why: str
    """Why this rule applies, or why none does."""
    result: TopicResult | None = None
    origins: dict[str, str] | None = None
    last_good: Retention | None = None
    oldest_record_at_ms: int | None = None
    warnings: tuple[str, ...] = ()
    risks: Sequence[Risk] = ()
    lags: Sequence[GroupLag] = ()
    """The groups that are behind."""

    def to_json(self) -> dict[str, Any]:
        document = {"topic": self.topic, "managed": self.result is not None, "why": self.why}
        if self.result is None:
            return document
        return {
            **document,
            **self.result.to_json(),
            **BoundsJson.of_bounds(self.result.rule.bounds).to_json(),
            "origins": self.origins,
            "lastGoodMs": self.last_good.to_kafka() if self.last_good else None,
            "oldestRecordAtMs": self.oldest_record_at_ms,
            "warnings": list(self.warnings),
            "risks": [risk.to_json() for risk in self.risks],
            "lag": [lag.to_json() for lag in self.lags],
        }


async def explain(workspace: Workspace, topic: str) -> Explanation:
    """Raises UnknownTopic if there is no such topic."""
    config = workspace.config
    report = await Sweeper(workspace).sweep(SweepRequest(topics=(topic,)))
    if topic not in report.listing.topics:
        raise no_such_topic(topic, report.listing.topics)
    why = why_managed(config.policy, topic)
    if (result := report.results.get(topic)) is None:
        return Explanation(topic, why)
    look = await Observer(workspace).observe([topic])
    risks = find_risks(workspace, look)
    result, last_good = await with_segment_note(workspace.admin, result), await last_good_of(workspace, topic)
    origins = config.rule_origins(result.rule.name)
    oldest, warnings = look.oldest_at_ms.get(topic), tuple(dict.fromkeys([*report.warnings, *risks.warnings]))
    lags = [lag for lag in LagReport.of(look).items if lag.unread or lag.lost]
    return Explanation(topic, why, result, origins, last_good, oldest, warnings, risks.items, lags)


def why_managed(policy: Policy, topic: str) -> str:
    """Say why `Policy.rule_for` gives the topic its rule, or none. The two must check in the same order."""
    if is_internal(topic):
        return "it belongs to Kafka or to elman"
    if pattern := first_match(policy.exclude, topic):
        return f"exclude has {pattern}"
    for rule in policy.rules:
        if policy.matches(rule, topic):
            by = first_match(rule.patterns, topic), f"tenant {tenant_of(topic)}" if rule.tenants else None
            return f"the first rule that matches, by {' and '.join(filter(None, by))}"
    if is_others_by_stream(topic):
        return "the others lane is others.<tenant> alone, and no rule matches it; topics=others.*.* would"
    if (parts := parse_lane_topic(topic)) is None:
        return "it is not named like an event lane topic, and no rule matches it"
    if parts.lane not in policy.lanes:
        return f"lanes does not list {parts.lane}, and no rule matches it"
    return f"it is in the {parts.lane} lane of tenant {parts.tenant}, and no other rule matches it"


async def last_good_of(workspace: Workspace, topic: str) -> Retention | None:
    """The retention at which this topic, and no earlier one of its name, was last seen within bounds."""
    seen = TopicSeen((await read_ids(workspace.admin, [topic]))[topic], workspace.config.elman.group)
    return next_state(workspace.topic_states.get(topic), seen).last_good


async def with_segment_note(admin: Admin, result: TopicResult) -> TopicResult:
    config = (await admin.describe_configs([result.topic], ["segment.ms"]))[result.topic]
    retention = result.target or result.retention
    if isinstance(config, KafkaError) or "segment.ms" not in config or not result.setting or not retention:
        return result
    segment_ms = int(config["segment.ms"].value or 0)
    if segment_ms <= retention.ms or result.segment or not result.setting.deletes:
        return result
    note = (
        f"segment.ms ({format_duration(segment_ms)}) is above the retention ({retention}). Segments expire "
        f"whole, so a record can stay for up to {format_duration(segment_ms + int(retention.ms))}."
    )
    return replace(result, notes=(*result.notes, note))
