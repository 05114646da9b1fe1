"""What is wrong with a configuration, gathered so that all of it is reported at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from elman.config.watch import Watched


class ConfigError(Exception):
    """The configuration cannot be used. Each problem is one line, and holds no secret."""

    def __init__(self, problems: Iterable[str] | str, watched: Watched | None = None) -> None:
        lines = [problems] if isinstance(problems, str) else problems
        self.problems = tuple(_one_line(line) for line in lines)
        self.watched = watched
        """The files of the failed load, whose change may mend it."""
        super().__init__("\n".join(self.problems))


class Unreadable(ValueError):
    """A file that cannot be read at all. The cause quotes none of its content."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.line = line

    def origin(self, name: str) -> str:
        return name if self.line is None else f"{name}:{self.line}"


@dataclass(slots=True)
class Problems:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def error(self, origin: str, message: str) -> None:
        self.errors.append(f"{origin}: {message}")

    def warn(self, origin: str, message: str) -> None:
        self.warnings.append(_one_line(f"{origin}: {message}"))


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
