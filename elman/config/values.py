"""Turns a setting's text into its value. Each function raises ValueError with the cause and the remedy."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from elman.config.address import Address
from elman.config.sizes import format_size, parse_size
from elman.policy.durations import format_duration, is_bare, parse_duration
from elman.policy.retention import Retention
from elman.policy.rules import LANES

_GLOB = re.compile(r"(?:[A-Za-z0-9._*?-]|\[!?[A-Za-z0-9._-]+\])+")


def one_line(text: str) -> str:
    if "\n" in text:
        raise ValueError("expected one value, but found a list or an indented line below it")
    return text


def word(text: str) -> str:
    """A value that is safe to quote in an error: not the remains of another setting or of a login."""
    if re.search(r"[=@]|:\s", one_line(text)):
        raise ValueError("the value holds '=', '@' or ': '; write each setting on a line of its own")
    if len(text) > 255:
        raise ValueError("the value is longer than 255 characters")
    return text.strip()


def words(text: str) -> tuple[str, ...]:
    """The items of a list, split at commas, semicolons and whitespace."""
    items = (word(item.strip("\"'")) for item in re.split(r"[,;\s]+", text))
    return tuple(dict.fromkeys(filter(None, items)))


def name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-][A-Za-z0-9._-]{0,99}", word(text)):
        raise ValueError(f"{text!r} is not a name; use 1 to 100 letters, digits, '.', '_' and '-'")
    return text.strip()


def boolean(text: str) -> bool:
    answer = word(text).lower()
    if answer not in ("yes", "true", "on", "1", "no", "false", "off", "0"):
        raise ValueError(f"{text!r} is neither yes nor no")
    return answer in ("yes", "true", "on", "1")


def choice(*options: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for option in options:
            if word(text).lower().replace("-", "_") == option.lower().replace("-", "_"):
                return option
        raise ValueError(f"{text!r} is not one of {', '.join(options)}")

    return parse


def count(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", word(text)) or int(text) < least:
            raise ValueError(f"{text!r} is not a whole number from {least} to 999999999")
        return int(text)

    return parse


def size(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        value = parse_size(word(text))
        if value < least:
            raise ValueError(f"{text!r} is less than {format_size(least)}; is the unit missing, as in 20MiB?")
        return value

    return parse


def duration(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        ms = parse_duration(word(text))
        if not least <= ms <= most:
            raise ValueError(f"{text!r} is not between {format_duration(least)} and {format_duration(most)}")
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


def moment(text: str) -> int:
    """Milliseconds since the epoch. UTC unless the text has an offset, so that all nodes agree."""
    try:
        time = datetime.fromisoformat(word(text))
        return int((time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise ValueError("expected an ISO date or time, like 2030-01-31 or 2030-01-31T18:00+01:00") from None


def topic_patterns(text: str) -> tuple[str, ...]:
    patterns = words(text)
    for pattern in patterns:
        if not _GLOB.fullmatch(pattern):
            raise ValueError(f"{pattern!r} can match no topic; write globs, like events.acme.*, billing.*")
    return patterns


def lanes(text: str) -> tuple[str, ...]:
    chosen = {choice(*LANES, "none")(item) for item in words(text)}
    if not chosen or ("none" in chosen and len(chosen) > 1):
        raise ValueError(
            f"name some of {', '.join(LANES)}; or write none alone, to manage rules' topics only"
        )
    return tuple(lane for lane in LANES if lane in chosen)


def servers(text: str) -> tuple[str, ...]:
    if listed := re.fullmatch(r"""\[\s*(["'A-Za-z0-9].*[^\]])\]""", text.strip(), re.DOTALL):
        text = text if re.fullmatch(r"[0-9A-Fa-f:]*::[0-9A-Fa-f:]*", listed[1]) else listed[1]
    listener = re.compile(r"(?i)^(plaintext|ssl|sasl_plaintext|sasl_ssl|kafka)://")
    addresses = [Address.parse(listener.sub("", item), 9092) for item in words(text)]
    if not addresses or not all(address.host and address.port for address in addresses):
        raise ValueError("name each broker's host and port, like kafka-1:9092,kafka-2:9092")
    return tuple(dict.fromkeys(map(str, addresses)))


def listener(text: str) -> Address:
    """Where to listen. No host means every interface, and port 0 any free port."""
    address = Address.parse(word(text))
    return address if address.host else Address("0.0.0.0", address.port)


def host_names(text: str) -> tuple[str, ...]:
    return tuple(Address.parse(item, 0).host.lower() for item in words(text))


def hostname_check(text: str) -> bool:
    """Yes or no, or librdkafka's and Java's words for them."""
    return boolean({"https": "yes", "none": "no"}.get(word(text).lower(), text))
