"""Which audit lines a reader wants."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from elman.audit.record import AuditRecord
from elman.policy.actions import EXEMPTION_ACTIONS, Action
from elman.policy.rules import first_match, has_words, is_pattern, lane_topics, tenant_of

_GLOB_PARTS = re.compile(r"\[[^]]+\]|.")
_PLAIN_TEXT = re.compile(r"[A-Za-z0-9._-]*")


@dataclass(frozen=True)
class AuditFilter:
    """A line passes if it meets every condition that is set.

    A line about an exemption counts as a line about each topic that its pattern covers.
    """

    topics: tuple[str, ...] = ()
    """Names or patterns, of which one must match."""
    since_ms: int | None = None
    reasons: tuple[str, ...] = ()
    """These are compared with both the line's reason and its hold."""
    actions: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    """Whole ids, or their first characters."""
    until_ms: int | None = None
    """Lines of this time and later are left out."""
    tenants: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    """Each is a pattern, or text that the topic's name must contain in any case."""
    summaries: bool = True

    def passes(self, record: AuditRecord) -> bool:
        return (
            self.overlaps(record.at_ms, record.at_ms)
            and (not self.reasons or record.reason in self.reasons or record.hold in self.reasons)
            and (not self.actions or record.action in self.actions)
            and (not self.ids or record.id.startswith(self.ids))
            and (self.summaries or record.action != Action.SUMMARY)
            and self.takes(record.topic or "", record.tenant, is_exemption=record.action in EXEMPTION_ACTIONS)
        )

    def select(self, lines: Iterable[bytes], cluster_id: str | None) -> Iterator[tuple[AuditRecord, int]]:
        """The readable lines that are about this cluster and pass, each parsed and with its size in bytes."""
        for line in lines:
            record = AuditRecord.from_line(line)
            if record and record.is_about(cluster_id) and self.passes(record):
                yield record, len(line)

    def overlaps(self, oldest_ms: int, newest_ms: int) -> bool:
        """Whether a line from this stretch of time may pass."""
        is_too_old = self.since_ms is not None and newest_ms < self.since_ms
        return not (is_too_old or (self.until_ms is not None and oldest_ms >= self.until_ms))

    def takes(self, topic: str, tenant: str | None = None, *, is_exemption: bool = False) -> bool:
        """Whether a line about this topic, or about this tenant as a whole, may pass."""
        is_glob = is_exemption and is_pattern(topic)
        is_covered = is_glob and any(fnmatchcase(name, topic) for name in self.topics)
        if self.topics and not (is_covered or first_match(self.topics, topic)):
            return False
        if self.tenants and not (self._has_tenant(topic) if is_glob else self._is_of_tenant(topic, tenant)):
            return False
        return has_words(topic, self.words)

    def may_pass(self, line: bytes) -> bool:
        """A look at the line's bytes, which spares most lines the parsing. False is always right."""
        return all(any(map(line.__contains__, choice)) for choice in self._required_bytes)

    def may_pass_at(self, at_ms: int, line: bytes) -> bool:
        return self.overlaps(at_ms, at_ms) and self.may_pass(line)

    @cached_property
    def _required_bytes(self) -> list[list[bytes]]:
        """A line that passes has one of each list. JSON would escape a text that is not plain."""
        choices = [self.ids, self.actions, self.reasons]
        choices += [(*names, "exempt_") for names in (self.tenants, self.topics) if names]
        plain = (choice for choice in choices if choice and all(map(_PLAIN_TEXT.fullmatch, choice)))
        return [[text.encode() for text in choice] for choice in plain]

    def _is_of_tenant(self, topic: str, tenant: str | None) -> bool:
        return (tenant or tenant_of(topic)) in self.tenants

    def _has_tenant(self, pattern: str) -> bool:
        return any(_may_cover(pattern, tenant) for tenant in self.tenants)


def _may_cover(pattern: str, tenant: str) -> bool:
    """Whether the pattern can match a topic of the tenant.

    `*.acme.*` could match a stream called `x.acme.y` of any tenant, and is taken to mean acme alone.
    """
    *prefixes, others = lane_topics(tenant, "")
    parts = _GLOB_PARTS.findall(pattern)
    for length in range(1, len(parts) + 1):
        head, rest = "".join(parts[:length]), "".join(parts[length:])
        fits_a_stream = "." not in rest or f"{tenant}." in head
        if fits_a_stream and any(fnmatchcase(prefix, head) for prefix in prefixes):
            return True
    return fnmatchcase(others, pattern)
