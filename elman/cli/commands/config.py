"""`elman config`: check the configuration, and show what it comes to. Neither calls Kafka."""

from typing import TYPE_CHECKING

import click

from elman.cli import output
from elman.cli.options import Group, json_option, load_config_and_warn
from elman.config.problems import ConfigError
from elman.policy.rules import Bounds
from elman.text import count

if TYPE_CHECKING:
    from elman.config.model import Config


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
            output.print_json({"valid": False, "items": _problems("error", error.problems), "files": []})
        raise
    files = [str(path) for path in loaded.files]
    if as_json:
        output.print_json({"valid": True, "items": _problems("warning", loaded.warnings), "files": files})
        return
    policy = loaded.policy
    warnings = f", with {count(len(loaded.warnings), 'warning')}" if loaded.warnings else ""
    output.line(("The configuration is valid", "green"), f"{warnings}.")
    output.facts(
        [
            ("Files", ", ".join(files) or "none"),
            ("Kafka", ", ".join(loaded.connection.bootstrap_servers)),
            ("Policy", f"{policy.mode} mode, {policy.default.bounds}"),
            ("Lanes", ", ".join(policy.lanes) or "none"),
            *(
                (f"Rule {rule.name}", f"{rule.bounds}, for {', '.join(rule.patterns)}")
                for rule in policy.rules
            ),
        ]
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
        style = "dim" if item["origin"] == "default" else ""
        rows.append([(item[column] or "-", style) for column in ("section", "key", "origin", "value")])
    output.table(["SECTION", "KEY", "FROM", "VALUE"], rows)


def _problems(level: str, messages: tuple[str, ...]) -> list[dict[str, str]]:
    return [{"level": level, "message": message} for message in messages]


def _items(loaded: "Config") -> list[dict[str, str]]:
    items = []
    for section, values in loaded.sections().items():
        kind, _, name = section.partition(":")
        inherited = loaded.rule_origins(name) if kind == "rule" else {}
        for key, value in values.items():
            origin = inherited.get(key) or loaded.origin(section, key)
            items.append({"section": section, "key": key, "value": value, "origin": origin})
    return items


def _document(loaded: "Config") -> dict[str, object]:
    policy = loaded.policy
    return {
        "bootstrapServers": list(loaded.connection.bootstrap_servers),
        "policy": {"mode": policy.mode, **_bounds(policy.default.bounds)},
        "lanes": list(policy.lanes),
        "exclude": list(policy.exclude),
        "rules": [
            {"name": rule.name, "topics": list(rule.patterns), **_bounds(rule.bounds)}
            for rule in policy.rules
        ],
        "policyHash": loaded.policy_hash,
        "files": [str(path) for path in loaded.files],
        "warnings": list(loaded.warnings),
    }


def _bounds(bounds: Bounds) -> dict[str, int | None]:
    optimal = bounds.optimal.to_kafka() if bounds.optimal else None
    return {"minMs": bounds.min.to_kafka(), "optimalMs": optimal, "maxMs": bounds.max.to_kafka()}
