"""The leader's account of what it has watched. It ends each day with one summary line for each tenant.

The summaries are written before the next day is stored, so a crash in between repeats them and loses none.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Collection, Mapping

from elman import timings
from elman.audit.record import AuditRecord
from elman.clock import now_ms
from elman.policy.decide import State
from elman.policy.durations import SECOND
from elman.policy.recorded import Presence
from elman.policy.report.day import Day, Finding, covered_by_look, noted, still_open
from elman.policy.report.periods import Period, merged
from elman.policy.rules import Policy
from elman.report.summary import summaries_by_tenant, summary_lines, watch_of
from elman.state.days import DayStore
from elman.sweep.report import Report
from elman.tasks import batched
from elman.watch.observe import Observation
from elman.workspace.describe import MEASURE_BATCH
from elman.workspace.workspace import Workspace
from elman.workspace.write import writing

_OF_LOOKS = (Finding.UNDATED, Finding.UNSIZED, Finding.OVERDUE, Finding.SIZE_LIMIT, Finding.REMOVED_EARLY)


class DayKeeper:
    """Holds the sweeps and looks that are not in the shared state yet, and the day's oldest records.

    The ages are only in memory. After a change of leader, the summary has those that the new one has seen.
    A record that is too old is a finding, and so outlasts that.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._oldest_ages: dict[str, int] = {}
        self._workspace = workspace
        self._days = DayStore(workspace.store, workspace.config.elman.group)
        self._watched: list[Period] = []
        self._looked: list[Period] = []
        self._policy: Policy | None = None
        """That of the sweeps in `_watched`."""
        self._unread: set[str] | None = None
        self._listed: tuple[str, ...] = ()
        self._saved_at = -math.inf

    @property
    def _pause_ms(self) -> int:
        return 2 * self._workspace.config.elman.interval_ms + int(timings.PAUSE_MARGIN_S * SECOND)

    def stand_down(self) -> None:
        """Another node may lead meanwhile. What is not stored yet gets no credit."""
        self._watched, self._looked, self._oldest_ages = [], [], {}
        self._policy, self._unread, self._saved_at = None, None, -math.inf

    async def note_sweep(self, report: Report, read_at_ms: int, *, is_round: bool) -> None:
        """Call it after each sweep as the leader. Raises StateError."""
        workspace, policy, sweep = self._workspace, self._workspace.config.policy, (read_at_ms, now_ms())
        if workspace.store.error:  # Such a sweep cannot tell which topics are new.
            return
        if policy == self._policy and self._is_kept_by_another():
            self._watched = []
            return
        if policy != self._policy or not self._days.has_policy(policy):
            await self._begin(policy, sweep)
        self._watched = merged([*self._watched, sweep], self._pause_ms)
        if is_round or self._unread or report.summary[State.FAILED] or report.listing.topics != self._listed:
            await self._note_unread(report, read_at_ms)
        # It is stored well within a pause, so that a report finds no gap while the leader runs.
        if time.monotonic() - self._saved_at >= self._pause_ms / SECOND / 2 or self._is_day_over():
            await self._save()

    async def note_look(self, seen: Observation) -> None:
        """Call it after each look at the whole cluster, as the leader."""
        if seen.policy != self._policy or self._workspace.store.error:
            return
        found: dict[str, set[Finding]] = defaultdict(set)
        undated = (seen.errors, seen.undated, seen.hidden_topics)
        for kind, topics in (
            (Finding.UNDATED, set().union(*undated, (t for t, one in seen.overdue.items() if one.future))),
            (Finding.OVERDUE, [topic for topic, one in seen.overdue.items() if one.oldest_at_ms is not None]),
            (Finding.UNSIZED, seen.unsized),
            (Finding.SIZE_LIMIT, seen.size_limits),
            (Finding.REMOVED_EARLY, seen.removed_early),
        ):
            for topic in topics:
                found[topic].add(kind)
        await self._note(_OF_LOOKS, found, seen.at_ms)
        for topic, at_ms in seen.oldest_at_ms.items():
            self._oldest_ages[topic] = max(seen.at_ms - at_ms, self._oldest_ages.get(topic, 0))
        is_first = not self._day().looked
        self._looked = merged([*self._looked, covered_by_look(seen.at_ms)])
        if is_first:
            self._days.put_day(self._day())
        await self._workspace.store.flush()

    async def stop(self) -> None:
        """Store the exact end of the watch. Raises StateError."""
        if self._policy and self._watched and not self._workspace.store.error:
            self._days.put_day(self._day())
            await self._workspace.store.flush()

    def _is_kept_by_another(self) -> bool:
        """Nodes that may not join their group all lead. If their policies differ, one keeps the day."""
        if self._policy is None or self._days.has_policy(self._policy):
            return False
        day = self._days.day()
        return day is not None and now_ms() - day.until_ms <= day.pause_ms

    def _is_day_over(self) -> bool:
        """A leader that has only just begun first waits for its look, or the day would end unmeasured."""
        day = self._day()
        awaits_look = self._workspace.config.watch.enabled and day.awaits_look
        return day.is_past_midnight and not awaits_look

    def _day(self) -> Day:
        """The stored day, with what this node has watched since."""
        start_ms = self._watched[0][0] if self._watched else now_ms()
        stored = self._days.day() or Day(start_ms, start_ms, self._pause_ms)
        return stored.with_more(self._watched, self._looked, self._pause_ms)

    async def _begin(self, policy: Policy, sweep: Period) -> None:
        """A new policy ends the day before this sweep, so that each summary has one set of bounds."""
        async with writing(self._workspace):
            if not self._days.has_policy(policy):
                if self._days.day() and (earlier := self._days.policy()):
                    await self._end_day(earlier, is_same_policy=False)
                else:
                    self._days.put_day(Day(sweep[0], sweep[0], self._pause_ms))
                self._days.put_policy(policy)
        self._policy, self._unread, self._saved_at = policy, None, -math.inf

    async def _save(self) -> None:
        async with writing(self._workspace):
            if self._workspace.store.error is None and self._policy:
                if self._is_day_over():
                    await self._end_day(self._policy, is_same_policy=True)
                self._days.put_day(self._day())
                await self._workspace.store.flush()
                self._watched, self._saved_at = self._watched[-1:], time.monotonic()

    async def _end_day(self, policy: Policy, *, is_same_policy: bool) -> None:
        workspace, day = self._workspace, self._day()
        by_tenant = await summaries_by_tenant(workspace, self._days, policy, self._oldest_ages)
        watch = watch_of(day, now_ms())
        lines: list[AuditRecord] = []
        for tenant, topics in (by_tenant or {None: []}).items():
            lines += summary_lines(workspace, watch, tenant, topics)
            await asyncio.sleep(0)
        if day.until_ms > day.from_ms:
            await workspace.audit.write(lines)
        for topic in self._days.topics_with_findings():
            goes_on = is_same_policy and workspace.topic_states.get(topic).group is not None
            self._days.put_findings(topic, still_open(self._days.findings(topic)) if goes_on else {})
        self._days.put_day(day.next(is_same_policy=is_same_policy))
        self._watched, self._looked, self._oldest_ages = [], [], {}

    async def _note_unread(self, report: Report, at_ms: int) -> None:
        """A topic that ACLs have come to hide is in no report, but it still has its state."""
        states, policy = self._workspace.topic_states, self._workspace.config.policy
        unread = {
            topic
            for topic in states.topics() - report.results.keys()
            if policy.rule_for(topic) and states.get(topic).recorded.presence is Presence.RECORDED
        }
        for topic, result in report.results.items():
            setting = result.setting
            if setting is None or (setting.shortest and setting.shortest < result.rule.bounds.min):
                unread.add(topic)
        if unread != self._unread:
            await self._note([Finding.UNREAD], dict.fromkeys(unread, (Finding.UNREAD,)), at_ms)
            await self._workspace.store.flush()
        self._unread, self._listed = unread, report.listing.topics

    async def _note(
        self, checked: Collection[Finding], found: Mapping[str, Collection[Finding]], at_ms: int
    ) -> None:
        for batch in batched(sorted(self._days.topics_with_findings().union(found)), MEASURE_BATCH):
            for topic in batch:
                kinds = found.get(topic, ())
                # What could not be measured this time has not been seen to end.
                known = (Finding.UNDATED,) if Finding.UNDATED in kinds else checked
                self._days.put_findings(
                    topic, noted(self._days.findings(topic), known, kinds, at_ms, self._pause_ms)
                )
            await asyncio.sleep(0)
