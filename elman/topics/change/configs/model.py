"""A change of topics' configs, as previewed and as made."""

from collections.abc import Mapping
from dataclasses import dataclass

from elman.shapes import AsText, Shape, json_property
from elman.topics.change.exempt import ExemptionRequest
from elman.topics.change.loss import Lossy
from elman.topics.errors import Failure
from elman.topics.values import with_units


@dataclass(frozen=True, slots=True)
class Edit(Shape):
    """One key that really changes. A sensitive value is never held here, only a placeholder."""

    key: str
    before: str | None
    after: str | None
    """For a reset this is the value that the topic will inherit, or None if that is not known."""
    was_inherited: bool
    reset: bool = False
    sensitive: bool = False

    def __str__(self) -> str:
        before = self._format(self.before, self.was_inherited)
        return f"{self.key} {before} -> {self._format(self.after, self.reset)}"

    def _format(self, value: str | None, inherited: bool) -> str:
        if value is None:
            return "default"
        text = with_units(self.key, value) or '""'
        return f"{text} (inherited)" if inherited else text


@dataclass(frozen=True)
class ConfigChange(Lossy):
    """What a change would do to one topic, or what it did."""

    topic: str
    edits: tuple[Edit, ...] = ()
    exempted: bool = False
    """True if the change adds an exemption. After an error it stays true if the change may have landed."""
    notes: tuple[str, ...] = ()
    error: AsText[Failure] | None = None
    audit_id: str | None = None

    @json_property
    def changed(self) -> int:
        """How many keys really changed, or in a preview would change."""
        return 0 if self.error else len(self.edits)


@dataclass(frozen=True, slots=True)
class ConfigChanges(Shape):
    items: tuple[ConfigChange, ...]
    unmatched: tuple[str, ...] = ()
    """The patterns that match no topic."""

    @json_property
    def changed(self) -> int:
        return sum(item.changed for item in self.items)


@dataclass(frozen=True, slots=True, repr=False)
class ConfigPlan:
    """A preview, and what is needed to carry it out. It has no repr, because `wanted` may hold secrets."""

    preview: ConfigChanges
    wanted: Mapping[str, Mapping[str, str | None]]
    """The values to set, by topic and key, in the broker's form. None resets a key."""
    exemption_request: ExemptionRequest | None = None
