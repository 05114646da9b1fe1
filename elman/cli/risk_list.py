"""Prints risks: each one's headline, and under it what to do."""

from collections import Counter
from collections.abc import Sequence

from elman.cli import output
from elman.watch.risks import Level, Risk

MAX_OF_A_KIND = 10
STYLES = {Level.WARNING: "bold yellow", Level.NOTICE: "cyan"}


def show_risks(risks: Sequence[Risk], *, show_all: bool = True) -> None:
    """Nothing is wrapped, so that a command can be copied."""
    shown: Counter[str] = Counter()
    width = max((len(risk.risk) for risk in risks), default=0) + 2
    for risk in risks:
        shown[risk.risk] += 1
        if show_all or shown[risk.risk] <= MAX_OF_A_KIND:
            output.line(
                (risk.level.ljust(9), STYLES[risk.level]), (risk.risk.ljust(width), "bold"), risk.headline
            )
            output.line(" " * 9, risk.next_step)
    for kind, number in shown.items():
        if not show_all and number > MAX_OF_A_KIND:
            output.line(f"... and {number - MAX_OF_A_KIND:,} more of {kind} (--all lists them all)")
