"""Finds the state folder in a configuration that does not load, so that its daemon can still be asked."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from elman.config.builders.locate import Locator
from elman.config.load import DEFAULT_FILE
from elman.config.problems import Problems, Unreadable
from elman.config.sources.environment import read_environment
from elman.config.sources.files import Files
from elman.config.sources.merge import merge
from elman.config.sources.text import read_text

_LINE = re.compile(r"""(?im)^[ \t]*state_dir[ \t]*[:=][ \t]*["']?([^\s"'\0]+)""")


def salvage_state_dir(files: Sequence[Path], instance: str | None) -> Path:
    ignored = Problems()
    reader = Files(os.environ, ignored, instance)
    for path in files or [Path(os.environ.get("ELMAN_CONFIG") or DEFAULT_FILE)]:
        reader.read(path)
    merged = merge([*reader.layers, read_environment(os.environ, [], ignored)], os.environ, ignored)
    locator = Locator(merged, os.environ, ignored)
    entry = merged.entries.get(("elman", "state_dir"))
    if entry and entry.value.strip() and "\0" not in entry.value:
        return locator.state_dir(Path(entry.value.strip()))
    return _in_broken_text(reader.names) or locator.state_dir(None)


def _in_broken_text(files: Iterable[Path]) -> Path | None:
    """One syntax error hides a whole YAML file from its parser."""
    for path in reversed(list(files)):
        with suppress(Unreadable, RuntimeError):
            if found := _LINE.search(read_text(path)):
                return path.parent / Path(found[1]).expanduser()
    return None
