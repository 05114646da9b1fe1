"""The daemon's metrics. A scrape reads the last sweep's report and never calls Kafka."""

import heapq
import time
from collections import Counter as Tally
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from elman.audit.record import AuditRecord, Outcome
from elman.node.risk_gauges import RiskGauges
from elman.policy.actions import CONFIG_ACTIONS, Action
from elman.policy.decide import ADJUST_LINE_REASONS, ADJUSTMENT_REASONS, CORRECTION_REASONS, State
from elman.policy.guard import Hold
from elman.policy.rules import LANES, parse_lane_topic
from elman.sweep.report import Report
from elman.version import VERSION

NO_LANE = "none"
_COMMON_ERRORS = ("INVALID_CONFIG", "POLICY_VIOLATION", "REQUEST_TIMED_OUT", "TOPIC_AUTHORIZATION_FAILED")
_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    """Holds one node's Prometheus registry. The node and its sweep loop set the public gauges."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self.topics = _TopicGauges()
        registry.register(self.topics)
        self.risks = RiskGauges()
        registry.register(self.risks)
        self.notify = _NotifyGauges()
        registry.register(self.notify)
        ProcessCollector(registry=registry)
        Info("elman_build", "The version of elman.", registry=registry).info({"version": VERSION})

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"elman_{name}_total", text, labels, registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"elman_{name}", text, registry=registry)

        self._corrections = counter("corrections", "Retentions that were corrected.", "lane", "reason")
        self._adjustments = counter("adjustments", "Retentions that were adjusted or restored.", "reason")
        self._failures = counter("correction_failures", "Tries to correct a topic that failed.", "error")
        self._sweeps = counter("sweeps", "Sweeps: ok, partial if some topics failed, or failed.", "outcome")
        self._config_changes = counter("admin_config_changes", "Topic config keys changed through the API.")
        self.records_lost = counter("unread_records_lost", "Records that expired before a group read them.")
        self._notifications = counter("notifications", "Messages: sent, or failed.", "outcome")
        self._duration = Histogram(
            "elman_sweep_duration_seconds", "How long sweeps took.", buckets=_BUCKETS_S, registry=registry
        )
        self._last_success = gauge(
            "last_successful_sweep_timestamp_seconds", "When a sweep last ran to its end."
        )
        self.leader = gauge("leader", "1 if this node is the one that corrects topics.")
        self.policies_differ = gauge("policies_differ", "1 while this group's live nodes differ in policy.")
        self.reload_ok = gauge("config_last_reload_successful", "0 while the config on disk is not in force.")
        self.audit_writable = gauge("audit_writable", "0 while the audit log cannot be written.")
        self.exemptions = gauge("exemptions", "Exemptions in force.")
        self.reload_ok.set(1)
        self.audit_writable.set(1)
        # These series start at 0, because `increase()` misses the first event of a series that starts at 1.
        for lane in (*LANES, NO_LANE):
            for reason in CORRECTION_REASONS:
                self._corrections.labels(lane, reason)
        for reason in ADJUST_LINE_REASONS:
            self._adjustments.labels(reason)
        for error in _COMMON_ERRORS:
            self._failures.labels(error)
        for outcome in ("ok", "partial", "failed"):
            self._sweeps.labels(outcome)
        for outcome in ("sent", "failed"):
            self._notifications.labels(outcome)

    def count_change(self, record: AuditRecord) -> None:
        """Count a change from its audit line, so that the metric and the audit log cannot disagree."""
        if record.outcome != Outcome.APPLIED:
            return
        if record.action == Action.CORRECT:
            parts = parse_lane_topic(record.topic or "")
            self._corrections.labels(parts.lane if parts else NO_LANE, record.reason).inc()
        elif record.action == Action.ADJUST:
            self._adjustments.labels(record.reason).inc()
        elif record.action in CONFIG_ACTIONS:
            self._config_changes.inc(len(record.after))

    def count_sweep(self, report: Report | None, seconds: float) -> None:
        """`report` is None for a sweep that failed as a whole."""
        self._duration.observe(seconds)
        if report is None:
            self._sweeps.labels("failed").inc()
            return
        self._sweeps.labels("partial" if report.summary[State.FAILED] else "ok").inc()
        self._last_success.set(time.time())
        for error in report.failures:
            self._failures.labels(error.name).inc()

    def count_notification(self, is_sent: bool) -> None:
        self._notifications.labels("sent" if is_sent else "failed").inc()

    def render(self) -> bytes:
        return generate_latest(self.registry)


class _NotifyGauges(Collector):
    def __init__(self) -> None:
        self.failing: Callable[[], Mapping[str, bool]] = dict

    def collect(self) -> Iterator[GaugeMetricFamily]:
        text = "1 while a target does not take this node's messages."
        family = GaugeMetricFamily("elman_notify_failing", text, labels=["target"])
        for target, is_failing in self.failing().items():
            family.add_metric([target], is_failing)
        yield family


class _TopicGauges(Collector):
    """Holds the last report, and computes the gauges about topics from it at each scrape."""

    def __init__(self) -> None:
        self.report: Report | None = None
        self.max_topics = 0

    def collect(self) -> Iterator[GaugeMetricFamily]:
        results = list(self.report.results.values()) if self.report else []
        states = GaugeMetricFamily("elman_topics", "Managed topics after the last sweep.", labels=["state"])
        for state in State:
            states.add_metric([state], self.report.summary[state] if self.report else 0)
        yield states

        tally = Tally(result.hold for result in results if result.hold)
        holds = GaugeMetricFamily("elman_held_topics", "Topics whose cut is held.", labels=["hold"])
        for hold in Hold:
            holds.add_metric([hold], tally[hold])
        yield holds

        begun = Tally(r.adjustment.reason for r in results if r.adjustment and r.adjustment.since_ms)
        for name, text, counts in (
            ("elman_adjusted_topics", "Topics that are extended or shrunk.", begun),
            (
                "elman_adjustments_stopped",
                "Topics that a full disk keeps from being extended, and disks that cannot be freed enough.",
                self.report.stopped if self.report else {},
            ),
        ):
            family = GaugeMetricFamily(name, text, labels=["reason"])
            for reason in ADJUSTMENT_REASONS:
                family.add_metric([reason], counts.get(reason, 0))
            yield family

        contested = sum(result.contested for result in results)
        yield GaugeMetricFamily(
            "elman_contested_topics", "Topics that another writer keeps changing.", contested
        )

        retentions = GaugeMetricFamily(
            "elman_topic_retention_seconds",
            "Retention by topic, for up to max_topics topics.",
            labels=["topic"],
        )
        # The topics that are not ok come first, so they are the last to be left out.
        for result in heapq.nsmallest(self.max_topics, results, key=lambda result: result.state is State.OK):
            if retention := result.retention:
                retentions.add_metric([result.topic], retention.ms / 1000)
        yield retentions
