"""The validated configuration."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from elman.config.address import Address
from elman.config.connection import Connection
from elman.config.log_settings import LoggingSettings
from elman.config.sections import BOUND_KEYS, sections_of
from elman.config.sizes import MIB
from elman.config.watch import Watched
from elman.policy.durations import DAY, SECOND
from elman.policy.guard import GuardSettings
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_RULE, Policy, ResetTo

DEFAULT = "default"
"""The origin of a value that nothing set."""


@dataclass(frozen=True, slots=True)
class ElmanSettings:
    interval_ms: int = 10 * SECOND
    dry_run: bool = False
    group: str = "elman"
    cluster_id: str | None = None
    state_dir: Path = Path("/var/lib/elman")
    node_id: str | None = None


@dataclass(frozen=True, slots=True)
class AuditSettings:
    max_bytes: int = 20 * MIB
    keep: int = 20
    topic_retention: Retention = field(default=Retention(365 * DAY))


@dataclass(frozen=True, slots=True)
class MetricsSettings:
    max_topics: int = 1000


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    role: Literal["read", "write"]
    secret: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class AdminSettings:
    admin_address: Address = field(default=Address("127.0.0.1", 8950))
    metrics_address: Address | None = None
    admin_remote: bool = False
    allowed_hosts: tuple[str, ...] = ()
    """In lower case, with no port."""
    tokens: tuple[Token, ...] = ()


@dataclass(frozen=True, slots=True)
class Config:
    policy: Policy = field(default_factory=Policy)
    guard: GuardSettings = field(default_factory=GuardSettings)
    connection: Connection = field(default_factory=Connection)
    elman: ElmanSettings = field(default_factory=ElmanSettings)
    audit: AuditSettings = field(default_factory=AuditSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
    admin: AdminSettings = field(default_factory=AdminSettings)
    logging: LoggingSettings = field(default_factory=LoggingSettings)
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    empty_files: tuple[Path, ...] = ()
    """Files that held no setting at all, as a file does for a moment while it is rewritten."""
    watched: Watched = field(default_factory=Watched)
    origins: Mapping[str, str] = field(default_factory=dict, compare=False)
    """By `section.key`, for each value that is not a default."""

    def origin(self, section: str, key: str) -> str:
        """Where a value came from: `elman.conf:4`, a variable, a flag or `default`."""
        return self.origins.get(f"{section}.{key}", DEFAULT)

    def rule_origins(self, rule_name: str) -> dict[str, str]:
        """The origins of `topics` (`lanes` for the default rule), `min`, `optimal` and `max`."""
        section, keys = BOUND_KEYS[self.policy.mode]
        roles = ("min", "optimal", "max")
        inherited = {role: self.origin(section, keys.get(role, role)) for role in roles}
        if rule_name == DEFAULT_RULE:
            return {"lanes": self.origin("elman", "lanes")} | inherited
        own = {role: self.origins.get(f"rule:{rule_name}.{role}", inherited[role]) for role in roles}
        return {"topics": self.origin(f"rule:{rule_name}", "topics")} | own

    @property
    def policy_hash(self) -> str:
        """Equal for configurations that treat every topic alike, however they are written."""
        policy = self.policy
        rules = [
            (rule.name, sorted(set(rule.patterns)), str(rule.bounds))
            for rule in (policy.default, *policy.rules)
        ]
        guard = asdict(self.guard) | {"ignore_groups": sorted(set(self.guard.ignore_groups))}
        meaning = [rules, sorted(policy.lanes), sorted(set(policy.exclude)), guard]
        # The default adds nothing, so that nodes of every release agree on an unchanged config.
        if policy.reset_to is not ResetTo.OPTIMAL:
            meaning.append(policy.reset_to.value)
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:12]

    def redacted(self) -> dict[str, str]:
        """Every effective value in words, by `section.key`. An unset one is empty."""
        return {f"{name}.{key}": text for name, keys in self.sections().items() for key, text in keys.items()}

    def sections(self) -> dict[str, dict[str, str]]:
        """The same as `redacted`, by section and then by key."""
        return sections_of(self)
