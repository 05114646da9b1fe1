"""Finds the rules, patterns and tenants of a policy that match no topic, which is how a typo shows."""

import difflib
import fnmatch
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from elman.config.model import Config
from elman.policy.rules import Policy, Rule, is_internal, tenant_of
from elman.sweep.report import Report
from elman.text import some_of

_SPELLING = "Check the spelling; patterns are globs, and case matters"
_MAX_NAMED = 10


@dataclass(frozen=True, slots=True)
class Mismatch:
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.message}. {self.remedy}."


def find_mismatches(config: Config, listed: Sequence[str]) -> list[Mismatch]:
    policy, topics = config.policy, [topic for topic in listed if not is_internal(topic)]
    by_tenant: dict[str | None, list[str]] = {}
    for topic in topics if any(rule.tenants for rule in policy.rules) else ():
        by_tenant.setdefault(tenant_of(topic), []).append(topic)
    found: list[Mismatch] = []
    for rule in policy.rules:
        in_reach = [topic for name in rule.tenants for topic in by_tenant.get(name, ())]
        found += _unmatched_tenants(config, rule, by_tenant)
        if in_reach or not rule.tenants:
            found += _unmatched_topics(config, rule, in_reach or topics)
    if unmatched := [glob for glob in policy.exclude if not fnmatch.filter(topics, glob)]:
        where = f"exclude ({config.origin('elman', 'exclude')})"
        found.append(Mismatch(f"{where}: no topic matches {some_of(unmatched, _MAX_NAMED)}", _SPELLING))
    return found


def with_mismatches(report: Report, config: Config) -> Report:
    warnings = map(str, find_mismatches(config, report.listing.topics))
    return replace(report, warnings=(*report.warnings, *warnings))


def _unmatched_tenants(
    config: Config, rule: Rule, by_tenant: dict[str | None, list[str]]
) -> Iterator[Mismatch]:
    if absent := [name for name in rule.tenants if name not in by_tenant]:
        others = [name for name in by_tenant if name and name not in rule.tenants]
        similar = difflib.get_close_matches(absent[0], others, n=1, cutoff=0.7)
        remedy = "Check the spelling; case matters"
        remedy += f". There is a tenant {similar[0]}" if similar else ""
        where = _where(config, rule, "tenants")
        yield Mismatch(f"{where}: no topic is of tenant {some_of(absent, _MAX_NAMED)}", remedy)


def _unmatched_topics(config: Config, rule: Rule, in_reach: Sequence[str]) -> Iterator[Mismatch]:
    key = "topics" if rule.patterns else "tenants"
    where, policy = _where(config, rule, key), config.policy
    matched = {glob: fnmatch.filter(in_reach, glob) for glob in rule.patterns}
    if unmatched := [glob for glob, topics in matched.items() if not topics]:
        whose = " of its tenants" if rule.tenants else ""
        yield Mismatch(f"{where}: no topic{whose} matches {some_of(unmatched, _MAX_NAMED)}", _SPELLING)
    named = [topic for topics in matched.values() for topic in topics] if rule.patterns else in_reach
    # The config's own warning about a shadowed rule says the same, and names the rule that wins.
    is_warned_of = any(config.has_warning_at(origin) for origin in _selector_origins(config, rule))
    if named and not is_warned_of and not _governs_any(policy, rule, named):
        takers = "exclude or an earlier rule" if rule.patterns else "lanes, exclude or an earlier rule"
        message = f"{where} governs no topic: {takers} takes all that it matches"
        yield Mismatch(message, "Move it up, or remove it; the first match wins")


def _governs_any(policy: Policy, rule: Rule, topics: Sequence[str]) -> bool:
    return any(policy.rule_for(topic) is rule for topic in topics)


def _selector_origins(config: Config, rule: Rule) -> list[str]:
    return [config.origin(f"rule:{rule.name}", key) for key in ("topics", "tenants")]


def _where(config: Config, rule: Rule, key: str) -> str:
    return f"[rule:{rule.name}] ({config.origin(f'rule:{rule.name}', key)})"
