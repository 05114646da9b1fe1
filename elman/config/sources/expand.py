"""Fills in the `${...}` references in a file's values, as asab does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from elman.config.limits import MAX_REFERENCE_DEPTH, MAX_VALUE_LENGTH
from elman.config.sources.entries import RawSetting

_REFERENCE = re.compile(r"(\$?)\$\{([^${}\n]*)\}")


@dataclass(slots=True)
class Expander:
    """Expands the values of one load. It remembers each key that it has expanded for a reference."""

    environ: Mapping[str, str] = field(repr=False)
    entries: Mapping[str, RawSetting] = field(default_factory=dict)
    """The entries that `${section:key}` can name. Other programs' keys are among them."""
    _expanded: dict[str, str] = field(default_factory=dict, repr=False)

    def expand(self, entry: RawSetting, secret: bool = False, chain: tuple[str, ...] = ()) -> str:
        """Fill in `${VARIABLE}`, `${THIS_DIR}` and `${section:key}`. Raises ValueError with the cause.

        Any other `$` is text, and `$${` is a plain `${`. Variables and flags are taken as they are.
        `chain` holds the keys whose references led to this entry.
        """
        length = len(entry.value)

        def replace(match: re.Match[str]) -> str:
            nonlocal length
            if match[1]:
                return match[0][1:]
            # An error must not quote part of a password that looks like a reference, or a ${NAME:-password}.
            hidden = secret and not re.fullmatch(r"\$\{\w+(:\w+)?\}", entry.value)
            shown = "a ${...} in the value" if hidden else match[0]
            name = match[2]
            text = str(entry.folder) if name == "THIS_DIR" else self._look_up(name, shown, secret, chain)
            length += len(text)
            if length > MAX_VALUE_LENGTH:
                raise ValueError(f"the value grows past the limit of {MAX_VALUE_LENGTH:,} characters")
            return text

        return _REFERENCE.sub(replace, entry.value) if entry.folder else entry.value

    def _look_up(self, name: str, shown: str, secret: bool, chain: tuple[str, ...]) -> str:
        if name in self.environ:
            return self.environ[name]
        if ":" not in name:
            raise ValueError(f"{shown} is not set in the environment; set it, or write $${{ for a plain ${{")
        name = name.lower()
        if name not in self.entries:
            raise ValueError(f"{shown} names no section and key; only ${{NAME}} and ${{section:key}} expand")
        if name in chain or len(chain) >= MAX_REFERENCE_DEPTH:
            raise ValueError(f"{shown} leads back to itself, or through more than {MAX_REFERENCE_DEPTH} keys")
        if name not in self._expanded:
            self._expanded[name] = self.expand(self.entries[name], secret, (*chain, name))
        return self._expanded[name]
