"""Builds the settings of `[extend]` and `[shrink]`, and checks them against each other and the policy."""

from dataclasses import asdict

from elman.config.builders.validate import Validated
from elman.config.model import GLOBAL_BOUNDS, ExtendSection, ShrinkSection
from elman.config.sources.merge import Merged
from elman.config.values import show_percentage
from elman.policy.adjust.settings import ExtendSettings, ShrinkSettings
from elman.policy.rules import Policy, Rule


def build_shrink(validated: Validated, merged: Merged) -> ShrinkSettings:
    shrink = ShrinkSettings(**asdict(validated.one(ShrinkSection)))
    if shrink.to >= shrink.above and merged.valid("shrink", "to") and merged.valid("shrink", "above"):
        blamed = "to" if merged.has("shrink", "to") else "above"
        to = _described("shrink", "to", show_percentage(shrink.to), merged, is_blamed=blamed == "to")
        above = _described("shrink", "above", show_percentage(shrink.above), merged, is_blamed=blamed != "to")
        message = f"{to} is not below {above}; a shrink begins over `above`, and frees the disk down to `to`"
        merged.problems.error(merged.origin("shrink", blamed), message)
    return shrink


def build_extend(
    validated: Validated, policy: Policy, shrink: ShrinkSettings, merged: Merged
) -> ExtendSettings:
    written = validated.one(ExtendSection)
    extend = ExtendSettings(written.enabled, written.max, written.groups, written.disk_limit)
    rules = (policy.default, *policy.rules) if policy.lanes else policy.rules
    for rule in rules:
        _check_ceiling(extend, rule, policy, merged)
    if extend.enabled and shrink.enabled and extend.disk_limit <= shrink.above:
        section, key = ("extend", "disk_limit") if merged.has("extend", "disk_limit") else ("shrink", "above")
        merged.problems.warn(
            merged.origin(section, key),
            f"disk_limit in [extend] ({show_percentage(extend.disk_limit)}) is not over above in [shrink] "
            f"({show_percentage(shrink.above)}), so unread records would be given up before read ones",
        )
    return extend


def _check_ceiling(extend: ExtendSettings, rule: Rule, policy: Policy, merged: Merged) -> None:
    ceiling, bounds, is_default = extend.ceiling(rule), rule.bounds, rule is policy.default
    section, key = (f"rule:{rule.name}", "extend_max") if rule.extend_max else ("extend", "max")
    where = f"[{GLOBAL_BOUNDS[policy.mode].section}]" if is_default else f"[rule:{rule.name}]"
    fix = "raise it" if is_default or rule.extend_max else f"set extend_max in {where}"
    if not merged.has(section, key):
        if extend.enabled and bounds.optimal == ceiling:
            message = f"topics at the optimal of {where} cannot be extended, since that is their maximum too"
            merged.problems.warn(
                merged.origin("extend", "enabled"), f"{message}; set a higher max in [extend]"
            )
    elif ceiling < bounds.min and merged.valid(section, key):
        message = f"{key} ({ceiling}) is below the minimum of {where} ({bounds.min}); {fix}"
        merged.problems.error(merged.origin(section, key), message)
    elif extend.enabled and bounds.optimal and ceiling <= bounds.optimal and not rule.extend_max:
        message = f"{key} ({ceiling}) leaves no room over the optimal of {where} ({bounds.optimal}); {fix}"
        merged.problems.warn(merged.origin(section, key), message)


def _described(section: str, key: str, value: str, merged: Merged, *, is_blamed: bool) -> str:
    if is_blamed:
        return f"{key} ({value})"
    return f"{key} ({value}, {merged.origin(section, key) if merged.has(section, key) else 'the default'})"
