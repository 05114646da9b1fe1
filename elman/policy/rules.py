"""Which topics elman manages, by their lane or by a rule, and within which bounds."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase

from elman.policy.durations import DAY
from elman.policy.retention import Retention

LANES = ("received", "events", "others")
DEFAULT_RULE = "default"
OWN_PREFIX = "_elman."


class Mode(StrEnum):
    RESET = "reset"
    CLAMP = "clamp"


class ResetTo(StrEnum):
    OPTIMAL = "optimal"
    LAST_GOOD = "last_good"


@dataclass(frozen=True, slots=True)
class Bounds:
    """Inclusive bounds. With an optimal value drift is reset to it; without one it is clamped."""

    min: Retention
    optimal: Retention | None
    max: Retention

    def __contains__(self, retention: Retention) -> bool:
        return self.min <= retention <= self.max

    def __str__(self) -> str:
        return f"{self.min}..{self.max}" + ("" if self.optimal is None else f", optimal {self.optimal}")


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    bounds: Bounds
    patterns: tuple[str, ...] = ()
    extend_max: Retention | None = None
    """The rule's own ceiling for `[extend]`."""
    segment_max_ms: float = math.inf
    tenants: tuple[str, ...] = ()
    """They narrow the patterns. Without patterns, the rule takes these tenants' lane topics."""


DEFAULT_BOUNDS = Bounds(Retention(DAY), Retention(3 * DAY), Retention(7 * DAY))


@dataclass(frozen=True, slots=True)
class Policy:
    default: Rule = field(default=Rule(DEFAULT_RULE, DEFAULT_BOUNDS))
    rules: tuple[Rule, ...] = ()
    lanes: tuple[str, ...] = LANES
    exclude: tuple[str, ...] = ()
    reset_to: ResetTo = ResetTo.OPTIMAL

    @property
    def mode(self) -> Mode:
        return Mode.CLAMP if self.default.bounds.optimal is None else Mode.RESET

    @property
    def caps_segments(self) -> bool:
        return any(rule.segment_max_ms < math.inf for rule in (self.default, *self.rules))

    def reset_target(self, last_good: Retention | None) -> Retention | None:
        """The value to which a drifted topic is reset instead of the optimal, if the policy asks for one."""
        return last_good if self.reset_to is ResetTo.LAST_GOOD else None

    def rule_for(self, topic: str) -> Rule | None:
        """The rule that governs the topic, or None if elman leaves it alone."""
        if is_internal(topic) or first_match(self.exclude, topic):
            return None
        for rule in self.rules:
            if self.matches(rule, topic):
                return rule
        return self.default if _is_in_lanes(topic, self.lanes) else None

    def matches(self, rule: Rule, topic: str) -> bool:
        """Whether the rule names the topic. An earlier rule or `exclude` may still take it."""
        if rule.tenants and tenant_of(topic) not in rule.tenants:
            return False
        if rule.patterns:
            return first_match(rule.patterns, topic) is not None
        return _is_in_lanes(topic, self.tenant_lanes)

    @property
    def tenant_lanes(self) -> tuple[str, ...]:
        """The lanes that a rule with `tenants` alone takes. It never reaches into one that is left out."""
        return self.lanes or LANES


@dataclass(frozen=True, slots=True)
class LaneTopic:
    lane: str
    tenant: str
    stream: str | None
    """None for `others.<tenant>`, which all streams of a tenant share."""


def parse_lane_topic(topic: str) -> LaneTopic | None:
    """The parts of `received.<tenant>.<stream>`, `events.<tenant>.<stream>` or `others.<tenant>`."""
    match topic.split(".", 2):
        case ["received" | "events" as lane, tenant, stream] if tenant and stream:
            return LaneTopic(lane, tenant, stream)
        case ["others", tenant] if tenant:
            return LaneTopic("others", tenant, None)
    return None


def _is_in_lanes(topic: str, lanes: Sequence[str]) -> bool:
    parts = parse_lane_topic(topic)
    return parts is not None and parts.lane in lanes


def is_others_by_stream(topic: str) -> bool:
    """Whether it is named `others.<tenant>.<stream>`. Such a topic has a tenant, but is in no lane."""
    lane, *rest = topic.split(".", 2)
    return lane == "others" and len(rest) == 2 and all(rest)


def tenant_of(topic: str) -> str | None:
    return topic.split(".", 2)[1] if parse_lane_topic(topic) or is_others_by_stream(topic) else None


def checked_tenant(text: str) -> str:
    """Raises ValueError."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,249}", text):
        raise ValueError(f"{text!r} is no tenant's name, such as acme in events.acme.firewall")
    return text


def lane_topics(tenant: str, stream: str) -> tuple[str, str, str]:
    """The three topics of one event lane."""
    return f"received.{tenant}.{stream}", f"events.{tenant}.{stream}", f"others.{tenant}"


def is_internal(topic: str) -> bool:
    """Whether the topic is Kafka's own or elman's own. No rule can claim such a topic."""
    return topic.startswith(("__", OWN_PREFIX))


def first_match(patterns: Iterable[str], name: str) -> str | None:
    """The first glob that matches the name. Case matters."""
    for pattern in patterns:
        if fnmatchcase(name, pattern):
            return pattern
    return None


def is_pattern(text: str) -> bool:
    return any(character in text for character in "*?[")


def has_words(name: str, words: Iterable[str]) -> bool:
    """Whether a search finds the name. Each word is a pattern, or text that it must contain in any case."""
    return all(
        fnmatchcase(name, word) if is_pattern(word) else word.lower() in name.lower() for word in words
    )


class Selection:
    """The topics that are asked about: all, or those that names and patterns stand for.

    With `tenants`, only those tenants' topics are among them.
    """

    def __init__(self, patterns: Sequence[str], tenants: Sequence[str] = ()) -> None:
        self._names, self._globs = set(patterns), list(filter(is_pattern, patterns))
        self._tenants = set(tenants)

    def __contains__(self, topic: str) -> bool:
        if self._tenants and tenant_of(topic) not in self._tenants:
            return False
        return not self._names or topic in self._names or first_match(self._globs, topic) is not None
