"""The `summary` line: one tenant's topics at the end of a day, and when they were watched."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from elman.audit.record import AuditRecord
from elman.clock import format_time
from elman.policy.actions import Action
from elman.policy.durations import format_roughly
from elman.policy.recorded import Presence, from_stored, to_stored
from elman.policy.report.day import Day, Finding, Findings
from elman.policy.report.periods import length, merged, within
from elman.policy.report.timeline import Terms, Watch
from elman.policy.retention import Retention
from elman.policy.rules import Policy, tenant_of
from elman.state.days import DayStore, decode_findings, decode_periods, encode_findings, encode_periods
from elman.tasks import batched, batched_by_weight
from elman.text import count
from elman.workspace.describe import MEASURE_BATCH
from elman.workspace.workspace import Workspace

MAX_TOPICS_BYTES = 48 * 1024
"""A tenant whose topics take more gets several lines. That is about 1,000 topics."""
_MAX_TOPICS = 2000
_AGE_BYTES = 16


@dataclass(frozen=True, slots=True)
class TopicSummary:
    topic: str
    terms: Terms
    findings: Findings
    oldest_age_ms: int | None
    """The greatest age of a record that a look has seen. None if it has seen no record."""


async def summaries_by_tenant(
    workspace: Workspace, days: DayStore, policy: Policy, oldest_ages: Mapping[str, int]
) -> dict[str | None, list[TopicSummary]]:
    """They are made of the shared state, which is what the audit lines so far have said."""
    by_tenant: dict[str | None, list[TopicSummary]] = defaultdict(list)
    shared: dict[Terms, Terms] = {}
    for batch in batched(
        sorted(workspace.topic_states.topics() | days.topics_with_findings()), MEASURE_BATCH
    ):
        for topic in batch:
            rule, recorded = policy.rule_for(topic), workspace.topic_states.get(topic).recorded
            findings = days.findings(topic)
            if rule and (recorded.presence is Presence.RECORDED or Finding.DELETED in findings):
                terms = Terms(rule.name, rule.bounds.min, rule.bounds.max, recorded.values)
                terms = shared.setdefault(terms, terms)
                summary = TopicSummary(topic, terms, findings, oldest_ages.get(topic))
                by_tenant[tenant_of(topic)].append(summary)
        await asyncio.sleep(0)
    return by_tenant


def watch_of(day: Day, written_at_ms: int) -> Watch:
    period = day.from_ms, day.until_ms
    return Watch(period, written_at_ms, day.pause_ms, within(day.watched, period), within(day.looked, period))


def summary_lines(
    workspace: Workspace, watch: Watch, tenant: str | None, topics: Sequence[TopicSummary]
) -> Iterator[AuditRecord]:
    parts = list(batched_by_weight(topics, _weight, MAX_TOPICS_BYTES, _MAX_TOPICS)) or [[]]
    for number, part in enumerate(parts, 1):
        summary = {
            "group": workspace.config.elman.group,
            "fromMs": watch.period[0],
            "toMs": watch.period[1],
            "pauseMs": watch.pause_ms,
            "watched": encode_periods(watch.watched),
            "looked": encode_periods(watch.looked),
            "sets": _encode_sets(part),
            "findings": {one.topic: encode_findings(one.findings) for one in part if one.findings},
        }
        note = _note(watch, tenant, len(part)) + (
            f" Part {number} of {len(parts)}." if len(parts) > 1 else ""
        )
        yield workspace.record(
            Action.SUMMARY, at_ms=watch.written_at_ms, tenant=tenant, summary=summary, note=note
        )


def read_watch(line: AuditRecord) -> Watch:
    """Like `read_topics`, it raises one of `BAD_SHAPE` for a summary that cannot be understood."""
    summary = line.summary or {}
    period = int(summary["fromMs"]), int(summary["toMs"])
    watched, looked = (within(merged(decode_periods(summary[key])), period) for key in ("watched", "looked"))
    return Watch(period, line.at_ms, int(summary["pauseMs"]), watched, looked)


def read_topics(line: AuditRecord) -> list[TopicSummary]:
    summary, topics = line.summary or {}, []
    for one in summary["sets"]:
        bounds = Retention.from_kafka(one["minMs"]), Retention.from_kafka(one["maxMs"])
        terms = Terms(str(one["rule"]), *bounds, from_stored(one["values"]))
        for topic, age_ms in one["topics"].items():
            findings = decode_findings(summary["findings"].get(topic, {}))
            topics.append(TopicSummary(topic, terms, findings, None if age_ms is None else int(age_ms)))
    return topics


def _encode_sets(topics: Sequence[TopicSummary]) -> list[dict[str, Any]]:
    """Topics with the same terms stand together."""
    ages: dict[Terms, dict[str, int | None]] = defaultdict(dict)
    for one in topics:
        ages[one.terms][one.topic] = one.oldest_age_ms
    return [
        {
            "rule": terms.rule,
            "minMs": terms.min.to_kafka(),
            "maxMs": terms.max.to_kafka(),
            "values": to_stored(terms.values),
            "topics": by_topic,
        }
        for terms, by_topic in ages.items()
    ]


def _weight(one: TopicSummary) -> int:
    findings = len(one.topic) + len(json.dumps(encode_findings(one.findings))) if one.findings else 0
    return len(one.topic) + _AGE_BYTES + findings


def _note(watch: Watch, tenant: str | None, topics: int) -> str:
    whose = f"of tenant {tenant}" if tenant else "of no tenant"
    unwatched_ms = watch.period[1] - watch.period[0] - length(watch.watched)
    gaps = f"No node watched for {format_roughly(unwatched_ms)} of that" if unwatched_ms else "A node watched"
    throughout = "." if unwatched_ms else " throughout."
    return f"{count(topics, 'topic')} {whose}, since {format_time(watch.period[0])}. {gaps}{throughout}"
