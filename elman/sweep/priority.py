"""The order in which a sweep works through the topics that need measuring or correcting."""

from enum import IntEnum, auto

from elman.policy.adjust.step import Why
from elman.policy.decide import Reason, State
from elman.policy.retention import Retention
from elman.policy.topic_state import TopicState
from elman.sweep.report import TopicResult


class Priority(IntEnum):
    """The most urgent comes first."""

    ACCIDENT = auto()
    """A known topic has fallen below its minimum, and may be losing records at this moment."""
    TOO_SHORT = auto()
    """A topic of which elman knows no earlier retention is below its minimum."""
    ADJUSTMENT = auto()
    """A consumer is running out of time, or a disk out of room."""
    LENGTHENING = auto()
    CUT = auto()
    REPEATED_CUT = auto()
    """The cut was held or failed last time, or it ends an extension. It will probably wait again."""
    SEGMENTS = auto()


def is_repeat(result: TopicResult, last: TopicResult | None) -> bool:
    """Whether the topic was held, failed or stayed extended with the same setting in an earlier sweep."""
    if last is None or last.setting != result.setting:
        return False
    return last.state in (State.HELD, State.FAILED) or (last.state is State.OK and _may_end_extension(result))


def priority_of(
    result: TopicResult, target: Retention | None, state: TopicState, last: TopicResult | None
) -> Priority:
    if result.reason is Reason.BELOW_MIN:
        return Priority.ACCIDENT if state.before_the_cut else Priority.TOO_SHORT
    if target is None:
        return Priority.SEGMENTS
    if result.plan and result.plan.step and not _may_end_extension(result):
        return Priority.ADJUSTMENT
    if result.setting and target >= result.setting.retention:
        return Priority.LENGTHENING
    return Priority.REPEATED_CUT if is_repeat(result, last) else Priority.CUT


def _may_end_extension(result: TopicResult) -> bool:
    return bool(result.plan and result.plan.step and result.plan.step.why is Why.CAUGHT_UP)
