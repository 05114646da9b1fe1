"""Builds the policy, and checks that its bounds agree with each other."""

import re
from dataclasses import dataclass
from itertools import combinations

from elman.config.builders.validate import Validated
from elman.config.model import GLOBAL_BOUNDS, PolicySection, RuleSection, SegmentSection
from elman.config.sources.merge import Merged
from elman.policy.durations import HOUR, is_bare
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_RULE, Bounds, Mode, Policy, ResetTo, Rule


@dataclass(frozen=True, slots=True)
class _Bound:
    """A bound, with the section and key that it comes from."""

    role: str
    """`min`, `optimal` or `max`."""
    section: str
    key: str
    value: Retention


def build_policy(validated: Validated, merged: Merged) -> Policy:
    written = validated.one(PolicySection)
    mode = written.mode or _infer_mode(merged)
    if merged.valid("elman", "mode"):
        _check_unused_bounds(mode, merged, is_inferred=written.mode is None)
    group = GLOBAL_BOUNDS[mode]
    values: object = validated.one(group.declaration)
    inherited = {
        role: _Bound(role, group.section, key.name, getattr(values, role)) for role, key in group.keys.items()
    }
    cap_ms = validated.one(SegmentSection).segment_max_ms
    _warn_of_a_short_cap(cap_ms, "kafka", "segment.ms_max", merged)
    default = Rule(DEFAULT_RULE, _checked_bounds(inherited, group.section, merged), segment_max_ms=cap_ms)
    rule_sections = validated.each(RuleSection)
    rules = tuple(
        _build_rule(section, rule, inherited, cap_ms, merged) for section, rule in rule_sections.items()
    )
    _warn_of_shadowed_patterns(rules, merged)
    _warn_of_shadowed_tenants(rules, merged)
    if not written.lanes and not rules:
        message = "lanes is none and there is no rule, so no topic is managed"
        merged.problems.warn(merged.origin("elman", "lanes"), message)
    reset_to = written.reset_to
    if mode is Mode.CLAMP and reset_to is ResetTo.LAST_GOOD:
        message = "reset_to: clamp mode goes to the nearest bound instead; remove it, or set mode=reset"
        merged.problems.warn(merged.origin("elman", "reset_to"), message)
        reset_to = ResetTo.OPTIMAL
    return Policy(default, rules, written.lanes, written.exclude, reset_to)


def _written_bounds(mode: Mode, merged: Merged) -> list[str]:
    """The keys of the mode's global bounds that some source sets."""
    group = GLOBAL_BOUNDS[mode]
    return [key.name for key in group.keys.values() if merged.has(group.section, key.name)]


def _infer_mode(merged: Merged) -> Mode:
    """`[kafka:sanity]` means clamp mode, unless `[kafka]` sets a bound too."""
    origin = merged.sections.get("kafka:sanity")
    if origin is None or _written_bounds(Mode.RESET, merged):
        return Mode.RESET
    if merged.valid("elman", "mode"):
        merged.implied_origins["elman", "mode"] = origin
        if not merged.has("elman", "lanes"):
            merged.problems.warn(
                origin,
                "these bounds apply to the received, events and others lanes, while a Receiver's are for "
                "received.* alone; set lanes in [elman] to say which you mean",
            )
    return Mode.CLAMP


def _check_unused_bounds(mode: Mode, merged: Merged, *, is_inferred: bool) -> None:
    """Bounds for the other mode get a warning, or an error if the mode in force has none written."""
    other_mode = Mode.RESET if mode is Mode.CLAMP else Mode.CLAMP
    unused = _written_bounds(other_mode, merged)
    if not unused:
        return
    group = GLOBAL_BOUNDS[mode]
    origin = merged.origin(GLOBAL_BOUNDS[other_mode].section, unused[0])
    reason = "[kafka] sets a bound" if is_inferred else merged.origin("elman", "mode")
    message = f"{mode} mode ({reason}) does not use {', '.join(unused)}"
    fix = f"its bounds are {', '.join(key.name for key in group.keys.values())} in [{group.section}]"
    if _written_bounds(mode, merged):
        merged.problems.warn(origin, f"{message}; {fix}")
    else:
        merged.problems.error(origin, f"{message} and would run on defaults; {fix}")


def _build_rule(
    section: str, rule: RuleSection, inherited: dict[str, _Bound], cap_ms: float, merged: Merged
) -> Rule:
    if merged.valid(section, "topics", "tenants") and not rule.topics:
        if not rule.tenants:
            message = f"[{section}] names no topics; add topics=PATTERN or tenants=NAME"
            merged.problems.error(merged.sections[section], message)
        elif merged.has(section, "topics"):  # An unset variable must not widen the rule.
            merged.refuse(section, "topics", "it is empty; remove it to take all of the tenants' lane topics")
    if rule.optimal and "optimal" not in inherited:
        message = "optimal: clamp mode has no optimal value; remove it, or set mode=reset in [elman]"
        merged.problems.error(merged.origin(section, "optimal"), message)
    bounds = dict(inherited)
    for role, bound in inherited.items():
        if merged.has(section, role):
            bounds[role] = _Bound(role, section, role, getattr(rule, role) or bound.value)
    if rule.segment_max_ms:
        _warn_of_a_short_cap(rule.segment_max_ms, section, "segment_max", merged)
    name, checked = section.partition(":")[2], _checked_bounds(bounds, section, merged)
    return Rule(name, checked, rule.topics, rule.extend_max, rule.segment_max_ms or cap_ms, rule.tenants)


def _warn_of_a_short_cap(cap_ms: float, section: str, key: str, merged: Merged) -> None:
    _warn_of_a_likely_wrong_unit(_Bound("cap", section, key, Retention(cap_ms)), merged)


def _checked_bounds(bounds: dict[str, _Bound], section: str, merged: Merged) -> Bounds:
    """Report bounds that are out of order, at most once on each key that this section sets itself."""

    def describe(bound: _Bound, blamed: _Bound) -> str:
        name = bound.key if bound.section == section else f"the inherited {bound.key}"
        if bound is blamed:
            return f"{name} ({bound.value})"
        if merged.has(bound.section, bound.key):
            return f"{name} ({bound.value}, {merged.origin(bound.section, bound.key)})"
        return f"{name} ({bound.value}, the default)"

    valid = [bound for bound in bounds.values() if merged.valid(bound.section, bound.key)]
    own = [bound for bound in valid if bound.section == section and merged.has(section, bound.key)]
    for bound in own:
        _warn_of_a_likely_wrong_unit(bound, merged)
    optimal = bounds.get("optimal")
    reported: list[_Bound] = []
    # The pair of min and max goes first, since a conflict between those two explains the others.
    for low, high in sorted(combinations(valid, 2), key=lambda pair: optimal in pair):
        blamed, other = (low, high) if low in own else (high, low)
        if low.value > high.value and blamed in own and blamed not in reported:
            reported.append(blamed)
            other_key = other.key if other.section == section else f"{other.role} in [{section}]"
            fix = "change one of them" if other in own else f"set {other_key} too"
            message = f"{describe(low, blamed)} is above {describe(high, blamed)}; {fix}"
            merged.problems.error(merged.origin(section, blamed.key), message)
    return Bounds(bounds["min"].value, optimal.value if optimal else None, bounds["max"].value)


def _warn_of_a_likely_wrong_unit(bound: _Bound, merged: Merged) -> None:
    if bound.value.ms >= HOUR:
        return
    entry = merged.entries[bound.section, bound.key]
    text = entry.value.strip()
    if is_bare(text):
        message = f"{text} is milliseconds, so only {bound.value}; add a unit if you mean another"
        merged.problems.warn(entry.origin, f"{bound.key}: {message}")
    elif re.fullmatch(r"[0-9.]+\s*m", text):
        message = f"{text} is minutes, not months; write min if you mean that"
        merged.problems.warn(entry.origin, f"{bound.key}: {message}")


def _warn_of_shadowed_patterns(rules: tuple[Rule, ...], merged: Merged) -> None:
    """The first match wins, so a rule for `events.*` leaves nothing to a later one for `events.acme.*`."""
    first_rules: dict[str, str] = {}
    for rule in rules:
        for pattern in rule.patterns:
            covering = (pattern, *(f"{pattern[:end]}*" for end in range(len(pattern) + 1)))
            if earlier := next((first_rules[glob] for glob in covering if glob in first_rules), None):
                message = f"{pattern} never applies, since [rule:{earlier}] matches first; move this rule up"
                merged.problems.warn(merged.origin(f"rule:{rule.name}", "topics"), message)
        for pattern in () if rule.tenants else rule.patterns:
            first_rules.setdefault(pattern, rule.name)


def _warn_of_shadowed_tenants(rules: tuple[Rule, ...], merged: Merged) -> None:
    first_rules: dict[str, str] = {}
    for rule in rules:
        for tenant in rule.tenants:
            if earlier := first_rules.get(tenant):
                message = f"[rule:{earlier}] takes the lane topics of {tenant} first; move this rule up"
                merged.problems.warn(merged.origin(f"rule:{rule.name}", "tenants"), message)
            elif not rule.patterns:
                first_rules[tenant] = rule.name
