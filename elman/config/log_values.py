"""The parsers of the logging sections, whose values are written as in asab."""

import logging
import re
from dataclasses import dataclass

from elman.config import values
from elman.config.address import Address
from elman.policy.durations import DAY, MINUTE, SECOND

NOTICE = 25
LEVELS = {"DEBUG": 10, "INFO": 20, "NOTICE": NOTICE, "WARNING": 30, "ERROR": 40, "CRITICAL": 50}
LINE_FORMAT = "%(asctime)s %(levelname)s %(name)s %(struct_data)s%(message)s"
DATE_FORMAT = "%d-%b-%Y %H:%M:%S.%f"

_OTHER_LEVEL_NAMES = {"WARN": "WARNING", "FATAL": "CRITICAL", "NOTSET": "DEBUG", "LOG_NOTICE": "NOTICE"}
_SYSLOG_PORT = 514


@dataclass(frozen=True, slots=True)
class SyslogAddress:
    scheme: str
    """`udp`, `tcp`, `unix-sendto` or `unix-connect`."""
    target: Address | str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.target}"


def level(text: str) -> str:
    return values.choice(*LEVELS)(_OTHER_LEVEL_NAMES.get(text.strip().upper(), text))


def levels(text: str) -> tuple[tuple[str, str], ...]:
    pairs = [item.split() for item in re.split(r"[,\n]", text) if item.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("write a logger and its level on each line, like: aiokafka DEBUG")
    return tuple((values.name(logger), level(name)) for logger, name in pairs)


def show_levels(pairs: tuple[tuple[str, str], ...]) -> str:
    return ", ".join(map(" ".join, pairs))


def line_format(text: str) -> str:
    record = logging.makeLogRecord({"levelno": logging.INFO})
    sample = vars(record) | {"asctime": "", "message": "", "struct_data": "", "priority": 0}
    try:
        values.one_line(text) % sample
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"not a format of Python's logging; the default is {LINE_FORMAT}") from None
    if "%(message)" not in text:
        raise ValueError("the format lacks %(message)s; for JSON, set format=json in [logging]")
    return text


def rotation(text: str) -> int:
    """A duration. Here, unlike elsewhere, `5M` is accepted, because asab reads it as five minutes."""
    if minutes := re.fullmatch(r"([1-9][0-9]{0,5})M", text):
        return int(minutes[1]) * MINUTE
    return values.duration(SECOND, 365 * DAY)(text)


def syslog_address(text: str) -> SyslogAddress:
    scheme, _, rest = values.word(text).partition("://")
    if text.startswith("/"):
        return SyslogAddress("unix-sendto", text)
    if scheme in ("unix-sendto", "unix-connect") and rest.startswith("/"):
        return SyslogAddress(scheme, rest)
    if scheme in ("udp", "tcp"):
        address = Address.parse(rest.rstrip("/"), _SYSLOG_PORT)
        return SyslogAddress(scheme, Address(address.host or "localhost", address.port))
    raise ValueError("write /dev/log, udp://host:port, tcp://host:port or unix-connect:///path")
