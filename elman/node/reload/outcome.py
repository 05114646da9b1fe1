"""The outcome of a reload, as `elman reload` and the API report it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import PlainSerializer
from pydantic.json_schema import SkipJsonSchema

from elman.shapes import NotInJson, Shape

_Changes = Mapping[str, tuple[str | None, str | None]]


@dataclass(frozen=True, slots=True)
class SettingChange(Shape):
    key: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True)
class Move(Shape):
    target_ms: int
    topics: int


def _list_changes(changes: _Changes) -> list[SettingChange]:
    return [SettingChange(key, before, after) for key, (before, after) in changes.items()]


def _list_moves(moves: Mapping[int, int]) -> list[Move]:
    return [Move(target_ms, topics) for target_ms, topics in moves.items()]


@dataclass(frozen=True, slots=True)
class ReloadOutcome(Shape):
    schema_name = "Reload"

    result: Literal["applied", "unchanged"] | SkipJsonSchema[Literal["refused"]]
    """The API answers a refusal with an error, so its schema leaves that value out."""
    problems: tuple[str, ...] = ()
    """Why the reload was refused. The running configuration then stays in force."""
    changes: Annotated[_Changes, PlainSerializer(_list_changes)] = field(default_factory=dict)
    """The values before and after by `section.key`, formatted for people and with secrets redacted."""
    needs_restart: tuple[str, ...] = ()
    """These keys differ in the files, but keep their running values until a restart."""
    moves: Annotated[Mapping[int, int], PlainSerializer(_list_moves)] | None = None
    """How many topics the new policy sets to each retention in milliseconds, if the guard holds none.
    It is None when the policy is the same or Kafka did not answer."""
    notes: tuple[str, ...] = ()
    """Sentences for the admin, mainly about `needs_restart` and `moves`."""
    warnings: tuple[str, ...] = ()
    audit_failed: NotInJson[bool] = False
    """The reload was refused because its audit line could not be written, and not because of the files."""

    @property
    def ok(self) -> bool:
        return self.result != "refused"
