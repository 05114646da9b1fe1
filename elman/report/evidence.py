"""Takes in the audit history, line by line, and keeps of it what a report on one period needs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from elman.audit.reading.filter import AuditFilter
from elman.audit.record import AuditRecord, Outcome, is_number
from elman.policy.actions import CONFIG_ACTIONS, EXEMPTION_ACTIONS, OTHERS_ACTIONS, Action
from elman.policy.decide import Reason
from elman.policy.recorded import KEPT_KEYS, STOCK_DEFAULTS
from elman.policy.report.periods import Period, merged, without
from elman.policy.report.timeline import LOOK_BACK_MS, Change, Timeline, Watch
from elman.policy.report.verdict import Cause
from elman.policy.rules import tenant_of
from elman.report.events import Exemptions, TopicEvents
from elman.report.summary import TopicSummary, read_topics, read_watch
from elman.state.entries import BAD_SHAPE
from elman.sweep.changes import NEW

_OF_MANAGED_TOPICS = {*OTHERS_ACTIONS, Action.CORRECT, Action.HOLD, Action.ADJUST, Action.LOST}
_OF_TOPICS = {*_OF_MANAGED_TOPICS, *CONFIG_ACTIONS, Action.TOPIC_CREATE, Action.RECORDS_DELETE}
_LASTING = (b'"exempt_', b'"hold",', b'"adjust"')
"""A line of these actions has one of these. Every line has the key `hold`, but with a colon after it."""
_ACTIONS = tuple(sorted({*_OF_TOPICS, *EXEMPTION_ACTIONS, Action.SUMMARY}))
_DELETIONS: dict[str, Cause] = {
    Action.RECORDS_DELETE: Cause.RECORDS_DELETED,
    Action.DELETED: Cause.TOPIC_DELETED,
}


@dataclass(frozen=True)
class EvidenceFilter(AuditFilter):
    """It also passes the summaries of other tenants, since they too say when a node watched.

    Of the lines before `all_since_ms`, it wants only those that can still be in force later.
    """

    all_since_ms: int = 0

    def passes(self, record: AuditRecord) -> bool:
        return record.action == Action.SUMMARY or super().passes(record)

    def may_pass_at(self, at_ms: int, line: bytes) -> bool:
        if at_ms < self.all_since_ms:
            return any(map(line.__contains__, _LASTING)) and self.may_pass(line)
        return b'"summary"' in line or self.may_pass(line)


class Evidence:
    """Holds each topic's timeline and events. Give it the lines oldest first, also those outside the period.

    Earlier lines show what was in force at its start, and the summary of its last day is written after it.
    """

    def __init__(self, period: Period, tenant: str | None, lines_from_ms: int) -> None:
        self.period = period
        self.timelines: dict[str, Timeline] = defaultdict(lambda: Timeline(period, lines_from_ms))
        self.events: dict[str, TopicEvents] = defaultdict(TopicEvents)
        self.exemptions = Exemptions(period)
        self.causes: dict[str, dict[Cause, list[Period]]] = defaultdict(dict)
        self.managed: set[str] = set()
        """The topics that elman has managed at some time since the period began."""
        self.in_force_before: dict[str, AuditRecord] = {}
        """Each topic's last hold or adjustment from before the period. It may have ended."""
        self.bad_summaries = 0
        self._tenant = tenant
        self.watched: list[Period] = []
        """It is not limited to the period."""
        self._observed_at_ms: dict[str, int] = {}
        self._created: set[str] = set()
        """The topics that elman has made, and that no sweep has found yet."""

    @property
    def wanted(self) -> EvidenceFilter:
        tenants = (self._tenant,) if self._tenant else ()
        return EvidenceFilter(actions=_ACTIONS, tenants=tenants, all_since_ms=self.period[0] - LOOK_BACK_MS)

    @property
    def unwatched(self) -> list[Period]:
        return without([self.period], self.watched)

    def add_line(self, line: AuditRecord) -> None:
        if line.action == Action.SUMMARY:
            self._add_summary_line(line)
        elif line.action in EXEMPTION_ACTIONS:
            self.exemptions.add_line(line)
        elif line.topic:
            if line.at_ms < self.period[0]:
                self._add_earlier(line.topic, line)
            else:
                self._add_event(line.topic, line)
            if line.at_ms >= self.period[0] - LOOK_BACK_MS:
                self._add_to_timeline(line.topic, line)

    def add_summary(self, watch: Watch, topics: Iterable[TopicSummary]) -> None:
        self.watched = merged([*self.watched, *watch.watched])
        for one in topics:
            if watch.period[1] > self.period[0]:
                self.managed.add(one.topic)
            self.timelines[one.topic].add_summary(watch, one.terms, one.findings, one.oldest_age_ms)

    def is_wanted(self, topic: str) -> bool:
        return self._tenant in (None, tenant_of(topic))

    def _add_summary_line(self, line: AuditRecord) -> None:
        if line.at_ms > self.period[0] - LOOK_BACK_MS:
            try:
                watch, topics = (
                    read_watch(line),
                    read_topics(line) if self._tenant in (None, line.tenant) else [],
                )
            except BAD_SHAPE:
                self.bad_summaries += 1
            else:
                self.add_summary(watch, topics)

    def _add_earlier(self, topic: str, line: AuditRecord) -> None:
        is_adjusted = line.action == Action.ADJUST and line.outcome == Outcome.APPLIED
        if line.action == Action.HOLD or (is_adjusted and line.reason != Reason.RESTORED):
            self.in_force_before[topic] = line
        elif line.action == Action.DELETED or ("retention.ms" in line.after and _has_happened(line)):
            self.in_force_before.pop(topic, None)

    def _add_event(self, topic: str, line: AuditRecord) -> None:
        if line.action in _OF_MANAGED_TOPICS:
            self.managed.add(topic)
        if line.at_ms < self.period[1]:
            self.events[topic].add_line(line)
            self._note_cut(topic, line)
            if (cause := _DELETIONS.get(line.action)) and line.outcome != Outcome.FAILED:
                self.causes[topic].setdefault(cause, [(line.at_ms, line.at_ms)])

    def _note_cut(self, topic: str, line: AuditRecord) -> None:
        """A correction alone does not tell a cut from a topic that is new, or a minimum that was raised.

        A cut's `observed` line is stamped a millisecond before its correction.
        """
        if line.action == Action.OBSERVED:
            self._observed_at_ms[topic] = line.at_ms
        elif line.reason == Reason.BELOW_MIN and self._observed_at_ms.get(topic) == line.at_ms - 1:
            self.causes[topic].setdefault(Cause.CUT, [(line.at_ms, line.at_ms + 1)])

    def _add_to_timeline(self, topic: str, line: AuditRecord) -> None:
        if not _has_happened(line):
            return
        timeline, unknown = self.timelines[topic], dict.fromkeys(KEPT_KEYS)
        if line.action == Action.TOPIC_CREATE:
            self._created.add(topic)
            timeline.add_appearance(line.at_ms, is_new=True)
        elif line.action == Action.APPEARED and topic in self._created:
            self._created.discard(topic)
        elif line.action == Action.APPEARED:
            timeline.add_appearance(line.at_ms, is_new=line.reason == NEW)
            timeline.add_change(Change(line.at_ms, unknown, {}))
        elif line.action == Action.DELETED:
            self._created.discard(topic)
            timeline.add_deletion(line.at_ms)
            timeline.add_change(
                Change(line.at_ms, _kept({**STOCK_DEFAULTS, **line.before}) if line.before else unknown, {})
            )
        elif after := _kept(line.after):
            before = _kept({key: line.before.get(key) for key in after})
            timeline.add_change(Change(line.at_ms, before, after, is_write=line.action != Action.OBSERVED))


def _has_happened(line: AuditRecord) -> bool:
    return line.action in OTHERS_ACTIONS or line.outcome == Outcome.APPLIED


def _kept(values: Mapping[str, str | None]) -> dict[str, str | None]:
    """Anyone who may write to `_elman.audit` can add a line, so a retention that is no number is unknown."""
    kept = {key: value for key, value in values.items() if key in KEPT_KEYS}
    if not is_number(kept.get("retention.ms") or "0"):
        kept["retention.ms"] = None
    return kept
