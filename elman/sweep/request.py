"""What one sweep is asked to do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from elman.policy.adjust.outlook import Outlook, TopicOutlook
from elman.policy.consent import ReviewedCut
from elman.policy.unknown import NOT_ASKED, Unknown


class Permit(IntEnum):
    """What this process may write at this moment."""

    NOTHING = 0
    LENGTHEN = 1
    EVERYTHING = 2


@dataclass(frozen=True, slots=True)
class SweepRequest:
    """With the defaults, the sweep is a plan of all topics: it measures and evaluates, and writes nothing."""

    topics: tuple[str, ...] = ()
    """Patterns that narrow the sweep."""
    permit: Callable[[], Permit] = lambda: Permit.NOTHING
    """It is asked again before each write, since the lease can end in the middle of a sweep."""
    accept_loss: bool = False
    principal: str | None = None
    budget_s: float | None = None
    """The sweep starts no further batch after this long, so that the next one can find more urgent work."""
    progress: Callable[[str, int, int], None] = lambda step, done, total: None
    shown: Mapping[str, ReviewedCut] | None = None
    """Limits `accept_loss` to these topics, and to the cuts that the admin saw."""
    outlook: Outlook | Unknown | None = None
    """What adjusting goes by. With None, the sweep begins with a look of its own if adjusting is on."""
    tenants: tuple[str, ...] = ()
    """They narrow the sweep further."""
    ended_exemptions: frozenset[str] = frozenset()
    """For a plan only: the ids of exemptions to disregard, to see what ending them would do."""
    may_share_later: bool = False
    """The caller publishes the changes afterwards. So a quiet sweep only saves its state in the folder."""

    @property
    def is_whole(self) -> bool:
        return not (self.topics or self.tenants)

    def outlook_of(self, topic: str) -> TopicOutlook | Unknown:
        if isinstance(self.outlook, Outlook):
            return self.outlook.topics.get(topic, NOT_ASKED)
        return self.outlook or NOT_ASKED

    def acceptance(self, topic: str) -> ReviewedCut | bool:
        """The admin's consent for this topic, as `TopicSnapshot.accepted` takes it."""
        if not self.accept_loss or self.shown is None:
            return self.accept_loss
        return self.shown.get(topic, False)
