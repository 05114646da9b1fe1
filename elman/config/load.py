"""Loads a configuration: reads files, variables and flags, merges and validates them, and builds `Config`."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path

from elman.config.builders.adjusting import build_extend, build_shrink
from elman.config.builders.admin import build_admin
from elman.config.builders.borrowed import borrow_settings, keep_brokers
from elman.config.builders.connection import build_connection
from elman.config.builders.locate import Locator
from elman.config.builders.notify import build_notify
from elman.config.builders.policy import build_policy
from elman.config.builders.validate import Validated, validate
from elman.config.model import (
    KEY_GROUPS,
    Config,
    GuardSection,
    LogConsole,
    LogFile,
    LoggingSettings,
    Syslog,
    WatchSection,
)
from elman.config.names import CONNECTION_KEYS
from elman.config.problems import ConfigError, Origin, Problems, Unreadable, in_order
from elman.config.sources.entries import Layer
from elman.config.sources.environment import read_environment, read_flags
from elman.config.sources.files import FileReader
from elman.config.sources.ignored import ignored_sections, stray_addresses
from elman.config.sources.merge import Merged, merge
from elman.config.sources.text import read_text
from elman.config.watch import Watched
from elman.policy.guard import GuardSettings
from elman.policy.watch.settings import WatchSettings

DEFAULT_FILE = Path("/etc/elman/elman.conf")
_STATE_DIR_LINE = re.compile(r"""(?im)^[ \t]*state_dir[ \t]*[:=][ \t]*["']?([^\s"'\0]+)""")


def load_config(
    files: Sequence[Path] = (),
    *,
    instance: str | None = None,
    flags: Mapping[str, str] | None = None,
    environ: Mapping[str, str] | None = None,
) -> Config:
    """Raises ConfigError with every problem found. It creates nothing and calls no server.

    With no files it reads `$ELMAN_CONFIG`, or else /etc/elman/elman.conf if that exists. `instance` picks an
    instance's own settings in a model.yaml. The keys of `flags` are written as `section.key`.
    """
    environ = os.environ if environ is None else environ
    flags = flags or {}
    reader, layers = _read_sources(files, instance, environ)
    if not flags.get("kafka.command_config"):
        return _build(reader, merge([*layers, read_flags(flags)], environ, reader.problems), environ)
    # The file of --command-config is a whole login, which must not be mixed with the daemon's.
    without_login = [layer.only(_is_not_login) for layer in layers]
    merged = merge([*without_login, read_flags(flags)], environ, reader.problems)
    keep_brokers(Locator(merge(layers, environ, Problems()), environ), merged)
    return _build(reader, merged, environ)


def load_policy(files: Sequence[Path], *, instance: str | None = None) -> Config:
    """Like `load_config`, but for deciding only, so the secrets and files of the rest need not exist."""
    environ = {name: value for name, value in os.environ.items() if name != "CREDENTIALS_DIRECTORY"}
    reader, layers = _read_sources(files, instance, environ)
    deciding = [layer.only(_decides) for layer in layers]
    return _build(reader, merge(deciding, environ, reader.problems), environ)


def _is_not_login(section: str, key: str | None) -> bool:
    return section != "kafka" or key not in CONNECTION_KEYS or key == "bootstrap_servers"


def _decides(section: str, key: str | None) -> bool:
    is_other_section = section.partition(":")[0] in ("admin", "token", "notify", "logging")
    return _is_not_login(section, key) and not is_other_section


def _build(reader: FileReader, merged: Merged, environ: Mapping[str, str]) -> Config:
    locator = Locator(merged, environ)
    client_file = borrow_settings(locator)
    if not merged.has("kafka", "bootstrap_servers"):
        merged.problems.warnings += stray_addresses(reader.layers)
    validated = validate(merged)
    # Each field of Config whose class declares its own keys is filled here, with no code of its own.
    declared = {part.name: validated.one(part.type) for part in fields(Config) if part.type in KEY_GROUPS}
    policy, shrink = build_policy(validated, merged), build_shrink(validated, merged)
    config = replace(
        Config(**declared),
        policy=policy,
        extend=build_extend(validated, policy, shrink, merged),
        shrink=shrink,
        guard=GuardSettings(**asdict(validated.one(GuardSection))),
        watch=WatchSettings(**asdict(validated.one(WatchSection))),
        connection=build_connection(validated, locator),
        admin=build_admin(validated, locator),
        notify=build_notify(validated, locator),
        logging=_build_logging(validated, locator),
    )
    watched = Watched.of([*(reader.names or [DEFAULT_FILE]), *locator.files], reader.globs)
    if merged.problems.errors:
        raise ConfigError(map(str, in_order(merged.problems.errors)), watched)
    state_dir = locator.written_path("elman", "state_dir") or locator.default_state_dir()
    return replace(
        config,
        elman=replace(config.elman, state_dir=state_dir),
        warning_problems=in_order(merged.problems.warnings),
        files=tuple(reader.names),
        client_file=client_file,
        ignored_sections=ignored_sections(reader.layers),
        empty_files=tuple(reader.empty),
        watched=watched,
        origins=merged.all_origins(),
    )


def guess_state_dir(files: Sequence[Path], instance: str | None) -> Path:
    """Find the state folder of a configuration that does not load, so that its daemon can be reached."""
    reader, layers = _read_sources(files, instance, os.environ)
    merged = merge(layers, os.environ, reader.problems)
    locator = Locator(merged, os.environ)
    entry = merged.entries.get(("elman", "state_dir"))
    if entry and entry.value.strip() and "\0" not in entry.value:
        return locator.path("elman", "state_dir", Path(entry.value.strip()))
    # One syntax error hides a whole YAML file from its parser, so the text is searched too.
    for path in reversed(reader.names):
        with suppress(Unreadable, RuntimeError):  # expanduser raises RuntimeError for an unknown user
            if found := _STATE_DIR_LINE.search(read_text(path)):
                return path.parent / Path(found[1]).expanduser()
    return locator.default_state_dir()


def _read_sources(
    files: Sequence[Path], instance: str | None, environ: Mapping[str, str]
) -> tuple[FileReader, list[Layer]]:
    """The layers of the files, and then that of the environment."""
    if not files and environ.get("ELMAN_CONFIG"):
        files = [Path(environ["ELMAN_CONFIG"])]
    if not files and os.path.lexists(DEFAULT_FILE):
        files = [DEFAULT_FILE]
    problems = Problems()
    reader = FileReader(environ, problems, instance)
    for path in files:
        reader.read(Path(path))
    if instance is not None and not reader.has_model and not problems.errors:
        problems.error(Origin("--instance"), "only a model.yaml has instances; name one with -c")
    sections = [section for layer in reader.layers for section in layer.sections]
    return reader, [*reader.layers, read_environment(environ, sections, problems)]


def _build_logging(validated: Validated, locator: Locator) -> LoggingSettings:
    file, syslog = validated.one(LogFile), validated.one(Syslog)
    path = locator.written_path("logging:file", "path")
    return replace(
        validated.one(LoggingSettings),
        console=validated.one(LogConsole),
        file=replace(file, path=path) if path else None,
        syslog=syslog if syslog.enabled else None,
    )
