"""The decision table of adjustments, which gives a topic's next step. `evaluate` checks each cut afresh.

It is asked only about a topic that needs no correction, and that is neither exempt nor compacted.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

from elman.policy.adjust.adjustment import Adjustment
from elman.policy.adjust.ages import at_the_write, rounded_up
from elman.policy.adjust.outlook import TopicOutlook, Unread
from elman.policy.adjust.settings import ACT_AT, SAFE_AT, ExtendSettings, ShrinkSettings
from elman.policy.decide import Reason, Setting
from elman.policy.durations import MINUTE
from elman.policy.retention import Retention
from elman.policy.rules import Bounds
from elman.policy.topic_state import TopicState
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.policy.watch.settings import RELAXED

MAX_CUT_AGE_MS = 5 * MINUTE
"""A look that is older than this is no ground for a cut."""
_NEGLECTED_AT = 7 / 8


class Why(Enum):
    BEHIND = auto()
    """Extend: a group's oldest unread record has used three quarters of the retention."""
    DISK_LIMIT = auto()
    """Freeze an extension."""
    PRESSURE = auto()
    """Shrink."""
    CAUGHT_UP = auto()
    """This and all that follow are restores."""
    FITS = auto()
    READER_BEHIND = auto()
    READERS_UNKNOWN = auto()
    BELOW_MIN = auto()
    TURNED_OFF = auto()


class Obstacle(Enum):
    """Why a topic is not extended although a group needs that."""

    CEILING = auto()
    OVERRULED = auto()
    DISK_LIMIT = auto()


@dataclass(frozen=True, slots=True)
class Step:
    why: Why
    target: Retention
    after: Adjustment | None
    """What is in force once the target is written. It is None for a restore."""
    unread_age_ms: int | None = None
    """If the step is a cut, it goes ahead only while no group has an older unread record."""

    @property
    def reason(self) -> Reason:
        if self.after is None:
            return Reason.RESTORED
        return Reason.LAGGING_CONSUMER if self.why is Why.BEHIND else Reason.DISK_PRESSURE

    def must_be_measured(self, retention: Retention) -> bool:
        """A cut of this retention must be, and so must the claim that every group has caught up."""
        return self.target < retention or self.why is Why.CAUGHT_UP


@dataclass(frozen=True, slots=True)
class Situation:
    """All that the table goes by."""

    setting: Setting
    bounds: Bounds
    ceiling: Retention
    state: TopicState
    outlook: TopicOutlook | Unknown
    """It is `NOT_ASKED` if no look has seen the topic as it is now, or the last found nothing to say."""
    extend: ExtendSettings
    shrink: ShrinkSettings
    unread_age_ms: int
    now: int


def next_step(situation: Situation) -> Step | None:
    adjustment, outlook = situation.state.adjustment, situation.outlook
    if adjustment and adjustment.retention < situation.bounds.min:
        return _restore(situation, adjustment, Why.BELOW_MIN)
    if adjustment:
        return (_while_extended if adjustment.is_extension else _while_shrunk)(situation, adjustment)
    if isinstance(outlook, Unknown) or situation.state.hold:
        return None
    return _extension(situation, outlook) or _shrink(situation, outlook)


def obstacle(situation: Situation) -> Obstacle | None:
    """What keeps `[extend]` from giving a topic the time that it needs, if anything does."""
    outlook, adjustment = situation.outlook, situation.state.adjustment
    if isinstance(outlook, Unknown) or not _needs_extension(situation, outlook):
        return None
    if situation.ceiling <= situation.setting.least:
        return Obstacle.CEILING
    if situation.state.overruled is Reason.LAGGING_CONSUMER:
        return Obstacle.OVERRULED
    limit, share = situation.extend.disk_limit, outlook.fullest.share if outlook.fullest else 0.0
    if adjustment and adjustment.is_frozen:  # A broker that is out of sight may have died of its disk.
        return None if outlook.are_disks_seen and share <= limit * RELAXED else Obstacle.DISK_LIMIT
    return Obstacle.DISK_LIMIT if share > limit else None


def has_cause_passed(reason: Reason, outlook: TopicOutlook, shrink: ShrinkSettings) -> bool:
    """Whether the topic is clear of what would make elman adjust it for this reason."""
    if reason is Reason.LAGGING_CONSUMER:
        return outlook.are_readers_known and not is_due(outlook.oldest_followed, outlook.retention)
    return outlook.are_disks_seen and (outlook.fullest is None or outlook.fullest.share <= shrink.to)


def is_neglected(adjustment: Adjustment, now: int) -> bool:
    """Whether no leader has checked the readers of a shrunk topic for so long that one may lose records."""
    unchecked_ms = now - (adjustment.read_until_ms or 0)
    return not adjustment.is_extension and unchecked_ms >= adjustment.retention.ms * _NEGLECTED_AT


def is_due(unread: Unread | None, retention: Retention) -> bool:
    return unread is not None and unread.age_ms >= retention.ms * ACT_AT


def caught_up_ms(baseline: Retention, unread_age_ms: int) -> int:
    """How far behind a group may be when an extension ends. A short baseline needs less than the guard."""
    return int(min(unread_age_ms, baseline.ms * SAFE_AT))


def _while_extended(situation: Situation, adjustment: Adjustment) -> Step | None:
    outlook = situation.outlook
    if not situation.extend.enabled:
        return _restore(situation, adjustment, Why.TURNED_OFF)
    step = None
    if isinstance(outlook, TopicOutlook):
        step = _freeze(situation, adjustment, outlook) or _extension(situation, outlook)
    return step or _restore(situation, adjustment, Why.CAUGHT_UP)


def _while_shrunk(situation: Situation, adjustment: Adjustment) -> Step | None:
    outlook, retention = situation.outlook, adjustment.retention
    if not situation.shrink.enabled:
        return _restore(situation, adjustment, Why.TURNED_OFF)
    if outlook is NOT_ASKED:
        return None
    if isinstance(outlook, TopicOutlook) and is_due(outlook.oldest, retention):
        return _restore(situation, adjustment, Why.READER_BEHIND)
    if isinstance(outlook, Unknown) or not outlook.are_readers_known:
        may_be_due = situation.now - (adjustment.read_until_ms or 0) >= retention.ms * ACT_AT
        return _restore(situation, adjustment, Why.READERS_UNKNOWN) if may_be_due else None
    if outlook.baseline_fits:
        return _restore(situation, adjustment, Why.FITS)
    return _shrink(situation, outlook)


def _needs_extension(situation: Situation, outlook: TopicOutlook) -> bool:
    setting, adjustment = situation.setting, situation.state.adjustment
    if not situation.extend.enabled or (adjustment and not adjustment.is_extension):
        return False
    return is_due(outlook.oldest_followed, setting.least)


def _extension(situation: Situation, outlook: TopicOutlook) -> Step | None:
    if not _needs_extension(situation, outlook) or obstacle(situation):
        return None
    assert outlook.oldest_followed
    # Where the brokers' defaults differ, the longest of them may be above the ceiling, and must not be cut.
    after = _set_to(situation, Reason.LAGGING_CONSUMER, max(situation.ceiling, situation.setting.retention))
    return Step(Why.BEHIND, after.retention, replace(after, group=outlook.oldest_followed.group, disk=None))


def _freeze(situation: Situation, adjustment: Adjustment, outlook: TopicOutlook) -> Step | None:
    disk, oldest = outlook.fullest, outlook.oldest
    if adjustment.is_frozen or oldest is None or disk is None or disk.share <= situation.extend.disk_limit:
        return None
    age = Retention(rounded_up(at_the_write(oldest.age_ms)))
    target = max(adjustment.baseline, situation.bounds.min, age)
    if target >= adjustment.retention or not _is_ground_for_a_cut(outlook, situation.now):
        return None
    after = replace(_set_to(situation, Reason.LAGGING_CONSUMER, target), disk=disk)
    return Step(Why.DISK_LIMIT, target, after, int(target.ms))


def _shrink(situation: Situation, outlook: TopicOutlook) -> Step | None:
    cut = outlook.cut
    if cut is None or not situation.shrink.enabled or situation.state.overruled is Reason.DISK_PRESSURE:
        return None
    if cut.retention < situation.bounds.min or not _is_ground_for_a_cut(outlook, situation.now):
        return None
    after = _set_to(situation, Reason.DISK_PRESSURE, cut.retention)
    after = replace(after, disk=cut.disk, read_until_ms=outlook.read_until_ms)
    return Step(Why.PRESSURE, cut.retention, after, int(cut.retention.ms * SAFE_AT))


def _is_ground_for_a_cut(outlook: TopicOutlook, now: int) -> bool:
    return outlook.are_readers_known and now - outlook.at_ms <= MAX_CUT_AGE_MS


def _set_to(situation: Situation, reason: Reason, retention: Retention) -> Adjustment:
    """The running adjustment with another retention, or else a new one."""
    setting, state, now = situation.setting, situation.state, situation.now
    if state.adjustment:
        return replace(state.adjustment, retention=retention, changed_at_ms=now, restore=None)
    return Adjustment(reason, setting.retention, retention, now, now, setting.inherited, state.topic_id)


def _restore(situation: Situation, adjustment: Adjustment, why: Why) -> Step:
    target = adjustment.baseline_within(situation.bounds)
    return Step(why, target, None, caught_up_ms(target, situation.unread_age_ms))
