"""An adjustment: a temporary retention that elman has set, and the baseline to return to."""

from dataclasses import dataclass
from typing import NamedTuple

from elman.policy.decide import Reason, Setting
from elman.policy.retention import Retention
from elman.policy.rules import Bounds


class DiskUse(NamedTuple):
    """How full a log directory's volume was."""

    broker: int
    path: str
    share: float


class Restore(NamedTuple):
    retention: Retention
    at_ms: int


@dataclass(frozen=True, slots=True)
class Adjustment:
    reason: Reason
    """`LAGGING_CONSUMER` for an extension, and `DISK_PRESSURE` for a shrink."""
    baseline: Retention
    retention: Retention
    since_ms: int
    changed_at_ms: int
    """When `retention` was set. A shrink can be cut further, and an extension frozen."""
    baseline_inherited: bool = False
    topic_id: str | None = None
    group: str | None = None
    """The consumer group for which the topic was extended."""
    disk: DiskUse | None = None
    """The disk for which the topic was shrunk, or for which its extension is frozen."""
    read_until_ms: int | None = None
    """Of a shrink: every group is known to have read the records that are stamped before this time."""
    restore: Restore | None = None
    """It is about to be written. It is stored first, so that no later leader takes it for an admin's edit."""

    @property
    def is_extension(self) -> bool:
        return self.reason is Reason.LAGGING_CONSUMER

    @property
    def is_frozen(self) -> bool:
        return self.is_extension and self.disk is not None

    def baseline_within(self, bounds: Bounds) -> Retention:
        """If the policy no longer allows the baseline, this is the bound that is nearest to it."""
        return min(max(self.baseline, bounds.min), bounds.max)

    def is_shown_by(self, setting: Setting) -> bool:
        return setting.retention == self.retention and not setting.inherited

    def is_opposed_by(self, retention: Retention | None) -> bool:
        """Whether someone who sets this retention takes back some of the adjustment. None is a reset."""
        if retention is None:
            return True
        return retention < self.retention if self.is_extension else retention > self.retention
