"""Reads configuration files and those that they include."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from elman.config.limits import MAX_FILES, MAX_INCLUDE_DEPTH, MAX_KEYS
from elman.config.names import keys_of
from elman.config.problems import Origin, Problems, Unreadable
from elman.config.sources.entries import Layer, RawSetting
from elman.config.sources.expand import Expander
from elman.config.sources.ini import read_ini
from elman.config.sources.text import read_text
from elman.config.watch import matching_files
from elman.policy.rules import is_pattern

_FIRST_LINE = re.compile(r"(?m)^[^\S\n]{0,200}([^\s;#].*)")
_YAML_START = re.compile(r"---|%YAML|\{|[\w:-]{1,100}:\s*($|[#&{])")


@dataclass(slots=True)
class FileReader:
    """Collects the layers of the files that `read` is given. Later layers override earlier ones."""

    environ: Mapping[str, str]
    problems: Problems
    instance: str | None = None
    layers: list[Layer] = field(default_factory=list)
    names: dict[Path, str] = field(default_factory=dict)
    """The name that messages use for each file, including the files that could not be read."""
    empty: list[Path] = field(default_factory=list)
    globs: list[str] = field(default_factory=list)
    """Every place where an include was looked for. A file that appears there changes the configuration."""
    has_model: bool = False
    """Whether one of the files is a LogMan.io model.yaml."""

    def read(self, given: Path, chain: tuple[str, ...] = ()) -> None:
        """Add the file's layers, then those of the files that it includes, which override it as in asab.

        `chain` holds the real paths of the files whose includes led to this one.
        """
        path = given.absolute()
        name = self.names.setdefault(path, str(given) if given.name in self.names.values() else given.name)
        try:
            layers = self._parse(read_text(path), path, name, included=bool(chain))
            if sum(len(layer.entries) + len(layer.sections) for layer in layers) > MAX_KEYS:
                raise Unreadable(f"more sections and keys than the limit of {MAX_KEYS:,}")
        except Unreadable as error:
            self.problems.error(Origin(name if error.line else str(given), error.line), error.cause)
            return
        self.layers += layers
        entries = [entry for layer in layers for entry in layer.entries]
        if not entries:
            self.empty.append(path)
        has_sections = any(layer.sections for layer in layers)
        if not has_sections and not chain and not self.has_model and path.is_file():
            self.problems.warn(Origin(name), "the file holds no setting for elman")
        for entry in entries:
            if (entry.section, entry.key) == ("general", "include"):
                self._include(entry, path.parent, (*chain, os.path.realpath(path)))

    def _parse(self, text: str, path: Path, name: str, included: bool) -> list[Layer]:
        first = _FIRST_LINE.search(text)
        if path.suffix.lower() in (".yaml", ".yml", ".json") or (first and _YAML_START.match(first[1])):
            from elman.config.sources.yaml_layers import YamlReader  # ruamel.yaml is slow to import

            if first and re.fullmatch(r"\[[\w: .-]+\]\s*", first[1]):
                raise Unreadable("this is INI in a file named as YAML; rename it to end in .conf")
            reader = YamlReader(name, path.parent, self.problems, self.instance)
            layers = reader.read(text)
            if reader.is_model:
                self.has_model = True
            return layers
        layer = read_ini(text, name, path.parent, self.problems)
        if layer.entries and not included and not any(map(keys_of, layer.sections)):
            message = "nothing in this file is for elman, which reads sections such as [kafka]"
            self.problems.warn(Origin(name), message)
        return [layer]

    def _include(self, entry: RawSetting, folder: Path, chain: tuple[str, ...]) -> None:
        items = entry.value.split("\n") if "\n" in entry.value else entry.value.split()
        try:
            if entry.error:
                raise ValueError(entry.error)
            if len(items) > MAX_FILES:
                raise ValueError(f"more files than the limit of {MAX_FILES}")
            for item in items:
                written = RawSetting(entry.section, entry.key, item, entry.origin, folder)
                for path in self._find(Expander(self.environ).expand(written), folder, chain):
                    self._follow(path, chain)
        except (ValueError, OSError) as error:
            self.problems.error(entry.origin, f"include: {error}")

    def _find(self, item: str, folder: Path, chain: tuple[str, ...]) -> list[Path]:
        """A relative name is looked up beside the including file, then in the working folder as asab does."""
        if "://" in item:
            raise ValueError("elman includes files only, not ZooKeeper nodes or URLs")
        if "=" in item and not item.startswith("/"):
            raise ValueError("the list holds '='; write each setting on a line of its own")
        for base in (folder, Path.cwd()):
            pattern = str(Path(glob.escape(str(base))) / item.replace(str(folder), glob.escape(str(folder))))
            self.globs.append(pattern)
            matches = matching_files(pattern)
            if matches and is_pattern(item):  # A glob may match the including file itself.
                return [path for path in matches if os.path.realpath(path) != chain[-1]]
            if matches:
                return matches
            parent = (base / item).parent
            if is_pattern(item) and parent.is_dir():
                if not os.access(parent, os.R_OK | os.X_OK):
                    raise ValueError(f"this user may not list {parent}")
                break
        if item and not is_pattern(item):
            fix = "for optional files use a glob, like conf.d/*.conf"
            raise ValueError(f"there is no file {folder / item}; {fix}")
        return []

    def _follow(self, path: Path, chain: tuple[str, ...]) -> None:
        """Read an included file, unless it has been read already."""
        real = os.path.realpath(path)
        if real in chain:
            cycle = " -> ".join(Path(name).name for name in (*chain[chain.index(real) :], real))
            raise ValueError(f"the files include each other ({cycle}); remove one include")
        if len(chain) > MAX_INCLUDE_DEPTH:
            raise ValueError(f"includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH}")
        if any(real == os.path.realpath(known) for known in self.names):
            return
        if len(self.names) >= MAX_FILES:
            raise ValueError(f"more files than the limit of {MAX_FILES}")
        self.read(path, chain)
