"""Warnings about the cluster as a whole, which a sweep's report carries."""

from typing import Self


class WarningText(str):
    """The sentence `<subject>: <detail>`. Callers of the Python API use it as a plain `str`.

    Two warnings with one subject are the same warning, although the detail, such as Kafka's error, may differ
    from sweep to sweep. The daemon goes by that to log each warning once.
    """

    subject: str
    detail: str
    logged: bool
    """The code that found the problem has written this warning to the log itself."""

    def __new__(cls, subject: str, detail: str, logged: bool = False) -> Self:
        warning = super().__new__(cls, f"{subject}: {detail}")
        warning.subject, warning.detail, warning.logged = subject, detail, logged
        return warning

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        """Let callers copy and pickle a report."""
        return self.subject, self.detail
