"""Where the log goes and how it looks, in asab's terms."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from elman.config import values
from elman.config.address import Address
from elman.policy.durations import DAY, MINUTE, SECOND

NOTICE = 25
LEVELS = {"DEBUG": 10, "INFO": 20, "NOTICE": NOTICE, "WARNING": 30, "ERROR": 40, "CRITICAL": 50}
LINE_FORMAT = "%(asctime)s %(levelname)s %(name)s %(struct_data)s%(message)s"
DATE_FORMAT = "%d-%b-%Y %H:%M:%S.%f"

_OTHER_LEVEL_NAMES = {"WARN": "WARNING", "FATAL": "CRITICAL", "NOTSET": "DEBUG", "LOG_NOTICE": "NOTICE"}


@dataclass(frozen=True, slots=True)
class LogConsole:
    enabled: bool = True
    format: str = LINE_FORMAT
    datefmt: str = DATE_FORMAT


@dataclass(frozen=True, slots=True)
class LogFile:
    path: Path
    format: str = LINE_FORMAT
    datefmt: str = DATE_FORMAT
    backup_count: int = 3
    backup_max_bytes: int = 0
    rotate_every_ms: int | None = None


@dataclass(frozen=True, slots=True)
class SyslogAddress:
    scheme: str
    """`udp`, `tcp`, `unix-sendto` or `unix-connect`."""
    target: Address | str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.target}"


@dataclass(frozen=True, slots=True)
class Syslog:
    address: SyslogAddress
    format: str = "3"


@dataclass(frozen=True, slots=True)
class LoggingSettings:
    level: str = "INFO"
    levels: tuple[tuple[str, str], ...] = ()
    verbose: bool = False
    format: str = "text"
    app_name: str = "elman"
    sd_id: str = "sd"
    console: LogConsole = LogConsole()
    file: LogFile | None = None
    syslog: Syslog | None = None


def parse_level(text: str) -> str:
    return values.choice(*LEVELS)(_OTHER_LEVEL_NAMES.get(text.strip().upper(), text))


def parse_levels(text: str) -> tuple[tuple[str, str], ...]:
    pairs = [item.split() for item in re.split(r"[,\n]", text) if item.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("write a logger and its level on each line, like: aiokafka DEBUG")
    return tuple((values.name(logger), parse_level(level)) for logger, level in pairs)


def parse_line_format(text: str) -> str:
    record = logging.makeLogRecord({"levelno": logging.INFO})
    try:
        values.one_line(text) % (
            vars(record) | {"asctime": "", "message": "", "struct_data": "", "priority": 0}
        )
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"not a format of Python's logging; the default is {LINE_FORMAT}") from None
    if "%(message)" not in text:
        raise ValueError("the format lacks %(message)s; for JSON, set format=json in [logging]")
    return text


def parse_rotation(text: str) -> int:
    """asab reads `M` as minutes here."""
    if minutes := re.fullmatch(r"([1-9][0-9]{0,5})M", text):
        return int(minutes[1]) * MINUTE
    return values.duration(SECOND, 365 * DAY)(text)


def parse_syslog_address(text: str) -> SyslogAddress:
    scheme, _, rest = values.word(text).partition("://")
    if text.startswith("/"):
        return SyslogAddress("unix-sendto", text)
    if scheme in ("unix-sendto", "unix-connect") and rest.startswith("/"):
        return SyslogAddress(scheme, rest)
    if scheme in ("udp", "tcp"):
        address = Address.parse(rest.rstrip("/"), 514)
        return SyslogAddress(scheme, Address(address.host or "localhost", address.port))
    raise ValueError("write /dev/log, udp://host:port, tcp://host:port or unix-connect:///path")
