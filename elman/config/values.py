"""Turns a key's text into its value, and back. Each parser raises ValueError with the cause and the fix."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from elman.config.address import Address
from elman.config.connection import TLS_VERSIONS
from elman.config.sizes import format_size, parse_size
from elman.policy.actions import Action
from elman.policy.durations import SECOND, format_duration, is_bare, parse_duration
from elman.policy.retention import Retention
from elman.policy.rules import LANES, checked_tenant
from elman.policy.watch.settings import RiskKind

T = TypeVar("T")
Option = TypeVar("Option", bound=str)

_MAX_WORD_LENGTH = 255
_KAFKA_PORT = 9092
_AROUND_AN_ADDRESS = re.compile(r"(?i)^(?!https?:|zookeeper:)[a-z][\w+-]*://|/$")
"""The name of a listener before it, and a slash after it."""
_GLOB = re.compile(r"(?:[A-Za-z0-9._*?-]|\[!?[A-Za-z0-9._-]+\])+")


def one_line(text: str) -> str:
    if "\n" in text:
        raise ValueError("expected one value, but found a list or an indented line below it")
    return text


def word(text: str) -> str:
    """Refuse text that may hold another setting or a login, so that errors can quote what passes."""
    if re.search(r"[=@]|:\s", one_line(text)):
        raise ValueError("the value holds '=', '@' or ': '; write each setting on a line of its own")
    if len(text) > _MAX_WORD_LENGTH:
        raise ValueError(f"the value is longer than {_MAX_WORD_LENGTH} characters")
    return text.strip()


def items(text: str) -> tuple[str, ...]:
    """The distinct items of a list, split at commas, semicolons and whitespace."""
    unquoted = (word(item.strip("\"'")) for item in re.split(r"[,;\s]+", text))
    return tuple(dict.fromkeys(filter(None, unquoted)))


def path(text: str) -> Path:
    """The path as it is written. `Locator` makes it absolute."""
    return Path(one_line(text))


def name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-][A-Za-z0-9._-]{0,99}", word(text)):
        raise ValueError(f"{text!r} is not a name; use 1 to 100 letters, digits, '.', '_' and '-'")
    return text.strip()


def boolean(text: str) -> bool:
    answer = word(text).lower()
    if answer not in ("yes", "true", "on", "1", "no", "false", "off", "0"):
        raise ValueError(f"{text!r} is neither yes nor no")
    return answer in ("yes", "true", "on", "1")


def choice(*options: Option) -> Callable[[str], Option]:
    def parse(text: str) -> Option:
        for option in options:
            if word(text).lower().replace("-", "_") == option.lower().replace("-", "_"):
                return option
        raise ValueError(f"{text!r} is not one of {', '.join(options)}")

    return parse


def count(min_value: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", word(text)) or int(text) < min_value:
            raise ValueError(f"{text!r} is not a whole number from {min_value} to 999999999")
        return int(text)

    return parse


def size(min_bytes: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        value = parse_size(word(text))
        if value < min_bytes:
            cause = f"{text!r} is less than {format_size(min_bytes)}"
            raise ValueError(f"{cause}; is the unit missing, as in 20MiB?")
        return value

    return parse


def percentage(text: str) -> float:
    """A share from 1% to 100%. A bare number is refused, since `1` could mean either of those."""
    found = re.fullmatch(r"([0-9]{1,3}(?:[.,][0-9]{1,3})?)\s*%%?", word(text))
    if not found or not 1 <= (percent := float(found[1].replace(",", "."))) <= 100:
        raise ValueError(f"{text!r} is not a percentage from 1% to 100%; write it like 80%")
    return percent / 100


def show_percentage(share: float) -> str:
    return f"{share * 100:g}%"


def duration(min_ms: int, max_ms: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        ms = parse_duration(word(text))
        if not min_ms <= ms <= max_ms:
            allowed = f"between {format_duration(min_ms)} and {format_duration(max_ms)}"
            raise ValueError(f"{text!r} is not {allowed}")
        return ms

    return parse


def minimum(text: str) -> Retention:
    retention = Retention.parse(word(text))
    if retention.unlimited:
        raise ValueError("only a maximum can be unlimited; write a duration, such as 3d")
    if retention.ms == 0 and is_bare(text):
        raise ValueError(f"{text!r} has no unit; write 0s for no minimum, or a duration such as 1d")
    return retention


def maximum(text: str) -> Retention:
    retention = Retention.parse(word(text))
    if retention.ms == 0:
        raise ValueError(f"{text!r} would expire every record at once; write a duration, or unlimited")
    return retention


def optimal(text: str) -> Retention:
    if Retention.parse(word(text)).ms == 0:
        raise ValueError(f"{text!r} would expire every record at once; write a duration, such as 3d")
    return minimum(text)


def segment_cap(text: str) -> float:
    """Milliseconds, or infinity for no cap."""
    ms = Retention.parse(word(text)).ms
    if ms < SECOND:
        raise ValueError(
            f"{text!r} would start a segment for nearly every write; write a duration, such as 6h"
        )
    return ms


def show_cap(ms: float) -> str:
    return str(Retention(ms))


def group_patterns(text: str) -> tuple[str, ...]:
    if not (patterns := items(text)):
        raise ValueError("name some consumer groups, like parsec-*, or write * for all")
    return patterns


def moment(text: str) -> int:
    """Milliseconds since the epoch. A time with no offset is in UTC, so that all nodes agree."""
    try:
        time = datetime.fromisoformat(word(text))
        return int((time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise ValueError("expected an ISO date or time, like 2030-01-31 or 2030-01-31T18:00+01:00") from None


def show_moment(ms: int) -> str:
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat()


def topic_patterns(text: str) -> tuple[str, ...]:
    patterns = items(text)
    for pattern in patterns:
        if not _GLOB.fullmatch(pattern):
            raise ValueError(f"{pattern!r} can match no topic; write globs, like events.acme.*, billing.*")
    return patterns


def tenants(text: str) -> tuple[str, ...]:
    """An empty list is refused, since a rule would then take its topics from every tenant."""
    if not (names := items(text)):
        raise ValueError("name some tenants, like acme, globex; or remove the key")
    return tuple(map(checked_tenant, names))


def lanes(text: str) -> tuple[str, ...]:
    chosen = {choice(*LANES, "none")(item) for item in items(text)}
    if not chosen or ("none" in chosen and len(chosen) > 1):
        names = ", ".join(LANES)
        raise ValueError(f"name some of {names}; or write none alone, to manage rules' topics only")
    return tuple(lane for lane in LANES if lane in chosen)


def risks(text: str) -> tuple[RiskKind, ...]:
    chosen = {choice(*RiskKind, "none")(item) for item in items(text)}
    if not chosen or ("none" in chosen and len(chosen) > 1):
        raise ValueError(f"name some of {', '.join(RiskKind)}; or write none alone, to make all notices")
    return tuple(kind for kind in RiskKind if kind in chosen)


def actions(text: str) -> tuple[Action, ...]:
    if not (chosen := dict.fromkeys(map(choice(*Action), items(text)))):
        raise ValueError("name some actions of the audit log, like hold, risk")
    return tuple(chosen)


def beside_a_url(parse: Callable[[str], T]) -> Callable[[str], T]:
    """For a key that a secret URL may be pasted into, so that its error does not quote one."""

    def parse_safely(text: str) -> T:
        if "/" in text:
            raise ValueError("the value holds a '/'; a URL belongs in url")
        return parse(text)

    return parse_safely


def show_or_none(chosen: tuple[str, ...]) -> str:
    return ", ".join(chosen) or "none"


def servers(text: str) -> tuple[str, ...]:
    """Each broker as `host:port`. The list may be in brackets, and a broker may have a listener's scheme."""
    in_brackets = re.fullmatch(r"""\[\s*(["'A-Za-z0-9].*[^\]])\]""", text.strip(), re.DOTALL)
    if in_brackets and not re.fullmatch(r"[0-9A-Fa-f:]*::[0-9A-Fa-f:]*", in_brackets[1]):  # not IPv6
        text = in_brackets[1]
    addresses = [Address.parse(_AROUND_AN_ADDRESS.sub("", item), _KAFKA_PORT) for item in items(text)]
    if not addresses or not all(address.host and address.port for address in addresses):
        raise ValueError("name each broker's host and port, like kafka-1:9092,kafka-2:9092")
    return tuple(dict.fromkeys(map(str, addresses)))


def listener(text: str) -> Address:
    """An address to listen on. An empty host means every IPv4 interface, and port 0 means any free port."""
    address = Address.parse(word(text))
    return address if address.host else Address("0.0.0.0", address.port)


def host_names(text: str) -> tuple[str, ...]:
    return tuple(Address.parse(item, 0).host.lower() for item in items(text))


def hostname_check(text: str) -> bool:
    """Yes or no. Other clients write `https` for yes, and for no librdkafka has `none` and Java nothing."""
    return boolean({"https": "yes", "none": "no", "": "no"}.get(word(text).lower(), text))


def tls_versions(text: str) -> tuple[str, ...]:
    """The listed versions that are still safe. Java's configs often list older ones beside them."""
    listed = {item.lower() for item in items(text)}
    if not (versions := tuple(version for version in TLS_VERSIONS if version.lower() in listed)):
        raise ValueError(f"elman speaks only {' and '.join(TLS_VERSIONS)}; list one of them")
    return versions
