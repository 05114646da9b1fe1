"""Gathers what `elman explain` shows of one topic: its rule, its plan, and what else affects its records."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.codes import no_such_topic
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge
from elman.policy.durations import MINUTE, format_duration, format_roughly
from elman.policy.events import TopicSeen, next_state
from elman.policy.retention import Retention
from elman.policy.rules import Policy, first_match, is_internal, parse_lane_topic
from elman.shapes import BoundsJson
from elman.sweep.report import TopicResult
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.workspace.describe import read_ids
from elman.workspace.workspace import Workspace

MAX_PARTITIONS = 64
"""The oldest record is looked for in at most this many partitions, since each costs a fetch."""
_CLOCK_SKEW_MS = MINUTE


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
    oldest = await _oldest_record_at_ms(workspace.admin, topic)
    notes = await _segment_notes(workspace.admin, result)
    if oldest is not None and oldest > now_ms() + _CLOCK_SKEW_MS:
        ahead = format_roughly(oldest - now_ms())
        notes += (f"The oldest record is stamped {ahead} in the future; nothing behind it can expire.",)
    result = replace(result, notes=result.notes + notes)
    seen = TopicSeen((await read_ids(workspace.admin, [topic]))[topic], config.elman.group)
    last_good = next_state(workspace.topic_states.get(topic), seen).last_good
    origins = config.rule_origins(result.rule.name)
    return Explanation(topic, why, result, origins, last_good, oldest, report.warnings)


def why_managed(policy: Policy, topic: str) -> str:
    """Say why `Policy.rule_for` gives the topic its rule, or none. The two must check in the same order."""
    if is_internal(topic):
        return "it belongs to Kafka or to elman"
    if pattern := first_match(policy.exclude, topic):
        return f"exclude has {pattern}"
    for rule in policy.rules:
        if pattern := first_match(rule.patterns, topic):
            return f"the first rule that matches, by {pattern}"
    if (parts := parse_lane_topic(topic)) is None:
        return "it is not named like an event lane topic, and no rule matches it"
    if parts.lane not in policy.lanes:
        return f"lanes does not list {parts.lane}, and no rule matches it"
    return f"it is in the {parts.lane} lane of tenant {parts.tenant}, and no other rule matches it"


async def _segment_notes(admin: Admin, result: TopicResult) -> tuple[str, ...]:
    config = (await admin.describe_configs([result.topic], ["segment.ms"]))[result.topic]
    retention = result.target or result.retention
    if isinstance(config, KafkaError) or "segment.ms" not in config or not result.setting or not retention:
        return ()
    segment_ms = int(config["segment.ms"].value or 0)
    if segment_ms <= retention.ms or not result.setting.deletes:
        return ()
    return (
        f"segment.ms ({format_duration(segment_ms)}) is above the retention ({retention}). Segments expire "
        f"whole, so a record can stay for up to {format_duration(segment_ms + int(retention.ms))}.",
    )


async def _oldest_record_at_ms(admin: Admin, topic: str) -> int | None:
    starts = (await admin.list_offsets({topic: Edge.EARLIEST}))[topic]
    if isinstance(starts, KafkaError):
        return None
    times: list[int] = []
    for partition, start in list(starts.items())[:MAX_PARTITIONS]:
        with suppress(KafkaError):
            page = await admin.read_records(topic, partition, start or 0, 1)
            times += [at for record in page.records if (at := record.timestamp_ms) and at > 0]
    return min(times, default=None)
