"""The five conditions under which a lossy cut is plain drift, and goes ahead without an admin's consent.

1. It is the same topic, and no sweep has found it outside the policy's reach since its last good retention.
2. That retention is within today's bounds.
3. The topic's own setting moved, and not the broker's default or the policy's optimal.
4. Each consumer group that elman may see was read, and none is behind.
5. The exemptions were read to their end, and all were understood.

tests/stories/test_any_history.py replaces functions here by name, to prove that each condition is needed.
"""

from fnmatch import fnmatchcase

from elman.policy.decide import Setting
from elman.policy.exemptions import KnownExemptions
from elman.policy.guard import Hold, Impact
from elman.policy.rules import Bounds
from elman.policy.topic_state import Doubt, TopicState
from elman.policy.unknown import Unknown


def is_recreated(state: TopicState, topic_id: str | Unknown) -> bool:
    """Condition 1: whether the state is about an earlier topic of the same name."""
    # An earlier release drops the state's id when it leads, and leaves the adjustment's alone.
    known = state.topic_id or (state.adjustment.topic_id if state.adjustment else None)
    return isinstance(topic_id, str) and known not in (None, topic_id)


def was_out_of_reach(state: TopicState, group: str) -> bool:
    """Condition 1: whether this group of nodes may have left the topic unmanaged, also under another name."""
    if group in state.left_by:
        return True
    # A state with no topic id comes from a release that did not record `left_by`.
    return state.group not in (None, group) and (bool(state.left_by) or state.topic_id is None)


def bounds_doubt(state: TopicState, bounds: Bounds) -> Doubt | None:
    """Condition 2: the last good retention is outside the bounds only if the policy has changed."""
    return Doubt.BOUNDS_MOVED if state.last_good and state.last_good not in bounds else None


def setting_doubt(state: TopicState, setting: Setting, bounds: Bounds, now: int) -> Doubt | None:
    """Condition 3: what has caused the cut, if it is not a change of the topic's own setting."""
    if setting.is_within(bounds):
        return Doubt.OPTIMAL_MOVED
    if setting.inherited and state.good_inherited:
        return Doubt.DEFAULT_MOVED
    if state.is_put_back(setting.retention, now):
        return Doubt.PUT_BACK
    return None


def history_doubt(
    state: TopicState, topic_id: str | Unknown, setting: Setting, bounds: Bounds, now: int
) -> Doubt | None:
    """The first of conditions 1 to 3 that fails. `TopicSeen` must have been applied to `state`."""
    if state.doubt:
        return state.doubt
    if state.last_good is None:
        return Doubt.NEVER_GOOD
    moved = bounds_doubt(state, bounds) or setting_doubt(state, setting, bounds, now)
    return moved or (Doubt.UNIDENTIFIED if isinstance(topic_id, Unknown) else None)


def readers_hold(impact: Impact) -> Hold | None:
    """Condition 4: the hold that the topic's consumer groups call for, if any."""
    if impact.other_lags:
        return Hold.IMPACT_UNKNOWN
    return Hold.UNREAD if impact.unread_groups else None


def exemptions_doubt(exemptions: KnownExemptions, topic: str) -> Unknown | None:
    """Condition 5: why the topic may have an exemption that elman cannot see, if it may."""
    for entry in exemptions.unreadable:
        if fnmatchcase(topic, entry.pattern):
            return Unknown(f"exemption {entry.id} cannot be understood, and may cover this topic")
    if exemptions.read_error:
        return Unknown(f"the exemptions could not be read: {exemptions.read_error}")
    return None
