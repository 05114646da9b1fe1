"""Config values as admins write them, as the broker shows them, and in words.

What is sent is already in the broker's form. Otherwise a change could not be read back, and a file that
says `compact, delete` would differ from the topic for ever.
"""

import re
from collections.abc import Mapping
from decimal import Decimal

from elman.config.sizes import format_size, parse_size
from elman.policy.durations import MAX_DURATION_MS, SECOND, format_duration, is_bare, parse_duration
from elman.topics.errors import Invalid

HIDDEN = "(hidden)"

_KEY = re.compile(r"[A-Za-z0-9._-]{1,249}")
_WHOLE = re.compile(r"[+-]?[0-9]{1,64}")
_SECRET = re.compile(r"password|secret|jaas|credential|token|\.key$", re.IGNORECASE)
_LISTS = ("cleanup.policy", ".throttled.replicas")
_SWITCHES = (".enable", ".disable", "preallocate")
_LIMITS = ("retention.ms", "retention.bytes", "local.retention.ms", "local.retention.bytes")
_TRUTHS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_LONGEST = 2**15 - 1


def normal_changes(changes: Mapping[str, str | int | None]) -> dict[str, str | None]:
    """None, which resets a key, stays None. Raises Invalid."""
    return {
        checked_key(key): None if value is None else normal_value(key, value)
        for key, value in changes.items()
    }


def normal_config(config: Mapping[str, str]) -> dict[str, str]:
    """A config that is normal already, with its empty lists, passes unchanged."""
    return {
        checked_key(key): "" if value == "" and key.endswith(_LISTS) else normal_value(key, value)
        for key, value in config.items()
    }


def checked_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        shown = key.partition("=")[0][:100] + "=..." * ("=" in key)
        raise Invalid(f"{shown!r} is no config key; a key looks like retention.ms")
    return key


def normal_value(key: str, value: str | int) -> str:
    """Units become Kafka's numbers. Whether the result is in range is the broker's to judge."""
    try:
        return str(value) if looks_secret(key) else _normal(key, str(value).strip())
    except ValueError as error:
        raise Invalid(f"{key}: {error}") from None


def looks_secret(key: str) -> bool:
    """For keys that no broker has described, as those of a topic that is yet to be created."""
    return _SECRET.search(key) is not None


def same(key: str, one: str | None, other: str | None) -> bool:
    if key.endswith(_LISTS) and one is not None and other is not None:
        return set(listed(one)) == set(listed(other))
    return one == other


def listed(value: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, (word.strip() for word in (value or "").split(",")))))


def with_units(key: str, value: str) -> str:
    """`3d` or `1GiB` where that is exact, so that `normal_value` reads it back to the same."""
    if not _WHOLE.fullmatch(value):
        return value
    number = int(value)
    if number == -1 and key in _LIMITS:
        return "unlimited"
    if key.endswith(".ms") and SECOND <= number < MAX_DURATION_MS:
        return format_duration(number)
    if key.endswith(".bytes") and 1024 <= number < 2**62:
        size = format_size(number).replace(" ", "")
        return size if parse_size(size) == number else value
    return value


def _normal(key: str, text: str) -> str:
    if len(text) > _LONGEST or not text.isprintable():
        raise ValueError("the value is too long, or has a control character")
    if not text:  # most likely a shell variable that was not set
        raise ValueError("the value is empty; reset the key, or write [] for an empty list")
    if re.search(r",\s*[a-z.]+=", text):
        raise ValueError("the value runs into another key; set one key at a time, each with its own --config")
    if key.endswith(_LISTS):  # kafka-configs wants brackets around a list, so admins write them
        return ",".join(listed(text.removeprefix("[").removesuffix("]").lower()))
    if key.endswith((".ms", ".bytes")):
        return str(_amount(key, text))
    if key.endswith(".ratio"):
        return _double(text)
    if key == "compression.type":
        return "uncompressed" if text.lower() == "none" else text.lower()
    if key.endswith(_SWITCHES) or text.lower() in ("true", "false"):
        return _TRUTHS.get(text.lower(), text.lower())
    return str(int(text)) if _WHOLE.fullmatch(text) else text


def _amount(key: str, text: str) -> int:
    if text.lower() == "unlimited" and key in _LIMITS:
        return -1
    if is_bare(text.removeprefix("-")) and len(text) <= 64:
        if re.fullmatch(r"[0-9]{1,3}\.[0-9]{3}", text):
            raise ValueError(f"{text!r} could have a decimal point or a separator; write digits and a unit")
        if (number := Decimal(text)) == int(number):
            return int(number)
        raise ValueError(f"{text!r} is not a whole number; add a unit")
    return parse_duration(text) if key.endswith(".ms") else parse_size(text)


def _double(text: str) -> str:
    """As Java prints it."""
    if not re.fullmatch(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", text):
        raise ValueError(f"{text!r} is not a number like 0.5")
    number = float(text)
    if not 0 < number < 0.001:
        return repr(number)
    digits, exponent = f"{Decimal(repr(number)):E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{exponent}"
