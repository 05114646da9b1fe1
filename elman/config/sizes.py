"""Parses and formats sizes as admins write them: `20MiB`, `1.5 GB`, or bare bytes."""

import re
from decimal import Decimal

KIB = 2**10
MIB = 2**20
GIB = 2**30

_BINARY = {"PiB": 2**50, "TiB": 2**40, "GiB": GIB, "MiB": MIB, "KiB": KIB}
_DECIMAL = {"PB": 10**15, "TB": 10**12, "GB": 10**9, "MB": 10**6, "kB": 10**3}
_UNITS = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    spelling.lower(): size for name, size in (_BINARY | _DECIMAL).items() for spelling in (name, name[:-1])
}
_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?(?:[eE]\+?[0-9]{1,2})?)\s*([A-Za-z]*)")
_MAX_LENGTH = 64
_EXAMPLES = "write it like 20MiB, 1.5GB or 1048576 (bytes)"


def parse_size(text: str) -> int:
    """Return bytes, or raise ValueError with the cause. `M` is `MB` and `Mi` is `MiB`, as in Kubernetes."""
    text = text.strip()
    if not text:
        raise ValueError(f"the size is empty; {_EXAMPLES}")
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"the value is too long for a size; {_EXAMPLES}")
    match = _SIZE.fullmatch(text)
    if not match:
        cause = "negative" if text.startswith("-") else "not a size"
        raise ValueError(f"{text!r} is {cause}; {_EXAMPLES}")
    unit = _UNITS.get(match[2].lower())
    if unit is None:
        raise ValueError(f"{text!r} has the unknown unit {match[2]!r}; use B, KiB, MiB, GiB, kB, MB or GB")
    size = Decimal(match[1]) * unit
    if size >= 2**63:
        raise ValueError(f"{text!r} is larger than Kafka can store")
    if unit == 1 and size != size.to_integral_value():
        raise ValueError(f"{text!r} is not a whole number of bytes; {_EXAMPLES}")
    return round(size)


def format_size(size: int) -> str:
    """The size for people, to one decimal place: `20 MiB`, `46.9 KiB`, `512 B`."""
    for name, unit in _BINARY.items():
        if size >= KIB and round(size * KIB / unit, 1) >= KIB:
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return f"{size} B"


def format_exact_size(size: int) -> str:
    """Like `format_size`, but in bytes whenever that would round."""
    text = format_size(size)
    return text if parse_size(text) == size else f"{size} B"
