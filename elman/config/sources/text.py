"""Reads a text file however an editor saved it."""

import codecs
import os
import re
import stat
from pathlib import Path

from elman.config.limits import MAX_FILE_BYTES
from elman.config.problems import Unreadable
from elman.config.sizes import format_size

UNDECODED = "\ufffd"
"""Stands for bytes in a legacy encoding. They are harmless in a comment; refuse them in a value."""

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The file's text, with `\\n` line ends and no byte order mark. Raises Unreadable."""
    data = _read_bytes(path, max_bytes)
    text = data.decode(_encoding(data), errors="replace")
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


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:200]
    for high_bytes, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
        if high_bytes.count(0) * 2 > len(high_bytes):
            return encoding
    return "utf-8"
