"""Sets up the daemon's log from the `[logging]` sections, which are asab's. Each record is one line."""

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
    "aiokafka": logging.CRITICAL,  # It logs every failed connection, whereas elman reports an outage once.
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
_YELLOW, _RED = 33, 31
_configured_loggers: list[logging.Logger] = []
"""The loggers whose level was set last time, so that a reload can reset those that it no longer names."""


def asab_logging_sections(config: Config) -> dict[str, dict[str, str]]:
    """Settings that keep asab quiet, and from opening its own outputs, until `configure_logging` runs."""
    return {
        "logging": {"verbose": "no", "level": "WARNING", "app_name": config.logging.app_name},
        "logging:console": {"enabled": "no"},
    }


def configure_logging(config: Config) -> None:
    """Replace the process's log outputs and levels. On ConfigError the present ones stay as they are."""
    outputs = _outputs(config)
    root = logging.getLogger()
    replaced, root.handlers = root.handlers, outputs
    logging.getLogger("elman").handlers = []  # The command line's handler would repeat each warning.
    for handler in replaced:
        handler.close()
    _set_levels(config.logging)
    logging.captureWarnings(True)


def _outputs(config: Config) -> list[logging.Handler]:
    settings = config.logging
    outputs: list[logging.Handler] = []

    def add(handler: logging.Handler, text: logging.Formatter, as_json: bool) -> None:
        handler.setFormatter(_JsonFormatter() if as_json else text)
        handler.addFilter(_has_no_secret)
        outputs.append(handler)

    if file := settings.file:
        try:
            handler = FileOutput(file)
        except OSError as error:
            origin = config.origin("logging:file", "path")
            message = f"{origin}: path: cannot open {file.path} for the log: {error.strerror}"
            raise ConfigError(message) from None
        add(handler, _LineFormatter(file.format, file.datefmt, settings.sd_id), settings.format == "json")
    if syslog := settings.syslog:
        add(SyslogOutput(syslog.address), _syslog_formatter(syslog.format, settings), syslog.format == "json")
    if settings.console.enabled or not outputs:
        text = _LineFormatter(settings.console.format, settings.console.datefmt, settings.sd_id)
        text.coloured = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
        add(ConsoleOutput(), text, settings.format == "json")
    return outputs


def _set_levels(settings: LoggingSettings) -> None:
    def own_level(name: str) -> int:
        # asab's services log their work at NOTICE and elman logs its own at INFO, so NOTICE includes INFO.
        return logging.INFO if LEVELS[name] == NOTICE else LEVELS[name]

    levels = {"elman": logging.DEBUG if settings.verbose else own_level(settings.level)}
    for name, min_level in _LIBRARY_LEVELS.items():
        levels[name] = logging.INFO if settings.verbose else max(min_level, levels["elman"])
    for name, level_name in settings.levels:
        levels[name] = own_level(level_name) if name.startswith("elman") else LEVELS[level_name]
    for logger in _configured_loggers:
        logger.setLevel(logging.NOTSET)
    _configured_loggers[:] = map(logging.getLogger, levels)
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)


def _has_no_secret(record: logging.LogRecord) -> bool:
    """aiokafka's debug lines quote SASL credentials, and aiohttp quotes a malformed request's token."""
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
        """asab's own RFC 5424 formats label local time as UTC. This gives them real UTC."""
        if datefmt in ("milliseconds", "microseconds"):
            return _iso_time(record, datefmt)
        return datetime.fromtimestamp(record.created).astimezone().strftime(datefmt or "%Y-%m-%d %H:%M:%S")

    def format(self, record: logging.LogRecord) -> str:
        line = printable(super().format(record))
        if self.coloured and record.levelno >= logging.WARNING:
            colour = _YELLOW if record.levelno == logging.WARNING else _RED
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
