"""`elman config`: checks the configuration, and shows its effective values. Neither calls Kafka."""

from collections.abc import Iterator

import click

from elman.cli import output
from elman.cli.options import Group, json_option, load_config_and_warn
from elman.config import display
from elman.config.connection import describe_login
from elman.config.model import DEFAULT, Config
from elman.config.problems import ConfigError
from elman.config.values import show_cap, show_or_none, show_percentage
from elman.text import count


@click.group(cls=Group)
def config() -> None:
    """Check the configuration, or show its effective values.

    \b
    Example:
      elman config check -c /etc/elman/elman.conf
    """


@config.command()
@json_option
def check(as_json: bool) -> None:
    """Report every error in the configuration. Exit 2 if there is one.

    \b
    Example:
      elman config check -c lmio-elman.conf
    """
    try:
        loaded = load_config_and_warn()
    except ConfigError as error:
        if as_json:
            items = _problems("error", error.problems)
            output.print_json({"valid": False, "items": items, "files": [], "ignoredSections": []})
        raise
    files = [str(path) for path in loaded.files]
    doubts = (str(doubt) for section in loaded.ignored_sections for doubt in section.doubts)
    further = tuple(doubt for doubt in doubts if doubt not in loaded.warnings)
    output.warn_once(further)
    warnings = loaded.warnings + further
    if as_json:
        ignored = [{"section": one.name, "origin": str(one.origin)} for one in loaded.ignored_sections]
        items = _problems("warning", warnings)
        output.print_json({"valid": True, "items": items, "files": files, "ignoredSections": ignored})
        return
    with_warnings = f", with {count(len(warnings), 'warning')}" if warnings else ""
    output.line(("The configuration is valid", "green"), f"{with_warnings}.")
    output.facts(
        [
            ("Files", ", ".join(files) or "none"),
            *_connection(loaded),
            *_policy(loaded),
            *_adjusting(loaded),
            *_ignored(loaded),
        ]
    )


def _connection(loaded: Config) -> Iterator[tuple[str, str]]:
    connection = loaded.connection
    if loaded.client_file:
        yield "Client file", str(loaded.client_file)
    yield "Kafka", ", ".join(connection.bootstrap_servers)
    if connection.security_protocol != "PLAINTEXT":
        yield "Login", describe_login(connection)


def _policy(loaded: Config) -> Iterator[tuple[str, str]]:
    policy = loaded.policy
    yield "Policy", f"{policy.mode} mode, {policy.default.bounds}"
    yield "Lanes", show_or_none(policy.lanes)
    for rule in policy.rules:
        noun = "tenant" if len(rule.tenants) == 1 else "tenants"
        tenants = f"{noun} {', '.join(rule.tenants)}" if rule.tenants else None
        yield (
            f"Rule {rule.name}",
            f"{rule.bounds}, for {' of '.join(filter(None, (', '.join(rule.patterns), tenants)))}",
        )


def _ignored(loaded: Config) -> Iterator[tuple[str, str]]:
    for number, section in enumerate(loaded.ignored_sections):
        yield "" if number else "Ignored", f"[{section.name}] ({section.origin})"


def _adjusting(loaded: Config) -> Iterator[tuple[str, str]]:
    """A line for each kind of adjusting that is turned on."""
    extend, shrink, default = loaded.extend, loaded.shrink, loaded.policy.default
    if extend.enabled:
        groups, limit = ", ".join(extend.groups), show_percentage(extend.disk_limit)
        yield (
            "Extend",
            f"up to {extend.max or 'each maximum'}, for groups {groups}, while disks are under {limit}",
        )
    if shrink.enabled:
        yield "Shrink", f"above {show_percentage(shrink.above)}, to {show_percentage(shrink.to)}"
    if loaded.policy.caps_segments:
        rules = (
            default,
            *(rule for rule in loaded.policy.rules if rule.segment_max_ms != default.segment_max_ms),
        )
        yield (
            "Segment cap",
            ", ".join(f"{show_cap(rule.segment_max_ms)} for rule {rule.name}" for rule in rules),
        )


@config.command()
@json_option
def show(as_json: bool) -> None:
    """Print each effective value and where it was set. Secrets are left out.

    \b
    Example:
      elman config show --json
    """
    loaded = load_config_and_warn()
    items = _items(loaded)
    if as_json:
        output.print_json(_document(loaded) | {"items": items})
        return
    rows: list[list[output.Cell]] = []
    for item in items:
        style = "dim" if item["origin"] == DEFAULT else ""
        rows.append([(item[column] or "-", style) for column in ("section", "key", "origin", "value")])
    output.table(["SECTION", "KEY", "FROM", "VALUE"], rows)


def _problems(level: str, messages: tuple[str, ...]) -> list[dict[str, str]]:
    return [{"level": level, "message": message} for message in messages]


def _items(loaded: Config) -> list[dict[str, str]]:
    items = []
    for section, values in display.by_section(loaded).items():
        kind, _, name = section.partition(":")
        inherited = loaded.rule_origins(name) if kind == "rule" else {}
        for key, value in values.items():
            origin = inherited.get(key) or loaded.origin(section, key)
            items.append({"section": section, "key": key, "value": value, "origin": origin})
    return items


def _document(loaded: Config) -> dict[str, object]:
    from elman.shapes import BoundsJson  # pydantic is slow to import, and `--help` does not need it

    policy = loaded.policy
    return {
        "bootstrapServers": list(loaded.connection.bootstrap_servers),
        "policy": {"mode": policy.mode, **BoundsJson.of_bounds(policy.default.bounds).to_json()},
        "lanes": list(policy.lanes),
        "exclude": list(policy.exclude),
        "rules": [
            {"name": rule.name, "topics": list(rule.patterns), "tenants": list(rule.tenants)}
            | BoundsJson.of_bounds(rule.bounds).to_json()
            for rule in policy.rules
        ],
        "policyHash": loaded.policy_hash,
        "files": [str(path) for path in loaded.files],
        "warnings": list(loaded.warnings),
    }
