"""`${NAME}` in a file's values, as asab reads it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from elman.config.limits import MAX_REFERENCE_DEPTH, MAX_VALUE_LENGTH
from elman.config.sources.entries import RawSetting

_REFERENCE = re.compile(r"(\$?)\$\{([^${}\n]*)\}")


@dataclass(slots=True)
class Expander:
    environ: Mapping[str, str] = field(repr=False)
    entries: Mapping[str, RawSetting] = field(default_factory=dict)
    """What `${section:key}` can name."""
    _done: dict[str, str] = field(default_factory=dict, repr=False)

    def expand(self, entry: RawSetting, secret: bool = False, trail: tuple[str, ...] = ()) -> str:
        """Fill in `${VARIABLE}`, `${THIS_DIR}` and `${section:key}`. Raises ValueError with the cause.

        Any other `$` is text, and `$${` is a plain `${`. Variables and flags are taken as they are.
        """
        length = len(entry.value)

        def replace(match: re.Match[str]) -> str:
            nonlocal length
            if match[1]:
                return match[0][1:]
            # Part of a password may only look like a reference, and ${NAME:-default} may hold one.
            hidden = secret and not re.fullmatch(r"\$\{\w+(:\w+)?\}", entry.value)
            shown = "a ${...} in the value" if hidden else match[0]
            text = (
                str(entry.folder) if match[2] == "THIS_DIR" else self._look_up(match[2], shown, secret, trail)
            )
            length += len(text)
            if length > MAX_VALUE_LENGTH:
                raise ValueError(f"the value grows past the limit of {MAX_VALUE_LENGTH:,} characters")
            return text

        return _REFERENCE.sub(replace, entry.value) if entry.folder else entry.value

    def _look_up(self, name: str, shown: str, secret: bool, trail: tuple[str, ...]) -> str:
        if name in self.environ:
            return self.environ[name]
        if ":" not in name:
            raise ValueError(f"{shown} is not set in the environment; set it, or write $${{ for a plain ${{")
        name = name.lower()
        if name not in self.entries:
            raise ValueError(f"{shown} names no section and key; only ${{NAME}} and ${{section:key}} expand")
        if name in trail or len(trail) >= MAX_REFERENCE_DEPTH:
            raise ValueError(f"{shown} leads back to itself, or through more than {MAX_REFERENCE_DEPTH} keys")
        if name not in self._done:
            self._done[name] = self.expand(self.entries[name], secret, (*trail, name))
        return self._done[name]
