"""A configuration's effective values in words, under the sections and keys that set them."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from elman.config.log_settings import LoggingSettings
from elman.config.sizes import format_size, parse_size
from elman.policy.durations import format_duration
from elman.policy.rules import Bounds, Mode

if TYPE_CHECKING:
    from elman.config.model import Config

REDACTED = "<redacted>"
BOUND_KEYS = {
    Mode.RESET: (
        "kafka",
        {"min": "retention.ms_min", "optimal": "retention.ms_optimal", "max": "retention.ms_max"},
    ),
    Mode.CLAMP: ("kafka:sanity", {"min": "min.retention.ms", "max": "max.retention.ms"}),
}
"""The section and the keys that hold each mode's global bounds."""


_Sections = dict[str, dict[str, object]]


def sections_of(config: "Config") -> dict[str, dict[str, str]]:
    sections = _policy_sections(config) | _other_sections(config) | _logging_sections(config.logging)
    return {name: {key: _words(value) for key, value in keys.items()} for name, keys in sections.items()}


def _policy_sections(config: "Config") -> _Sections:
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
        **({"reset_to": policy.reset_to} if policy.mode is Mode.RESET else {}),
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


def _other_sections(config: "Config") -> _Sections:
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
