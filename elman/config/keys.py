"""How a configuration key is declared. The declarations themselves are in `model.py`.

A key is a dataclass field made by `key()`. Its validation, its environment variable, its row in
`elman config show`, and what a reload does when it changes all follow from that one field.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from operator import attrgetter
from typing import Any, Self, TypeVar

T = TypeVar("T")

REDACTED = "<redacted>"


def _show_plainly(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(value)
    return str(value)


@dataclass(frozen=True, slots=True)
class Key:
    parse: Callable[[str], object]
    """Turns the written text into the value, or raises ValueError with the cause."""
    name: str = ""
    """The name in a file. It defaults to the field's name."""
    aliases: tuple[str, ...] = ()
    show: Callable[[Any], str] = _show_plainly
    """Must give different values different texts, because a reload finds changes by comparing the texts."""
    optional: bool = False
    """An empty value is allowed, and means the default."""
    needs_restart: bool = False
    """A reload keeps the running value, and reports that the new one waits for a restart."""
    secret: bool = False
    """The value never appears in output or in an error."""
    file_of: str | None = None
    """This key names a file that holds the value of that other key. Only the other key is shown."""
    distinctive: bool = False
    """No other program is likely to have a key of this name, so it is reported if it is misplaced."""
    shared: bool = False
    """Another program's Kafka client may keep it in `[kafka]`, under one of its aliases.

    So an alias that elman has no use for, and a name that only resembles one, get a warning and no error.
    """

    def display(self, value: object) -> str:
        if value is None:
            return ""
        return REDACTED if self.secret else self.show(value)


def key(parse: Callable[[str], T], default: T, **options: Any) -> T:
    """Declare a dataclass field as a key. `options` are the other fields of `Key`."""
    declared = Key(parse, **options)
    return field(default=default, repr=not declared.secret, metadata={Key: declared})


@dataclass(frozen=True, slots=True)
class KeyGroup:
    """The keys that one dataclass declares. `[kafka]` and `[elman]` each consist of several groups."""

    section: str
    """A section's name, or a kind such as `rule`, for all the sections written as `[rule:NAME]`."""
    declaration: type
    held_as: str | None
    """The dotted path in `Config` of the object that has the effective values, under the same field names.

    That may be a mapping. It is None if there is no single such object.
    """
    keys: Mapping[str, Key]
    """The keys by the names of their fields."""

    @classmethod
    def of(cls, section: str, declaration: type, held_as: str | None, needs_restart: bool) -> Self:
        keys = {}
        for member in fields(declaration):
            if declared := member.metadata.get(Key):
                name = declared.name or member.name
                restart = needs_restart or declared.needs_restart
                keys[member.name] = replace(declared, name=name, needs_restart=restart)
        return cls(section, declaration, held_as, keys)

    def values(self, config: object) -> dict[str, object]:
        """The effective values in a `Config`, by field name. Empty if it holds none for this group."""
        holder = attrgetter(self.held_as)(config) if self.held_as else None
        if holder is None:
            return {}
        value_of = holder.get if isinstance(holder, Mapping) else partial(getattr, holder)
        return {name: value_of(name) for name, declared in self.keys.items() if not declared.file_of}

    def display(self, values: Mapping[str, object]) -> dict[str, str]:
        """Turn values by field name into texts by key name."""
        return {self.keys[name].name: self.keys[name].display(value) for name, value in values.items()}
