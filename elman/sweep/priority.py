"""The order in which a sweep works through the topics that need measuring or correcting."""

from enum import IntEnum, auto

from elman.policy.decide import Reason, State
from elman.policy.retention import Retention
from elman.policy.topic_state import TopicState
from elman.sweep.report import TopicResult


class Priority(IntEnum):
    ACCIDENT = auto()
    """A known topic that is now below its minimum may be losing records at this moment."""
    TOO_SHORT = auto()
    LENGTHENING = auto()
    CUT = auto()
    REPEATED_CUT = auto()


def is_repeat(result: TopicResult, last: TopicResult | None) -> bool:
    """Whether the topic was held, or failed, with the very same setting."""
    return last is not None and last.setting == result.setting and last.state in (State.HELD, State.FAILED)


def priority_of(result: TopicResult, aim: Retention, state: TopicState, last: TopicResult | None) -> Priority:
    if result.reason is Reason.BELOW_MIN:
        return Priority.ACCIDENT if state.before_the_cut else Priority.TOO_SHORT
    if result.setting and aim >= result.setting.retention:
        return Priority.LENGTHENING
    return Priority.REPEATED_CUT if is_repeat(result, last) else Priority.CUT
