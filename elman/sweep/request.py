"""What one sweep is asked to do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from elman.policy.consent import ReviewedCut


class Permit(IntEnum):
    """What this process may write at this moment."""

    NOTHING = 0
    LENGTHEN = 1
    EVERYTHING = 2


@dataclass(frozen=True, slots=True)
class SweepRequest:
    """The default is a plan: the whole path, stopped before it writes."""

    topics: tuple[str, ...] = ()
    """Patterns that narrow the sweep."""
    permit: Callable[[], Permit] = lambda: Permit.NOTHING
    """Asked again before each write, since a lease can end mid-sweep."""
    accept_loss: bool = False
    principal: str | None = None
    budget_s: float | None = None
    """Start no batch after this, so that the next sweep can find more urgent work."""
    progress: Callable[[str, int, int], None] = lambda step, done, total: None
    shown: Mapping[str, ReviewedCut] | None = None
    """Limits `accept_loss` to these topics, and to the cuts that the admin saw."""

    def acceptance(self, topic: str) -> ReviewedCut | bool:
        if not self.accept_loss or self.shown is None:
            return self.accept_loss
        return self.shown.get(topic, False)
