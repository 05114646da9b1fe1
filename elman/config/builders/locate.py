"""Finds the files that settings name, and reads the secrets among them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from elman.config.problems import Problems, Unreadable
from elman.config.sources.merge import Merged
from elman.config.sources.text import UNDECODED, read_text

SYSTEM_STATE_DIR = Path("/var/lib/elman")
_PEM_KEYS = ("ssl_cafile", "ssl_certfile", "ssl_keyfile")


@dataclass(slots=True)
class Locator:
    merged: Merged
    environ: Mapping[str, str]
    problems: Problems
    watched: list[Path] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)
    """Of the values that no entry gave."""

    def path(self, section: str, key: str, written: Path) -> Path:
        """A relative path starts at the folder of the file that names it."""
        if written.parts[:1] == ("~",):
            return self._home().joinpath(*written.parts[1:])
        return ((self.merged.entries[section, key].folder or Path()) / written).absolute()

    def state_dir(self, written: Path | None) -> Path:
        if written:
            return self.path("elman", "state_dir", written)
        if given := self.environ.get("STATE_DIRECTORY"):
            self.origins["elman.state_dir"] = "STATE_DIRECTORY"
            return Path(given.split(":")[0]).absolute()
        if SYSTEM_STATE_DIR.is_dir():
            return SYSTEM_STATE_DIR
        base = Path(self.environ.get("XDG_STATE_HOME", ""))
        return (base if base.is_absolute() else self._home() / ".local/state") / "elman"

    def file(
        self, section: str, key: str, written: Path | None, credential: str | None = None
    ) -> Path | None:
        """The file that the key names, or else the systemd credential that is named like the key."""
        if written is None:
            names = (credential or key, key) if section == "kafka" else (credential or key,)
            found = next(filter(None, map(self._credential, names)), None)
            if found:
                self.origins[f"{section}.{key}"] = f"credential {found.name}"
                self.watched.append(found)
            return found
        path = self._credential(str(written)) or self.path(section, key, written)
        self.watched.append(path)
        if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
            # A secret pasted where its file's name belongs must not be echoed.
            is_a_path = written.is_absolute() and os.path.isdir(Path(*written.parts[:2]))  # noqa: PTH112
            shown = path if is_a_path or key in _PEM_KEYS else "the file that it names"
            start = "" if shown is path else f"; a relative path starts at {self.path(section, key, Path())}"
            self.refuse(section, key, f"{shown} is missing, or is not a file that this user may read{start}")
        return path

    def secret(self, section: str, key: str, path: Path | None) -> str | None:
        """The one line in a file that `file` found."""
        if path is None or not self.merged.valid(section, key):
            return None
        try:
            text = read_text(path).strip("\n")
            if not text.strip():
                raise Unreadable("the file is empty")
            if "\n" in text or UNDECODED in text:
                raise Unreadable("the file must hold the secret alone, as one line of UTF-8")
        except Unreadable as error:
            self.refuse(section, key, f"{path}: {error.cause}")
            return None
        return text

    def origin(self, section: str, key: str) -> str:
        return self.origins.get(f"{section}.{key}") or self.merged.origin(section, key)

    def refuse(self, section: str, key: str, cause: str) -> None:
        entry = self.merged.entries.get((section, key))
        self.problems.error(self.origin(section, key), f"{entry.key if entry else key}: {cause}")
        self.merged.invalid.add((section, key))

    def _credential(self, name: str) -> Path | None:
        folder = self.environ.get("CREDENTIALS_DIRECTORY")
        return Path(folder, name) if folder and os.path.isfile(Path(folder, name)) else None  # noqa: PTH113

    def _home(self) -> Path:
        return Path(self.environ.get("HOME") or os.path.expanduser("~")).absolute()  # noqa: PTH111
