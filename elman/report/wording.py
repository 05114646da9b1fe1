"""The report's sentences, and the texts that its table, its CSV and its page have in common."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from elman.audit.wording import format_value
from elman.clock import format_time
from elman.policy.actions import Action
from elman.policy.durations import SECOND, format_roughly
from elman.policy.report.periods import Period, length
from elman.policy.report.timeline import Timeline
from elman.policy.report.verdict import Cause, Verdict
from elman.report.shape import PeriodJson, ReportEvent, RetentionReport, SpanJson, TopicReport
from elman.text import count

MAX_STEPS = 5
LIMITS = (
    "Not seen: a change that is undone between two sweeps, an old record behind a younger one, and records "
    "that another client deletes while the leader changes. A record is too old once its timestamp is over an "
    "hour past the maximum. Times are UTC."
)
HEADERS = (
    "Verdict",
    "Topic",
    "Bounds",
    "Retention",
    "Below min",
    "Above max",
    "Unknown",
    "Oldest",
    "Lost unread",
)
_REASONS = {
    Cause.BELOW_MIN: "Its retention was below the minimum for {long}, {when}, so records may have expired.",
    Cause.CUT: "Someone had cut its retention below the minimum, which elman undid {at}.",
    Cause.SIZE_LIMIT: "retention.bytes had no room for the minimum for {long}, {when}.",
    Cause.REMOVED_EARLY: "Records were gone before they had reached the minimum age, as seen {at}.",
    Cause.OVERDUE: "It held records older than the maximum for {long}, {when}.",
    Cause.UNWATCHED: "No node watched for {long}.",
    Cause.UNEXPLAINED: "Audit lines are missing, so {long} {when} cannot be traced.",
    Cause.UNSEEN: "For {long}, {when}, elman did not manage it, could not read it, or has no summary of it.",
    Cause.UNDATED: "The age of its records was not measured for {long}, {when}.",
    Cause.UNSIZED: "Whether retention.bytes had room for the minimum was not measured for {long}, {when}.",
    Cause.COMPACTED: "For {long}, {when}, compaction may have removed records of any age.",
    Cause.RECORDS_DELETED: "Records were deleted through elman {at}, maybe before their minimum age.",
    Cause.TOPIC_DELETED: "It was found deleted {at}, with any records that it had.",
    Cause.INCOMPLETE: "The history could not be read whole.",
}
_EVENTS: dict[str, str] = {
    Action.EXEMPT_ADD: "exempted as",
    Action.HOLD: "cut held",
    Action.ADJUST: "adjusted",
    Action.CORRECT: "corrected",
    Action.OBSERVED: "changed",
    Action.REVERT: "reverted",
    Action.CONFIG_SET: "set",
    Action.CONFIG_RESET: "reset",
    Action.TOPIC_CREATE: "created",
    Action.RECORDS_DELETE: "records deleted",
    Action.APPEARED: "first seen, with",
    Action.DELETED: "found deleted",
    Action.LOST: "lost unread",
}


def heading(report: RetentionReport) -> str:
    return f"Retention of tenant {report.tenant}" if report.tenant else "Retention of all tenants"


def title(report: RetentionReport) -> str:
    return f"{heading(report)}, {format_time(report.from_ms)} to {format_time(report.to_ms)}"


def headline(tally: Mapping[Verdict, int], unwatched_ms: int, period: Period) -> str:
    total = sum(tally.values())
    if not total:
        return "No topic is known for this period."
    if tally.get(Verdict.PASS) == total:
        topics = "The topic" if total == 1 else f"All {total:,} topics"
        return f"{topics} passed: watched throughout, with no breach of the minimum or the maximum."
    words = {Verdict.FAIL: "failed", Verdict.UNKNOWN: "cannot be shown to pass", Verdict.PASS: "passed"}
    counts = ", ".join(f"{tally[verdict]:,} {word}" for verdict, word in words.items() if tally.get(verdict))
    gaps = (
        f" No node watched for {duration(unwatched_ms)} of {duration(length([period]))}."
        if unwatched_ms
        else ""
    )
    return f"Of {count(total, 'topic')}, {counts}.{gaps}"


def reason(cause: Cause, periods: Sequence[Period], timeline: Timeline) -> str:
    first = format_time(periods[0][0])
    when = f"from {first}" if len(periods) == 1 else f"in {len(periods):,} periods from {first} on"
    text = _REASONS[cause].format(long=duration(length(periods)), when=when, at=f"at {first}")
    if cause is Cause.OVERDUE and timeline.oldest_age_ms:
        text += f" The oldest seen was {duration(timeline.oldest_age_ms)} old."
    return text


def duration(ms: int) -> str:
    return "under 1s" if 0 < ms < SECOND else format_roughly(ms)


def period(gap: PeriodJson) -> str:
    return f"{format_time(gap.from_ms)} to {format_time(gap.to_ms)} ({duration(gap.to_ms - gap.from_ms)})"


def row(item: TopicReport) -> list[str]:
    """The cells under `HEADERS`. A `?` stands for what is not known."""
    is_seen = bool(item.timeline)
    outside = [
        (duration(ms) if ms else "-") if is_seen else "?" for ms in (item.below_min_ms, item.above_max_ms)
    ]
    oldest = "none noted" if item.lost_unread is not None else "?"
    return [
        item.verdict,
        item.topic,
        _steps([bounds(span) for span in item.timeline]),
        _steps([retention(span) for span in item.timeline]),
        *outside,
        duration(item.unknown_ms) if item.unknown_ms else "-",
        oldest if item.oldest_record_age_ms is None else duration(item.oldest_record_age_ms),
        "?" if item.lost_unread is None else f"{item.lost_unread:,}",
    ]


def bounds(span: SpanJson) -> str:
    return f"{span.min_ms}..{span.max_ms}"


def retention(span: SpanJson) -> str:
    return "?" if span.retention_ms is None else str(span.retention_ms)


def other_keys(span: SpanJson) -> str:
    return ", ".join(f"{key} {format_value(key, value)}" for key, value in span.config.items())


def what_happened(event: ReportEvent) -> str:
    until = f" until {format_time(event.until_ms)}" if event.until_ms else ""
    return f"{_EVENTS.get(event.action, event.action)} {event.what}{until}".strip()


def event_line(event: ReportEvent) -> str:
    by = f", by {event.by}" if event.by else ""
    return f"{format_time(event.at_ms)} {what_happened(event)}{by}" + (f": {event.why}" if event.why else "")


def left_out(item: TopicReport) -> str | None:
    counts = ", ".join(f"{number:,} of its {name}" for name, number in item.omitted.items())
    return f"Left out: {counts}. elman audit list --topic {item.topic} has them." if counts else None


def _steps(texts: Sequence[str]) -> str:
    steps = [text for text, _ in groupby(texts)]
    if len(steps) > MAX_STEPS:
        steps[2:-2] = ["..."]
    return " -> ".join(steps) or "?"
