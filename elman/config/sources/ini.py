"""Reads INI text. configparser keeps no line numbers and takes an indented key for part of a value."""

import re
from pathlib import Path

from elman.config.limits import MAX_PROBLEMS
from elman.config.names import home_of, keys_of
from elman.config.problems import Problems
from elman.config.sources.entries import Layer, RawSetting

_HEADER = re.compile(r"\[([^\[\]]*)\]\s*(?:[;#].*)?")
_KEY = re.compile(r"([^\s=:]{1,100})\s*(?:=|:(?=\s|$))(.*)")
_INDENTED_KEY = re.compile(r"([^\s=:/?]{1,100})\s*(?:=|:(?=\s))(.*)")
_TIGHT_KEY = re.compile(r"([^\s=:]{1,100})\s*:(.*)")
_QUOTED = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)')(?:\s+[;#].*|\s*)""")
_COMMENT = re.compile(r"\s[;#]")


def read_ini(text: str, name: str, folder: Path, problems: Problems) -> Layer:
    layer = Layer()
    section: str | None = None
    found: list[tuple[str, str, str, list[str]]] = []
    lines: list[str] | None = None
    for number, raw in enumerate(text.split("\n"), start=1):
        line, origin, indented = raw.strip(), f"{name}:{number}", raw[:1].isspace()
        if len(problems.errors) > MAX_PROBLEMS:
            break
        if not line or line[0] in ";#":
            continue
        if header := _HEADER.fullmatch(line):
            section, lines = ":".join(part.strip() for part in header[1].lower().split(":")), None
            layer.sections.setdefault(section, origin)
        elif line[0] == "[" and not (indented and lines is not None):
            problems.error(origin, "a section's name stands alone on its line, in brackets, like [kafka]")
            section, lines = "", None
        elif section is None:
            problems.error(origin, "this line stands before any section; put one such as [kafka] above it")
            section = ""
        elif pair := _pair(line, section, indented):
            lines = [_value(pair[2])]
            found.append((section, pair[1].lower(), origin, lines))
        elif indented and lines is not None and not home_of(line.split()[0].lower()):
            lines.append(_value(line))
        elif keys_of(section) or line.endswith("]"):
            problems.error(origin, "neither [section] nor key=value; indent a line that continues a list")
    for section, key, origin, lines in found:
        layer.entries.append(RawSetting(section, key, "\n".join(filter(None, lines)), origin, folder))
    return layer


def _pair(line: str, section: str, indented: bool) -> re.Match[str] | None:
    """`key=value` or `key: value`. `key:value` looks like `host:port`, so it must be a key of elman's."""
    if pair := (_INDENTED_KEY if indented else _KEY).fullmatch(line):
        return pair
    pair = _TIGHT_KEY.fullmatch(line)
    return pair if pair and pair[1].lower() in keys_of(section) else None


def _value(text: str) -> str:
    if quoted := _QUOTED.fullmatch(text):
        return quoted[1] or quoted[2] or ""
    return _COMMENT.split(text, maxsplit=1)[0].strip()
