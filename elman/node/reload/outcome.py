"""What came of a reload."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class ReloadOutcome:
    result: Literal["applied", "unchanged", "refused"]
    problems: tuple[str, ...] = ()
    """Why it was refused. The running configuration then stays in force."""
    changes: Mapping[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """Before and after, by `section.key`, in words and with no secret."""
    needs_restart: tuple[str, ...] = ()
    """Keys that differ in the files and keep their running values."""
    moves: Mapping[int, int] | None = None
    """How many topics the new policy sets to each retention in milliseconds, before the guard has its say.
    None when the policy is the same, or Kafka did not answer."""
    notes: tuple[str, ...] = ()
    """Sentences that say the last two."""
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.result != "refused"

    def to_json(self) -> dict[str, Any]:
        changes = [{"key": key, "before": old, "after": new} for key, (old, new) in self.changes.items()]
        moves = [{"targetMs": target, "topics": topics} for target, topics in (self.moves or {}).items()]
        return {
            "result": self.result,
            "problems": list(self.problems),
            "changes": changes,
            "needsRestart": list(self.needs_restart),
            "moves": None if self.moves is None else moves,
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }
