"""What commands print and ask. Results go to stdout, and messages and questions to stderr.

Text from users or from Kafka is never read as markup, and its control characters are escaped.
"""

import json
import logging
import os
import signal
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from shutil import get_terminal_size

import click

from elman.text import printable

_MAX_PARAGRAPH_WIDTH = 120

Cell = str | tuple[str, str]
"""Plain text, or a pair of text and a style of the `rich` library."""


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    ATTENTION = 3


def _plain(cell: Cell) -> str:
    return printable(cell if isinstance(cell, str) else cell[0])


def _styler(*, stderr: bool = False) -> Callable[[Cell], str]:
    """The function that renders a cell. rich is slow to import, so it is loaded only for colour."""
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
    """Print one line, made of the cells with nothing between them."""
    click.echo("".join(map(_styler(stderr=stderr), cells)), err=stderr, color=True)


def paragraph(text: str, indent: str = "") -> None:
    """Wrap the text on a terminal. In a pipe keep it on one line, so that grep can find it."""
    width = min(get_terminal_size().columns, _MAX_PARAGRAPH_WIDTH) if sys.stdout.isatty() else sys.maxsize
    for part in textwrap.wrap(text, width - len(indent), break_long_words=False, break_on_hyphens=False):
        line(indent, part)


def say(text: str) -> None:
    line(text, stderr=True)


def warn(text: str) -> None:
    line(("warning: ", "yellow"), text, stderr=True)


def warn_once(texts: Iterable[str]) -> None:
    """Skip what was already shown. One command can meet a warning about the cluster several times."""
    context = click.get_current_context(silent=True)
    shown = context.meta.setdefault("elman.warned", set()) if context else set()
    for text in texts:
        if text not in shown:
            shown.add(text)
            warn(text)


def error(text: str) -> None:
    line(("error: ", "bold red"), text, stderr=True)


def print_json(document: object) -> None:
    """Indent on a terminal, and print one line in a pipe."""
    click.echo(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


class JsonItems:
    """Prints `{"items": [...], ...}` as `print_json` would, but a few items at a time."""

    def __init__(self) -> None:
        self._indent = 2 if sys.stdout.isatty() else None
        self._has_begun = False

    def add(self, items: Sequence[object]) -> None:
        if items:
            head, _, rest = json.dumps({"items": items}, indent=self._indent).partition("[")
            separator = "," if self._indent else ", "
            lead = separator if self._has_begun else f"{head}["
            click.echo(lead + rest.rpartition("]")[0].rstrip(), nl=False)
            self._has_begun = True

    def end(self, **fields: object) -> None:
        whole = json.dumps({"items": [], **fields}, indent=self._indent)
        last_break = "\n  " if self._indent else ""
        click.echo(last_break + whole.partition("[")[2] if self._has_begun else whole)


class Table:
    """Prints aligned columns, some rows at a time. A later row can widen its column, from there on.

    Nothing is cut or wrapped, so that a topic's name can be copied and a row can be searched. rich's own
    table does both, and takes seconds over 10,000 rows.
    """

    def __init__(self, headers: Sequence[str], *, right: Sequence[str] = ()) -> None:
        """The columns named in `right` are aligned right."""
        self.has_rows = False
        self._headers, self._right = headers, right
        self._widths = dict.fromkeys(range(len(headers)), 0)
        self._styled = _styler()

    def add(self, rows: Iterable[Sequence[Cell]], *, is_all: bool = False) -> None:
        """If these rows are all that there are, the columns that they leave empty are left out."""
        headers, styled = self._headers, self._styled
        grid = list(rows) if self.has_rows else [[(header, "bold") for header in headers], *rows]
        plain = [[_plain(cell) for cell in row] for row in grid]
        sizes = [[_width(text) for text in row] for row in plain]
        self._widths = widths = {
            column: max(width, *(row[column] for row in sizes))
            for column, width in self._widths.items()
            if not is_all or any(row[column] for row in sizes[1:])
        }
        lines = []
        for cells, texts, size in zip(grid, plain, sizes, strict=True):
            row = texts if styled is _plain else [styled(cell) for cell in cells]
            parts = []
            for column, width in widths.items():
                text, padding = row[column], " " * (width - size[column])
                parts.append(padding + text if headers[column] in self._right else text + padding)
            lines.append("  ".join(parts).rstrip())
        click.echo("\n".join(lines), color=True)
        self.has_rows = True


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, right: Sequence[str] = ()) -> None:
    Table(headers, right=right).add(rows, is_all=True)


def facts(pairs: Iterable[tuple[str, Cell]]) -> None:
    """Print labelled values, one on each line."""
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

    description = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), description, BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Connecting", total=None)
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total)


class WarningHandler(logging.Handler):
    """Prints what elman's packages log as warnings. It skips audit lines, which commands show themselves."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "elman.changes":
            warn_once([record.getMessage()])


GO_AHEAD = "Lost records cannot be brought back. Go ahead?"
CHANGED_MEANWHILE = "This is no longer what was shown, so it has not been done:"


def has_terminal() -> bool:
    return sys.stdin.isatty()


def confirm(question: str, *, abort: bool = True) -> bool:
    """The default is no. With `abort`, a no ends the command, so use that only before any change is made."""
    # With asyncio's own handler, Ctrl-C would not interrupt the wait for an answer.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm(question, abort=True, err=True)
    except click.Abort:
        if abort:
            raise
        return False
    finally:
        signal.signal(signal.SIGINT, handler)
