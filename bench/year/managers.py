"""Who manages retention in the simulated year: nobody, the usual rule, or elman's own `policy` package."""

from collections.abc import Callable

from bench.year.broker import Broker
from bench.year.scene import BOUNDS, DISK_BYTES, RECORD_BYTES, SEGMENT_BYTES, SEGMENT_MS
from elman.policy import evaluate as policy
from elman.policy.adjust.outlook import Outlook, is_look_due
from elman.policy.adjust.relief import Replica
from elman.policy.adjust.settings import ACT_AT, ExtendSettings, ShrinkSettings
from elman.policy.adjust.survey import Found, Survey
from elman.policy.decide import Setting, State
from elman.policy.durations import HOUR, MINUTE, SECOND
from elman.policy.events import AdjustmentIntended, LeftAlone, Looked, RetentionWritten, next_state
from elman.policy.exemptions import KnownExemptions
from elman.policy.guard import LOSS_HORIZON_MS, GuardSettings
from elman.policy.measured import Ages, CommittedOffsets, Extent, Measured, Needs
from elman.policy.retention import Retention
from elman.policy.rules import Policy
from elman.policy.topic_state import TopicState
from elman.policy.unknown import NOT_ASKED
from elman.policy.watch.disks import Directory
from elman.policy.watch.lag import lags_of
from elman.policy.watch.searches import Search, next_searches
from elman.policy.watch.timeline import Timeline
from elman.policy.watch.topic_log import LogConfig, Reader, TopicLog

ROUND_MS = 3 * HOUR
"""The daemon's rounds are minutes apart. That would only bring restores sooner, and take days to simulate."""
_PLACE = 1, "/disk"
_EXTEND, _SHRINK, _GUARD = ExtendSettings(enabled=True), ShrinkSettings(enabled=True), GuardSettings()


def fixed(broker: Broker) -> Callable[[], None]:
    return lambda: None


def usual_rule(broker: Broker) -> Callable[[], None]:
    """Every ten minutes over 75%, cut every topic by 10%, down to the minimum.

    Every hour under 65%, undo one such step.
    """

    def manage() -> None:
        if broker.now % (10 * MINUTE):
            return
        share = broker.used_bytes / DISK_BYTES
        if share > 0.75 or (share < 0.65 and broker.now % HOUR == 0):
            was = broker.retention_ms[0]
            ms = int(min(BOUNDS.optimal.ms, max(BOUNDS.min.ms, was * 0.9 if share > 0.75 else was / 0.9 + 1)))
            for topic in range(len(broker.retention_ms)) if ms != was else ():
                broker.set_retention(topic, ms)

    return manage


class Elman:
    """Plays the daemon's part around the policy, with `[extend]` and `[shrink]` on and at their defaults."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self.states = [TopicState(str(topic), group="elman") for topic in range(len(broker.starts))]
        self._context = policy.Context(Policy(), _GUARD, "elman", KnownExemptions(), True, _EXTEND, _SHRINK)
        self._outlook = Outlook(0)
        self._has_adjusted = False

    def __call__(self) -> None:
        now, last = self.broker.now, self._outlook
        is_round = now - last.at_ms >= ROUND_MS
        if (
            is_round
            or self._has_adjusted
            or is_look_due(last, {_PLACE: self.broker.used_bytes}, _EXTEND, _SHRINK, now)
        ):
            self._outlook = self._look()
            self._has_adjusted = sum(map(self._sweep, map(int, self._outlook.topics))) > 0

    def _look(self) -> Outlook:
        broker, now = self.broker, self.broker.now
        search = Search(now, ACT_AT, _GUARD.unread_age_ms, acts_at=ACT_AT, recent_ms=_SHRINK.settle_ms)
        disk = Directory(*_PLACE, DISK_BYTES, max(0, DISK_BYTES - broker.used_bytes))
        survey = Survey(_EXTEND, _SHRINK, [disk], blind=None, interval_ms=10 * SECOND, now=now)
        for topic, state in enumerate(self.states):
            log = self._log(topic)
            while times := next_searches(log, search):
                self._answer(log, times[0])
            lags = lags_of(log, now)
            survey.add(
                Found(log.topic, log, lags, (Replica(_PLACE, 0, log.sizes[0]),), frozenset([1]), state)
            )
        steps = survey.finish(unseen_disks=False)
        while True:
            try:
                searches = next(steps)
            except StopIteration as end:
                return end.value
            for name, times in searches.items():
                self._answer(survey.candidates[name].log, times[0])

    def _log(self, topic: int) -> TopicLog:
        broker = self.broker
        start, end, retention = broker.starts[topic], broker.end(topic), Retention(broker.retention_ms[topic])
        log = TopicLog(
            str(topic), BOUNDS, {0: Timeline(start, end)}, (Reader("reader", {0: broker.committed(topic)}),)
        )
        log.config = LogConfig(retention, retention, segment_ms=SEGMENT_MS, segment_bytes=SEGMENT_BYTES)
        log.sizes = {0: (end - start) * RECORD_BYTES}
        log.place_readers()
        return log

    def _answer(self, log: TopicLog, at_ms: int) -> None:
        offset = self._offset_at(int(log.topic), at_ms)
        stamp = max(at_ms, self.broker.scene.streams[int(log.topic)].stamp_of(offset))
        log.partitions[0].note(at_ms, (offset, stamp))

    def _offset_at(self, topic: int, at_ms: int) -> int:
        broker = self.broker
        return max(broker.starts[topic], broker.scene.streams[topic].offset_at(min(at_ms, broker.now)))

    def _measure(self, topic: int, needs: Needs) -> Measured:
        broker, now = self.broker, self.broker.now
        times = needs.retention.cutoff_ms(now), needs.retention.cutoff_ms(now + LOSS_HORIZON_MS)
        cut, expiring, overdue = (
            {0: self._offset_at(topic, at)} for at in (*times, now - needs.unread_age_ms)
        )
        extent = Extent({0: broker.starts[topic]}, {0: broker.end(topic)}, cut)
        return Measured(
            extent,
            {"reader": CommittedOffsets({0: broker.committed(topic)})},
            None,
            Ages(expiring, overdue, {}),
        )

    def _sweep(self, topic: int) -> bool:
        """Returns whether the topic's retention was changed."""
        now, name, state = self.broker.now, str(topic), self.states[topic]
        setting, outlook = Setting(Retention(self.broker.retention_ms[topic])), self._outlook.topics[name]
        snapshot = policy.TopicSnapshot(name, name, setting, BOUNDS, self._context, outlook=outlook)
        needs = policy.needs(snapshot, state, now)
        plan = policy.evaluate(snapshot, self._measure(topic, needs) if needs else NOT_ASKED, state, now)
        events = [Looked(outlook, _SHRINK), LeftAlone(setting, BOUNDS, now)]
        if plan.state is State.DRIFT:
            self.broker.set_retention(topic, int(plan.target.ms))
            written = RetentionWritten(setting, plan.target, plan.reason, now, None, BOUNDS)
            events = [AdjustmentIntended(plan.step.after), written]
        for event in events:
            self.states[topic] = next_state(self.states[topic], event)
        return plan.state is State.DRIFT
