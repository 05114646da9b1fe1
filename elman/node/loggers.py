"""The daemon's log lines about its sweeps, risks and role. A condition is logged when it begins."""

import logging
import time
from collections.abc import Container, Iterator

from elman import timings
from elman.cluster.errors import KafkaError
from elman.config.model import Config
from elman.fleet.lease import Grant, Role
from elman.policy.decide import ADJUST_LINE_REASONS, Reason, State
from elman.policy.durations import format_roughly
from elman.policy.watch.risks import RiskKey
from elman.state.warnings import WarningText
from elman.sweep.matches import find_mismatches
from elman.sweep.report import Report, TopicResult
from elman.text import count, format_counts, some_of
from elman.watch.risks import Level, RiskReport
from elman.watch.wording import subject_of

REMIND_S = 600.0
"""A failure that lasts is logged again this often."""

log = logging.getLogger("elman")


class SweepLogger:
    """Remembers the last sweep's warnings and counts, and the failures since, to log only what is new."""

    def __init__(self) -> None:
        self._warning_keys: set[str] = set()
        self._open_counts: list[int] | None = None
        self._failure_logged_at: dict[str, float] = {}
        """When each kind of failure was last logged. It is empty while sweeps succeed."""
        self._failing_since = 0.0

    def failed(self, kind: str, message: str) -> None:
        now = time.monotonic()
        if not self._failure_logged_at:
            self._failing_since = now
        if now - self._failure_logged_at.get(kind, -REMIND_S) >= REMIND_S:
            log.error("%s. Not ready; trying again at every interval", message.removesuffix("."))
            self._failure_logged_at[kind] = now

    def recovered(self) -> None:
        if self._failure_logged_at:
            outage_ms = int((time.monotonic() - self._failing_since) * 1000)
            log.info("Ready again after %s", format_roughly(outage_ms))
            self._failure_logged_at.clear()

    def swept(self, report: Report, config: Config) -> None:
        if self._open_counts is None:  # An edit also goes live by a restart. A reload warns by itself.
            for mismatch in find_mismatches(config, report.listing.topics):
                log.warning("%s", mismatch)
        warnings = dict(_warnings(report, config.elman.dry_run))
        for key, warning in warnings.items():
            if key not in self._warning_keys:
                log.warning("%s", warning)
        self._warning_keys = set(warnings)
        # The count of ok topics is left out. It rises after every correction, which needs no second line.
        open_counts = [report.summary[state] for state in (State.DRIFT, State.HELD, State.FAILED)]
        if report.summary[State.CORRECTED] or open_counts != self._open_counts:
            log.info("Swept %s", format_summary(report))
        self._open_counts = open_counts


class WatchLogger:
    """Remembers what the last look could not see, to log only what is new. Warnings are audit lines.

    A dry run writes no audit line, so there this logs the warnings too.
    """

    def __init__(self) -> None:
        self._blind_spots: set[str] = set()
        self._warnings: set[RiskKey] = set()
        self._failure: str | None = None

    def failed(self, error: KafkaError) -> None:
        if error.name != self._failure:
            log.warning("Risks cannot be checked; trying again in each round. %s", error)
        self._failure = error.name

    def looked(self, report: RiskReport, already_logged: Container[str], *, dry_run: bool) -> None:
        spots = {
            spot.subject: spot
            for spot in report.warnings
            if isinstance(spot, WarningText) and not spot.logged
        }
        for subject, spot in spots.items():
            if subject not in self._blind_spots and spot not in already_logged:
                log.warning("%s", spot)
        warnings = {risk.key: risk for risk in report.items if dry_run and risk.level is Level.WARNING}
        for key, risk in warnings.items():
            if key not in self._warnings:
                log.warning("Dry run: %s", risk.message)
        for key in self._warnings - warnings.keys() if dry_run else ():
            log.info("Dry run: this warning has ended: %s", subject_of(key))
        self._blind_spots, self._warnings = set(spots), set(warnings)

    def recovered(self) -> None:
        self._failure = None


class RoleLogger:
    """Remembers the last role and epoch, to log only a change of either."""

    def __init__(self, group: str) -> None:
        self._group = group
        self._role = Role.CANDIDATE
        self._epoch: int | None = None

    def update(self, role: Role, grant: Grant | None, error: KafkaError | None) -> None:
        epoch = grant.epoch if grant else None
        if role is self._role and epoch == self._epoch:
            return
        was_leader = self._role is Role.LEADER
        self._role, self._epoch = role, epoch
        cause = f". {error}" if error else ""
        if grant and role is Role.LEADER:
            log.info("Leading group %s (epoch %d)", self._group, grant.epoch)
        elif grant and role is Role.STANDBY:
            log.info("Standing by: %s leads group %s (epoch %d)", grant.holder, self._group, grant.epoch)
        elif role is Role.LENGTHENER:
            text = "Group %s has had no coordinator for %.0f s, so every node lengthens and none shortens%s"
            log.warning(text, self._group, timings.NO_COORDINATOR_S, cause)
        elif role is Role.CANDIDATE and was_leader:
            log.warning("The lease of group %s has ended, so this node writes nothing%s", self._group, cause)


def format_summary(report: Report) -> str:
    """Such as `12 topics: 10 ok, 2 held`."""
    topics = count(len(report.results), "topic")
    counts = format_counts(report.summary)
    return f"{topics}: {counts}" if counts else topics


def _warnings(report: Report, dry_run: bool) -> Iterator[tuple[str, str]]:
    """Each warning of a sweep, after a key that stays the same when only the warning's details change."""
    for warning in report.warnings:
        if not isinstance(warning, WarningText):
            yield warning, warning
        elif not warning.logged:
            yield warning.subject, warning
    if not report.results:
        listed = count(len(report.listing.topics), "topic")
        warning = f"No topic is managed, of {listed} in sight. Check lanes, exclude, the rules and the ACLs"
        yield "none", warning
    if not (dry_run or report.summary[State.FAILED]):
        return
    failed: dict[tuple[str, str], list[str]] = {}
    for result in report.results.values():
        if result.error and not result.target:
            verb = "lower segment.ms of" if result.segment else "read"
            failed.setdefault((verb, result.error.name), []).append(result.topic)
        elif dry_run:
            yield from _would_do(result)
    for (verb, name), topics in failed.items():
        yield f"{verb} {name}", f"Cannot {verb} {some_of(topics)}: {report.results[topics[0]].error}"


def _would_do(result: TopicResult) -> Iterator[tuple[str, str]]:
    topic = result.topic
    if result.target and result.setting:
        change = f"{result.setting.retention} -> {result.target} ({result.hold or result.reason})"
        if result.reason in ADJUST_LINE_REASONS and not result.hold:
            # The target of a shrink moves with every look, and needs no new line for that.
            yield f"{topic} {result.reason}", f"Dry run: would adjust {topic}: {change}. {result.notes[0]}"
        else:
            warning = f"Dry run: would {'hold' if result.hold else 'correct'} {topic}: {change}"
            yield warning, warning
    if result.segment:
        warning = f"Dry run: would correct {topic}: segment.ms {result.segment} ({Reason.SEGMENT_ABOVE_MAX})"
        yield warning, warning
