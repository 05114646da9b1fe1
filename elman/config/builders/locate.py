"""Finds the files that settings name, and reads the secrets among them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from elman.config.model import SYSTEM_STATE_DIR
from elman.config.problems import Origin, Unreadable
from elman.config.sources.merge import Merged
from elman.config.sources.text import UNDECODED, read_text


@dataclass(slots=True)
class Locator:
    """Resolves the paths of one load, and reports the files that cannot be used to `merged`."""

    merged: Merged
    environ: Mapping[str, str]
    files: list[Path] = field(default_factory=list)
    """What `file` has found so far. The daemon watches these for changes."""

    def path(self, section: str, key: str, written: Path) -> Path:
        """Make a key's path absolute. A relative one starts at the folder of the file that names it."""
        if written.parts[:1] == ("~",):
            return self._home().joinpath(*written.parts[1:])
        entry = self.merged.entries[section, key]
        beside = ((entry.folder or Path()) / written).absolute()
        # Other Kafka clients start at the working folder.
        is_elsewhere = entry.borrowed and not os.path.exists(beside) and os.path.exists(written)  # noqa: PTH110
        return written.absolute() if is_elsewhere else beside

    def written_path(self, section: str, key: str) -> Path | None:
        """The absolute path that a key names, or None if the key is unset, empty or invalid."""
        text = self.merged.text(section, key) or ""
        return self.path(section, key, Path(text)) if text.strip() else None

    def default_state_dir(self) -> Path:
        if given := self.environ.get("STATE_DIRECTORY"):
            self.merged.implied_origins["elman", "state_dir"] = Origin("STATE_DIRECTORY")
            return Path(given.split(":")[0]).absolute()
        if SYSTEM_STATE_DIR.is_dir():
            return SYSTEM_STATE_DIR
        base = Path(self.environ.get("XDG_STATE_HOME", ""))
        return (base if base.is_absolute() else self._home() / ".local/state") / "elman"

    def file(self, section: str, key: str, written: Path | None, *credentials: str) -> Path | None:
        """The file that the key names. If it is unset, the first of these systemd credentials that exists."""
        if written is None:
            found = next(filter(None, map(self._credential, credentials)), None)
            if found:
                self.merged.implied_origins[section, key] = Origin(f"credential {found.name}")
                self.files.append(found)
            return found
        path = self._credential(str(written)) or self.path(section, key, written)
        self.files.append(path)
        if os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113
            return path
        cause = "is missing, or is not a file that this user may read"
        # A secret may have been pasted in place of its file's name, so only a plausible path is quoted.
        is_plausible = written.is_absolute() and os.path.isdir(Path(*written.parts[:2]))  # noqa: PTH112
        if is_plausible or not (key == "file" or key.endswith("_file")):
            self.merged.refuse(section, key, f"{path} {cause}")
        else:
            hint = f"a relative path starts at {self.path(section, key, Path())}"
            self.merged.refuse(section, key, f"the file that it names {cause}; {hint}")
        return path

    def secret(self, section: str, key: str, path: Path | None) -> str | None:
        """Read the single line of a file that `file` has found. Blank lines do not count."""
        if path is None or not self.merged.valid(section, key):
            return None
        try:
            text = "\n".join(line for line in read_text(path).split("\n") if line.strip())
            if not text:
                raise Unreadable("the file is empty")
            if "\n" in text or UNDECODED in text:
                raise Unreadable("the file must hold the secret alone, as one line of UTF-8")
        except Unreadable as error:
            self.merged.refuse(section, key, f"{path}: {error.cause}")
            return None
        return text

    def _credential(self, name: str) -> Path | None:
        folder = self.environ.get("CREDENTIALS_DIRECTORY")
        return Path(folder, name) if folder and os.path.isfile(Path(folder, name)) else None  # noqa: PTH113

    def _home(self) -> Path:
        return Path(self.environ.get("HOME") or os.path.expanduser("~")).absolute()  # noqa: PTH111
