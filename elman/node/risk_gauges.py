"""The gauges about risks and disks. A scrape computes them from the last round's look."""

import heapq
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from elman.clock import now_ms
from elman.policy.watch.settings import RiskKind
from elman.watch.observe import Observation
from elman.watch.risks import Level, RiskReport


class RiskGauges(Collector):
    """Holds the last look. It has none on a standby, before the first round, and while watching is off."""

    def __init__(self) -> None:
        self.look: tuple[Observation, RiskReport] | None = None
        self.has_failed = False
        """The last round could not look at all, which counts as one more blind spot."""
        self.max_topics = 0

    def collect(self) -> Iterator[GaugeMetricFamily]:
        seen, report = self.look or (None, None)
        risks = report.items if report else ()
        for name, text, counted in (
            ("elman_risks", "Risks, warnings and notices alike.", risks),
            (
                "elman_risk_warnings",
                "Risks that warn_of lists.",
                [r for r in risks if r.level is Level.WARNING],
            ),
        ):
            tally = Counter(risk.risk for risk in counted)
            family = GaugeMetricFamily(name, text, labels=["risk"])
            for kind in RiskKind:
                family.add_metric([kind], tally[kind])
            yield family
        text = "Things that the last look for risks could not see."
        blind_spots = len(report.warnings) if report else 0
        yield GaugeMetricFamily(
            "elman_blind_spots", text, blind_spots + 1 if self.has_failed else blind_spots
        )
        text = "When this node last looked for risks in a round."
        yield GaugeMetricFamily("elman_last_watch_timestamp_seconds", text, seen.at_ms / 1000 if seen else 0)
        yield self._expiries(seen)
        yield from _disks(seen)

    def _expiries(self, seen: Observation | None) -> GaugeMetricFamily:
        family = GaugeMetricFamily(
            "elman_unread_expiry_seconds",
            "Until a group's first unread record may expire, for up to max_topics of the closest.",
            labels=["topic", "group"],
        )
        due = (
            (lag.expires_at_ms, lag.topic, lag.group)
            for lag in (seen.lags if seen else ())
            if lag.bounds and lag.expires_at_ms is not None and not lag.has_left
        )
        now = now_ms()
        for at_ms, topic, group in heapq.nsmallest(self.max_topics, due):
            family.add_metric([topic, group], max(0, at_ms - now) / 1000)
        return family


def _disks(seen: Observation | None) -> Iterator[GaugeMetricFamily]:
    labels = ["broker", "path"]
    used = GaugeMetricFamily(
        "elman_disk_used_ratio", "The share of a log directory's volume in use.", labels=labels
    )
    text = "Until that volume is full at today's write rates."
    full = GaugeMetricFamily("elman_disk_full_seconds", text, labels=labels)
    if seen:
        for disk in seen.disks:
            place = [str(disk.directory.broker), disk.directory.path]
            used.add_metric(place, disk.used_ratio)
            full.add_metric(place, max(0, seen.at_ms + disk.full_in_ms - now_ms()) / 1000)
    yield from (used, full)
