"""Reads INI text.

configparser is not used, because it keeps no line numbers and takes an indented key for part of a value.
"""

import re
from dataclasses import replace
from pathlib import Path

from elman.config.names import keys_of, owning_section
from elman.config.problems import Origin, Problems
from elman.config.sources.entries import Layer, RawSetting

_HEADER = re.compile(r"\[([^\[\]]*)\]\s*(?:[;#].*)?")
_KEY = re.compile(r"([^\s=:]{1,100})\s*(?:=|:(?=\s|$))(.*)")
_INDENTED_KEY = re.compile(r"([^\s=:/?]{1,100})\s*(?:=|:(?=\s))(.*)")
_KEY_WITHOUT_SPACE = re.compile(r"([^\s=:]{1,100})\s*:(.*)")
_QUOTED = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)')(?:\s+[;#].*|\s*)""")
_UP_TO_SEMICOLON = re.compile(r"""((?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^"';])*;)(?:\s+[;#].*)?""")
_COMMENT = re.compile(r"\s[;#]")


def read_ini(text: str, name: str, folder: Path, problems: Problems) -> Layer:
    layer = Layer()
    section: str | None = None  # After a missing or broken header it is "", whose keys are ignored.
    value_lines: list[str] | None = None  # An indented line continues this value.
    found: list[tuple[RawSetting, list[str]]] = []
    for number, raw in enumerate(text.split("\n"), start=1):
        if problems.too_many:
            break
        line, indented = raw.strip(), raw[:1].isspace()
        if not line or line[0] in ";#":
            continue
        origin = Origin(name, number)
        if value_lines and _continues_jaas(found[-1][0], value_lines[-1], line, indented):
            value_lines[-1] = value_lines[-1].removesuffix("\\")
            value_lines.append(_jaas_part(line))
        elif header := _HEADER.fullmatch(line):
            section, value_lines = ":".join(part.strip() for part in header[1].lower().split(":")), None
            layer.sections.setdefault(section, origin)
        elif line[0] == "[" and not (indented and value_lines is not None):  # not an IPv6 address in a list
            problems.error(origin, "a section's name stands alone on its line, in brackets, like [kafka]")
            section, value_lines = "", None
        elif section is None:
            problems.error(origin, f"this line stands before any section; {_fix_for(line)}")
            section = ""
        elif pair := _key_and_value(line, section, indented):
            entry = RawSetting(section, pair[1].lower(), "", origin, folder)
            value_lines = [_jaas_part(pair[2]) if _is_jaas(entry) else _bare_value(pair[2])]
            found.append((entry, value_lines))
        elif indented and value_lines is not None and not owning_section(line.split()[0].lower()):
            value_lines.append(_bare_value(line))
        elif keys_of(section) or line.endswith("]"):
            problems.error(origin, "neither [section] nor key=value; indent a line that continues a list")
    layer.entries = [replace(entry, value="\n".join(filter(None, lines))) for entry, lines in found]
    return layer


def _key_and_value(line: str, section: str, indented: bool) -> re.Match[str] | None:
    """Match `key=value` or `key: value`. `key:value` looks like `host:port`, so only elman's keys count."""
    if pair := (_INDENTED_KEY if indented else _KEY).fullmatch(line):
        return pair
    pair = _KEY_WITHOUT_SPACE.fullmatch(line)
    return pair if pair and pair[1].lower() in keys_of(section) else None


def _bare_value(text: str) -> str:
    """The value without its quotes and without a comment after it."""
    if quoted := _QUOTED.fullmatch(text):
        return quoted[1] or quoted[2] or ""
    return _COMMENT.split(text, maxsplit=1)[0].strip()


def _is_jaas(entry: RawSetting) -> bool:
    return entry.declared is not None and entry.declared.name == "sasl_jaas_config"


def _jaas_part(text: str) -> str:
    """A JAAS value has quotes and a semicolon of its own, so a comment can only follow that semicolon."""
    if whole := _UP_TO_SEMICOLON.fullmatch(text.strip()):
        return whole[1]
    return _bare_value(text) if _QUOTED.fullmatch(text) else text.strip()


def _continues_jaas(entry: RawSetting, last_part: str, line: str, indented: bool) -> bool:
    """Its options look like keys, and are often pasted on several lines, with or without backslashes."""
    if not _is_jaas(entry) or last_part.endswith(";"):
        return False
    is_other_key = line.partition("=")[0].strip().lower() in keys_of(entry.section)
    return last_part.endswith("\\") or (indented and not is_other_key and not _HEADER.fullmatch(line))


def _fix_for(line: str) -> str:
    fix = "put one such as [kafka] above it"
    is_clients = re.match(r"(bootstrap|security|sasl|ssl)\.", line)
    return f"{fix}, or name a client.properties with --command-config" if is_clients else fix
