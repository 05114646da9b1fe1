"""The events in a topic's life, and `next_state`, which says what elman remembers after each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from elman.policy import plain_drift
from elman.policy.adjust.adjustment import Adjustment, Restore
from elman.policy.adjust.outlook import TopicOutlook
from elman.policy.adjust.settings import ShrinkSettings
from elman.policy.adjust.step import has_cause_passed
from elman.policy.decide import ADJUSTMENT_REASONS, Reason, Setting
from elman.policy.durations import DAY, MINUTE
from elman.policy.guard import Hold
from elman.policy.measured import RecordPositions
from elman.policy.recorded import DEFAULT, UNKNOWN_VALUES, Kept, Presence, Recorded, completed
from elman.policy.retention import Retention
from elman.policy.rules import Bounds
from elman.policy.topic_state import CONTEST_CORRECTIONS, EMPTY_STATE, Doubt, StaleValue, TopicState
from elman.policy.unknown import Unknown

PUT_BACK_MS = DAY
"""If someone shortens a held topic and restores it within this time, the restored value is not drift."""
INTENDED_FOR_MS = 10 * MINUTE
"""An adjustment that the topic does not show within this time was never written."""
_READ_UNTIL_STEPS = 16
"""`read_until_ms` is stored anew when it has moved on by this part of the retention."""


@dataclass(frozen=True, slots=True)
class TopicSeen:
    """A sweep of this group of nodes has found the topic, and manages it. This is a sweep's first event."""

    topic_id: str | Unknown
    group: str


@dataclass(frozen=True, slots=True)
class SettingSeen:
    """A sweep has read the topic's setting, which shows whether an adjustment has landed or is over."""

    setting: Setting
    bounds: Bounds
    is_exempt: bool
    at_ms: int


@dataclass(frozen=True, slots=True)
class Looked:
    """A look has seen the topic's readers and disks."""

    outlook: TopicOutlook
    shrink: ShrinkSettings


@dataclass(frozen=True, slots=True)
class AdjustmentIntended:
    step: Adjustment | Restore | None
    """None takes the intention back, because Kafka has refused the change or was never sent it."""


@dataclass(frozen=True, slots=True)
class SegmentWritten:
    unverified_at_ms: int | None


@dataclass(frozen=True, slots=True)
class LeftAlone:
    """A sweep found nothing to do: the topic is within bounds, adjusted, exempt or compacted."""

    setting: Setting
    bounds: Bounds
    at_ms: int


@dataclass(frozen=True, slots=True)
class Held:
    """The guard held a cut of the topic."""

    setting: Setting
    hold: Hold
    doubt: Doubt | None
    future: RecordPositions


@dataclass(frozen=True, slots=True)
class RetentionWritten:
    """elman changed `retention.ms`."""

    before: Setting | None
    after: Retention | None
    """None for a reset to the broker's default."""
    correction: Reason | None
    """Why a sweep made the change. It is None for a change that an admin asked for."""
    at_ms: int
    unverified_at_ms: int | None
    """When elman stopped waiting for a broker to show the change. It is None if a broker showed it."""
    bounds: Bounds | None = None
    """None if the policy does not manage the topic."""


@dataclass(frozen=True, slots=True)
class ConfigWritten:
    """elman changed these keys. None is a reset."""

    values: Mapping[str, str | None]
    unverified_at_ms: int | None


@dataclass(frozen=True, slots=True)
class TopicRecorded:
    """The audit log says that the topic exists. Its values are those read, where no others are known."""

    read: Kept


@dataclass(frozen=True, slots=True)
class ChangesRecorded:
    """The audit log says that someone else has set these values."""

    values: Mapping[str, str | None]


@dataclass(frozen=True, slots=True)
class CorrectionRefused:
    """Kafka answered a correction with the error of this name, or did not answer."""

    error: str


@dataclass(frozen=True, slots=True)
class OutOfReach:
    """A sweep of this group of nodes found that its policy does not manage the topic."""

    group: str
    excluded: bool


@dataclass(frozen=True, slots=True)
class Deleted:
    """Kafka has confirmed that the topic does not exist."""


@dataclass(frozen=True, slots=True)
class Restored:
    """The state topic was lost. This state comes from one node's copy, which may have missed changes."""


Event = (
    TopicSeen
    | SettingSeen
    | Looked
    | LeftAlone
    | Held
    | AdjustmentIntended
    | RetentionWritten
    | SegmentWritten
    | ConfigWritten
    | TopicRecorded
    | ChangesRecorded
    | CorrectionRefused
    | OutOfReach
    | Deleted
    | Restored
)


def next_state(state: TopicState, event: Event) -> TopicState:  # noqa: C901 (one case for each event)
    match event:
        case TopicSeen():
            return _topic_seen(state, event)
        case SettingSeen():
            return _setting_seen(state, event)
        case Looked():
            return _looked(state, event)
        case AdjustmentIntended():
            return _intended(state, event.step)
        case SegmentWritten():
            return replace(state, segment_unverified_at_ms=event.unverified_at_ms)
        case LeftAlone():
            return _left_alone(state, event)
        case Held():
            return _held(state, event)
        case RetentionWritten():
            return _retention_written(state, event)
        case ConfigWritten():
            return _config_written(state, event)
        case TopicRecorded():
            values = completed(state.recorded.values, event.read)
            return replace(
                state, recorded=Recorded(Presence.RECORDED, values, state.recorded.unverified_at_ms)
            )
        case ChangesRecorded():
            return replace(state, recorded=state.recorded.updated(event.values))
        case CorrectionRefused():
            return replace(state, failure=event.error)
        case OutOfReach():
            return _out_of_reach(state, event)
        case Deleted():
            return EMPTY_STATE
        case Restored():
            return replace(state, doubt=state.doubt or Doubt.STATE_LOST) if state.last_good else state


def starts_hold(state: TopicState, event: Held) -> bool:
    """Whether the hold needs an audit line.

    `impact_unknown` continues any earlier hold, so that a broker that is briefly away adds no lines.
    """
    goes_on = state.hold and event.hold in (state.hold, Hold.IMPACT_UNKNOWN)
    return not (goes_on and state.last_seen == event.setting.retention)


def is_external_change(state: TopicState, event: LeftAlone) -> bool:
    """Whether someone else has moved the retention to a value within bounds."""
    setting = event.setting
    moved = state.last_seen not in (None, setting.retention)
    return moved and setting.deletes and setting.is_within(event.bounds)


def taken_over(stored: TopicState, state: TopicState) -> Adjustment | None:
    """The adjustment that someone else's change has ended. That of a deleted topic just lapses."""
    adjustment = stored.adjustment
    if adjustment is None or state.adjustment or state.doubt is Doubt.RECREATED:
        return None
    if adjustment.restore and adjustment.restore.retention == state.last_seen:
        return None
    # If another value was seen last, a node that knows no adjustments has written the audit line already.
    return adjustment if stored.last_seen in (None, adjustment.retention) else None


def _config_written(state: TopicState, event: ConfigWritten) -> TopicState:
    written = {key: DEFAULT if value is None else value for key, value in event.values.items()}
    recorded = replace(state.recorded.updated(written), unverified_at_ms=event.unverified_at_ms)
    return replace(state, recorded=recorded)


def _with_own_retention(state: TopicState, retention: Retention) -> TopicState:
    """A write of elman's has landed whose node has died. Its audit line is in that node's journal."""
    return replace(state, recorded=state.recorded.updated({"retention.ms": str(retention.to_kafka())}))


def _topic_seen(state: TopicState, event: TopicSeen) -> TopicState:
    if plain_drift.is_recreated(state, event.topic_id):
        recorded = state.recorded
        if recorded.presence is Presence.RECORDED:
            recorded = Recorded(Presence.REPLACED, replaced=recorded.values)
        state = TopicState(doubt=Doubt.RECREATED, recorded=replace(recorded, values=UNKNOWN_VALUES))
    elif plain_drift.was_out_of_reach(state, event.group):
        state = replace(state, last_good=None, doubt=Doubt.UNWATCHED)
    topic_id = event.topic_id if isinstance(event.topic_id, str) else state.topic_id
    if (topic_id, event.group) == (state.topic_id, state.group) and event.group not in state.left_by:
        return state  # Callers take the same object to mean that there is nothing to store.
    left_by = tuple(group for group in state.left_by if group != event.group)
    return replace(state, topic_id=topic_id, group=event.group, left_by=left_by)


def _intended(state: TopicState, step: Adjustment | Restore | None) -> TopicState:
    restore, intended = (step, None) if isinstance(step, Restore) else (None, step)
    adjustment = replace(state.adjustment, restore=restore) if state.adjustment else None
    return replace(state, adjustment=adjustment, intended=intended)


def _setting_seen(state: TopicState, event: SettingSeen) -> TopicState:
    setting, adjustment, intended = event.setting, state.adjustment, state.intended
    if not (adjustment or intended) or state.is_stale_read(setting, event.at_ms):
        return state
    if intended and intended.is_shown_by(setting):
        return _adjusted(replace(_with_own_retention(state, setting.retention), intended=None), intended)
    if intended and event.at_ms - intended.changed_at_ms > INTENDED_FOR_MS:
        state = replace(state, intended=None)
    if adjustment is None:
        return state
    restore = adjustment.restore
    if adjustment.is_shown_by(setting):
        is_lapsed = restore is not None and event.at_ms - restore.at_ms > INTENDED_FOR_MS
        return _adjusted(state, replace(adjustment, restore=None) if is_lapsed else adjustment)
    if restore and restore.retention == setting.retention:  # Its writer has died before it could note that.
        state = _with_own_retention(state, setting.retention)
        return replace(state, adjustment=None, intended=None, hold=None, last_seen=setting.retention)
    if setting.deletes and setting.retention < event.bounds.min and not event.is_exempt:
        return state  # Such a cut cannot stand. It is undone, and the adjustment goes on.
    return _taken_over(state, adjustment, setting.retention)


def _adjusted(state: TopicState, adjustment: Adjustment) -> TopicState:
    """The last good retention stays the baseline, even if an earlier release has replaced it."""
    return replace(
        state,
        adjustment=adjustment,
        last_seen=adjustment.retention,
        last_good=adjustment.baseline,
        good_inherited=adjustment.baseline_inherited,
    )


def _taken_over(state: TopicState, adjustment: Adjustment, retention: Retention | None) -> TopicState:
    """Someone else has set the retention of an adjusted topic, and theirs stands."""
    overruled = adjustment.reason if adjustment.is_opposed_by(retention) else None
    return replace(state, adjustment=None, intended=None, overruled=overruled)


def _looked(state: TopicState, event: Looked) -> TopicState:
    outlook, adjustment = event.outlook, state.adjustment
    if state.overruled and has_cause_passed(state.overruled, outlook, event.shrink):
        state = replace(state, overruled=None)
    if adjustment is None or adjustment.is_extension or not outlook.are_readers_known:
        return state
    read_until_ms = outlook.read_until_ms
    if abs(read_until_ms - (adjustment.read_until_ms or 0)) < adjustment.retention.ms / _READ_UNTIL_STEPS:
        return state
    return replace(state, adjustment=replace(adjustment, read_until_ms=read_until_ms))


def _left_alone(state: TopicState, event: LeftAlone) -> TopicState:
    setting = event.setting
    if not setting.deletes:  # A retention that Kafka ignores says nothing about what the topic may lose.
        return TopicState(
            state.topic_id, group=state.group, adjustment=state.adjustment, recorded=state.recorded
        )
    if state.hold or state.failure or state.stale_value or state.future:
        state = replace(state, hold=None, failure=None, stale_value=None, future=())
    if state.adjustment:
        return state
    if not setting.is_within(event.bounds):
        # The topic is exempt. The exemption can outlast PUT_BACK_MS, so a put-back is stored as a doubt.
        is_put_back = state.is_put_back(setting.retention, event.at_ms)
        return replace(state, doubt=state.doubt or Doubt.PUT_BACK) if is_put_back else state
    return _within_bounds(state, setting.retention, setting.inherited, event.at_ms)


def _within_bounds(state: TopicState, retention: Retention, inherited: bool, at_ms: int) -> TopicState:
    """Make the retention the last good one, which ends any doubt about the topic's history."""
    if state.unaccepted:
        until_ms = state.unaccepted_until_ms or at_ms + PUT_BACK_MS
        if retention < state.unaccepted and at_ms < until_ms:
            state = replace(state, unaccepted_until_ms=until_ms)
        else:
            state = replace(state, unaccepted=None, unaccepted_until_ms=None)
    # Without a topic id the value proves nothing: a later sweep could adopt the id of a recreated topic.
    doubt = None if state.topic_id else Doubt.UNIDENTIFIED
    is_unchanged = state.last_good == state.last_seen == retention and state.good_inherited == inherited
    if is_unchanged and state.doubt is doubt:
        return state
    return replace(state, last_good=retention, good_inherited=inherited, doubt=doubt, last_seen=retention)


def _held(state: TopicState, event: Held) -> TopicState:
    retention = event.setting.retention
    hold = (state.hold or event.hold) if event.hold is Hold.IMPACT_UNKNOWN else event.hold
    state = replace(
        state, last_seen=retention, hold=hold, failure=None, stale_value=None, future=event.future
    )
    if event.doubt in (Doubt.DEFAULT_MOVED, Doubt.PUT_BACK):
        # A later sweep could not tell these from the setting, once an admin pins it or a day has passed.
        state = replace(state, doubt=event.doubt)
    if event.doubt is Doubt.OPTIMAL_MOVED:
        # The topic is within bounds on the broker's default, and that default may move next.
        state = replace(state, good_inherited=True)
    if event.doubt not in (None, Doubt.UNIDENTIFIED):
        # Nobody has consented to cutting this value, even if someone now shortens it and puts it back.
        state = replace(state, unaccepted=retention, unaccepted_until_ms=None)
    return state


def _retention_written(state: TopicState, event: RetentionWritten) -> TopicState:
    before, after = event.before, event.after
    stale_value = None
    if before and event.unverified_at_ms:
        stale_value = StaleValue(before.retention, before.inherited, event.unverified_at_ms)
    times = state.corrected_at_ms
    if event.correction in (Reason.BELOW_MIN, Reason.ABOVE_MAX) and event.at_ms not in times:
        times = (*times, event.at_ms)[-CONTEST_CORRECTIONS:]
    state = replace(state, failure=None, stale_value=stale_value, corrected_at_ms=times)
    adjustment, intended = state.adjustment, state.intended
    if event.correction in ADJUSTMENT_REASONS:
        if intended is None or intended.retention != after:
            return state  # Another node has seen the change, and stored the adjustment, before this one.
        # A new adjustment begins at a retention within bounds, which ends any doubt.
        doubt = state.doubt if adjustment else None
        return _adjusted(replace(state, intended=None, doubt=doubt, hold=None), intended)
    if event.correction is Reason.BELOW_MIN and after in (state.held_at, adjustment and adjustment.retention):
        return state  # An accidental cut was undone, and the hold or the adjustment goes on.
    if adjustment and event.correction is None:
        state = _taken_over(state, adjustment, after)
    state = replace(state, adjustment=None, intended=None)
    state = replace(state, last_seen=after, hold=None, future=())
    if after is None:
        return replace(state, good_inherited=True)
    if event.correction and before and after < before.retention:
        # The guard let this cut pass, so no held cut is waiting for consent any more.
        state = replace(state, unaccepted=None, unaccepted_until_ms=None)
    if event.correction or (event.bounds and after in event.bounds):
        return _within_bounds(state, after, False, event.at_ms)
    return state


def _out_of_reach(state: TopicState, event: OutOfReach) -> TopicState:
    """Drop the last good retention of a topic that the policy no longer manages.

    If it were kept, the cut that follows when the policy takes the topic back would pass for plain drift.
    """
    unwatched = replace(state, last_good=None, doubt=Doubt.UNWATCHED)
    if state.group in (None, event.group):
        return replace(unwatched, group=None, hold=None, future=())
    if event.group in state.left_by:
        return state
    # Another group of nodes manages the topic. Groups that share a cluster leave each other's lanes alone,
    # so only an `exclude` raises a doubt. If the managing group still runs, its next round ends that doubt.
    # It would not end that of an adjusted topic, for which `left_by` has to do.
    is_doubted = event.excluded and state.adjustment is None
    return replace(unwatched if is_doubted else state, left_by=(*state.left_by, event.group))
