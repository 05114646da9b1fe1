"""What the daemon says about its sweeps and its role. Each thing is said when it begins, and only then."""

import logging
import time
from collections.abc import Iterator

from elman import timings
from elman.cluster.errors import KafkaError
from elman.fleet.lease import Grant, Role
from elman.policy.decide import State
from elman.policy.durations import format_roughly
from elman.state.warnings import WarningText
from elman.sweep.report import Report
from elman.text import count, some_of

REMIND_S = 600.0

log = logging.getLogger("elman")


class SweepLogger:
    def __init__(self) -> None:
        self._said: set[str] = set()
        self._summary: object = None
        self._trouble: dict[str, float] = {}
        """When each kind of trouble was last reported, since sweeps began to fail."""
        self._trouble_since = 0.0

    def failed(self, kind: str, message: str) -> None:
        now = time.monotonic()
        if not self._trouble:
            self._trouble_since = now
        if now - self._trouble.get(kind, -REMIND_S) >= REMIND_S:
            log.error("%s. Not ready; trying again at every interval", message.removesuffix("."))
            self._trouble[kind] = now

    def recovered(self) -> None:
        if self._trouble:
            log.info(
                "Ready again after %s", format_roughly(int((time.monotonic() - self._trouble_since) * 1000))
            )
            self._trouble.clear()

    def sweep(self, report: Report, *, dry_run: bool) -> None:
        remarks = dict(_remarks(report, dry_run))
        for key, remark in remarks.items():
            if key not in self._said:
                log.warning("%s", remark)
        self._said = set(remarks)
        summary = report.summary
        # Corrected topics are ok at the next sweep, which is no news.
        standing = [summary[state] for state in (State.DRIFT, State.HELD, State.FAILED)]
        if summary[State.CORRECTED] or standing != self._summary:
            counts = ", ".join(f"{number:,} {state}" for state, number in summary.items() if number)
            log.info("Swept %s%s", count(len(report.results), "topic"), counts and f": {counts}")
        self._summary = standing


class RoleLogger:
    def __init__(self, group: str) -> None:
        self._group = group
        self._said: tuple[Role, int | None] = Role.CANDIDATE, None

    def role(self, role: Role, grant: Grant | None, error: KafkaError | None) -> None:
        before, self._said = self._said, (role, grant.epoch if grant else None)
        if before == self._said:
            return
        cause = f". {error}" if error else ""
        if grant and role is Role.LEADER:
            log.info("Leading group %s (epoch %d)", self._group, grant.epoch)
        elif grant and role is Role.STANDBY:
            log.info("Standing by: %s leads group %s (epoch %d)", grant.holder, self._group, grant.epoch)
        elif role is Role.LENGTHENER:
            text = "Group %s has had no coordinator for %.0f s, so every node lengthens and none shortens%s"
            log.warning(text, self._group, timings.NO_COORDINATOR_S, cause)
        elif role is Role.CANDIDATE and before[0] is Role.LEADER:
            log.warning("The lease of group %s has ended, so this node writes nothing%s", self._group, cause)


def _remarks(report: Report, dry_run: bool) -> Iterator[tuple[str, str]]:
    """Pairs of what makes a remark the same one, and its words."""
    for warning in report.warnings:
        if not isinstance(warning, WarningText):
            yield warning, warning
        elif not warning.logged:
            yield warning.subject, warning
    if not report.results:
        listed = count(len(report.listing.topics), "topic")
        yield (
            "none",
            f"No topic is managed, of {listed} in sight. Check lanes, exclude, the rules and the ACLs",
        )
    if not (dry_run or report.summary[State.FAILED]):
        return
    unread: dict[str, list[str]] = {}
    for result in report.results.values():
        if result.error and not result.target:
            unread.setdefault(result.error.name, []).append(result.topic)
        elif dry_run and result.target and result.setting:
            change = f"{result.setting.retention} -> {result.target} ({result.hold or result.reason})"
            remark = f"Dry run: would {'hold' if result.hold else 'correct'} {result.topic}: {change}"
            yield remark, remark
    for name, topics in unread.items():
        yield name, f"Cannot read {some_of(topics)}: {report.results[topics[0]].error}"
