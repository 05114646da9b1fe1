"""What every reader returns: settings as they were written, before any is parsed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from elman.config.keys import Key
from elman.config.names import declared_key
from elman.config.problems import Origin

IsWanted = Callable[[str, str | None], bool]
"""It takes a section, and the name of one of elman's keys, or None for the section and any other key."""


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
    borrowed: bool = False
    """It was written for another Kafka client: in the file of `command_config`, or in a JAAS line."""

    @property
    def declared(self) -> Key | None:
        """The key of elman's that it sets, if any."""
        return declared_key(self.section, self.key, loose=self.loose_key)


@dataclass(slots=True)
class Layer:
    """The settings of one source. A key may be set once in a layer, and a later layer overrides it."""

    entries: list[RawSetting] = field(default_factory=list)
    sections: dict[str, Origin] = field(default_factory=dict)
    """Where each section first appears. Empty sections are listed too."""

    def only(self, is_wanted: IsWanted) -> "Layer":
        entries = [entry for entry in self.entries if is_wanted(entry.section, _name_of(entry.declared))]
        return Layer(
            entries, {name: origin for name, origin in self.sections.items() if is_wanted(name, None)}
        )


def _name_of(key: Key | None) -> str | None:
    return key.name if key else None
