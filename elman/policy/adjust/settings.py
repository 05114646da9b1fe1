"""The settings of `[extend]` and `[shrink]`, and the fixed shares of a retention at which they act."""

from dataclasses import dataclass

from elman.policy.durations import DAY, MINUTE
from elman.policy.retention import Retention
from elman.policy.rules import Rule

ACT_AT = 0.75
"""A topic gets more time once its oldest unread record has used this share of the retention."""
SAFE_AT = 0.5
"""Only a retention of which unread records have used at most this share is set by a shrink or a restore."""
FIT_HORIZON_MS = 30 * DAY
"""A baseline must fit the disks for this long. One that is unlimited would otherwise never come back."""


@dataclass(frozen=True, slots=True)
class ExtendSettings:
    enabled: bool = False
    max: Retention | None = None
    groups: tuple[str, ...] = ("*",)
    disk_limit: float = 0.9

    def ceiling(self, rule: Rule) -> Retention:
        return rule.extend_max or self.max or rule.bounds.max


@dataclass(frozen=True, slots=True)
class ShrinkSettings:
    enabled: bool = False
    above: float = 0.85
    to: float = 0.75
    settle_ms: int = 7 * MINUTE
