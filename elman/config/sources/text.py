"""Reads a text file in UTF-8, UTF-16 or UTF-32, with or without a byte order mark and with any line ends."""

import json
import os
import re
import stat
from pathlib import Path

from elman.config.limits import MAX_FILE_BYTES
from elman.config.problems import Unreadable
from elman.config.sizes import format_size

UNDECODED = "\ufffd"
"""Replaces bytes of a legacy encoding. It is harmless in a comment, but callers must refuse it in a value."""


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The file's text, with `\\n` line ends and no byte order mark. Raises Unreadable."""
    data = _read_bytes(path, max_bytes)
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise Unreadable("the file is not text; save it as UTF-8")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files joined with `cat` have a mark in the middle, and DOS tools end a file with Ctrl-Z.
    return re.sub("(?m)^\ufeff+", "", text).removesuffix("\x1a")


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise Unreadable("this is a folder; name a file")
        if not stat.S_ISREG(mode) and str(path) != os.devnull:
            raise Unreadable("this is a pipe or a device; name a regular file")
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError:
        raise Unreadable("no such file") from None
    except OSError as error:
        raise Unreadable(f"cannot read the file: {error.strerror}") from None
    if len(data) > max_bytes:
        raise Unreadable(f"the file is larger than the limit of {format_size(max_bytes)}")
    return data
