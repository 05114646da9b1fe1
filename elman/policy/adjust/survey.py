"""Makes an outlook of a look at the cluster. It takes the topics one by one."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from elman.policy.adjust.adjustment import Adjustment, DiskUse
from elman.policy.adjust.ages import at_the_write, rounded_up
from elman.policy.adjust.outlook import (
    Outlook,
    Place,
    Shortfall,
    Spared,
    TopicOutlook,
    Unread,
    VolumeOutlook,
)
from elman.policy.adjust.relief import Candidate, Pressure, Relief, Replica, Searches
from elman.policy.adjust.settings import ACT_AT, FIT_HORIZON_MS, SAFE_AT, ExtendSettings, ShrinkSettings
from elman.policy.adjust.step import is_due
from elman.policy.decide import Reason
from elman.policy.retention import Retention
from elman.policy.rules import first_match
from elman.policy.topic_state import TopicState
from elman.policy.watch.disks import Directory, Disk, forecast
from elman.policy.watch.growth import grown_after, growth_of
from elman.policy.watch.lag import Lag
from elman.policy.watch.topic_log import TopicLog

MIN_FLOOR_SWEEPS = 8
"""No topic is shrunk below this many intervals, since its last quarter must leave time to restore it."""
_LOOK_AT = ACT_AT + 1 / 16
"""A look is due when a record may have used this share. Rounds come sooner, unless retentions are short."""


@dataclass(frozen=True, slots=True)
class Found:
    """One topic as the look has found it."""

    topic: str
    log: TopicLog | None
    """None if it could not be measured."""
    lags: Sequence[Lag]
    """Without a `log`, they are of the partitions that could be measured."""
    replicas: tuple[Replica, ...]
    """Those that the brokers in sight have reported."""
    brokers: frozenset[int] | None
    """All that should hold a replica. None if Kafka did not say."""
    state: TopicState | None
    """None if the policy does not manage the topic."""
    is_exempt: bool = False


@dataclass(frozen=True, slots=True)
class _Shrunk:
    topic: str
    baseline: Retention
    adds: Mapping[Place, float]
    """The bytes that the baseline would add to each log directory, at today's rates."""


class Survey:
    """Call `add` for each topic, and then `finish`.

    It has a forecast of its own, in which the last `settle` counts as a write rate too. A flood shows in that
    within minutes, and so does a harmless burst, which must not become a day's forecast in a warning.
    """

    def __init__(
        self,
        extend: ExtendSettings,
        shrink: ShrinkSettings,
        directories: Iterable[Directory],
        *,
        blind: str | None,
        interval_ms: int,
        now: int,
    ) -> None:
        """`blind` says why a consumer group may be out of sight, if one may."""
        self.candidates: dict[str, Candidate] = {}
        self._extend, self._shrink, self._blind, self._now = extend, shrink, blind, now
        self._interval_ms = interval_ms
        self._min_floor = Retention(rounded_up(MIN_FLOOR_SWEEPS * interval_ms))
        self._directories = {
            (one.broker, one.path): Directory(one.broker, one.path, one.total_bytes, one.usable_bytes)
            for one in directories
        }
        self._topics: dict[str, TopicOutlook] = {}
        self._of_candidates: dict[str, TopicOutlook] = {}
        self._shrunk: list[_Shrunk] = []
        self._short_of_time: set[str] = set()
        self._spared: defaultdict[Place, Counter[Spared]] = defaultdict(Counter)
        self._settled_at_ms: defaultdict[Place, int] = defaultdict(int)
        self._reader_due_at_ms = math.inf

    def add(self, found: Found) -> None:
        log, state = found.log, found.state
        if self._shrink.enabled:
            self._add_growth(found)
        if state is None:
            self._spare(found, Spared.UNMANAGED)
            return
        config = log.config if log else next((lag.config for lag in found.lags if lag.config), None)
        retention = config.longest if config else state.last_seen
        adjustments = [one for one in (state.intended, state.adjustment) if one]
        adjustment = next((one for one in adjustments if one.retention == retention), None)
        self._note_cuts(found, adjustments)
        if retention is None:
            self._spare(found, Spared.UNMEASURED)
            return
        outlook = self._outlook_of(found, retention)
        shortest = config.retention if config else retention
        is_shrunk = adjustment is not None and not adjustment.is_extension
        if is_due(outlook.oldest_followed, shortest):
            self._short_of_time.add(found.topic)
        if adjustments or state.overruled or found.topic in self._short_of_time:
            self._topics[found.topic] = outlook
        if is_shrunk or self._extend.enabled:
            self._expect(outlook.oldest if is_shrunk else outlook.oldest_followed, shortest)
        if is_shrunk:  # The other nodes go by `read_until_ms`, so it must stay fresh.
            self._reader_due_at_ms = min(self._reader_due_at_ms, self._now + retention.ms / 4)
        if self._shrink.enabled:
            self._consider_cut(found, outlook, adjustment)
        if adjustment and is_shrunk and log and outlook.are_disks_seen and not found.is_exempt:
            self._shrunk.append(_Shrunk(found.topic, adjustment.baseline, self._adds(found, adjustment)))

    def finish(self, *, unseen_disks: bool) -> Generator[Searches, None, Outlook]:
        """It yields searches as `Relief` does. Their topics are among `candidates`."""
        disks = {_place(disk): disk for disk in forecast(list(self._directories.values()))}
        volumes = {disk.places: disk for disk in reversed(disks.values())}
        relief = Relief(self._shrink.settle_ms, self._now)
        pressures = list(filter(None, map(self._pressure_on, volumes.values())))
        if self._blind:
            relief.shortfalls += (Shortfall(p.disk, p.needed_bytes, {}, self._blind) for p in pressures)
        else:
            yield from relief.share_out(pressures, list(self.candidates.values()))
        for topic, cut in relief.cuts.items():
            self._topics[topic] = replace(self._of_candidates[topic], cut=cut)
        for topic in self._that_fit(volumes.values()):
            self._topics[topic] = replace(self._topics[topic], baseline_fits=True)
        return Outlook(
            self._now,
            self._topics,
            {
                at: VolumeOutlook(one.total_bytes, one.used_bytes, self._settled(one))
                for at, one in disks.items()
            },
            tuple(relief.shortfalls),
            unseen_disks,
            max(self._reader_due_at_ms, self._now + self._interval_ms),
            frozenset(self._short_of_time),
        )

    # Topics

    def _outlook_of(self, found: Found, retention: Retention) -> TopicOutlook:
        behind = [lag for lag in found.lags if lag.unread]
        uses = [self._use_of(place) for place in {replica.place for replica in found.replicas}]
        disks = [use for use in uses if use]
        in_sight = {disk.broker for disk in disks}
        return TopicOutlook(
            self._now,
            retention,
            self._oldest(behind),
            self._oldest(filter(self._is_followed, behind)),
            are_readers_known=not (self._blind or found.log is None or any(lag.undated for lag in behind)),
            markers=found.log.markers if found.log else frozenset(),
            fullest=max(disks, key=lambda disk: (disk.share, disk), default=None),
            are_disks_seen=found.brokers is not None and found.brokers <= in_sight and all(uses),
        )

    def _is_followed(self, lag: Lag) -> bool:
        """A group whose members all read other topics may just have lost the one that reads this topic.

        So it counts until records have expired past its commit, which shows that it left long ago.
        """
        has_lost = any(at.lost > 1 for at in lag.committed)  # One may be only a transaction marker.
        if not self._extend.enabled or (lag.has_left and has_lost):
            return False
        return first_match(self._extend.groups, lag.group) is not None

    def _oldest(self, lags: Iterable[Lag]) -> Unread | None:
        dated = [(lag.oldest_unread_at_ms, lag.group) for lag in lags if lag.oldest_unread_at_ms is not None]
        if not dated:
            return None
        at_ms, group = min(dated)
        return Unread(group, max(0, self._now - at_ms))

    def _expect(self, unread: Unread | None, retention: Retention) -> None:
        """A topic that needs more time already is the sweep's to act on. Another look would add nothing."""
        if not is_due(unread, retention):
            due_at_ms = self._now - (unread.age_ms if unread else 0) + retention.ms * _LOOK_AT
            self._reader_due_at_ms = min(self._reader_due_at_ms, due_at_ms)

    def _consider_cut(self, found: Found, outlook: TopicOutlook, adjustment: Adjustment | None) -> None:
        log = found.log
        if reason := self._why_spared(found, outlook, adjustment):
            self._spare(found, reason)
            return
        assert log and log.bounds and found.state
        floor, cause = max(log.bounds.min, self._min_floor), Spared.MINIMUM
        if outlook.oldest:
            twice = Retention(rounded_up(at_the_write(outlook.oldest.age_ms) / SAFE_AT))
            floor, cause = (twice, Spared.UNREAD) if twice > floor else (floor, cause)
        if floor >= outlook.retention or log.oldest_at_ms(self._now) >= floor.cutoff_ms(self._now):
            self._spare(found, cause)
            return
        replicas = tuple(replica for replica in found.replicas if replica.partition in log.partitions)
        self.candidates[found.topic] = Candidate(log, replicas, floor, cause, found.state.failure is not None)
        self._of_candidates[found.topic] = outlook

    def _why_spared(
        self, found: Found, outlook: TopicOutlook, adjustment: Adjustment | None
    ) -> Spared | None:
        log, state = found.log, found.state
        assert state
        if found.is_exempt:
            return Spared.EXEMPT
        if log is None or log.config is None or log.bounds is None:
            return Spared.UNMEASURED
        if log.config.compacts or not log.config.deletes:
            return Spared.COMPACTED
        if adjustment and adjustment.is_extension:
            return Spared.UNREAD
        if state.hold or outlook.retention not in log.bounds:
            return Spared.HELD
        if state.overruled is Reason.DISK_PRESSURE:
            return Spared.OVERRULED
        if log.config.tiered:
            return Spared.TIERED
        if any(timeline.undated or timeline.future(self._now) for timeline in log.partitions.values()):
            return Spared.UNMEASURED
        return None

    def _adds(self, found: Found, adjustment: Adjustment) -> dict[Place, float]:
        log, shrunk_ms = found.log, adjustment.retention.ms
        baseline_ms = min(adjustment.baseline.ms, shrunk_ms + FIT_HORIZON_MS)
        assert log
        limit = log.config.size_limit if log.config else math.inf
        adds = dict.fromkeys((replica.place for replica in found.replicas), 0.0)
        for place, partition, size in found.replicas:
            is_measured = partition in log.partitions
            growth = growth_of(log, partition, self._now, self._shrink.settle_ms) if is_measured else None
            if rate := growth.bytes_per_ms if growth else size / shrunk_ms:
                adds[place] += min(limit, rate * baseline_ms) - min(limit, rate * shrunk_ms)
        return adds

    # Disks

    def _add_growth(self, found: Found) -> None:
        log, settle_ms = found.log, self._shrink.settle_ms
        growths = (
            {index: growth_of(log, index, self._now, settle_ms) for index in log.partitions} if log else {}
        )
        for place, partition, size in found.replicas:
            self._directories[place].add(None, size, growths.get(partition), expires=False)

    def _spare(self, found: Found, reason: Spared) -> None:
        for replica in found.replicas:
            self._spared[replica.place][reason] += replica.size

    def _note_cuts(self, found: Found, adjustments: Iterable[Adjustment]) -> None:
        """A cut frees space on every disk that holds the topic, whichever of them it was made for."""
        for adjustment in adjustments:
            for replica in found.replicas if adjustment.disk else ():
                until_ms = adjustment.changed_at_ms + self._shrink.settle_ms
                self._settled_at_ms[replica.place] = max(self._settled_at_ms[replica.place], until_ms)

    def _use_of(self, place: Place) -> DiskUse | None:
        total, usable = self._directories[place].total_bytes, self._directories[place].usable_bytes
        return DiskUse(*place, max(0, total - usable) / total) if total and usable is not None else None

    def _settled(self, disk: Disk) -> int:
        return max(self._settled_at_ms[place] for place in disk.places)

    def _pressure_on(self, disk: Disk) -> Pressure | None:
        shrink = self._shrink
        expected = disk.used_bytes + grown_after(disk.ramps, shrink.settle_ms)
        if (
            not shrink.enabled
            or self._now < self._settled(disk)
            or expected <= shrink.above * disk.total_bytes
        ):
            return None
        spared = sum((self._spared[place] for place in disk.places), Counter[Spared]())
        in_topics = sum(self._directories[place].use.bytes for place in disk.places)
        spared[Spared.OTHER_FILES] = max(0, disk.used_bytes - in_topics)
        needed = math.ceil(expected - shrink.to * disk.total_bytes)
        return Pressure(
            DiskUse(*_place(disk), disk.used_ratio), disk.places, disk.total_bytes, needed, spared
        )

    def _that_fit(self, volumes: Collection[Disk]) -> list[str]:
        """The shrunk topics whose baselines fit together. Those that add the least get the room first."""
        fitting, taken = [], dict.fromkeys((disk.places for disk in volumes), 0.0)
        for shrunk in sorted(self._shrunk, key=lambda shrunk: (sum(shrunk.adds.values()), shrunk.topic)):
            adds = [
                (disk, sum(shrunk.adds.get(place, 0) for place in disk.places))
                for disk in volumes
                if not disk.places.isdisjoint(shrunk.adds)
            ]
            if all(self._has_room(disk, taken[disk.places] + more, shrunk.baseline) for disk, more in adds):
                fitting.append(shrunk.topic)
                for disk, more in adds:
                    taken[disk.places] += more
        return fitting

    def _has_room(self, disk: Disk, more_bytes: float, baseline: Retention) -> bool:
        expected = disk.used_bytes + grown_after(disk.ramps, min(baseline.ms, FIT_HORIZON_MS)) + more_bytes
        return self._now >= self._settled(disk) and expected <= self._shrink.to * disk.total_bytes


def _place(disk: Disk) -> Place:
    return disk.directory.broker, disk.directory.path
