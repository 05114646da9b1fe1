"""The validated configuration."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from elman.config.address import Address
from elman.config.connection import Connection
from elman.config.log_settings import LoggingSettings
from elman.config.sizes import MIB, format_size, parse_size
from elman.config.watch import Watched
from elman.policy.durations import DAY, SECOND, format_duration
from elman.policy.guard import GuardSettings
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_RULE, Bounds, Mode, Policy

REDACTED = "<redacted>"
BOUND_KEYS = {
    Mode.RESET: (
        "kafka",
        {"min": "retention.ms_min", "optimal": "retention.ms_optimal", "max": "retention.ms_max"},
    ),
    Mode.CLAMP: ("kafka:sanity", {"min": "min.retention.ms", "max": "max.retention.ms"}),
}
"""The section and the keys that hold each mode's global bounds."""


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
        return self.origins.get(f"{section}.{key}", "default")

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
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:12]

    def redacted(self) -> dict[str, str]:
        """Every effective value in words, by `section.key`. An unset one is empty."""
        return {f"{name}.{key}": text for name, keys in self.sections().items() for key, text in keys.items()}

    def sections(self) -> dict[str, dict[str, str]]:
        """The same as `redacted`, by section and then by key."""
        sections = _policy_sections(self) | _other_sections(self) | _logging_sections(self.logging)
        return {name: {key: _words(value) for key, value in keys.items()} for name, keys in sections.items()}


_Sections = dict[str, dict[str, object]]


def _policy_sections(config: Config) -> _Sections:
    policy, elman, guard = config.policy, config.elman, config.guard
    bounds_section, keys = BOUND_KEYS[policy.mode]

    def bounds(of: Bounds) -> dict[str, object]:
        return {role: getattr(of, role) for role in keys}

    connection = asdict(config.connection)
    connection |= {key: REDACTED for key in ("sasl_password", "ssl_key_password") if connection[key]}
    protocol = config.connection.security_protocol
    unused = ("" if "SASL" in protocol else "sasl", "" if protocol.endswith("SSL") else "ssl")
    sections: _Sections = {"kafka": {k: v for k, v in connection.items() if k.split("_")[0] not in unused}}
    sections.setdefault(bounds_section, {}).update(
        {keys[k]: v for k, v in bounds(policy.default.bounds).items()}
    )
    sections["elman"] = {
        "mode": policy.mode,
        "lanes": policy.lanes or "none",
        "exclude": policy.exclude,
        "interval": format_duration(elman.interval_ms),
    } | {key: value for key, value in asdict(elman).items() if key != "interval_ms"}
    for position, rule in enumerate(policy.rules, start=1):
        sections[f"rule:{rule.name}"] = {"position": position, "topics": rule.patterns, **bounds(rule.bounds)}
    until = guard.accept_loss_until_ms
    sections["guard"] = {
        "enabled": guard.enabled,
        "unread_age": format_duration(guard.unread_age_ms),
        "ignore_groups": guard.ignore_groups,
        "accept_loss_until": None if until is None else datetime.fromtimestamp(until / 1000, UTC).isoformat(),
    }
    return sections


def _other_sections(config: Config) -> _Sections:
    audit, admin = config.audit, config.admin
    keys = ("admin_address", "admin_remote", "metrics_address", "allowed_hosts")
    return {
        "audit": {
            "max_size": _size(audit.max_bytes),
            "keep": audit.keep,
            "topic_retention": audit.topic_retention,
        },
        "metrics": asdict(config.metrics),
        "admin": {key: getattr(admin, key) for key in keys},
        **{f"token:{token.name}": {"role": token.role, "file": REDACTED} for token in admin.tokens},
    }


def _logging_sections(logging: LoggingSettings) -> _Sections:
    keys = ("level", "verbose", "format", "app_name", "sd_id")
    sections: _Sections = {"logging": {key: getattr(logging, key) for key in keys}}
    sections["logging"]["levels"] = tuple(map(" ".join, logging.levels))
    if logging.console != LoggingSettings().console:
        sections["logging:console"] = asdict(logging.console)
    if file := logging.file:
        sections["logging:file"] = {
            key: value for key, value in asdict(file).items() if key != "rotate_every_ms"
        }
        sections["logging:file"]["backup_max_bytes"] = _size(file.backup_max_bytes)
        sections["logging:file"]["rotate_every"] = file.rotate_every_ms and format_duration(
            file.rotate_every_ms
        )
    if syslog := logging.syslog:
        sections["logging:syslog"] = {"enabled": True, "address": syslog.address, "format": syslog.format}
    return sections


def _size(size: int) -> str:
    """Exact, so that a small change still shows in a comparison."""
    return format_size(size) if parse_size(format_size(size)) == size else f"{size} B"


def _words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(value)
    return "" if value is None else str(value)
