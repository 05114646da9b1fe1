"""Reads and changes the exemptions in the shared state."""

from dataclasses import asdict, dataclass

from elman.policy.exemptions import Exemption, KnownExemptions, UnreadableExemption
from elman.policy.unknown import Unknown
from elman.shapes import Shape
from elman.state.entries import EXEMPTION, decode_exemption
from elman.state.store import SharedStore
from elman.state.warnings import WarningText


@dataclass(frozen=True)
class ExemptionJson(Shape, Exemption):
    """An exemption as it is stored, and as commands and the API show it."""

    schema_name = "Exemption"

    @staticmethod
    def of(exemption: Exemption) -> "ExemptionJson":
        return ExemptionJson(**asdict(exemption))


class ExemptionStore:
    def __init__(self, store: SharedStore) -> None:
        self._store = store

    def all(self) -> list[Exemption]:
        """The one that ends last comes first. An expired one stays until a sweep has audited its end."""
        found = [entry for entry in self._entries() if isinstance(entry, Exemption)]
        return sorted(found, key=lambda exemption: (-exemption.expires_at_ms, exemption.id))

    def active(self, now_ms: int) -> tuple[Exemption, ...]:
        return tuple(exemption for exemption in self.all() if exemption.expires_at_ms > now_ms)

    def unreadable(self) -> tuple[UnreadableExemption, ...]:
        return tuple(entry for entry in self._entries() if isinstance(entry, UnreadableExemption))

    def known(self, now_ms: int) -> KnownExemptions:
        error = self._store.error
        return KnownExemptions(self.active(now_ms), self.unreadable(), Unknown(error) if error else None)

    def warnings(self) -> list[str]:
        return [_unreadable_warning(exemption) for exemption in self.unreadable()]

    def put(self, exemption: Exemption) -> None:
        self._store.put(EXEMPTION, exemption.id, ExemptionJson.of(exemption).to_json())

    def drop(self, exemption: Exemption | UnreadableExemption) -> None:
        self._store.put(EXEMPTION, exemption.id, None)

    def _entries(self) -> list[Exemption | UnreadableExemption]:
        names = sorted(self._store.names(EXEMPTION))
        return [decode_exemption(name, self._store.get(EXEMPTION, name) or {}) for name in names]


def _unreadable_warning(exemption: UnreadableExemption) -> WarningText:
    topics = "any topic" if exemption.pattern == "*" else exemption.pattern
    return WarningText(
        f"Exemption {exemption.id} is of a version or shape that this elman does not know",
        f"every cut of {topics} is held. Upgrade this node, or end it "
        "with `elman exempt remove` and that id.",
    )
