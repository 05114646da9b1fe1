"""Makes the report: reads the history and the day that is under way, and judges each topic."""

from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing

from elman.audit.reading.chunks import topic_beginning_ms
from elman.audit.record import AuditRecord
from elman.clock import format_time, now_ms
from elman.cluster.errors import KafkaError
from elman.policy.actions import Action
from elman.policy.durations import DAY
from elman.policy.recorded import to_stored
from elman.policy.report.day import Day
from elman.policy.report.periods import Period, length, within
from elman.policy.report.timeline import Span
from elman.policy.report.verdict import Cause, Verdict, judge, retention_of, worst
from elman.policy.rules import tenant_of
from elman.policy.watch.searches import OVERDUE_GRACE_MS
from elman.report import wording
from elman.report.events import MAX_EVENTS, TopicEvents
from elman.report.evidence import Evidence
from elman.report.shape import PeriodJson, ReportEvent, RetentionReport, SpanJson, TopicReport
from elman.report.summary import TopicSummary, summaries_by_tenant, watch_of
from elman.state.days import day_stores
from elman.tasks import Pacer
from elman.text import count
from elman.watch.observe import Observer
from elman.workspace.workspace import Workspace

DEFAULT_PERIOD_MS = 30 * DAY


class BadPeriod(ValueError):
    """The period is empty, or lies in the future."""


async def make_report(
    workspace: Workspace,
    tenant: str | None = None,
    from_ms: int | None = None,
    to_ms: int | None = None,
    observer: Observer | None = None,
) -> RetentionReport:
    """It changes nothing. Raises BadPeriod or StateError. If Kafka fails, the report says so."""
    now, error = now_ms(), None
    listed: Sequence[str] = ()
    open_days: list[tuple[Day, list[TopicSummary]]] = []
    period, lines_from_ms = _period(from_ms, to_ms, now), 0
    try:
        listing = await workspace.list_topics()
        await workspace.store.refresh(listing.cluster.id)
        listed, error = listing.topics, workspace.store.error
        open_days = await _open_days(workspace, tenant)
        lines_from_ms = await topic_beginning_ms(workspace.shipper.topic) or now
    except KafkaError as failure:
        error = failure
    # The state is read first. Every line that it reflects has then been written, and is earlier than this.
    state_at_ms = now_ms()
    evidence, pacer = Evidence(period, tenant, lines_from_ms), Pacer()
    history = workspace.audit_reader.history(evidence.wanted)
    async with aclosing(history.batches()) as batches:
        async for lines in batches:
            for line in lines:
                evidence.add_line(line)
                await pacer.checkpoint()
    evidence.exemptions.add_in_force(workspace.exemptions.all())
    for day, topics in open_days:
        evidence.add_summary(watch_of(_up_to(day, now), state_at_ms), topics)
    warnings = []
    if period[1] == now and not error:
        try:
            await _add_present_ages(evidence, observer or Observer(workspace))
        except KafkaError as failure:
            warnings.append(f"The age of the records that are there now is missing: {failure}")
    error = error or history.error
    if error:
        warnings.append(
            f"Kafka could not be read, so lines of other nodes and of today may be missing: {error}"
        )
    if skipped := history.unreadable + evidence.bad_summaries:
        warnings.append(f"{count(skipped, 'audit line')} could not be understood.")

    policy = workspace.config.policy
    in_scope = (topic for topic in listed if tenant_of(topic) or policy.rule_for(topic))
    topics_of_report = sorted(filter(evidence.is_wanted, evidence.managed.union(in_scope)))
    unwatched = evidence.unwatched
    found = await pacer.collect(
        _item(evidence, topic, unwatched, error is None) for topic in topics_of_report
    )
    items = sorted(filter(None, found), key=lambda item: list(Verdict).index(item.verdict))
    tally = Counter(item.verdict for item in items)
    summary = {verdict.value: tally[verdict] for verdict in reversed(Verdict)}
    return RetentionReport(
        items=items,
        cluster_id=workspace.cluster.id if workspace.cluster else None,
        tenant=tenant,
        from_ms=period[0],
        to_ms=period[1],
        made_at_ms=now,
        verdict=worst(tally),
        headline=wording.headline(tally, length(unwatched), period),
        summary=summary,
        unwatched=[PeriodJson(*gap) for gap in unwatched],
        complete=error is None,
        warnings=warnings,
    )


def _period(from_ms: int | None, to_ms: int | None, now: int) -> Period:
    end = min(now, now if to_ms is None else to_ms)
    start = max(0, end - DEFAULT_PERIOD_MS) if from_ms is None else from_ms
    if start >= end:
        when = "has not begun yet" if start >= now else f"does not end after it, but at {format_time(end)}"
        raise BadPeriod(f"the period from {format_time(start)} {when}")
    return start, end


async def _open_days(workspace: Workspace, tenant: str | None) -> list[tuple[Day, list[TopicSummary]]]:
    """For each group of nodes, what its summaries would say if its day ended now."""
    found = []
    for days in day_stores(workspace.store):
        if (day := days.day()) and (policy := days.policy()):
            by_tenant = await summaries_by_tenant(workspace, days, policy, {})
            topics = [one for name, some in by_tenant.items() if tenant in (None, name) for one in some]
            found.append((day, topics))
    return found


def _up_to(day: Day, now: int) -> Day:
    """The time since the last stored sweep is a pause like any other."""
    is_short = 0 < now - day.until_ms <= day.pause_ms
    return day.with_more([(day.until_ms, now)], [], day.pause_ms) if is_short else day


async def _add_present_ages(evidence: Evidence, observer: Observer) -> None:
    """The leader has the ages of its day in memory alone, so a report up to now takes a look of its own."""
    topics = [topic for topic in evidence.managed if evidence.timelines[topic].spans]
    if not topics:
        return
    seen, now = await observer.observe(topics), evidence.period[1]
    for topic, at_ms in seen.oldest_at_ms.items():
        timeline, age_ms = evidence.timelines[topic], max(0, now - at_ms)
        timeline.oldest_age_ms = max(age_ms, timeline.oldest_age_ms or 0)
        last = timeline.spans[-1]
        if last.to_ms == now and age_ms > last.terms.max.ms + OVERDUE_GRACE_MS:
            evidence.causes[topic][Cause.OVERDUE] = [(now - 1, now)]


def _item(evidence: Evidence, topic: str, unwatched: list[Period], is_complete: bool) -> TopicReport | None:
    """None for a topic that did not exist in the period."""
    timeline, events = evidence.timelines[topic], evidence.events.get(topic) or TopicEvents()
    timeline.widen_life(evidence.watched)
    if not timeline.life:
        return None
    seen = evidence.causes.get(topic, {}) | ({} if is_complete else {Cause.INCOMPLETE: [evidence.period]})
    judgement = judge(timeline, unwatched, seen)
    reasons = {cause: wording.reason(cause, when, timeline) for cause, when in judgement.causes.items()}
    if (earlier := evidence.in_force_before.get(topic)) and _was_in_force(earlier, timeline.spans):
        events.add_line(earlier)
    lists = events.lists | {"exemptions": evidence.exemptions.covering(topic)}
    # A span begins and ends at a time that is known. It may lead across a time in which no node watched.
    spans = [
        span._replace(from_ms=parts[0][0], to_ms=parts[-1][1])
        for span in timeline.spans
        if (parts := within(judgement.known, span[:2]))
    ]
    omitted = events.omitted + Counter(
        exemptions=len(lists["exemptions"]) - MAX_EVENTS, timeline=len(spans) - MAX_EVENTS
    )

    def listed(name: str) -> list[ReportEvent]:
        return sorted(lists.get(name, ()), key=lambda event: event.at_ms)[:MAX_EVENTS]

    return TopicReport(
        topic=topic,
        tenant=tenant_of(topic),
        verdict=worst((judgement.kept_minimum, judgement.within_maximum)),
        kept_minimum=judgement.kept_minimum,
        within_maximum=judgement.within_maximum,
        reasons=list(reasons.values()),
        own_reasons=[
            text for cause, text in reasons.items() if cause not in (Cause.UNWATCHED, Cause.INCOMPLETE)
        ],
        timeline=[_span_json(span) for span in spans[:MAX_EVENTS]],
        below_min_ms=judgement.below_min_ms,
        above_max_ms=judgement.above_max_ms,
        unknown_ms=length(judgement.unknown),
        oldest_record_age_ms=timeline.oldest_age_ms,
        lost_unread=events.lost_unread if events.lost_unread or timeline.looked else None,
        exemptions=listed("exemptions"),
        holds=listed("holds"),
        adjustments=listed("adjustments"),
        changes=listed("changes"),
        losses=listed("losses"),
        omitted=dict(omitted),
    )


def _was_in_force(line: AuditRecord, spans: Sequence[Span]) -> bool:
    """Whether the period begins with the retention of this earlier hold or adjustment."""
    if not spans:
        return False
    terms, retention = spans[0].terms, retention_of(spans[0].terms)
    if line.action == Action.ADJUST:
        return terms.values[0] == line.after.get("retention.ms")
    # A hold also ends when the policy comes to allow the retention.
    return (
        terms.values[0] == line.before.get("retention.ms") and retention is not None and retention > terms.max
    )


def _span_json(span: Span) -> SpanJson:
    terms = span.terms
    config = {key: value for key, value in to_stored(terms.values).items() if key != "retention.ms"}
    return SpanJson(span.from_ms, span.to_ms, terms.rule, terms.min, terms.max, retention_of(terms), config)
