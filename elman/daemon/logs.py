"""The daemon's log: asab's `[logging]` sections, one line for each record."""

import json
import logging
import os
import socket
import sys
from datetime import UTC, datetime

from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.web import RequestPayloadError
from asab.log import StructuredDataFormatter

from elman.config.log_values import LEVELS, NOTICE
from elman.config.model import Config, LoggingSettings
from elman.config.problems import ConfigError
from elman.daemon.log_outputs import ConsoleOutput, FileOutput, SyslogOutput
from elman.text import printable

_LIBRARY_LEVELS = {
    "": logging.WARNING,
    "aiohttp": logging.ERROR,
    "aiokafka": logging.CRITICAL,  # it logs each failed connection, which elman reports once
    "apscheduler": logging.ERROR,
    "asab": logging.WARNING,
}
_TEXT = "%(struct_data)s%(message)s"
_RFC_5424 = '<%(priority)s>1 %(asctime)s {host} {app} {pid} %(name).32s [log l="%(levelname)s"] ' + _TEXT
_SYSLOG_FORMATS = {
    "3": "<%(priority)s>%(asctime)s {host} {app}[{pid}]:%(levelname)s %(name)s " + _TEXT,
    "m": "<%(priority)s>%(asctime)s {app}[{pid}]: %(levelname)s %(name)s " + _TEXT,
    "5": _RFC_5424,
    "5micro": _RFC_5424,
}
_configured_loggers: list[logging.Logger] = []


def asab_logging_sections(config: Config) -> dict[str, dict[str, str]]:
    """Keeps asab from opening outputs of its own, or chattering, before `configure_logging` runs."""
    return {
        "logging": {"verbose": "no", "level": "WARNING", "app_name": config.logging.app_name},
        "logging:console": {"enabled": "no"},
    }


def configure_logging(config: Config) -> None:
    """Replace the process's log outputs and levels. On ConfigError the present ones stay as they are."""
    outputs = _outputs(config)
    root = logging.getLogger()
    replaced, root.handlers = root.handlers, outputs
    logging.getLogger("elman").handlers = []  # the command line's own handler would repeat each warning
    for handler in replaced:
        handler.close()
    _set_levels(config.logging)
    logging.captureWarnings(True)


def _outputs(config: Config) -> list[logging.Handler]:
    settings = config.logging
    outputs: list[logging.Handler] = []

    def add(handler: logging.Handler, text: logging.Formatter, as_json: bool) -> None:
        handler.setFormatter(_JsonFormatter() if as_json else text)
        handler.addFilter(_is_fit_to_log)
        outputs.append(handler)

    if file := settings.file:
        try:
            handler = FileOutput(file)
        except OSError as error:
            origin = config.origin("logging:file", "path")
            raise ConfigError(
                f"{origin}: path: cannot open {file.path} for the log: {error.strerror}"
            ) from None
        add(handler, _LineFormatter(file.format, file.datefmt, settings.sd_id), settings.format == "json")
    if syslog := settings.syslog:
        add(SyslogOutput(syslog.address), _syslog_formatter(syslog.format, settings), syslog.format == "json")
    if settings.console.enabled or not outputs:
        text = _LineFormatter(settings.console.format, settings.console.datefmt, settings.sd_id)
        text.coloured = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
        add(ConsoleOutput(), text, settings.format == "json")
    return outputs


def _set_levels(settings: LoggingSettings) -> None:
    def number(name: str) -> int:
        # asab's services report their work as NOTICE, and elman reports its own as INFO.
        return logging.INFO if LEVELS[name] == NOTICE else LEVELS[name]

    own = logging.DEBUG if settings.verbose else number(settings.level)
    levels = {
        name: logging.INFO if settings.verbose else max(quiet, own) for name, quiet in _LIBRARY_LEVELS.items()
    }
    levels |= {"elman": own}
    levels |= {
        name: number(level) if name.startswith("elman") else LEVELS[level] for name, level in settings.levels
    }
    while _configured_loggers:
        _configured_loggers.pop().setLevel(logging.NOTSET)
    for name, level in levels.items():
        _configured_loggers.append(logging.getLogger(name))
        _configured_loggers[-1].setLevel(level)


def _is_fit_to_log(record: logging.LogRecord) -> bool:
    """aiokafka's debug lines quote its logins, and aiohttp quotes a malformed request, token and all."""
    if record.name.startswith("aiokafka") and "SaslAuthenticate" in record.getMessage():
        return False
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | RequestPayloadError))


def _syslog_formatter(name: str, settings: LoggingSettings) -> logging.Formatter:
    layout = _SYSLOG_FORMATS.get(name, _RFC_5424)
    layout = layout.format(host=socket.gethostname(), app=settings.app_name, pid=os.getpid())
    datefmt = {"5": "milliseconds", "5micro": "microseconds"}.get(name, "%b %e %H:%M:%S")
    return _LineFormatter(layout, datefmt, settings.sd_id)


def _iso_time(record: logging.LogRecord, timespec: str) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


class _LineFormatter(StructuredDataFormatter):
    coloured = False

    def __init__(self, layout: str, datefmt: str, sd_id: str) -> None:
        super().__init__(fmt=layout, datefmt=datefmt, sd_id=sd_id)

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:  # noqa: N802
        """asab's RFC 5424 formats stamp local time as UTC, so those take their time from here."""
        if datefmt in ("milliseconds", "microseconds"):
            return _iso_time(record, datefmt)
        return datetime.fromtimestamp(record.created).astimezone().strftime(datefmt or "%Y-%m-%d %H:%M:%S")

    def format(self, record: logging.LogRecord) -> str:
        line = printable(super().format(record))
        if self.coloured and record.levelno >= logging.WARNING:
            colour = 33 if record.levelno == logging.WARNING else 31
            return line.replace(record.levelname, f"\x1b[1;{colour}m{record.levelname}\x1b[0m", 1)
        return line


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": _iso_time(record, "milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if fields := getattr(record, "fields", None) or getattr(record, "_struct_data", None):
            line["fields"] = fields
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
