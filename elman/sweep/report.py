"""What a sweep found and did."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from elman.audit.record import impact_json
from elman.cluster.errors import KafkaError
from elman.cluster.model import Listing
from elman.policy.decide import Reason, Setting, State
from elman.policy.evaluate import Plan
from elman.policy.guard import Hold, Impact
from elman.policy.retention import Retention
from elman.policy.rules import Rule
from elman.sweep.notes import ways_out


@dataclass(frozen=True, slots=True)
class TopicResult:
    topic: str
    rule: Rule
    setting: Setting | None
    """As it was before the sweep. None when it could not be read."""
    state: State
    reason: Reason | None = None
    target: Retention | None = None
    hold: Hold | None = None
    error: KafkaError | None = None
    impact: Impact | None = None
    notes: tuple[str, ...] = ()
    """Sentences for the admin. A held topic's first note explains the hold."""
    contested: bool = False
    transient: bool = False
    """It rests on something that may be over by the next sweep, such as a broker that did not answer."""
    plan: Plan | None = field(default=None, repr=False, compare=False)
    """What the policy returned. None if the topic could not be read."""

    @property
    def passing(self) -> bool:
        """Another name for `transient`, which released Python callers use."""
        return self.transient

    @property
    def shortens(self) -> bool:
        return bool(self.setting and self.target and self.target < self.setting.retention)

    @property
    def retention(self) -> Retention | None:
        """The value after the sweep."""
        if self.state is State.CORRECTED:
            return self.target
        return self.setting.retention if self.setting else None

    @property
    def advice(self) -> tuple[str, ...]:
        """The notes, with the ways out of a hold. Kept for each of 10,000 holds, those would cost 5 MiB."""
        if self.hold is None:
            return self.notes
        ways = " ".join(f"{way}." for way in ways_out(self.topic, self.hold))
        return (*self.notes[:1], ways, *self.notes[1:])

    def to_json(self) -> dict[str, Any]:
        return {
            "topic": self.topic,
            "state": self.state,
            "reason": self.reason,
            "hold": self.hold,
            "error": self.error and str(self.error),
            "currentMs": self.setting and self.setting.retention.to_kafka(),
            "targetMs": self.target and self.target.to_kafka(),
            "inherited": self.setting and self.setting.inherited,
            "rule": self.rule.name,
            "impact": impact_json(self.impact),
            "notes": list(self.advice),
        }


@dataclass(frozen=True)
class Report:
    listing: Listing
    results: Mapping[str, TopicResult]
    """Every managed topic, in the order of their names."""
    at_ms: int
    warnings: tuple[str, ...] = ()
    """Sentences about the cluster as a whole."""
    failures: tuple[KafkaError, ...] = field(default=(), repr=False)
    """One for each correction that this sweep tried and could not make."""
    unfinished: bool = False
    """The sweep ran out of time with corrections left, so the next should follow at once. That one shares
    what this one wrote, while it waits for the broker to describe."""

    @cached_property
    def summary(self) -> dict[str, int]:
        counts = Counter([result.state for result in self.results.values()])
        return {state.value: counts[state] for state in State}

    def to_json(self) -> dict[str, Any]:
        items = [result.to_json() for result in self.results.values()]
        return {"items": items, "summary": self.summary, "warnings": list(self.warnings)}
