"""A change of topics' configs, as previewed and as made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from elman.cluster.errors import KafkaError
from elman.policy.loss import Loss, largest
from elman.shapes import impact_json
from elman.topics.change.loss_wording import loss_json
from elman.topics.change.policy_check import ExemptionRequest
from elman.topics.targets import Failure
from elman.topics.values import HIDDEN, with_units


@dataclass(frozen=True, slots=True)
class Edit:
    """One key that really changes. It never holds a sensitive value."""

    key: str
    before: str | None
    after: str | None
    """For a reset, what the topic will inherit, or None where that is not known."""
    was_inherited: bool
    resets: bool = False
    sensitive: bool = False

    def __str__(self) -> str:
        def side(value: str | None, inherited: bool) -> str:
            if value is None:
                return "default"
            return (with_units(self.key, value) or '""') + " (inherited)" * inherited

        return f"{self.key} {side(self.before, self.was_inherited)} -> {side(self.after, self.resets)}"

    def to_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "before": self.before,
            "after": self.after,
            "wasInherited": self.was_inherited,
            "reset": self.resets,
            "sensitive": self.sensitive,
        }


@dataclass(frozen=True, slots=True)
class ConfigChange:
    topic: str
    edits: tuple[Edit, ...] = ()
    losses: tuple[Loss, ...] = ()
    """Not empty when the change needs consent."""
    exempts: bool = False
    """It adds an exemption. After an error, that is still in force because the change may have landed."""
    notes: tuple[str, ...] = ()
    error: Failure | None = None
    audit_id: str | None = None

    @property
    def changed(self) -> int:
        """How many keys really changed, or in a preview would."""
        return 0 if self.error else len(self.edits)

    def to_json(self) -> dict[str, Any]:
        return {
            "topic": self.topic,
            "changed": self.changed,
            "edits": [edit.to_json() for edit in self.edits],
            "impact": impact_json(largest(self.losses)),
            "losses": [loss_json(loss) for loss in self.losses],
            "exempted": self.exempts,
            "notes": list(self.notes),
            "error": self.error and str(self.error),
            "auditId": self.audit_id,
        }


@dataclass(frozen=True, slots=True)
class ConfigChanges:
    items: tuple[ConfigChange, ...]
    unmatched: tuple[str, ...] = ()
    """Patterns that match no topic."""

    @property
    def changed(self) -> int:
        return sum(item.changed for item in self.items)

    def to_json(self) -> dict[str, Any]:
        items = [item.to_json() for item in self.items]
        return {"items": items, "changed": self.changed, "unmatched": list(self.unmatched)}


@dataclass(frozen=True, slots=True, repr=False)
class ConfigPlan:
    preview: ConfigChanges
    wanted: Mapping[str, Mapping[str, str | None]]
    """By topic, in the broker's form. The one place that holds sensitive values, hence no repr."""
    exemption_request: ExemptionRequest | None = None


def scrubbed(error: KafkaError | None, secrets: list[str | None]) -> KafkaError | None:
    """A broker quotes the value that it refuses."""
    if error is None or not any(secret and secret in str(error) for secret in secrets):
        return error
    words = f"{error.name}: the broker's words are {HIDDEN}, since they quote a sensitive value"
    return type(error)(error.name, words, code=error.code, temporary=error.temporary, sent=error.sent)
