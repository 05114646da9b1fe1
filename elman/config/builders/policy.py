"""Builds the policy, and checks that its bounds agree with each other."""

import re
from dataclasses import dataclass
from itertools import combinations

from elman.config.model import DEFAULT
from elman.config.problems import Problems
from elman.config.schema import RuleSection, Settings
from elman.config.sections import BOUND_KEYS
from elman.config.sources.merge import Merged
from elman.policy.durations import HOUR, is_bare
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_RULE, Bounds, Mode, Policy, ResetTo, Rule


@dataclass(frozen=True, slots=True)
class _Bound:
    section: str
    key: str
    value: Retention


def build_policy(settings: Settings, merged: Merged, problems: Problems) -> Policy:
    mode = _mode(settings, merged, problems)
    section, keys = BOUND_KEYS[mode]
    source = settings.kafka if mode is Mode.RESET else settings.kafka_sanity
    inherited = {role: _Bound(section, key, getattr(source, role)) for role, key in keys.items()}
    default = Rule(DEFAULT_RULE, _checked(inherited, section, merged, problems))
    rules = tuple(_rule(name, rule, inherited, merged, problems) for name, rule in settings.rule.items())
    _warn_of_shadows(rules, merged, problems)
    if not settings.elman.lanes and not rules:
        problems.warn(
            merged.origin("elman", "lanes"), "lanes is none and there is no rule, so no topic is managed"
        )
    reset_to = ResetTo(settings.elman.reset_to or ResetTo.OPTIMAL)
    if mode is Mode.CLAMP and reset_to is ResetTo.LAST_GOOD:
        message = "reset_to: clamp mode goes to the nearest bound instead; remove it, or set mode=reset"
        problems.warn(merged.origin("elman", "reset_to"), message)
        reset_to = ResetTo.OPTIMAL
    return Policy(default, rules, settings.elman.lanes, settings.elman.exclude, reset_to)


def _mode(settings: Settings, merged: Merged, problems: Problems) -> Mode:
    written = {
        mode: [(section, key) for key in keys.values() if merged.has(section, key)]
        for mode, (section, keys) in BOUND_KEYS.items()
    }
    inferred = Mode.CLAMP if "kafka:sanity" in merged.sections and not written[Mode.RESET] else Mode.RESET
    mode = Mode(settings.elman.mode or inferred)
    if not merged.valid("elman", "mode"):
        return mode
    if mode is Mode.CLAMP and not settings.elman.mode and not merged.has("elman", "lanes"):
        problems.warn(
            merged.sections["kafka:sanity"],
            "these bounds apply to the received, events and others lanes, while a Receiver's are for "
            "received.* alone; set lanes in [elman] to say which you mean",
        )
    if unused := written[Mode.RESET if mode is Mode.CLAMP else Mode.CLAMP]:
        section, keys = BOUND_KEYS[mode]
        why = merged.origin("elman", "mode") if settings.elman.mode else "[kafka] sets a bound"
        message = f"{mode} mode ({why}) does not use {', '.join(key for _, key in unused)}"
        remedy = f"its bounds are {', '.join(keys.values())} in [{section}]"
        if written[mode]:
            problems.warn(merged.origin(*unused[0]), f"{message}; {remedy}")
        else:
            problems.error(merged.origin(*unused[0]), f"{message} and would run on defaults; {remedy}")
    return mode


def _rule(
    name: str, rule: RuleSection, inherited: dict[str, _Bound], merged: Merged, problems: Problems
) -> Rule:
    section = f"rule:{name}"
    if not rule.topics and merged.valid(section, "topics"):
        problems.error(
            merged.sections.get(section, section), f"[{section}] names no topics; add topics=PATTERN"
        )
    if rule.optimal and "optimal" not in inherited:
        message = "optimal: clamp mode has no optimal value; remove it, or set mode=reset in [elman]"
        problems.error(merged.origin(section, "optimal"), message)
    bounds = {
        role: _Bound(section, role, getattr(rule, role) or bound.value)
        if merged.has(section, role)
        else bound
        for role, bound in inherited.items()
    }
    return Rule(name, _checked(bounds, section, merged, problems), rule.topics)


def _checked(bounds: dict[str, _Bound], section: str, merged: Merged, problems: Problems) -> Bounds:
    def describe(bound: _Bound, here: _Bound) -> str:
        origin = merged.origin(bound.section, bound.key)
        where = "" if bound is here else ", the default" if origin == DEFAULT else f", {origin}"
        return f"{'' if bound.section == section else 'the inherited '}{bound.key} ({bound.value}{where})"

    valid = [bound for bound in bounds.values() if merged.valid(bound.section, bound.key)]
    own = [bound for bound in valid if bound.section == section and merged.has(section, bound.key)]
    for bound in own:
        _warn_of_a_likely_slip(bound, merged, problems)
    reported: list[_Bound] = []
    for low, high in sorted(combinations(valid, 2), key=lambda pair: bounds.get("optimal") in pair):
        here = low if low in own else high
        if low.value > high.value and here in own and here not in reported:
            reported.append(here)
            other = high if here is low else low
            remedy = "change one of them" if other in own else f"set {_key_in(section, other, bounds)} too"
            message = f"{describe(low, here)} is above {describe(high, here)}; {remedy}"
            problems.error(merged.origin(section, here.key), message)
    optimal = bounds.get("optimal")
    return Bounds(bounds["min"].value, optimal.value if optimal else None, bounds["max"].value)


def _key_in(section: str, bound: _Bound, bounds: dict[str, _Bound]) -> str:
    role = next(role for role, candidate in bounds.items() if candidate is bound)
    return bound.key if bound.section == section else f"{role} in [{section}]"


def _warn_of_a_likely_slip(bound: _Bound, merged: Merged, problems: Problems) -> None:
    entry = merged.entries[bound.section, bound.key]
    text = entry.value.strip()
    if bound.value.ms >= HOUR:
        return
    if is_bare(text):
        message = f"{text} is milliseconds, so only {bound.value}; add a unit if you mean another"
        problems.warn(entry.origin, f"{bound.key}: {message}")
    elif re.fullmatch(r"[0-9.]+\s*m", text):
        problems.warn(entry.origin, f"{bound.key}: {text} is minutes, not months; write min if you mean that")


def _warn_of_shadows(rules: tuple[Rule, ...], merged: Merged, problems: Problems) -> None:
    """The first match wins, so `events.*` above `events.acme.*` leaves the second rule nothing."""
    prefixes: dict[str, str] = {}
    for rule in rules:
        for pattern in rule.patterns:
            covering = (pattern, *(f"{pattern[:end]}*" for end in range(len(pattern) + 1)))
            if earlier := next((prefixes[glob] for glob in covering if glob in prefixes), None):
                message = f"{pattern} never applies, since [rule:{earlier}] matches first; move this rule up"
                problems.warn(merged.origin(f"rule:{rule.name}", "topics"), message)
        for pattern in rule.patterns:
            prefixes.setdefault(pattern, rule.name)
