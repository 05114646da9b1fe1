"""The order in which a sweep works through the topics that need measuring or correcting."""

from enum import IntEnum, auto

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
    LENGTHENING = auto()
    CUT = auto()
    REPEATED_CUT = auto()
    """The cut was held or failed last time, and probably will again."""


def is_repeat(result: TopicResult, last: TopicResult | None) -> bool:
    """Whether the topic was held, or failed, with the same setting in an earlier sweep."""
    return last is not None and last.setting == result.setting and last.state in (State.HELD, State.FAILED)


def priority_of(
    result: TopicResult, target: Retention, state: TopicState, last: TopicResult | None
) -> Priority:
    if result.reason is Reason.BELOW_MIN:
        return Priority.ACCIDENT if state.before_the_cut else Priority.TOO_SHORT
    if result.setting and target >= result.setting.retention:
        return Priority.LENGTHENING
    return Priority.REPEATED_CUT if is_repeat(result, last) else Priority.CUT
