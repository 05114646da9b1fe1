"""Converting config values between the form that admins write and the form that the broker shows.

elman sends a value in the broker's own form, which is called normal here. Otherwise a change could not be
read back, and a file that says `compact, delete` would differ from the topic for ever.
"""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal

from elman.cluster.errors import KafkaError, restated
from elman.config.sizes import KIB, format_size, parse_size
from elman.policy.durations import MAX_DURATION_MS, SECOND, format_duration, is_bare, parse_duration
from elman.topics.errors import Invalid

HIDDEN = "(hidden)"
"""Stands in for a sensitive value."""
LEGAL_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
"""Kafka's rule for a topic's name. elman holds config keys to it too."""

_INTEGER = re.compile(r"[+-]?[0-9]{1,64}")
_SECRET = re.compile(r"password|secret|jaas|credential|token|\.key$", re.IGNORECASE)
_LIST_SUFFIXES = ("cleanup.policy", ".throttled.replicas")
_BOOLEAN_SUFFIXES = (".enable", ".disable", "preallocate")
_MAY_BE_UNLIMITED = ("retention.ms", "retention.bytes", "local.retention.ms", "local.retention.bytes")
_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_MAX_VALUE_LENGTH = 2**15 - 1
_MAX_NUMBER_LENGTH = 64
_MAX_QUOTED_KEY = 100
_MAX_SIZE_WITH_UNIT = 2**62


def normal_changes(changes: Mapping[str, str | int | None]) -> dict[str, str | None]:
    """The changes in the broker's form. None, which resets a key, stays None. Raises Invalid."""
    return {
        checked_key(key): None if value is None else normal_value(key, value)
        for key, value in changes.items()
    }


def normal_config(config: Mapping[str, str]) -> dict[str, str]:
    """The config in the broker's form. An empty list is allowed, so that a normal config passes unchanged."""
    return {
        checked_key(key): "" if value == "" and key.endswith(_LIST_SUFFIXES) else normal_value(key, value)
        for key, value in config.items()
    }


def checked_key(key: str) -> str:
    if not LEGAL_NAME.fullmatch(key):
        name, equals, _ = key.partition("=")
        # What follows an `=` is not quoted, because it may be a secret.
        shown = name[:_MAX_QUOTED_KEY] + ("=..." if equals else "")
        raise Invalid(f"{shown!r} is no config key; a key looks like retention.ms")
    return key


def normal_value(key: str, value: str | int) -> str:
    """The value in the broker's form, so `3d` becomes milliseconds. The broker checks the range."""
    try:
        return str(value) if looks_secret(key) else _normal(key, str(value).strip())
    except ValueError as error:
        raise Invalid(f"{key}: {error}") from None


def looks_secret(key: str) -> bool:
    """Guess from the key's name. No broker has yet flagged the keys of a topic that is to be created."""
    return _SECRET.search(key) is not None


def without_secrets(error: KafkaError | None, secrets: Iterable[str | None]) -> KafkaError | None:
    """Hide the error's message if it contains a secret. A broker quotes the value that it refuses."""
    if error is None or not any(secret and secret in str(error) for secret in secrets):
        return error
    message = f"{error.name}: the broker's words are {HIDDEN}, since they quote a sensitive value"
    return restated(error, message, topic=None)


def same_value(key: str, first: str | None, second: str | None) -> bool:
    """Compare two normal values. The order of a list does not matter."""
    if key.endswith(_LIST_SUFFIXES) and first is not None and second is not None:
        return set(split_list(first)) == set(split_list(second))
    return first == second


def split_list(value: str) -> list[str]:
    """The distinct items of a comma-separated list, in order."""
    items = (item.strip() for item in value.split(","))
    return list(dict.fromkeys(item for item in items if item))


def with_units(key: str, value: str) -> str:
    """Write a normal value as `3d` or `1GiB`, but only where `normal_value` reads that back exactly."""
    if not _INTEGER.fullmatch(value):
        return value
    number = int(value)
    if number == -1 and key in _MAY_BE_UNLIMITED:
        return "unlimited"
    if key.endswith(".ms") and SECOND <= number < MAX_DURATION_MS:
        return format_duration(number)
    if key.endswith(".bytes") and KIB <= number < _MAX_SIZE_WITH_UNIT:
        size = format_size(number).replace(" ", "")
        return size if parse_size(size) == number else value
    return value


def _normal(key: str, text: str) -> str:
    if len(text) > _MAX_VALUE_LENGTH or not text.isprintable():
        raise ValueError("the value is too long, or has a control character")
    if not text:  # The likely cause is a shell variable that was not set.
        raise ValueError("the value is empty; reset the key, or write [] for an empty list")
    if re.search(r",\s*[a-z.]+=", text):
        raise ValueError("the value runs into another key; set one key at a time, each with its own --config")
    if key.endswith(_LIST_SUFFIXES):
        # kafka-configs needs brackets around a list, so admins are used to writing them.
        return ",".join(split_list(text.removeprefix("[").removesuffix("]").lower()))
    if key.endswith((".ms", ".bytes")):
        return str(_amount(key, text))
    if key.endswith(".ratio"):
        return _double(text)
    if key == "compression.type":
        return "uncompressed" if text.lower() == "none" else text.lower()
    if key.endswith(_BOOLEAN_SUFFIXES) or text.lower() in ("true", "false"):
        return _BOOLEANS.get(text.lower(), text.lower())
    return str(int(text)) if _INTEGER.fullmatch(text) else text


def _amount(key: str, text: str) -> int:
    if text.lower() == "unlimited" and key in _MAY_BE_UNLIMITED:
        return -1
    if is_bare(text.removeprefix("-")) and len(text) <= _MAX_NUMBER_LENGTH:
        if re.fullmatch(r"[0-9]{1,3}\.[0-9]{3}", text):
            raise ValueError(f"{text!r} could have a decimal point or a separator; write digits and a unit")
        if (number := Decimal(text)) == int(number):
            return int(number)
        raise ValueError(f"{text!r} is not a whole number; add a unit")
    return parse_duration(text) if key.endswith(".ms") else parse_size(text)


def _double(text: str) -> str:
    """Format a number as Java's `Double.toString` does, which uses an exponent below 0.001."""
    if not re.fullmatch(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", text):
        raise ValueError(f"{text!r} is not a number like 0.5")
    number = float(text)
    if not 0 < number < 0.001:
        return repr(number)
    digits, exponent = f"{Decimal(repr(number)):E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{exponent}"
