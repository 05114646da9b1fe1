"""Collects each target's result, and prints the tables."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from elman.cli import output


def median(turns: Sequence[dict], key: str) -> float:
    return statistics.median(turn[key] for turn in turns)


def spread(values: Iterable[float]) -> str:
    """The median in milliseconds, and the middle half of the values."""
    low, middle, high = (1000 * value for value in statistics.quantiles(values, method="inclusive"))
    return f"{middle:,.0f} ms ({low:,.0f} to {high:,.0f})"


def heading(text: str) -> None:
    output.line()
    output.line((text, "bold"))


@dataclass
class Score:
    rows: list[tuple[str, str, str, tuple[str, str]]] = field(default_factory=list)

    def at_most(self, what: str, value: float, limit: float, unit: str = "x") -> None:
        verdict = ("met", "green") if value <= limit else ("MISSED", "bold red")
        shown = f"{value:,.2f}" if value < 20 else f"{value:,.0f}"
        self.rows.append((what, shown + unit, f"{limit:,g}{unit}", verdict))

    def show(self) -> None:
        heading("Targets")
        output.table(("WHAT", "MEASURED", "AT MOST", "TARGET"), self.rows, right=("MEASURED", "AT MOST"))
