"""Durations as admins write and read them: `3d`, `72h`, `1d12h`, `3 days`, or bare milliseconds."""

import re
from decimal import Decimal

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MAX_DURATION_MS = 2**63 - 1
"""The largest value that Kafka stores."""

_MAX_LENGTH = 64
_UNITS = {
    name: ms
    for ms, names in {
        1: "ms msec millis millisecond milliseconds",
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
        365 * DAY: "y year years",
    }.items()
    for name in names.split()
}
_BARE = re.compile(r"\+?[0-9]+(_[0-9]+)*(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*([A-Za-z]+)\s*")
_EXAMPLES = "write it like 3d, 12h, 90min or 259200000 (milliseconds)"


def is_bare(text: str) -> bool:
    """Whether the text is a number with no unit, and so means milliseconds."""
    return _BARE.fullmatch(text.strip()) is not None


def parse_duration(text: str) -> int:
    """Return the milliseconds, or raise a ValueError that says what is wrong.

    A bare number from 1 to 999 is refused: whoever writes `7` means days or seconds, not milliseconds.
    """
    text = text.strip()
    if not text:
        raise ValueError(f"the duration is empty; {_EXAMPLES}")
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"the value is too long for a duration; {_EXAMPLES}")
    ms = Decimal(text) if is_bare(text) else _sum_of_parts(text)
    if is_bare(text) and 0 < ms < SECOND:
        raise ValueError(f"{text!r} has no unit, so it means milliseconds; add one, as in {text}d or {text}s")
    if ms > MAX_DURATION_MS:
        raise ValueError(f"{text!r} is longer than Kafka can store")
    if ms != ms.to_integral_value():
        raise ValueError(f"{text!r} is not a whole number of milliseconds; {_EXAMPLES}")
    return int(ms)


def _sum_of_parts(text: str) -> Decimal:
    if text.startswith("-"):
        raise ValueError(f"{text!r} is negative; {_EXAMPLES}")
    if re.search(r"[0-9][,\s'.][0-9]+[,\s'.][0-9]|[0-9],[0-9]", text):
        raise ValueError(f"{text!r} has separators in its number; use digits and at most one decimal point")
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration; {_EXAMPLES}")
    units = [_unit(name, text) for _, name in parts]
    if units != sorted(set(units), reverse=True):
        raise ValueError(f"{text!r} repeats a unit or has them out of order; write it like 1d12h")
    return sum((Decimal(number) * unit for (number, _), unit in zip(parts, units, strict=True)), Decimal(0))


def _unit(name: str, text: str) -> int:
    if name == "M":
        raise ValueError(f"{text!r} could mean minutes or months; write min for minutes, or count in days")
    if name.lower() in ("mo", "mon", "month", "months"):
        raise ValueError(f"{text!r} counts in months, which differ in length; count in days, as in 90d")
    if name.lower() not in _UNITS:
        raise ValueError(f"{text!r} has the unknown unit {name!r}; use ms, s, min, h, d, w or y")
    return _UNITS[name.lower()]


def format_duration(ms: int) -> str:
    """The exact duration, in a form that `parse_duration` reads back."""
    parts = []
    for name, unit in (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", SECOND), ("ms", 1)):
        count, ms = divmod(ms, unit)
        if count:
            parts.append(f"{count}{name}")
    return "".join(parts) or "0s"


def format_roughly(ms: int) -> str:
    """The duration cut to its two largest units, for ages and waits."""
    if ms >= DAY:
        step = HOUR
    elif ms >= HOUR:
        step = MINUTE
    else:
        step = SECOND
    return format_duration(max(0, ms) // step * step)
