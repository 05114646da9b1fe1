"""What is wrong with a configuration, gathered so that all of it is reported at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from elman.config.limits import MAX_PROBLEMS
from elman.config.watch import Watched
from elman.text import printable


class ConfigError(Exception):
    """The configuration cannot be used. Each problem is one line, and holds no secret."""

    def __init__(self, problems: Iterable[str] | str, watched: Watched | None = None) -> None:
        lines = [problems] if isinstance(problems, str) else problems
        self.problems = tuple(map(printable, lines))
        self.watched = watched
        """The files that the failed load used. A change to one of them may fix it."""
        super().__init__("\n".join(self.problems))


class Unreadable(ValueError):
    """A file cannot be read at all. The cause quotes none of its content."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.line = line


@dataclass(frozen=True, slots=True, order=True)
class Origin:
    """Where something was written."""

    source: str
    """The name of a file, a variable or a flag."""
    line: int = 0
    """Lines count from 1, and 0 stands for the whole source."""

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source


@dataclass(frozen=True, slots=True)
class Problem:
    origin: Origin | None
    message: str

    def __str__(self) -> str:
        return printable(f"{self.origin}: {self.message}" if self.origin else self.message)


@dataclass(frozen=True, slots=True)
class IgnoredSection:
    """A section that elman takes for another program's."""

    name: str
    origin: Origin
    doubts: tuple[Problem, ...] = ()
    """Its keys that look as if they were meant for elman."""


@dataclass(slots=True)
class Problems:
    """The errors and warnings of one load, in the order in which they were found."""

    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def too_many(self) -> bool:
        """Whether there are more errors than will be shown, so that a reader may stop."""
        return len(self.errors) > MAX_PROBLEMS

    def error(self, origin: Origin, message: str) -> None:
        self.errors.append(Problem(origin, message))

    def warn(self, origin: Origin, message: str) -> None:
        self.warnings.append(Problem(origin, message))


def in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """The problems to show: each once, sorted by source and line, and cut off after `MAX_PROBLEMS`."""
    ordered = sorted(dict.fromkeys(problems), key=attrgetter("origin"))
    if len(ordered) > MAX_PROBLEMS:
        ordered[MAX_PROBLEMS:] = [Problem(None, "and more; mend these first")]
    return tuple(ordered)
