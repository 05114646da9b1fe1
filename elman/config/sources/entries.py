"""Settings as they were written, before any is understood."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class RawSetting:
    section: str
    key: str
    value: str = field(repr=False)
    """The items of a list stand on separate lines."""
    origin: str
    """`elman.conf:4`, a variable's name or a flag."""
    folder: Path | None = None
    """The folder of its file; None for a variable or a flag."""
    loose: bool = False
    """Its source cannot tell `.` from `_`, so either will do in the key."""
    fault: str | None = None
    """Why the value is unusable. That matters only if the key is elman's."""


@dataclass(slots=True)
class Layer:
    """One source of settings. A key may stand once in a layer; a later layer overrides it."""

    entries: list[RawSetting] = field(default_factory=list)
    sections: dict[str, str] = field(default_factory=dict)
    """Every section, empty ones too, with its origin."""
