"""What all commands share: `-c` and `-b` before or after the subcommand, `--json`, and value types."""

import re
import shlex
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from elman.cli import output
from elman.clock import now_ms
from elman.policy.durations import DAY, is_bare, parse_duration
from elman.policy.rules import checked_tenant

if TYPE_CHECKING:
    from elman.config.model import Config

_MIN_EPOCH_MS_DIGITS = 12
"""A shorter number is more likely epoch seconds, or a duration without its unit."""
_FLAG_OF = {"kafka.bootstrap_servers": "-b", "kafka.command_config": "--command-config"}


@dataclass
class Sources:
    """Where the configuration comes from, as the command line says."""

    files: list[Path] = field(default_factory=list)
    instance: str | None = None
    flags: dict[str, str] = field(default_factory=dict)

    def load(self) -> "Config":
        from elman.config.load import load_config  # It is slow to import, and `--version` needs none.

        return load_config(self.files, instance=self.instance, flags=self.flags)

    def as_options(self) -> str:
        """What to append to a suggested command, so that it has the same cluster and policy."""
        given = [("-c", str(file)) for file in self.files]
        given += [("--instance", self.instance)] if self.instance else []
        given += [(_FLAG_OF[key], value) for key, value in self.flags.items()]
        return "".join(f" {option} {shlex.quote(value)}" for option, value in given)


def sources() -> Sources:
    return click.get_current_context().find_root().ensure_object(Sources)


def load_config_and_warn() -> "Config":
    """The configuration of the running command, with its warnings shown."""
    config = sources().load()
    for warning in config.warnings:
        output.warn(warning)
    return config


def _collect(context: click.Context, option: click.Parameter, value: Any) -> None:
    found = context.find_root().ensure_object(Sources)
    if option.name == "config_file":
        found.files += value
    elif option.name == "instance":
        found.instance = value or found.instance
    elif value is not None:
        found.flags[f"kafka.{option.name}"] = value


def _file_name(text: str) -> str:
    """An unset shell variable must not leave the command with another login than was meant."""
    if not text.strip():
        raise ValueError("it is empty; name a file")
    return text


def _shared_options() -> list[click.Option]:
    shared: dict[str, Any] = {"expose_value": False, "callback": _collect}
    return [
        click.Option(
            ["-c", "--config-file"],
            type=click.Path(path_type=Path, readable=False),
            metavar="FILE",
            multiple=True,
            help="INI or YAML file. May repeat; later files win.",
            **shared,
        ),
        click.Option(["-b", "--bootstrap-servers"], metavar="HOST:PORT", help="Kafka's address.", **shared),
        click.Option(
            ["--command-config"],
            type=_file_name,
            metavar="FILE",
            shell_complete=click.Path().shell_complete,
            help="Log in as this client.properties or kcat file says.",
            **shared,
        ),
        click.Option(["--instance"], metavar="KEY", help="The instance to read in a model.yaml.", **shared),
    ]


class Command(click.Command):
    """A command that also takes `-c`, `-b`, `--command-config` and `--instance`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _shared_options()


class Group(Command, click.Group):
    """Its commands and subgroups take the shared options too."""

    command_class = Command
    group_class = type


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
tenants_option = click.option(
    "--tenant", "tenants", type=checked_tenant, metavar="NAME", multiple=True, help="Only its topics."
)


def duration(text: str) -> int:
    """A click type that turns `48h` or `90s` into milliseconds. Zero is refused."""
    ms = parse_duration(text)
    if ms == 0:
        raise ValueError("the duration must be above zero")
    return ms


def moment(text: str) -> int:
    """A click type for an ISO date or time, `2h` for two hours ago, or epoch ms. It gives epoch ms."""
    if is_bare(text) and len(text) >= _MIN_EPOCH_MS_DIGITS:
        return parse_duration(text)
    if is_bare(text):
        raise ValueError(f"{text!r} is ambiguous; write 2h, 2026-12-24, or epoch milliseconds (not seconds)")
    try:
        at = datetime.fromisoformat(text)
    except ValueError:
        try:
            return max(0, now_ms() - parse_duration(text.removesuffix(" ago")))
        except ValueError:
            raise ValueError(f"{text!r} is no time; write 2h, 2026-12-24 or 2026-12-24T18:00Z") from None
    if at.tzinfo is None:  # elman prints times in UTC, so it reads them in UTC too.
        at = datetime.fromisoformat(f"{at.isoformat()}Z")
    return max(0, int(at.timestamp() * 1000))


def end_moment(text: str) -> int:
    """Like `moment`, for the end of a period. A date alone includes that day."""
    at_ms = moment(text)
    return at_ms + DAY if at_ms and re.fullmatch(r"\d{4}-\d\d-\d\d", text) else at_ms


def duration_with_unit(text: str) -> int:
    """A click type that refuses a bare number. `--for 48` would mean 48 ms, which nobody wants."""
    if is_bare(text):
        raise ValueError(f"{text!r} needs a unit, as in 48h or 7d")
    if not text.strip()[:1].isdecimal():  # The parser's own error would suggest bare milliseconds.
        raise ValueError(f"{text!r} is no length of time; write it like 48h or 7d")
    return duration(text)
