"""What the leader keeps in the shared state towards its next summary, so that any later leader can write it.

An entry that cannot be understood is skipped. A report then calls that time unwatched.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from elman.cluster.codes import sendable
from elman.policy.report.day import Day, Finding, Findings
from elman.policy.report.periods import OPEN_END, Period
from elman.policy.retention import Retention
from elman.policy.rules import Bounds, Policy, Rule
from elman.state.entries import BAD_SHAPE, DAY
from elman.state.store import SharedStore
from elman.storage.compacted_topic import Entry, is_known_version

POLICY = "policy"
FINDING = "finding"


class DayStore:
    """The entries of one group of nodes."""

    def __init__(self, store: SharedStore, group: str) -> None:
        self.group = group
        self._store = store

    def day(self) -> Day | None:
        with suppress(*BAD_SHAPE):
            if entry := self._entry(DAY, self.group):
                times = int(entry["fromMs"]), int(entry["untilMs"]), int(entry["pauseMs"])
                periods = decode_periods(entry["watched"]), decode_periods(entry["looked"])
                return Day(*times, *periods)
        return None

    def put_day(self, day: Day) -> None:
        times = {"fromMs": day.from_ms, "untilMs": day.until_ms, "pauseMs": day.pause_ms}
        periods = {"watched": encode_periods(day.watched), "looked": encode_periods(day.looked)}
        self._store.put(DAY, self.group, {**times, **periods})

    def policy(self) -> Policy | None:
        """The day's policy, as far as it says which topics are managed, and within which bounds."""
        with suppress(*BAD_SHAPE):
            if entry := self._entry(POLICY, self.group):
                default, *rules = map(_decode_rule, entry["rules"])
                lanes, exclude = tuple(map(str, entry["lanes"])), tuple(map(str, entry["exclude"]))
                return Policy(default, tuple(rules), lanes, exclude)
        return None

    def has_policy(self, policy: Policy) -> bool:
        return self._entry(POLICY, self.group) == _encode_policy(policy)

    def put_policy(self, policy: Policy) -> None:
        self._store.put(POLICY, self.group, _encode_policy(policy))

    def topics_with_findings(self) -> set[str]:
        names = (name.partition(":") for name in self._store.names(FINDING))
        topics, _ = sendable([topic for group, _, topic in names if group == self.group])
        return set(topics)

    def findings(self, topic: str) -> Findings:
        """Findings that cannot be understood may be anything, so the topic then counts as unread."""
        entry = self._store.get(FINDING, f"{self.group}:{topic}")
        try:
            return decode_findings(entry or {})
        except BAD_SHAPE:
            return {Finding.UNREAD: ((0, OPEN_END),)}

    def put_findings(self, topic: str, findings: Findings) -> None:
        self._store.put(FINDING, f"{self.group}:{topic}", _shared_entry(tuple(findings.items())) or None)

    def note_deleted(self, topic: str, at_ms: int) -> None:
        """The topic loses its state, and this keeps it in the day's summary."""
        if self.day():
            self.put_findings(topic, {**self.findings(topic), Finding.DELETED: ((at_ms, at_ms + 1),)})

    def _entry(self, kind: str, name: str) -> Entry | None:
        entry = self._store.get(kind, name)
        return entry if entry and is_known_version(entry) else None


def day_stores(store: SharedStore) -> list[DayStore]:
    return [DayStore(store, group) for group in sorted(store.names(DAY))]


def encode_periods(periods: Iterable[Period]) -> list[list[int | None]]:
    return [[start, None if end == OPEN_END else end] for start, end in periods]


def decode_periods(stored: Iterable[list[int]]) -> tuple[Period, ...]:
    return tuple(sorted((int(start), OPEN_END if end is None else int(end)) for start, end in stored))


def encode_findings(findings: Findings) -> Entry:
    return {kind.value: encode_periods(periods) for kind, periods in findings.items()}


def decode_findings(entry: Entry) -> Findings:
    return {Finding(kind): decode_periods(periods) for kind, periods in entry.items() if periods}


@lru_cache(maxsize=16)
def _shared_entry(findings: tuple[tuple[Finding, tuple[Period, ...]], ...]) -> Entry:
    """One look can find the same of thousands of topics."""
    return encode_findings(dict(findings))


@lru_cache(maxsize=1)
def _encode_policy(policy: Policy) -> Entry:
    rules = [
        {
            "name": rule.name,
            "topics": list(rule.patterns),
            "minMs": rule.bounds.min.to_kafka(),
            "maxMs": rule.bounds.max.to_kafka(),
        }
        | ({"tenants": list(rule.tenants)} if rule.tenants else {})
        for rule in (policy.default, *policy.rules)
    ]
    return {"rules": rules, "lanes": sorted(policy.lanes), "exclude": sorted(policy.exclude)}


def _decode_rule(fields: Entry) -> Rule:
    bounds = Bounds(Retention.from_kafka(fields["minMs"]), None, Retention.from_kafka(fields["maxMs"]))
    patterns, tenants = tuple(map(str, fields["topics"])), tuple(map(str, fields.get("tenants", ())))
    return Rule(str(fields["name"]), bounds, patterns, tenants=tenants)
