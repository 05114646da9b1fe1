"""Files, then the environment, then flags, into one validated configuration."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from elman.config.builders.admin import build_admin
from elman.config.builders.connection import build_connection
from elman.config.builders.locate import Locator
from elman.config.builders.policy import build_policy
from elman.config.builders.validate import validate
from elman.config.limits import MAX_PROBLEMS
from elman.config.log_settings import LogConsole, LogFile, LoggingSettings, Syslog
from elman.config.model import AuditSettings, Config, ElmanSettings, MetricsSettings
from elman.config.problems import ConfigError, Problems
from elman.config.schema import Settings
from elman.config.sources.environment import read_environment, read_flags
from elman.config.sources.files import Files
from elman.config.sources.merge import merge
from elman.config.watch import Watched
from elman.policy.guard import GuardSettings

DEFAULT_FILE = Path("/etc/elman/elman.conf")


def load_config(
    files: Sequence[Path] = (),
    *,
    instance: str | None = None,
    flags: Mapping[str, str] | None = None,
    environ: Mapping[str, str] | None = None,
) -> Config:
    """Raises ConfigError with every problem found. Creates nothing and calls no server.

    With no files it reads `$ELMAN_CONFIG`, else /etc/elman/elman.conf if that exists. `instance` picks an
    instance's own settings in a model.yaml. `flags` are by `section.key`.
    """
    environ = os.environ if environ is None else environ
    problems = Problems()
    reader = Files(environ, problems, instance)
    if not files and environ.get("ELMAN_CONFIG"):
        files = [Path(environ["ELMAN_CONFIG"])]
    for path in files or filter(os.path.lexists, [DEFAULT_FILE]):
        reader.read(Path(path))
    if instance is not None and not reader.has_model and not problems.errors:
        problems.error("--instance", "only a model.yaml has instances; name one with -c")
    sections = [section for layer in reader.layers for section in layer.sections]
    layers = [*reader.layers, read_environment(environ, sections, problems), read_flags(flags or {})]

    merged = merge(layers, environ, problems)
    settings = validate(merged, problems)
    locator = Locator(merged, environ, problems)
    policy = build_policy(settings, merged, problems)
    connection = build_connection(settings.kafka, locator)
    admin = build_admin(settings, locator)
    logging = _logging(settings, locator)
    paths = (*(reader.names or [DEFAULT_FILE]), *locator.watched)
    watched = Watched(tuple(dict.fromkeys(paths)), tuple(dict.fromkeys(reader.globs)))
    if problems.errors:
        raise ConfigError(_in_order(problems.errors), watched)

    elman, guard, audit = settings.elman, settings.guard, settings.audit
    state_dir = locator.state_dir(elman.state_dir)
    origins = {f"{section}.{key}": entry.origin for (section, key), entry in merged.entries.items()}
    origins |= {f"{section}.position": origin for section, origin in merged.sections.items()}
    if not elman.mode and policy.default.bounds.optimal is None:
        origins["elman.mode"] = merged.sections["kafka:sanity"]
    return Config(
        policy=policy,
        guard=GuardSettings(guard.enabled, guard.unread_age, guard.ignore_groups, guard.accept_loss_until),
        connection=connection,
        elman=ElmanSettings(
            elman.interval, elman.dry_run, elman.group, elman.cluster_id, state_dir, elman.node_id
        ),
        audit=AuditSettings(audit.max_size, audit.keep, audit.topic_retention),
        metrics=MetricsSettings(settings.metrics.max_topics),
        admin=admin,
        logging=logging,
        warnings=tuple(_in_order(problems.warnings)),
        files=tuple(reader.names),
        empty_files=tuple(reader.empty),
        watched=watched,
        origins=origins | locator.origins,
    )


def _logging(settings: Settings, locator: Locator) -> LoggingSettings:
    written, syslog = settings.logging_file, settings.logging_syslog
    file = None
    if written.path:
        path = locator.path("logging:file", "path", written.path)
        rotation = (written.backup_count, written.backup_max_bytes, written.rotate_every)
        file = LogFile(path, written.format, written.datefmt, *rotation)
    return LoggingSettings(
        **dict(settings.logging),
        console=LogConsole(**dict(settings.logging_console)),
        file=file,
        syslog=Syslog(syslog.address, syslog.format) if syslog.enabled else None,
    )


def _in_order(lines: list[str]) -> list[str]:
    """By source and line, as one would mend them."""

    def place(line: str) -> tuple[str, int]:
        match = re.match(r"(.*?)(?::([0-9]{1,9}))?: ", line)
        return (match[1], int(match[2] or 0)) if match else (line, 0)

    ordered = sorted(dict.fromkeys(lines), key=place)
    return (
        ordered if len(ordered) <= MAX_PROBLEMS else [*ordered[:MAX_PROBLEMS], "and more; mend these first"]
    )
