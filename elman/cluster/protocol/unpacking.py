"""Unpacks a compressed record batch a piece at a time, since a few KiB of it can hold hundreds of MiB."""

import gzip
import sys
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import Any

import cramjam
import lz4.frame

from elman.cluster.protocol.wire import Reader
from elman.config.sizes import format_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NONE, GZIP, SNAPPY, LZ4, ZSTD = range(5)
MAX_BYTES = 2**30
"""How much of one batch is unpacked, whether that is kept or only skipped."""
MAX_WHOLE_BYTES = 24 * 2**20
"""The same, where the format needs all of that in memory at once."""

_OPENERS: dict[int, Callable[[BytesIO], Any]] = {
    NONE: lambda file: file,
    GZIP: gzip.open,
    LZ4: lz4.frame.open,
    ZSTD: zstd.open,
}
_PIECE_BYTES = 256 * 1024
_SNAPPY_BLOCKS = b"\x82SNAPPY\0"  # Java's client begins with this and two versions. Others send one block.
_SNAPPY_HEAD_BYTES = 16
_SINGLE_SEGMENT = 0x20
_MAX_WINDOW_DESCRIPTOR = (23 - 10) << 3  # 8 MiB, which zstd exceeds only above level 19
_MAX_VARINT_BYTES = 10


class TooLarge(Exception):
    def __init__(self, limit: int) -> None:
        super().__init__(f"it unpacks to more than {format_size(limit)}")


class Unpacked:
    """A position in a batch's unpacked bytes, of which it holds one piece. Each read advances it.

    A read raises TooLarge, ValueError, IndexError, or any error of the compression library's.
    """

    def __init__(self, codec: int, data: bytes, start: int = 0, limit: int = MAX_BYTES) -> None:
        """The packed bytes are those of `data` from `start` on, and are not copied."""
        self._pieces = _pieces(codec, data, start)
        self._limit = MAX_WHOLE_BYTES if codec == ZSTD and _has_wide_window(data, start) else limit
        self._piece = b""
        self._at = self._before_piece = 0

    @property
    def position(self) -> int:
        return self._before_piece + self._at

    def varint(self) -> int:
        """A number in Kafka's zigzag encoding."""
        while len(self._piece) - self._at < _MAX_VARINT_BYTES and self._read_on():
            pass
        piece, at, number = self._piece, self._at, 0
        for shift in range(0, 7 * _MAX_VARINT_BYTES, 7):
            byte = piece[at]
            at += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                self._at = at
                return (number >> 1) ^ -(number & 1)
        raise ValueError("a number does not end")

    def take(self, size: int, keep: int = 0) -> bytes:
        """Go past `size` bytes, and return the first `keep` of them."""
        if size < 0:
            raise ValueError("a length is negative")
        kept = []
        while size > (left := len(self._piece) - self._at):
            kept.append(self._piece[self._at : self._at + keep])
            size, keep, self._at = size - left, max(0, keep - left), len(self._piece)
            if not self._read_on():
                raise ValueError("a length points outside the batch")
        start, self._at = self._at, self._at + size
        last = self._piece[start : start + min(size, keep)]
        return b"".join([*kept, last]) if kept else last

    def skip_to_end(self) -> None:
        while self._read_on():
            self._at = len(self._piece)

    def _read_on(self) -> bool:
        if not (piece := next(self._pieces, b"")):
            return False
        self._piece, self._at, self._before_piece = self._piece[self._at :] + piece, 0, self.position
        if self._before_piece > self._limit:
            raise TooLarge(self._limit)
        return True


def _pieces(codec: int, data: bytes, start: int) -> Iterator[bytes]:
    packed = BytesIO(data)
    packed.seek(start)
    streams = map(_open_snappy, _snappy_blocks(data, start)) if codec == SNAPPY else [_OPENERS[codec](packed)]
    for stream in streams:
        yield from iter(partial(stream.read, _PIECE_BYTES), b"")


def _snappy_blocks(data: bytes, start: int) -> Iterator[bytes]:
    if not data.startswith(_SNAPPY_BLOCKS, start):
        yield data[start:]
        return
    reader = Reader(data, start + _SNAPPY_HEAD_BYTES)
    while reader.position < len(data):
        yield reader.blob()


def _open_snappy(block: bytes) -> Any:
    if cramjam.snappy.decompress_raw_len(block) > MAX_WHOLE_BYTES:
        raise TooLarge(MAX_WHOLE_BYTES)
    stream = cramjam.snappy.decompress_raw(block)
    stream.seek(0)
    return stream


def _has_wide_window(data: bytes, frame: int) -> bool:
    """zstd keeps as much of what it has unpacked as the frame's window asks for, which can be 128 MiB."""
    is_whole_content = bool(data[frame + 4] & _SINGLE_SEGMENT)
    return is_whole_content or data[frame + 5] > _MAX_WINDOW_DESCRIPTOR
