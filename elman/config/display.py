"""A configuration's effective values as text, with no secret in it.

`elman config show` prints these texts, and a reload compares them to find and audit what has changed.
"""

from elman.config.connection import Connection, new_login
from elman.config.keys import REDACTED, KeyGroup
from elman.config.model import (
    CONNECTION_GROUPS,
    GLOBAL_BOUNDS,
    KEY_GROUPS,
    Config,
    LogConsole,
    NotifySection,
    PolicySection,
    RuleSection,
    TokenSection,
)
from elman.logins.login import Login
from elman.policy.rules import Mode, Rule


def by_section(config: Config) -> dict[str, dict[str, str]]:
    """The text of each value that has an effect, by section and then by key. An unset value is empty."""
    sections: dict[str, dict[str, str]] = {}
    for group in KEY_GROUPS.values():
        if group.declaration is RuleSection:
            for position, rule in enumerate(config.policy.rules, start=1):
                sections[f"rule:{rule.name}"] = {"position": str(position)} | _rule_texts(
                    rule, group, config.policy.default
                )
        elif group.declaration is TokenSection:
            for token in config.admin.tokens:
                sections[f"token:{token.name}"] = {"role": token.role, "file": REDACTED}
        elif group.declaration is NotifySection:
            for target in config.notify:
                values = {"url": target.url, "format": target.format, "on": target.on}
                sections[f"notify:{target.name}"] = group.display(values)
        elif texts := _group_texts(config, group):
            sections.setdefault(group.section, {}).update(texts)
    return sections


def by_key(config: Config) -> dict[str, str]:
    """The texts of `by_section`, by `section.key`."""
    sections = by_section(config)
    return {f"{section}.{key}": text for section, texts in sections.items() for key, text in texts.items()}


def _group_texts(config: Config, group: KeyGroup) -> dict[str, str]:
    """The group's texts, without the keys that the mode or the security protocol does not use."""
    mode = config.policy.mode
    texts = group.display(group.values(config))
    if group in CONNECTION_GROUPS:
        login = new_login(config.connection)
        return {key: text for key, text in texts.items() if _is_in_use(key, config.connection, login)}
    if group in GLOBAL_BOUNDS.values() and group is not GLOBAL_BOUNDS[mode]:
        return {}
    if group.declaration is PolicySection:
        # reset_to stands next to the mode that it belongs to.
        reset_to = texts.pop("reset_to")
        if mode is Mode.RESET:
            return {"mode": texts["mode"], "reset_to": reset_to} | texts
    if group.declaration is LogConsole and config.logging.console == LogConsole():
        return {}
    return texts


def _is_in_use(key: str, connection: Connection, login: Login | None) -> bool:
    """The keys that are fields of `Connection` are shown with any mechanism."""
    if not key.startswith("sasl_"):
        return connection.uses_tls or not key.startswith("ssl_")
    return login is not None and (hasattr(connection, key) or any(key == own.name for own in login.keys))


def _rule_texts(rule: Rule, group: KeyGroup, default: Rule) -> dict[str, str]:
    bounds = rule.bounds
    values: dict[str, object] = {
        "topics": rule.patterns or None,
        "tenants": rule.tenants or None,
        "min": bounds.min,
        "optimal": bounds.optimal,
        "max": bounds.max,
    }
    own_cap_ms = None if rule.segment_max_ms == default.segment_max_ms else rule.segment_max_ms
    values |= {"extend_max": rule.extend_max, "segment_max_ms": own_cap_ms}
    return group.display({name: value for name, value in values.items() if value is not None})
