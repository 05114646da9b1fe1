"""Encodes DescribeConfigs requests and decodes their replies, in versions 1 and 2.

Every sweep reads every topic's config, so this works on the bytes directly, for speed.
"""

import struct
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from elman.cluster.model import ConfigValue, TopicConfig
from elman.cluster.protocol.wire import FALSE, INT16, INT32, Reader, array, string

TOPIC_RESOURCE = b"\x02"

_SET_ON_TOPIC = 1  # the source DYNAMIC_TOPIC_CONFIG
_FLAGS = struct.Struct(">BbB")  # read-only, source, sensitive
_LENGTH = struct.Struct(">H")
_NO_ERROR = (b"\0\0\0\0\x02", b"\0\0\xff\xff\x02")
"""How a topic's result begins when it has no error: code 0, an empty or null message, and the type."""
_NULL_LENGTH = 0xFFFF
_MAX_CACHED_BYTES = 128 * 1024


class ResourceError(NamedTuple):
    code: int
    message: str | None


def request(topics: Sequence[str], keys: Sequence[str] | None) -> bytes:
    # A broker takes an empty list to mean every key. To get no keys, this asks for one that does not exist.
    wanted = array(None if keys is None else map(string, keys or [""]))
    length = INT16.pack
    resources = [TOPIC_RESOURCE + length(len(raw)) + raw + wanted for raw in map(str.encode, topics)]
    return INT32.pack(len(resources)) + b"".join(resources) + FALSE  # include_synonyms


class ConfigDecoder:
    """Holds a cache of decoded configs by their bytes, since most topics have one of a few configs.

    Equal configs are then one object. The cache is emptied when it outgrows its limit.
    """

    def __init__(self) -> None:
        self._cache: dict[bytes, TopicConfig] = {}
        self._cached_bytes = 0

    def read(self, reader: Reader) -> Iterator[tuple[str, TopicConfig | ResourceError]]:
        """Yields each topic's name, with its config or its error."""
        topics = reader.items()
        data, at = reader.data, reader.position
        starts, length_at = data.startswith, _LENGTH.unpack_from
        raw = b""
        config: TopicConfig = {}
        for _ in topics:
            error = None
            if starts(_NO_ERROR, at):
                at += 7  # that prefix, and the length of the name
            else:
                reader.position = at
                error = ResourceError(reader.int16(), reader.optional_string())
                if reader.take(1) != TOPIC_RESOURCE:
                    raise ValueError("not a topic")
                at = reader.position + 2  # the length of the name
            end = at + length_at(data, at - 2)[0]
            name = data[at:end].decode()
            # A list of entries encodes its own length. So if the bytes here start with the previous topic's
            # entries, this topic has exactly the same config.
            if not (raw and starts(raw, end)):
                raw = data[end : _end_of_entries(reader, end)]
                config = self._config(raw)
            at = end + len(raw)
            yield name, error if error and error.code else config
        reader.position = at
        reader.end()

    def _config(self, raw: bytes) -> TopicConfig:
        config = self._cache.get(raw)
        if config is None:
            config = _read_entries(Reader(raw))
            if self._cached_bytes > _MAX_CACHED_BYTES:
                self._cache.clear()
                self._cached_bytes = 0
            self._cache[raw] = config
            self._cached_bytes += len(raw)
        return config


def _end_of_entries(reader: Reader, at: int) -> int:
    """Finds where a topic's entries end, without checking them. `_read_entries` does the checking."""
    reader.position = at
    entries = reader.items()
    data, at = reader.data, at + 4
    for _ in entries:
        at += 2 + (data[at] << 8 | data[at + 1])  # the key
        size = data[at] << 8 | data[at + 1]
        at += 9 if size == _NULL_LENGTH else 9 + size  # the value, three flags and the synonym count
        if not data.startswith(b"\0\0\0\0", at - 4):
            reader.position = at - 4
            _skip_synonyms(reader)
            at = reader.position
    return at


def _read_entries(reader: Reader) -> TopicConfig:
    config = {}
    for _ in reader.items():
        key, value = sys.intern(reader.string()), reader.optional_string()
        config[key] = _value(value, reader.take(_FLAGS.size))
        _skip_synonyms(reader)
    reader.end()
    return MappingProxyType(config)


@lru_cache(maxsize=256)
def _value(text: str | None, flags: bytes) -> ConfigValue:
    """Configs that differ in one key share the values of the others."""
    read_only, source, sensitive = _FLAGS.unpack(flags)
    if read_only > 1 or sensitive > 1:
        raise ValueError("a flag is neither true nor false")
    return ConfigValue(text, source != _SET_ON_TOPIC, bool(read_only), bool(sensitive))


def _skip_synonyms(reader: Reader) -> None:
    for _ in reader.items():
        reader.string()  # the key
        reader.optional_string()  # the value
        reader.take(1)  # the source
