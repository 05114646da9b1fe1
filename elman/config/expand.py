"""`${NAME}` in a file's values, as asab reads it."""

import re
from collections.abc import Mapping

from elman.config.entries import Entry
from elman.config.limits import MAX_VALUE_LENGTH

_REFERENCE = re.compile(r"(\$?)\$\{([^${}\n]*)\}")


def expand(
    entry: Entry, environ: Mapping[str, str], others: Mapping[str, Entry], *, secret: bool = False
) -> str:
    """Fill in `${VARIABLE}`, `${THIS_DIR}` and `${section:key}`. Raises ValueError with the cause.

    `others` holds every entry by `section:key`. Any other `$` is text, and `$${` is a literal `${`.
    """
    if entry.folder is None:
        return entry.value
    done: dict[str, str] = {}

    def fill(current: Entry, trail: tuple[str, ...]) -> str:
        length = len(current.value)

        def replace(match: re.Match[str]) -> str:
            nonlocal length
            if match[1]:
                return match[0][1:]
            # Part of a password may only look like a reference.
            shown = "a ${...} in the value" if secret and match[0] != current.value else match[0]
            text = look_up(match[2], shown, current, trail)
            length += len(text)
            if length > MAX_VALUE_LENGTH:
                raise ValueError(f"the value grows past the limit of {MAX_VALUE_LENGTH:,} characters")
            return text

        return _REFERENCE.sub(replace, current.value)

    def look_up(name: str, shown: str, current: Entry, trail: tuple[str, ...]) -> str:
        if name == "THIS_DIR":
            return str(current.folder)
        if name in environ:
            return environ[name]
        if ":" not in name:
            raise ValueError(f"{shown} is not set in the environment; set it, or write $${{ for a plain ${{")
        name = name.lower()
        if name not in others:
            raise ValueError(f"{shown} names no section and key; only ${{NAME}} and ${{section:key}} expand")
        if name in trail or len(trail) >= 10:
            raise ValueError(f"{shown} refers back to itself, or through more than 10 other keys")
        if name not in done:
            done[name] = fill(others[name], (*trail, name))
        return done[name]

    return fill(entry, ())
