"""Results go to stdout and messages to stderr. Whatever users wrote stays text: no markup, no escapes."""

import json
import logging
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from shutil import get_terminal_size

import click

from elman.text import printable

Cell = str | tuple[str, str]
"""Text, or text and a rich style."""


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    ATTENTION = 3


def _plain(cell: Cell) -> str:
    return printable(cell if isinstance(cell, str) else cell[0])


def _styler(*, stderr: bool = False) -> Callable[[Cell], str]:
    """rich is slow to import, and a pipe does without it."""
    forced = "FORCE_COLOR" in os.environ or "TTY_COMPATIBLE" in os.environ
    if not (forced or (sys.stderr if stderr else sys.stdout).isatty()):
        return _plain
    from rich.console import Console
    from rich.style import Style

    console = Console(stderr=stderr)
    if console.color_system is None or console.no_color:
        return _plain
    return lambda cell: _plain(cell) if isinstance(cell, str) else Style.parse(cell[1]).render(_plain(cell))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def line(*cells: Cell, stderr: bool = False) -> None:
    """One line of the result, made of the cells end to end."""
    click.echo("".join(map(_styler(stderr=stderr), cells)), err=stderr, color=True)


def paragraph(text: str, indent: str = "", style: str = "") -> None:
    """Wrapped on a terminal; one line in a pipe, where it may be searched."""
    width = min(get_terminal_size().columns, 120) if sys.stdout.isatty() else sys.maxsize
    for part in textwrap.wrap(text, width - len(indent), break_long_words=False, break_on_hyphens=False):
        line(indent, (part, style))


def say(text: str) -> None:
    line(text, stderr=True)


def warn(text: str) -> None:
    line(("warning: ", "yellow"), text, stderr=True)


def warn_once(texts: Iterable[str]) -> None:
    """For warnings about the cluster, which one command can come across several times."""
    context = click.get_current_context(silent=True)
    said = context.meta.setdefault("elman.warned", set()) if context else set()
    for text in texts:
        if text not in said:
            said.add(text)
            warn(text)


def error(text: str) -> None:
    line(("error: ", "bold red"), text, stderr=True)


def print_json(document: object) -> None:
    """Indented for a person, on one line for a pipe."""
    click.echo(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, right: Sequence[str] = ()) -> None:
    """Aligned columns, with those named in `right` aligned right and those that are empty left out.

    Nothing is cut or wrapped, so that a topic's name can be copied and a row can be searched. rich's own
    table does both, and takes seconds over 10,000 rows.
    """
    styled = _styler()
    grid: list[Sequence[Cell]] = [[(header, "bold") for header in headers], *rows]
    sizes = [[_width(_plain(cell)) for cell in row] for row in grid]
    used = [column for column in range(len(headers)) if any(row[column] for row in sizes[1:])]
    widths = {column: max(row[column] for row in sizes) for column in used}
    lines = []
    for row, size in zip(grid, sizes, strict=True):
        parts = []
        for column, width in widths.items():
            text, padding = styled(row[column]), " " * (width - size[column])
            parts.append(padding + text if headers[column] in right else text + padding)
        lines.append("  ".join(parts).rstrip())
    click.echo("\n".join(lines), color=True)


def facts(pairs: Iterable[tuple[str, Cell]]) -> None:
    """Labelled values, one to a line."""
    listed = list(pairs)
    width = max((len(label) for label, _ in listed), default=0)
    for label, value in listed:
        line((label.ljust(width + 2), "bold"), value)


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yields `report(step, done, total)`, which shows a bar on a terminal and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda step, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Connecting", total=None)
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total)


class WarningHandler(logging.Handler):
    """Shows what the layers below log as a command's warnings. Audit lines are left to the command."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "elman.changes":
            warn_once([record.getMessage()])
