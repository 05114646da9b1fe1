"""Every section and key of the configuration, and the `Config` that holds their effective values.

To add a key, add a `key()` field to its section's class. To add a section, declare its class with `@_section`
and give `Config` a field of that type. Then describe it in docs/configuration.md. The order of the classes
and of their fields is the order of `elman config show`.

A class named `...Section` is only the input of a builder, which checks its keys against each other and
makes another object of them. `Config` holds instances of the other classes.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, TypeVar, dataclass_transform, get_args

from elman.config import log_values, values
from elman.config.address import Address
from elman.config.connection import PROTOCOLS, TLS_VERSIONS, Connection
from elman.config.keys import KeyGroup, key
from elman.config.log_values import DATE_FORMAT, LINE_FORMAT, SyslogAddress
from elman.config.problems import IgnoredSection, Problem
from elman.config.sizes import KIB, MIB, format_exact_size
from elman.config.watch import Watched
from elman.logins.login import Kind
from elman.logins.registry import LOGIN_KEYS, MECHANISMS
from elman.policy.actions import Action
from elman.policy.adjust.settings import ExtendSettings, ShrinkSettings
from elman.policy.durations import DAY, HOUR, SECOND, format_duration
from elman.policy.guard import GuardSettings
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_BOUNDS, DEFAULT_RULE, LANES, Mode, Policy, ResetTo
from elman.policy.watch.settings import RiskKind, WatchSettings

T = TypeVar("T")
TokenRole = Literal["read", "write"]
NotifyFormat = Literal["json", "slack", "apprise"]

DEFAULT = "default"
"""The origin of a value that nothing set."""
SYSTEM_STATE_DIR = Path("/var/lib/elman")
JAVA_HOSTNAME_KEY = "ssl.endpoint.identification.algorithm"
KEY_GROUPS: dict[type, KeyGroup] = {}
"""The keys of each class below, in the order of declaration."""

_CONNECTION = Connection()
_GUARD = GuardSettings()
_WATCH = WatchSettings()
_EXTEND = ExtendSettings()
_SHRINK = ShrinkSettings()


@dataclass_transform(frozen_default=True)
def _section(name: str, *, held_as: str | None, needs_restart: bool = False) -> Callable[[type[T]], type[T]]:
    """Make a class a frozen dataclass, and enter its keys in `KEY_GROUPS`. See `KeyGroup.held_as`."""

    def declare(cls: type[T]) -> type[T]:
        cls = dataclass(frozen=True, slots=True)(cls)
        KEY_GROUPS[cls] = KeyGroup.of(name, cls, held_as, needs_restart)
        return cls

    return declare


@_section("kafka", held_as="connection", needs_restart=True)
class ConnectionSection:
    """Here and in the next sections, the aliases are the names that Java, librdkafka and aiokafka use."""

    bootstrap_servers: tuple[str, ...] = key(
        values.servers,
        _CONNECTION.bootstrap_servers,
        aliases=("bootstrap.servers", "metadata.broker.list"),
        distinctive=True,
    )
    security_protocol: str = key(
        values.choice(*PROTOCOLS),
        _CONNECTION.security_protocol,
        aliases=("security.protocol",),
    )
    sasl_mechanism: str | None = key(
        values.choice(*MECHANISMS),
        None,
        optional=True,
        aliases=("sasl.mechanism", "sasl.mechanisms", "sasl_mechanisms"),
    )


def _login_fields() -> Iterator[tuple[str, object]]:
    for name, declared in LOGIN_KEYS.items():
        common = {"optional": True, "shared": declared.shared}
        parse = values.path if declared.kind is Kind.FILE else values.one_line
        is_secret = declared.kind is Kind.SECRET
        yield name, key(parse, None, secret=is_secret, aliases=declared.aliases, **common)
        if is_secret:
            aliases = tuple(f"{alias}_file" for alias in declared.aliases if "." not in alias)
            yield f"{name}_file", key(values.path, None, file_of=name, aliases=aliases, **common)


_LOGIN_FIELDS = dict(_login_fields())
LoginSection: type = _section("kafka", held_as="connection.login_settings", needs_restart=True)(
    type("LoginSection", (), _LOGIN_FIELDS | {"__annotations__": dict.fromkeys(_LOGIN_FIELDS, object)})
)
"""The keys that the classes in `elman.logins.mechanisms` declare."""


@_section("kafka", held_as="connection", needs_restart=True)
class TlsSection:
    ssl_cafile: Path | None = key(
        values.path, None, optional=True, aliases=("ssl.ca.location", "ssl_ca_location")
    )
    ssl_certfile: Path | None = key(
        values.path, None, optional=True, aliases=("ssl.certificate.location", "ssl_certificate_location")
    )
    ssl_keyfile: Path | None = key(
        values.path, None, optional=True, aliases=("ssl.key.location", "ssl_key_location")
    )
    ssl_key_password: str | None = key(
        values.one_line, None, optional=True, secret=True, aliases=("ssl.key.password", "ssl_password")
    )
    ssl_key_password_file: Path | None = key(values.path, None, optional=True, file_of="ssl_key_password")
    ssl_check_hostname: bool = key(values.hostname_check, True, aliases=(JAVA_HOSTNAME_KEY,))
    ssl_truststore: Path | None = key(
        values.path, None, optional=True, shared=True, aliases=("ssl.truststore.location",)
    )
    ssl_truststore_password: str | None = key(
        values.one_line, None, optional=True, secret=True, shared=True, aliases=("ssl.truststore.password",)
    )
    ssl_truststore_password_file: Path | None = key(
        values.path, None, optional=True, shared=True, file_of="ssl_truststore_password"
    )
    ssl_keystore: Path | None = key(
        values.path, None, optional=True, shared=True, aliases=("ssl.keystore.location",)
    )
    ssl_keystore_password: str | None = key(
        values.one_line, None, optional=True, secret=True, shared=True, aliases=("ssl.keystore.password",)
    )
    ssl_keystore_password_file: Path | None = key(
        values.path, None, optional=True, shared=True, file_of="ssl_keystore_password"
    )
    ssl_protocols: tuple[str, ...] = key(
        values.tls_versions, TLS_VERSIONS, optional=True, shared=True, aliases=("ssl.enabled.protocols",)
    )


@_section("kafka", held_as=None)
class OtherClientsSection:
    """Each of these stands for other keys, which `borrowed.py` fills in before anything is parsed."""

    command_config: Path | None = key(
        values.path,
        None,
        optional=True,
        shared=True,
        distinctive=True,
        aliases=("command.config", "command-config"),
    )
    sasl_jaas_config: str | None = key(
        str, None, optional=True, secret=True, shared=True, aliases=("sasl.jaas.config",)
    )


CONNECTION_GROUPS = [
    KEY_GROUPS[one] for one in (ConnectionSection, LoginSection, TlsSection, OtherClientsSection)
]


@_section("kafka", held_as="policy.default.bounds")
class ResetBoundsSection:
    min: Retention = key(values.minimum, DEFAULT_BOUNDS.min, name="retention.ms_min", distinctive=True)
    optimal: Retention | None = key(
        values.optimal, DEFAULT_BOUNDS.optimal, name="retention.ms_optimal", distinctive=True
    )
    max: Retention = key(values.maximum, DEFAULT_BOUNDS.max, name="retention.ms_max", distinctive=True)


@_section("kafka", held_as="policy.default")
class SegmentSection:
    segment_max_ms: float = key(
        values.segment_cap,
        math.inf,
        name="segment.ms_max",
        show=values.show_cap,
        optional=True,
        distinctive=True,
    )


@_section("kafka:sanity", held_as="policy.default.bounds")
class ClampBoundsSection:
    min: Retention = key(values.minimum, Retention(12 * HOUR), name="min.retention.ms", distinctive=True)
    max: Retention = key(values.maximum, DEFAULT_BOUNDS.max, name="max.retention.ms", distinctive=True)


GLOBAL_BOUNDS = {Mode.RESET: KEY_GROUPS[ResetBoundsSection], Mode.CLAMP: KEY_GROUPS[ClampBoundsSection]}
"""The keys that hold the global bounds in each mode."""


@_section("elman", held_as="policy")
class PolicySection:
    mode: Mode | None = key(values.choice(*Mode), None, optional=True)
    lanes: tuple[str, ...] = key(values.lanes, LANES, show=values.show_or_none, distinctive=True)
    exclude: tuple[str, ...] = key(values.topic_patterns, (), distinctive=True)
    reset_to: ResetTo = key(values.choice(*ResetTo), ResetTo.OPTIMAL, optional=True, distinctive=True)


@_section("elman", held_as="elman")
class ElmanSettings:
    interval_ms: int = key(
        values.duration(100, 365 * DAY), 10 * SECOND, name="interval", show=format_duration
    )
    dry_run: bool = key(values.boolean, False, distinctive=True)
    group: str = key(values.name, "elman", needs_restart=True)
    cluster_id: str | None = key(values.name, None, optional=True, needs_restart=True)
    state_dir: Path = key(values.path, SYSTEM_STATE_DIR, optional=True, needs_restart=True)
    node_id: str | None = key(values.name, None, optional=True, needs_restart=True)


@_section("rule", held_as=None)
class RuleSection:
    topics: tuple[str, ...] = key(values.topic_patterns, ())
    tenants: tuple[str, ...] = key(values.tenants, ())
    min: Retention | None = key(values.minimum, None)
    optimal: Retention | None = key(values.optimal, None)
    max: Retention | None = key(values.maximum, None)
    extend_max: Retention | None = key(values.maximum, None, optional=True)
    segment_max_ms: float | None = key(
        values.segment_cap, None, name="segment_max", show=values.show_cap, optional=True
    )


@_section("guard", held_as="guard")
class GuardSection:
    """The keys for the fields of `GuardSettings`, which is in `policy` and so cannot declare them itself."""

    enabled: bool = key(values.boolean, _GUARD.enabled)
    unread_age_ms: int = key(
        values.duration(0, 3650 * DAY),
        _GUARD.unread_age_ms,
        name="unread_age",
        show=format_duration,
        distinctive=True,
    )
    ignore_groups: tuple[str, ...] = key(values.items, _GUARD.ignore_groups, distinctive=True)
    accept_loss_until_ms: int | None = key(
        values.moment,
        None,
        name="accept_loss_until",
        show=values.show_moment,
        optional=True,
        distinctive=True,
    )


@_section("watch", held_as="watch")
class WatchSection:
    """The keys for the fields of `WatchSettings`."""

    enabled: bool = key(values.boolean, _WATCH.enabled)
    unread_at: float = key(values.percentage, _WATCH.unread_at, show=values.show_percentage, distinctive=True)
    disk_at: float = key(values.percentage, _WATCH.disk_at, show=values.show_percentage, distinctive=True)
    warn_of: tuple[RiskKind, ...] = key(
        values.risks, _WATCH.warn_of, show=values.show_or_none, distinctive=True
    )


@_section("extend", held_as="extend")
class ExtendSection:
    """The keys for the fields of `ExtendSettings`."""

    enabled: bool = key(values.boolean, _EXTEND.enabled)
    max: Retention | None = key(values.maximum, None, optional=True)
    groups: tuple[str, ...] = key(values.group_patterns, _EXTEND.groups)
    disk_limit: float = key(values.percentage, _EXTEND.disk_limit, show=values.show_percentage)


@_section("shrink", held_as="shrink")
class ShrinkSection:
    """The keys for the fields of `ShrinkSettings`."""

    enabled: bool = key(values.boolean, _SHRINK.enabled)
    above: float = key(values.percentage, _SHRINK.above, show=values.show_percentage)
    to: float = key(values.percentage, _SHRINK.to, show=values.show_percentage)
    settle_ms: int = key(values.duration(SECOND, DAY), _SHRINK.settle_ms, name="settle", show=format_duration)


@_section("audit", held_as="audit")
class AuditSettings:
    max_bytes: int = key(values.size(KIB), 20 * MIB, name="max_size", show=format_exact_size)
    keep: int = key(values.count(1), 20)
    topic_retention: Retention = key(values.maximum, Retention(365 * DAY))


@_section("notify", held_as=None)
class NotifySection:
    url: str | None = key(values.one_line, None, optional=True, secret=True)
    url_file: Path | None = key(values.path, None, optional=True, file_of="url")
    format: NotifyFormat = key(values.beside_a_url(values.choice(*get_args(NotifyFormat))), "json")
    on: tuple[Action, ...] = key(
        values.beside_a_url(values.actions), (Action.HOLD, Action.RISK, Action.LOST, Action.ADJUST)
    )


@dataclass(frozen=True, slots=True)
class NotifyTarget:
    name: str
    url: str = field(repr=False)
    format: NotifyFormat
    on: tuple[Action, ...]


@_section("metrics", held_as="metrics")
class MetricsSettings:
    max_topics: int = key(values.count(0), 1000)


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    role: TokenRole
    secret: str = field(repr=False)


@_section("admin", held_as="admin")
class AdminSettings:
    admin_address: Address = key(
        values.listener, Address("127.0.0.1", 8950), needs_restart=True, distinctive=True
    )
    admin_remote: bool = key(values.boolean, False, distinctive=True)
    metrics_address: Address | None = key(values.listener, None, optional=True, needs_restart=True)
    allowed_hosts: tuple[str, ...] = key(values.host_names, ())
    """Each is in lower case and has no port."""
    tokens: tuple[Token, ...] = ()


@_section("token", held_as=None)
class TokenSection:
    role: TokenRole | None = key(values.choice(*get_args(TokenRole)), None)
    file: Path | None = key(values.path, None, optional=True)


@_section("logging", held_as="logging")
class LoggingSettings:
    """The logging sections have asab's keys."""

    level: str = key(log_values.level, "INFO")
    verbose: bool = key(values.boolean, False)
    format: str = key(values.choice("text", "json"), "text")
    app_name: str = key(values.name, "elman")
    sd_id: str = key(values.name, "sd")
    levels: tuple[tuple[str, str], ...] = key(log_values.levels, (), show=log_values.show_levels)
    """Each is a logger's name and its level."""
    console: "LogConsole" = field(default_factory=lambda: LogConsole())
    file: "LogFile | None" = None
    """None unless `path` is set."""
    syslog: "Syslog | None" = None
    """None unless it is enabled."""


@_section("logging:console", held_as="logging.console")
class LogConsole:
    enabled: bool = key(values.boolean, True)
    format: str = key(log_values.line_format, LINE_FORMAT)
    datefmt: str = key(values.one_line, DATE_FORMAT)


@_section("logging:file", held_as="logging.file")
class LogFile:
    path: Path = key(values.path, Path(), optional=True)
    format: str = key(log_values.line_format, LINE_FORMAT)
    datefmt: str = key(values.one_line, DATE_FORMAT)
    backup_count: int = key(values.count(0), 3)
    backup_max_bytes: int = key(values.size(0), 0, show=format_exact_size)
    rotate_every_ms: int | None = key(
        log_values.rotation, None, name="rotate_every", show=format_duration, optional=True
    )


@_section("logging:syslog", held_as="logging.syslog")
class Syslog:
    enabled: bool = key(values.boolean, False)
    address: SyslogAddress = key(log_values.syslog_address, SyslogAddress("unix-sendto", "/dev/log"))
    format: str = key(values.choice("3", "5", "5micro", "m", "json"), "3")


@_section("general", held_as=None)
class GeneralSection:
    include: str = key(str, "")
    """`FileReader` follows it while it reads the files, so it never reaches validation."""


@dataclass(frozen=True, slots=True)
class Config:
    policy: Policy = field(default_factory=Policy)
    guard: GuardSettings = field(default_factory=GuardSettings)
    watch: WatchSettings = field(default_factory=WatchSettings)
    extend: ExtendSettings = field(default_factory=ExtendSettings)
    shrink: ShrinkSettings = field(default_factory=ShrinkSettings)
    connection: Connection = field(default_factory=Connection)
    elman: ElmanSettings = field(default_factory=ElmanSettings)
    audit: AuditSettings = field(default_factory=AuditSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
    admin: AdminSettings = field(default_factory=AdminSettings)
    logging: LoggingSettings = field(default_factory=LoggingSettings)
    notify: tuple[NotifyTarget, ...] = ()

    warning_problems: tuple[Problem, ...] = ()
    """The warnings with their origins. `warnings` gives them as lines."""
    files: tuple[Path, ...] = ()
    client_file: Path | None = None
    """The file that `command_config` names."""
    ignored_sections: tuple[IgnoredSection, ...] = ()
    empty_files: tuple[Path, ...] = ()
    """The files that held no setting at all. A file looks like that for a moment while it is rewritten."""
    watched: Watched = field(default_factory=Watched)
    origins: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The origin of each value that is not a default, by `section.key`."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(map(str, self.warning_problems))

    @property
    def adjusts(self) -> bool:
        return self.extend.enabled or self.shrink.enabled

    def has_warning_at(self, origin: str) -> bool:
        return any(str(warning.origin) == origin for warning in self.warning_problems)

    def origin(self, section: str, key: str) -> str:
        """Where a value came from: `elman.conf:4`, a variable, a flag or `default`."""
        return self.origins.get(f"{section}.{key}", DEFAULT)

    def rule_origins(self, rule_name: str) -> dict[str, str]:
        """The origins of a rule's bounds, and of its `topics` and `tenants`, or else of `lanes`."""
        bounds = GLOBAL_BOUNDS[self.policy.mode]
        inherited = dict.fromkeys(("min", "optimal", "max"), DEFAULT)
        inherited |= {role: self.origin(bounds.section, bound.name) for role, bound in bounds.keys.items()}
        if rule_name == DEFAULT_RULE:
            return {"lanes": self.origin("elman", "lanes")} | inherited
        own = {role: self.origins.get(f"rule:{rule_name}.{role}", inherited[role]) for role in inherited}
        section = f"rule:{rule_name}"
        selectors = {key: self.origin(section, key) for key in ("topics", "tenants")}
        return {key: origin for key, origin in selectors.items() if origin != DEFAULT} | own

    @property
    def policy_hash(self) -> str:
        """A hash of the policy, the guard and adjusting that does not depend on how they are written.

        Nodes compare it, and they may run different releases. So a key that is added to it must add nothing
        while it has its default, as `reset_to` does.
        """
        policy = self.policy
        rules = [
            (rule.name, sorted(set(rule.patterns)), str(rule.bounds))
            for rule in (policy.default, *policy.rules)
        ]
        guard = asdict(self.guard) | {"ignore_groups": sorted(set(self.guard.ignore_groups))}
        meaning = [rules, sorted(policy.lanes), sorted(set(policy.exclude)), guard]
        if policy.reset_to is not ResetTo.OPTIMAL:
            meaning.append(policy.reset_to.value)
        if any(rule.tenants for rule in policy.rules):
            meaning.append({"tenants": [sorted(rule.tenants) for rule in policy.rules]})
        meaning += _adjusting_meaning(self)
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:12]


def _adjusting_meaning(config: Config) -> list[dict[str, object]]:
    """What is turned on, and nothing for what is off."""
    extend, rules = config.extend, (config.policy.default, *config.policy.rules)
    meaning: list[dict[str, object]] = []
    if extend.enabled:
        ceilings = [str(extend.ceiling(rule)) for rule in rules]
        meaning.append({"extend": [ceilings, sorted(set(extend.groups)), extend.disk_limit]})
    if config.shrink.enabled:
        meaning.append({"shrink": asdict(config.shrink)})
    if config.policy.caps_segments:
        meaning.append({"segments": [values.show_cap(rule.segment_max_ms) for rule in rules]})
    return meaning
