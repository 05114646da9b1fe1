"""Every section and key, with its type and default: the pydantic-settings model."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from elman.config import log_settings, values
from elman.config.address import Address
from elman.config.connection import Connection
from elman.config.log_settings import DATE_FORMAT, LINE_FORMAT, LogFile, SyslogAddress
from elman.config.model import AdminSettings, AuditSettings, ElmanSettings, MetricsSettings
from elman.config.sizes import KIB
from elman.policy.durations import DAY, HOUR
from elman.policy.guard import GuardSettings
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_BOUNDS, LANES, ResetTo


def _read(parse: Callable[[str], object]) -> PlainValidator:
    return PlainValidator(lambda text: parse(text))


def _optional(parse: Callable[[str], object]) -> PlainValidator:
    """An empty value means that the key is not set."""
    return PlainValidator(lambda text: parse(text) if text.strip() else None)


Flag = Annotated[bool, _read(values.boolean)]
Name = Annotated[str, _read(values.name)]
OptionalName = Annotated[str | None, _optional(values.name)]
Text = Annotated[str | None, _optional(values.one_line)]
File = Annotated[Path | None, _optional(lambda text: Path(values.one_line(text)))]
Patterns = Annotated[tuple[str, ...], _read(values.topic_patterns)]
Minimum = Annotated[Retention | None, _read(values.minimum)]
Optimal = Annotated[Retention | None, _read(values.optimal)]
Maximum = Annotated[Retention | None, _read(values.maximum)]
LineFormat = Annotated[str, _read(log_settings.parse_line_format)]
DateFormat = Annotated[str, _read(values.one_line)]

_PROTOCOLS = values.choice("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = values.choice("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)


class KafkaSection(Section):
    bootstrap_servers: Annotated[tuple[str, ...], _read(values.servers)] = Connection().bootstrap_servers
    min: Minimum = Field(DEFAULT_BOUNDS.min, alias="retention.ms_min")
    optimal: Optimal = Field(DEFAULT_BOUNDS.optimal, alias="retention.ms_optimal")
    max: Maximum = Field(DEFAULT_BOUNDS.max, alias="retention.ms_max")
    security_protocol: Annotated[str, _read(_PROTOCOLS)] = Connection().security_protocol
    sasl_mechanism: Annotated[str | None, _optional(_MECHANISMS)] = None
    sasl_username: Text = None
    sasl_password: Text = Field(None, repr=False)
    sasl_password_file: File = None
    sasl_token_file: File = None
    ssl_cafile: File = None
    ssl_certfile: File = None
    ssl_keyfile: File = None
    ssl_key_password: Text = Field(None, repr=False)
    ssl_key_password_file: File = None
    ssl_check_hostname: Annotated[bool, _read(values.hostname_check)] = True


class SanitySection(Section):
    min: Minimum = Field(Retention(12 * HOUR), alias="min.retention.ms")
    max: Maximum = Field(DEFAULT_BOUNDS.max, alias="max.retention.ms")


class ElmanSection(Section):
    mode: Annotated[str | None, _optional(values.choice("reset", "clamp"))] = None
    lanes: Annotated[tuple[str, ...], _read(values.lanes)] = LANES
    exclude: Patterns = ()
    reset_to: Annotated[str | None, _optional(values.choice(*ResetTo))] = None
    interval: Annotated[int, _read(values.duration(100, 365 * DAY))] = ElmanSettings().interval_ms
    dry_run: Flag = False
    group: Name = ElmanSettings().group
    cluster_id: OptionalName = None
    node_id: OptionalName = None
    state_dir: File = None


class RuleSection(Section):
    topics: Patterns = ()
    min: Minimum = None
    optimal: Optimal = None
    max: Maximum = None


class GuardSection(Section):
    enabled: Flag = True
    unread_age: Annotated[int, _read(values.duration(0, 3650 * DAY))] = GuardSettings().unread_age_ms
    ignore_groups: Annotated[tuple[str, ...], _read(values.words)] = GuardSettings().ignore_groups
    accept_loss_until: Annotated[int | None, _optional(values.moment)] = None


class AuditSection(Section):
    max_size: Annotated[int, _read(values.size(KIB))] = AuditSettings().max_bytes
    keep: Annotated[int, _read(values.count(1))] = AuditSettings().keep
    topic_retention: Annotated[Retention, _read(values.maximum)] = AuditSettings().topic_retention


class MetricsSection(Section):
    max_topics: Annotated[int, _read(values.count(0))] = MetricsSettings().max_topics


class AdminSection(Section):
    admin_address: Annotated[Address, _read(values.listener)] = AdminSettings().admin_address
    admin_remote: Flag = False
    metrics_address: Annotated[Address | None, _optional(values.listener)] = None
    allowed_hosts: Annotated[tuple[str, ...], _read(values.host_names)] = ()


class TokenSection(Section):
    role: Annotated[str | None, _read(values.choice("read", "write"))] = None
    file: File = None


class LoggingSection(Section):
    level: Annotated[str, _read(log_settings.parse_level)] = "INFO"
    levels: Annotated[tuple[tuple[str, str], ...], _read(log_settings.parse_levels)] = ()
    verbose: Flag = False
    format: Annotated[str, _read(values.choice("text", "json"))] = "text"
    app_name: Name = "elman"
    sd_id: Name = "sd"


class ConsoleSection(Section):
    enabled: Flag = True
    format: LineFormat = LINE_FORMAT
    datefmt: DateFormat = DATE_FORMAT


class LogFileSection(Section):
    path: File = None
    format: LineFormat = LINE_FORMAT
    datefmt: DateFormat = DATE_FORMAT
    backup_count: Annotated[int, _read(values.count(0))] = LogFile(Path()).backup_count
    backup_max_bytes: Annotated[int, _read(values.size(0))] = 0
    rotate_every: Annotated[int | None, _optional(log_settings.parse_rotation)] = None


class SyslogSection(Section):
    enabled: Flag = False
    address: Annotated[SyslogAddress, _read(log_settings.parse_syslog_address)] = SyslogAddress(
        "unix-sendto", "/dev/log"
    )
    format: Annotated[str, _read(values.choice("3", "5", "5micro", "m", "json"))] = "3"


class GeneralSection(Section):
    include: str = ""


SECTIONS: dict[str, type[Section]] = {
    "kafka": KafkaSection,
    "kafka:sanity": SanitySection,
    "elman": ElmanSection,
    "guard": GuardSection,
    "audit": AuditSection,
    "metrics": MetricsSection,
    "admin": AdminSection,
    "logging": LoggingSection,
    "logging:console": ConsoleSection,
    "logging:file": LogFileSection,
    "logging:syslog": SyslogSection,
    "general": GeneralSection,
}
NAMED_SECTIONS: dict[str, type[Section]] = {"rule": RuleSection, "token": TokenSection}
"""Sections that are written `[kind:NAME]`."""


class Settings(BaseSettings):
    """Validates texts that are already in elman's order of precedence. Every section must be given."""

    model_config = SettingsConfigDict(frozen=True, hide_input_in_errors=True, case_sensitive=True)

    kafka: KafkaSection
    kafka_sanity: SanitySection
    elman: ElmanSection
    guard: GuardSection
    audit: AuditSection
    metrics: MetricsSection
    admin: AdminSection
    logging: LoggingSection
    logging_console: ConsoleSection
    logging_file: LogFileSection
    logging_syslog: SyslogSection
    general: GeneralSection
    rule: dict[str, RuleSection]
    token: dict[str, TokenSection]

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """The stock sources keep no origins and let files beat variables, so `merge` layers them instead."""
        return (init_settings,)
