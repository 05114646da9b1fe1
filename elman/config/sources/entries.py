"""What every reader returns: settings as they were written, before any is parsed."""

from dataclasses import dataclass, field
from pathlib import Path

from elman.config.problems import Origin


@dataclass(frozen=True, slots=True)
class RawSetting:
    section: str
    key: str
    value: str = field(repr=False)
    """The items of a list are on separate lines."""
    origin: Origin
    folder: Path | None = None
    """The folder of the file that sets it. It is None for a variable or a flag."""
    loose_key: bool = False
    """The key's punctuation is ignored, because a variable or nested YAML cannot tell `.` from `_`."""
    error: str | None = None
    """Why the value is unusable. This is reported only if the key turns out to be elman's."""


@dataclass(slots=True)
class Layer:
    """The settings of one source. A key may be set once in a layer, and a later layer overrides it."""

    entries: list[RawSetting] = field(default_factory=list)
    sections: dict[str, Origin] = field(default_factory=dict)
    """Where each section first appears. Empty sections are listed too."""
